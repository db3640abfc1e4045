package nginx

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"lb/config"
	"lb/internal/expr"
)

// scope is a block and the directives that hold in it.
type scope struct {
	*statement
	parent *scope
	rows   map[*keyword][]*statement
}

func newScope(parent *scope, block *statement) *scope {
	sc := &scope{statement: block, parent: parent, rows: map[*keyword][]*statement{}}
	for _, st := range block.block {
		if st.row.apply != nil {
			sc.rows[st.row] = append(sc.rows[st.row], st)
		}
	}
	if parent != nil {
		variant := block.name == "if" || block.name == "limit_except" // the same location, with some changes
		for row, statements := range parent.rows {
			if sc.rows[row] == nil && (!row.local || variant) {
				sc.rows[row] = statements
			}
		}
	}
	return sc
}

// site is what the directives of one scope add up to. Text with variables in it
// stays in statements until all have been applied, since its meaning depends on others.
type site struct {
	*namespace
	scope  *scope
	server *server
	// location is nil for a server's own site.
	location *location

	listenerSettings
	proxySettings
	headerSettings
	accessSettings
	contentSettings

	logs []*statement
	// phase is when the text that is being translated will be filled in.
	phase expr.Phase
}

// listenerSettings count only in a server's own site, but for those that find the client.
type listenerSettings struct {
	listener                       config.Listener
	tls                            config.ListenerTLS
	certs, keys                    []string
	verifyClient                   string
	allTLS, http2                  bool
	keepsUnderscores, keepsInvalid bool
	realIPFrom                     []netip.Prefix
	realIPHeader                   string
	realIPRecursive                bool
	// client is the value that stands for $remote_addr.
	client string
}

type proxySettings struct {
	pass, method, sendTimeout, backendName *statement
	link                                   link
	backendTLS                             config.BackendTLS
	streamTLS, sendsServerName             bool
	readTimeout                            time.Duration
	resolver                               config.DNS
	// proxyHost is $proxy_host, once the destination is known.
	proxyHost string
}

type headerSettings struct {
	setHeaders, addHeaders, redirects, cookieRules []*statement
	hideHeaders, passHeaders, charsetTypes         []string
	expires, charset                               *statement
	relativeRedirects, omitsPort, usesServerName   bool
}

type accessSettings struct {
	access, limits                          []*statement
	realm, userFile, internal               *statement
	satisfyAny, dryRequests, dryConnections bool
	requestStatus, connectionStatus         int
	maxBody                                 int64
}

type contentSettings struct {
	root, tryFiles, status, cache *statement
	types                         []*statement
	defaultType                   string
	errorPages                    []*errorPage
	intercept, gzip               bool
	cacheStale, cacheHasRules     bool
	compress                      config.Compress
}

// defaultSite has nginx's defaults, which are not lb's.
func defaultSite(stream bool) (s site) {
	s.listener, s.tls, s.realIPHeader = newListener(stream), config.Defaults[config.ListenerTLS](), "X-Real-IP"
	s.link, s.backendTLS.Verify, s.readTimeout, s.resolver = newLink(), config.VerifyNone, time.Minute, config.Defaults[config.DNS]()
	s.requestStatus, s.connectionStatus, s.maxBody = http.StatusServiceUnavailable, http.StatusServiceUnavailable, 1<<20
	s.defaultType, s.charsetTypes = "text/plain", defaultCharsetTypes
	s.compress = config.Compress{Encodings: []config.Encoding{config.Gzip}, Level: 1, Types: []string{"text/html"}, MinSize: 20}
	if stream {
		s.readTimeout = 10 * time.Minute
	}
	return s
}

// newSite applies the scope's directives in file order.
func (v *server) newSite(sc *scope, loc *location) *site {
	s := new(v.blank)
	s.namespace, s.scope, s.server, s.location = v.namespace, sc, v, loc
	var statements []*statement
	for _, some := range sc.rows {
		statements = append(statements, some...)
	}
	if s.spend(sc.at, 20+len(statements)) {
		slices.SortFunc(statements, func(a, b *statement) int { return cmp.Compare(a.order, b.order) })
		for _, st := range statements {
			st.row.apply(s, st)
		}
	}
	s.client = s.clientValue()
	return s
}

// during sets the phase until the result is called.
func (s *site) during(phase expr.Phase) (end func()) {
	before := s.phase
	s.phase = phase
	return func() { s.phase = before }
}

func setVar(when config.Condition, name string, value config.Template) config.Rule {
	return config.Rule{When: when, SetVar: &config.Header{Name: name, Value: value}}
}

func setHeader(when config.Condition, name string, value config.Template) config.Rule {
	return config.Rule{When: when, SetHeader: &config.Header{Name: name, Value: value}}
}

// guarded makes rules depend on a further condition.
func guarded(when config.Condition, rules ...config.Rule) []config.Rule {
	for i := range rules {
		rules[i].When = config.All(when, rules[i].When)
	}
	return rules
}
