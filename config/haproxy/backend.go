package haproxy

import (
	"slices"
	"strconv"
	"strings"

	"lb/config"
)

// backend is the half of a proxy that has servers.
type backend struct {
	pool          config.Pool
	defaultServer *server
	servers       []*server
	probe         probeSettings
	neverReuses   bool
	// keepsServer and mayNotRepeat take back what retries and retry-on allow.
	keepsServer            bool
	retryMethods           config.RetryMethods
	mayNotRepeat           bool
	redispatches, persists bool
	dynamicCookie          bool
	stickKey               config.Key
	// users are the frontends that can send it traffic.
	users []*proxy
}

// newBackend starts with HAProxy's defaults, which leave out all that lb infers from traffic.
func newBackend() backend {
	pool := config.Defaults[config.Pool]()
	pool.Balance, pool.Backups, pool.Hold = config.RoundRobin, config.FirstBackup, 0
	pool.Breaker.Streak, pool.Breaker.Outliers = 0, false
	pool.Retry.Attempts, pool.Retry.On, pool.Retry.Statuses, pool.Retry.Budget = 4, []config.RetryCause{config.RetryConnect}, nil, 100
	return backend{pool: pool, retryMethods: config.AllMethods, probe: probeSettings{Probe: config.Defaults[config.Probe]()}}
}

var backendKeywords = []keyword[*proxy]{
	{names: "server", where: backOnly | notInDefaults, apply: (*proxy).server},
	{names: "server-template", where: backOnly | notInDefaults, apply: (*proxy).serverTemplate},
	{names: "default-server", where: backOnly, apply: func(p *proxy, l *line) { p.defaultServer = p.readServer(l) }},
	{names: "dispatch", where: backOnly | notInDefaults, apply: func(p *proxy, l *line) {
		l.words = append([]string{"dispatch"}, l.words...)
		p.server(l)
	}},
	{names: "balance", where: backOnly, apply: func(p *proxy, l *line) {
		if p.pool.Balance, p.pool.Hash = config.RoundRobin, ""; l.more() {
			name := l.scalar("an algorithm", "roundrobin")
			l.words = append([]string{name}, l.words...)
			algorithms.apply(p, l)
		}
	}},
	{names: "hash-type, hash-balance-factor", class: differs, note: ownHash},
	{names: "option allbackups", where: backOnly, apply: func(p *proxy, l *line) {
		if p.pool.Backups = config.AllBackups; l.off {
			p.pool.Backups = config.FirstBackup
		}
	}},
	{names: "retries", where: backOnly, apply: func(p *proxy, l *line) { p.pool.Retry.Attempts = min(l.number(), 999) + 1 }},
	{names: "option redispatch, redispatch, redisp", note: "every retry may move", where: backOnly, apply: func(p *proxy, l *line) {
		if p.keepsServer = l.off || l.accept("0"); p.keepsServer {
			l.differs("without redispatch lb does not retry, as its retries move to another server")
		}
		p.redispatches = !p.keepsServer
		l.rest()
	}},
	{names: "retry-on", where: backOnly, apply: (*proxy).retryOn},
	{names: "http-reuse", where: backOnly, apply: func(p *proxy, l *line) {
		p.neverReuses = l.choice("safe", "never", "aggressive", "always") == "never"
	}},
	{names: "cookie", where: backOnly | httpOnly, apply: func(p *proxy, l *line) {
		p.pool.Cookie = &config.StickyCookie{Name: l.word("a name"), Attributes: "path=/"}
		p.dynamicCookie = false
		cookieOptions.apply(p, l)
		if p.pool.Cookie.Mode == "" {
			l.failf("lb needs one of insert, prefix and rewrite; with rewrite the servers still set the cookie")
		}
	}},
	{names: "dynamic-cookie-key", class: noBearing, note: "lb's tokens need no key"},
	{names: "option prefer-last-server", class: differs, note: "HAProxy takes it as a hint, and lb balances each request by itself"},
	{names: "load-server-state-from-file, server-state-file-name", class: differs, note: stateInMemory},
	{names: "source", class: refused, note: noSource},
	{names: "use-server", class: refused, note: "give the server a backend of its own, and choose that with use_backend"},
	{names: "option persist", where: backOnly, class: differs, note: "a server that is down is not tried first; with a cookie it needs `option redispatch`", apply: func(p *proxy, l *line) {
		p.persists = !l.off
	}},
	{names: "force-persist, ignore-persist, persist", class: refused, note: "a cookie holds exactly while its server is up"},
	{names: "http-send-name-header", class: refused, note: "rules run before the server is chosen"},
	{names: "appsession", class: refused, note: "use `cookie NAME prefix`"},
}

func balanceBy(balance config.Balance) func(*proxy, *line) {
	return func(p *proxy, _ *line) { p.pool.Balance = balance }
}

func hashBy(key func(*proxy, *line) config.Template) func(*proxy, *line) {
	return func(p *proxy, l *line) { p.pool.Balance, p.pool.Hash = config.ByHash, config.Key(key(p, l)) }
}

var algorithms = newTable("balance algorithm", []keyword[*proxy]{
	{names: "roundrobin, static-rr", apply: balanceBy(config.RoundRobin)},
	{names: "leastconn", apply: balanceBy(config.LeastConn)},
	{names: "first", apply: balanceBy(config.First)},
	{names: "random, random(*", apply: balanceBy(config.Random)},
	{names: "source", class: differs, note: ownHash, apply: hashBy(func(*proxy, *line) config.Template { return "{client}" })},
	{names: "uri", class: differs, note: ownHash, apply: hashBy(uriKey)},
	{names: "url_param", class: differs, note: ownHash, apply: hashBy(func(p *proxy, l *line) config.Template {
		key := p.sample(l, "urlp("+l.word("a name")+")", onRequest).template()
		if l.accept("check_post") {
			l.failf("check_post is refused: lb does not look into bodies")
		}
		return key
	})},
	{names: "hdr(*", class: differs, note: ownHash, apply: hashBy(func(p *proxy, l *line) config.Template {
		s := p.sample(l, "req.f"+l.keyword, onRequest)
		if l.accept("use_domain_only") {
			s = s.filtered(l, "field(-2,.)")
		}
		return s.template()
	})},
	{names: "hash", class: differs, note: ownHash, apply: hashBy(func(p *proxy, l *line) config.Template {
		return p.sample(l, l.word("a sample"), onRequest).template()
	})},
	{names: "rdp-cookie, rdp-cookie(*", class: refused, note: "lb does not read RDP; use balance source"},
})

func uriKey(_ *proxy, l *line) config.Template {
	value, filters := "raw_path", ""
	for l.more() {
		switch l.choice("whole", "path-only", "len", "depth") {
		case "whole":
			value = "target"
		case "len":
			filters += "|replace('^(.{" + strconv.Itoa(l.between(1, 1000)) + "}).*','${1}')"
		case "depth":
			filters += "|replace('^((?:/[^/]*){" + strconv.Itoa(l.between(1, 1000)) + "}).*','${1}')"
		}
	}
	return config.Template("{" + value + filters + "}")
}

var retryCauses = map[string]config.RetryCause{
	"conn-failure": config.RetryConnect, "empty-response": config.RetryClosed,
	"junk-response": config.RetryMalformed, "response-timeout": config.RetryTimeout,
}

func (p *proxy) retryOn(l *line) {
	retry := &p.pool.Retry
	for retry.On, retry.Statuses = nil, nil; l.more(); {
		word := l.choice("conn-failure", "empty-response", "junk-response", "response-timeout", "all-retryable-errors", "0rtt-rejected", "none",
			"401", "403", "404", "408", "421", "425", "429", "500", "501", "502", "503", "504")
		status, err := strconv.Atoi(word)
		switch {
		case err == nil:
			retry.Statuses = append(retry.Statuses, status)
		case word == "all-retryable-errors":
			l.words = append(strings.Fields("conn-failure empty-response junk-response response-timeout 500 502 503 504"), l.words...)
		case retryCauses[word] != "" && !slices.Contains(retry.On, retryCauses[word]):
			retry.On = append(retry.On, retryCauses[word])
		}
	}
}

var methodTests = config.LazyRegexp(`^(?:method == |'[A-Z]+'|not | or | and |[][(), ])+$`)

// disableRetry narrows retry-on. lb decides by method alone, so it errs towards not repeating.
func (p *proxy) disableRetry(when config.Condition) {
	p.retryMethods = config.SafeMethods
	negated := strings.HasPrefix(string(when), "not ") && strings.Count(string(when), "method") == 1
	if !methodTests().MatchString(string(when)) || strings.Contains(string(when), "'GET'") != negated {
		p.mayNotRepeat = true
	}
}

func cookieAttribute(text string) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		if p.pool.Cookie.Attributes += "; " + text; text == "" || strings.HasSuffix(text, "=") {
			p.pool.Cookie.Attributes += l.word("a value")
		}
	}
}

var cookieOptions = newOptions("cookie option", []keyword[*proxy]{
	{names: "insert, prefix, rewrite", apply: func(p *proxy, l *line) { p.pool.Cookie.Mode = config.CookieMode(l.keyword) }},
	{names: "indirect", apply: func(p *proxy, _ *line) { p.pool.Cookie.Indirect = true }},
	{names: "nocache", apply: func(p *proxy, _ *line) { p.pool.Cookie.NoCache = true }},
	{names: "httponly", apply: cookieAttribute("HttpOnly")},
	{names: "secure", apply: cookieAttribute("Secure")},
	{names: "domain", apply: cookieAttribute("domain=")},
	{names: "attr", apply: cookieAttribute("")},
	{names: "dynamic", class: differs, note: "the values are lb's own, so clients are balanced afresh once", apply: func(p *proxy, _ *line) { p.dynamicCookie = true }},
	{names: "postonly", class: differs, note: "the cookie is set on the first response, and marked private", apply: func(p *proxy, _ *line) { p.pool.Cookie.NoCache = true }},
	{names: "maxidle, maxlife", class: differs, note: "the cookie carries no date, and lasts for the browser's session", args: 1},
	{names: "preserve", class: differs, note: "lb sets its cookie for a new client even if the server has set one of that name"},
})
