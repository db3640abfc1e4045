package haproxy

import (
	"slices"
	"strings"
	"time"

	"lb/config"
)

// stickTable is a stick-table: one of lb's counters for each thing that it stores.
type stickTable struct {
	name     string
	stores   []string
	counters map[string]*config.Counter
}

// storable says what each stored type counts.
var storable = map[string]config.Counted{
	"conn_cur": config.CountOpen, "conn_rate": config.CountRate, "conn_cnt": config.CountTotal,
	"sess_rate": config.CountRate, "sess_cnt": config.CountTotal,
	"http_req_rate": config.CountRate, "http_req_cnt": config.CountTotal, "http_err_rate": config.CountErrors,
	"gpc0": config.CountTotal, "gpc0_rate": config.CountRate, "gpc1": config.CountTotal, "gpc1_rate": config.CountRate,
}

const longestPeriod = 744 * time.Hour

var stickKeywords = []keyword[*proxy]{
	{
		names: "stick-table", where: earliest | notInDefaults, apply: (*proxy).stickTable,
		note: "rules can test `conn_cur`, `conn_rate`, `conn_cnt`, `sess_rate`, `sess_cnt`, `http_req_rate`, `http_req_cnt`, `http_err_rate`, `gpc0`, `gpc1` and their rates",
	},
	{
		names: "stick on, stick match, stick store-request", where: backOnly | notInDefaults, class: differs,
		note: "lb keeps no table: a consistent hash of the key holds a client on one server, in place of the balance algorithm",
		apply: func(p *proxy, l *line) {
			expression := l.word("a sample")
			if l.accept("table") {
				l.word("a name")
			}
			key := config.Key(p.sample(l, expression, onRequest).template())
			if l.more() || expression == "dst" || strings.Contains(expression, "cook") || p.stickKey != "" && p.stickKey != key {
				l.failf("lb sticks by one key that every request has, such as src; for a session cookie use `cookie NAME prefix`")
			}
			p.stickKey = key
		},
	},
	{names: "stick store-response", class: refused, note: "lb learns nothing from responses; use `cookie NAME prefix`"},
}

var (
	storedType   = config.LazyRegexp(`(\w+)(?:\(([^)]*)\))?`)
	counterFetch = config.LazyRegexp(`^(sc\d?|src)_`)
)

func (p *proxy) stickTable(l *line) {
	table := &stickTable{name: p.name, counters: map[string]*config.Counter{}}
	expiry, stored := longestPeriod, ""
	for l.more() {
		switch l.choice("type", "size", "len", "expire", "store", "nopurge", "peers", "srvkey") {
		case "expire":
			expiry = leastOf(l.duration(), expiry)
		case "store":
			stored += "," + l.word("types")
		case "nopurge":
		default:
			l.word("a value")
		}
	}
	for _, match := range storedType().FindAllStringSubmatch(stored, -1) {
		if counts := storable[match[1]]; counts != "" {
			counter := config.Defaults[config.Counter]()
			if counter.Counts = counts; counts == config.CountTotal {
				counter.Period = expiry
			} else if counts != config.CountOpen {
				counter.Period = l.parseDuration(match[2])
			}
			table.stores, table.counters[match[1]] = append(table.stores, match[1]), &counter
		}
	}
	l.loader.stickTables[p.name] = table
}

// use puts one of the table's counters into the model and returns its name.
func (t *stickTable) use(ld *loader, stored string) string {
	return addUnique(&ld.Config.Counters, identifier(t.name)+"_"+stored, t.counters[stored])
}

// tracker is a track-sc line, as far as other lines need to know it before it is read.
type tracker struct {
	proxy      *proxy
	table, key string
}

// trackerOf finds what fills a slot: the proxy's own rule, or else the one that the whole file has.
func (p *proxy) trackerOf(l *line, slot string) tracker {
	if p.loader.trackers == nil {
		p.loader.findTrackers()
	}
	all := p.loader.trackers["track-sc"+slot]
	if own := slices.DeleteFunc(slices.Clone(all), func(t tracker) bool { return t.proxy != p }); len(own) > 0 {
		all = own
	}
	if len(all) == 0 || slices.ContainsFunc(all, func(t tracker) bool { return t.table != all[0].table }) {
		l.failf("%s needs track-sc%s rules that all use one table", l.keyword, slot)
		return tracker{}
	}
	return all[0]
}

func (ld *loader) findTrackers() {
	ld.trackers = map[string][]tracker{}
	for _, p := range ld.proxies {
		for _, l := range p.lines {
			i := slices.IndexFunc(l.words, func(word string) bool { return strings.HasPrefix(word, "track-sc") })
			if i < 0 || i+1 == len(l.words) {
				continue
			}
			t := tracker{p, p.name, l.words[i+1]}
			if len(l.words) > i+3 && l.words[i+2] == "table" {
				t.table = l.words[i+3]
			}
			ld.trackers[l.words[i]] = append(ld.trackers[l.words[i]], t)
		}
	}
}

func (a *action) track(l *line) {
	slot, name := l.keyword, a.name
	key := config.Key(a.sample(l, l.word("a sample"), onRequest).template())
	if l.accept("table") {
		name = l.word("a name")
	}
	table := named(l, "stick-table", l.loader.stickTables, name)
	if table == nil {
		return
	}
	// Only the first rule to fill a slot counts.
	var free config.Condition
	if earlier, ok := a.tracked[slot]; ok {
		free = config.Not(config.Any(earlier...))
	}
	var perRequest []config.Rule
	for _, stored := range table.stores {
		count := config.Rule{When: free, Count: &config.Count{Counter: table.use(l.loader, stored), By: key}}
		switch {
		case strings.HasPrefix(stored, "gpc"):
		case strings.HasPrefix(stored, "http_") && a.onConnection:
			perRequest = append(perRequest, count)
		default:
			a.add(count)
		}
	}
	// A later rule counts the requests, unless an accept came first.
	marker := identifier(slot + "_" + table.name)
	if len(perRequest) > 0 {
		a.add(config.Rule{When: free, SetVar: &config.Header{Name: marker, Value: "1"}})
	}
	a.then = func(when config.Condition) {
		a.tracked[slot] = append(a.tracked[slot], when)
		for _, count := range perRequest {
			count.When = config.Condition("var." + marker)
			a.requestCounts = append(a.requestCounts, rule{count, l.at})
		}
	}
}

func (a *action) increment(l *line) {
	verb, args, _ := cutCall(l, l.keyword)
	t := a.trackerOf(l, strings.Join(args, ""))
	table := named(l, "stick-table", l.loader.stickTables, t.table)
	if table == nil {
		return
	}
	key := config.Key(a.sample(l, t.key, inLog).template())
	for _, stored := range table.stores {
		if strings.HasPrefix(stored, strings.TrimPrefix(verb, "sc-inc-")) {
			a.add(config.Rule{Count: &config.Count{Counter: table.use(l.loader, stored), By: key}})
		}
	}
}

// counter is the sc_, sc0_ and src_ fetches.
func (s *sample) counter(l *line) {
	family, stored, _ := strings.Cut(l.keyword, "_")
	stored = strings.TrimPrefix(stored, "get_")
	t := tracker{table: s.proxy.name, key: "src"}
	switch family {
	case "src":
	case "sc":
		t = s.proxy.trackerOf(l, s.arg(l, 0))
		s.args = s.args[min(1, len(s.args)):]
	default:
		t = s.proxy.trackerOf(l, family[2:])
	}
	tracked := family != "src" && !strings.HasPrefix(stored, "gpc") && (len(s.args) == 0 || s.args[0] == t.table)
	if len(s.args) > 0 {
		t.table = s.args[0]
	}
	switch {
	case tracked:
		value("int", "counter."+l.counterOf(t.table, stored))(s, l)
	case counterFetch().MatchString(t.key):
		l.failf("a counter cannot be the key of another")
	default:
		*s = *s.proxy.sample(l, t.key, inLog)
		s.countIn(l, t.table, stored)
	}
}

// countIn looks the sample up as a key.
func (s *sample) countIn(l *line, table, stored string) {
	*s = *s.filtered(l, "counter("+l.counterOf(table, stored)+")")
	s.match = "int"
}

// counterOf names the counter for one thing that a table stores.
func (l *line) counterOf(name, stored string) string {
	switch table := named(l, "stick-table", l.loader.stickTables, name); {
	case table == nil:
	case storable[stored] == "":
		l.failf("lb has no %s; it counts connections, requests and errors, and gpc0 and gpc1 by the action sc-inc-gpc", l.keyword)
	case table.counters[stored] == nil:
		l.failf("the stick-table of %s does not store %s", name, stored)
	default:
		return table.use(l.loader, stored)
	}
	return ""
}
