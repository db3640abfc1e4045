package haproxy

import (
	"slices"
	"strings"
	"time"

	"lb/config"
)

// placement says where and how a proxy keyword may be used.
type placement uint8

const (
	frontOnly placement = 1 << iota
	backOnly
	notInDefaults
	// httpOnly keywords are ignored in TCP mode, as in HAProxy.
	httpOnly
	// negatable keywords take a "no" before them, as every option does.
	negatable
	// early keywords are applied before the others, which depend on them wherever they stand.
	early
	// earliest ones are applied before those, in every proxy.
	earliest
)

// rule is a rule and the line that it came from.
type rule struct {
	config.Rule
	at config.Position
}

// proxy is a frontend, a backend or a listen section, which is both.
type proxy struct {
	loader      *loader
	at          config.Position
	name        string
	front, back bool
	isDefaults  bool
	// lines are those of its defaults and then its own.
	lines    []*line
	mode     config.Mode
	disabled bool
	timeouts map[string]time.Duration
	acls     map[string]*acl
	pages    errorPages
	compress *config.Compress
	// closesClient and closesServer end each connection after one response.
	closesClient, closesServer bool
	forwardFor, originalTo     *addressHeader
	forwarded                  bool

	frontend
	backend
	ruleLists
	logging
	stats statsPage
	// own holds the groups of settings in which a line of the proxy's own has replaced the defaults' lines.
	own map[string]bool
}

// overrides reports whether the line is the proxy's first in a group of
// settings that it takes from its defaults either whole or not at all.
func (p *proxy) overrides(l *line, group string) bool {
	first := !l.inherited && !p.own[group]
	p.own[group] = p.own[group] || first
	return first
}

var proxyKeywords = newTable("keyword",
	generalKeywords, frontendKeywords, backendKeywords, checkKeywords, protocolKeywords, ruleKeywords,
	legacyKeywords, pageKeywords, stickKeywords, statsKeywords, logKeywords)

// applyProxies reads every proxy. A defaults section is read on its own, for
// its errors, and then again as the first lines of each proxy that inherits it.
func (ld *loader) applyProxies() {
	var all []*proxy
	var latest *proxy
	defaults := map[string]*proxy{}
	for _, s := range ld.sections {
		if !slices.Contains([]string{"defaults", "frontend", "backend", "listen"}, s.kind) {
			continue
		}
		p := ld.newProxy(s, latest, defaults)
		if all = append(all, p); p.isDefaults {
			latest, defaults[p.name] = p, p
		} else {
			ld.proxies = append(ld.proxies, p)
		}
	}
	for _, pass := range []placement{earliest, early, 0} {
		for _, p := range all {
			for _, l := range p.lines {
				p.apply(*l, pass)
			}
		}
	}
}

func (ld *loader) newProxy(s *section, parent *proxy, defaults map[string]*proxy) *proxy {
	l := s.header
	p := &proxy{
		loader: ld, at: l.at, mode: config.ModeTCP, backend: newBackend(),
		front: s.kind != "backend", back: s.kind != "frontend", isDefaults: s.kind == "defaults",
		timeouts: map[string]time.Duration{}, acls: map[string]*acl{}, pages: errorPages{}, own: map[string]bool{},
	}
	p.tracked = map[string][]config.Condition{}
	l.keyword = l.word("")
	if p.isDefaults {
		parent = nil
	}
	if !p.isDefaults || l.more() && l.peek() != "from" {
		p.name = l.word("a name")
	}
	if l.accept("from") {
		parent = named(l, "defaults section", defaults, l.word("a name"))
	}
	if parent != nil && ld.afford(l.at, len(parent.lines)*itemCost) {
		p.lines = each(parent.lines, func(l *line) *line {
			inherited := *l
			inherited.inherited = true
			return &inherited
		})
	}
	if p.front && !p.isDefaults && l.more() {
		bind := l.remainder()
		bind.words = append([]string{"bind"}, bind.words...)
		p.lines = append(p.lines, bind)
	}
	p.lines = append(p.lines, s.lines...)
	l.end()
	l.report()
	return p
}

// apply applies a line if it belongs to this pass.
func (p *proxy) apply(l line, pass placement) {
	if len(l.words) > 1 && l.accept("no") {
		l.off = true
	}
	row := proxyKeywords.find(&l)
	switch {
	case row == nil:
	case row.where&(early|earliest) != pass:
		return
	case l.off && row.where&negatable == 0 && !strings.HasPrefix(l.keyword, "option "):
		l.failf(`%s takes no "no" before it`, l.keyword)
	case row.where&notInDefaults != 0 && (p.isDefaults || l.inherited):
		l.failf("%s cannot stand in a defaults section; move it to a frontend, backend or listen section", l.keyword)
	case row.where&frontOnly != 0 && !p.front:
		l.misplaced("a backend")
	case row.where&backOnly != 0 && !p.back:
		l.misplaced("a frontend")
	case row.where&httpOnly != 0 && p.mode != config.ModeHTTP && !p.isDefaults:
		l.misplaced(`a proxy without "mode http"`)
	case row.class == refused && l.off:
	default:
		proxyKeywords.run(row, p, &l)
		l.end()
	}
	if row != nil || pass == 0 {
		l.report()
	}
}

func (l *line) misplaced(where string) {
	if !l.inherited {
		l.loader.Notef(l.at, config.Ignored, "%s: it has no effect in %s, as in HAProxy", l.keyword, where)
	}
}
