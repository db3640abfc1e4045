// Package explain runs an imagined request through a config's rules, and says what became of it.
package explain

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/rules"
)

// Request is the request to imagine.
type Request struct {
	URL, Method string
	Headers     []string // each "Name: value"
	Client      netip.Addr
	// Listener is a name. Without it the URL's port and scheme choose.
	Listener string
}

// Story is what became of a request.
type Story struct {
	Listener string `json:"listener"`
	// Rules are those that ran, in order.
	Rules []string `json:"rules"`
	Route string   `json:"route,omitempty"`
	// RouteIndex is the route's place in the config, from 0.
	RouteIndex int    `json:"-"`
	Pool       string `json:"pool,omitempty"`
	// Status is that of lb's own answer, and Cause why it is a refusal.
	Status int    `json:"status,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Head is the request that the backend gets, or else the answer that the client gets.
	Head []string `json:"head,omitempty"`
}

type wakeups chan struct{}

func (w wakeups) Wake() { w <- struct{}{} }

// Tell imagines a request to a freshly started lb whose backends are all up.
func Tell(cfg *config.Config, r Request) (*Story, error) {
	request, secure, err := r.parse()
	if err != nil {
		return nil, err
	}
	index, err := r.listener(cfg, string(request.Host), secure)
	if err != nil {
		return nil, err
	}
	table, err := rules.Compile(cfg, nil, rules.Options{
		BackendsUp:  func(pool string) int { return len(cfg.Pools[pool].Backends) },
		Connections: func(string) (open, accepted int64) { return 1, 1 },
	})
	if err != nil {
		return nil, err
	}
	listener, router, now := &cfg.Listeners[index], table.Routers[index], clock.Now()
	story, woken := &Story{Listener: listener.Name, Rules: []string{}}, make(wakeups)
	e := &rules.Env{Trace: func(step string) { story.Rules = append(story.Rules, step) }}
	e.Request, e.Response, e.Client, e.Start, e.Waker = request, new(http1.Response), r.Client, now, woken
	e.Peer = netip.AddrPortFrom(r.Client, 50000)
	e.Local, _ = netip.ParseAddrPort("127.0.0.1:" + port(listener.Address))
	if e.HTTPS = listener.TLS != nil; e.HTTPS {
		name, _, _ := strings.Cut(string(request.Host), ":")
		e.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, ServerName: name}
	}
	var accepted bool
	if e.Memo, accepted = router.Accept(e.Conn, now); !accepted {
		story.Cause = "closed by a connection rule"
		return story, nil
	}
	e.Begin(router)
	verdict := e.Decide(now)
	for ; verdict == rules.Wait; verdict = e.Decide(now) {
		if e.Until == clock.Never {
			<-woken
		} else {
			now = e.Until
		}
	}
	if verdict == rules.Answer {
		verdict = e.Respond(now)
	}
	story.end(e, verdict, listener.Mode)
	return story, nil
}

func (s *Story) end(e *rules.Env, verdict rules.Verdict, mode config.Mode) {
	if e.Route != nil {
		s.Route, s.RouteIndex = e.Route.Name, e.Route.Index
	}
	var head []byte
	switch s.Cause = e.Error; verdict {
	case rules.Forward:
		s.Pool, head = e.Pool.Name, e.Request.AppendHead(nil, false)
	case rules.Answer:
		s.Status, head = e.Status, e.Response.AppendHead(nil, http1.Body{}, http1.Persist)
	default:
	}
	if head != nil && mode != config.ModeTCP {
		s.Head = strings.Split(strings.TrimSpace(string(head)), "\r\n")
	}
}

// parse reads the URL as a client would send it, with none of the tidying that net/url does.
func (r Request) parse() (request *http1.Request, secure bool, err error) {
	rest, _, _ := strings.Cut(r.URL, "#")
	if scheme, after, found := strings.Cut(rest, "://"); found && !strings.Contains(scheme, "/") {
		if secure, rest = strings.EqualFold(scheme, "https"), after; !secure && !strings.EqualFold(scheme, "http") {
			return nil, false, errors.New("the URL must start with http://, https://, a host or a /")
		}
	}
	end := strings.IndexAny(rest+"/", "/?")
	host, target := rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	lines := append([]string{strings.ToUpper(r.Method) + " " + strings.ReplaceAll(target, " ", "%20") + " HTTP/1.1"}, r.Headers...)
	if !slices.ContainsFunc(r.Headers, func(h string) bool { return strings.HasPrefix(strings.ToLower(h), "host:") }) {
		if host == "" {
			host = "localhost"
		}
		lines = slices.Insert(lines, 1, "Host: "+host)
	}
	request = new(http1.Request)
	if err := http1.NewParser().ParseRequest(request, []byte(strings.Join(lines, "\r\n")+"\r\n\r\n")); err != nil {
		return nil, false, fmt.Errorf("lb would refuse this request: %w", err)
	}
	return request, secure, nil
}

func (r Request) listener(cfg *config.Config, host string, secure bool) (int, error) {
	wanted := port(host)
	if wanted == "" {
		wanted = map[bool]string{false: "80", true: "443"}[secure]
	}
	best, bestScore := -1, -1
	var names []string
	for i := range cfg.Listeners {
		l, score := &cfg.Listeners[i], 0
		names = append(names, l.Name)
		for _, fits := range []bool{port(l.Address) == wanted, l.Mode == config.ModeHTTP, l.TLS != nil == secure} {
			if score *= 2; fits {
				score++
			}
		}
		if score > bestScore && (r.Listener == "" || r.Listener == l.Name) {
			best, bestScore = i, score
		}
	}
	if best < 0 {
		return 0, errors.New(config.Unknown("listener", r.Listener, names))
	}
	return best, nil
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
