// Package nginx reads an nginx.conf, as a balancer, into the config model.
//
// The text becomes statements, and each statement is matched with a row of the
// table of directives. A block with all that it inherits is a site; the rows
// fill the site, and the site becomes a route. Listeners come last, since
// nginx chooses an address, then a server, then a location.
package nginx

import (
	"maps"
	"slices"
	"strings"

	"lb/config"
)

// maxWork bounds inheritance, by which a small file can stand for a huge model.
const maxWork = 2_000_000

type loader struct {
	*config.Draft
	// broken says that the text could not be cut into statements.
	broken bool
	// fragment says that the file is the inside of a block, and incomplete that an included file is absent.
	fragment, incomplete bool
	count, work          int

	// variables are the names that the file defines, in any block.
	variables map[string]bool
	// hasInternal says that some location is for rewritten requests only, and reroutes that a request can visit several.
	hasInternal, reroutes bool
	jumps                 int
	// mapsNameServer says that some map's result depends on the server block that uses it.
	mapsNameServer bool
	// written are the directives that the file has anywhere, and stated the differences that have their note.
	written map[string]bool
	stated  map[*difference]bool

	// references holds where each text has its variables, since every block that inherits it asks.
	references map[string][][]int
	// stored holds the model's name for each part that store has seen, and renamed how often a name was taken.
	stored  map[string]string
	renamed map[string]int
}

// namespace holds what the http block, or the stream block, declares.
type namespace struct {
	*loader
	stream    bool
	upstreams map[string]*upstream
	maps      map[string]*statement
	zones     map[string]*zone
	formats   map[string]logFormat
	// built holds the model's name for each map made so far, by its name and what it depends on.
	built map[string]string
	// blank is what every site starts from.
	blank site
}

// Load fills the draft from the text of its main file, and finishes it.
func Load(draft *config.Draft, file, text string) (*config.Loaded, error) {
	indexed.Do(indexKeywords)
	l := &loader{
		Draft: draft, variables: map[string]bool{}, written: map[string]bool{}, stated: map[*difference]bool{},
		references: map[string][][]int{}, stored: map[string]string{}, renamed: map[string]int{},
	}
	top := l.parse(file, text, 0)
	if l.broken {
		return nil, l.Err()
	}
	walk(top, l.survey)
	walk(top, l.substitute)
	for _, st := range l.classify(l.wrapFragment(top), inMain) {
		switch st.name {
		case "http", "stream":
			l.build(st)
		case "user":
			l.Config.Process.User, l.Config.Process.Group = st.args[0], st.arg(1)
			l.Place(st.at, "process")
		}
	}
	if len(l.Config.Listeners) == 0 {
		l.withoutServers(file)
	}
	if err := l.Err(); err != nil {
		return nil, err // the model has holes, and checking it would only repeat them
	}
	hoist(l.Config)
	return l.Finish()
}

// survey notes what a statement means for those before it.
func (l *loader) survey(st *statement) {
	define := func(name string) { l.variables[strings.ToLower(strings.TrimPrefix(name, "$"))] = true }
	l.written[st.name] = true
	switch st.name {
	case "set":
		define(st.arg(0))
	case "map", "geo", "split_clients":
		define(st.arg(max(len(st.args)-1, 0)))
		walk([]*statement{st}, func(entry *statement) {
			l.mapsNameServer = l.mapsNameServer || strings.Contains(strings.Join(entry.args, " "), "server_name")
		})
	case "server":
		walk(named(st.block, "if", "rewrite", "break"), func(step *statement) {
			l.reroutes = l.reroutes || step.name == "rewrite" || step.name == "break"
		})
	case "try_files":
		l.reroutes = true
	case "internal":
		l.hasInternal = true
	case "location", "server_name", "if", "rewrite":
		l.reroutes = l.reroutes || st.name == "rewrite" && (st.arg(2) == "" || st.arg(2) == "last")
		for _, group := range groupName().FindAllStringSubmatch(strings.Join(st.args, " "), -1) {
			define(group[1])
		}
	}
}

// wrapFragment puts a file from conf.d, or from a stream's directory, into the block that would include it.
func (l *loader) wrapFragment(top []*statement) []*statement {
	if has(top, "http", "stream", "events") || !has(top, "server", "upstream") {
		return top
	}
	l.fragment = true
	wrapper := &statement{loader: l, at: top[0].at, name: "http", hasBlock: true, block: top}
	if slices.ContainsFunc(top, func(st *statement) bool { return has(st.block, "proxy_pass") && !has(st.block, "location") }) {
		wrapper.name = "stream"
	}
	return []*statement{wrapper}
}

func (l *loader) withoutServers(file string) {
	at := config.Position{File: file}
	switch {
	case l.Err() != nil:
	case l.incomplete:
		l.Notef(at, config.Differs, "the server blocks must be in files that are absent here, so an empty listener stands for them")
		listener := config.Defaults[config.Listener]()
		listener.Address = config.DefaultListen
		l.Config.Listeners = append(l.Config.Listeners, listener)
	default:
		l.Errorf(at, "there is no server block, so lb has no address to listen on")
	}
}

// build turns the http or stream block into listeners, routes and pools.
func (l *loader) build(block *statement) {
	n := &namespace{
		loader: l, stream: block.name == "stream", upstreams: map[string]*upstream{}, maps: map[string]*statement{},
		zones: map[string]*zone{}, formats: map[string]logFormat{}, built: map[string]string{}, blank: defaultSite(block.name == "stream"),
	}
	walk(block.block, func(st *statement) {
		if st.row != nil && st.row.declare != nil {
			st.row.declare(n, st)
		}
	})
	walk(block.block, n.healthChecks)
	top := newScope(nil, block)
	var servers []*server
	for _, st := range named(block.block, "server") {
		servers = append(servers, n.newServer(newScope(top, st)))
	}
	n.listen(servers)
	walk(block.block, n.stateDifferences)
	for _, name := range sortedKeys(n.upstreams) {
		// One that is probed is worth showing even without traffic.
		if u := n.upstreams[name]; len(u.uses) == 0 && u.pool.Check.Enabled && l.Config.Pools[u.poolName()] == nil {
			l.Config.Pools[u.poolName()] = &u.pool
		}
	}
}

func structureKeywords() []keyword {
	return []keyword{
		{names: "include", in: inAnyBlock, args: one},
		{names: "user", class: differs, in: inMain, args: oneOrTwo, note: "the whole process takes it once it has bound its addresses, so a reload has only its rights"},
		{names: "events", in: inMain, block: true, opens: inEvents},
		{names: "http", in: inMain, block: true, opens: inHTTP},
		{names: "stream", in: inMain, block: true, opens: inStream},
		{names: "server", in: inHTTP, block: true, opens: inServer},
		{names: "server", in: inStream, block: true, opens: inStreamServer},
		{names: "location", in: inServer | inLocation, args: oneOrTwo, block: true, opens: inLocation},
		{names: "limit_except", in: inLocation, args: oneOrMore, block: true, opens: inLimitExcept},
	}
}

// spend counts work against the limit, and reports whether more may be done.
func (l *loader) spend(at config.Position, work int) bool {
	if l.work <= maxWork && l.work+work > maxWork {
		l.Errorf(at, "with what each block inherits, the config has more than %d parts", maxWork)
	}
	l.work += work
	return l.work <= maxWork
}

func named(statements []*statement, names ...string) []*statement {
	var found []*statement
	for _, st := range statements {
		if slices.Contains(names, st.name) {
			found = append(found, st)
		}
	}
	return found
}

func has(statements []*statement, names ...string) bool {
	return slices.ContainsFunc(statements, func(st *statement) bool { return slices.Contains(names, st.name) })
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
