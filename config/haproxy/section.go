package haproxy

import (
	"slices"
	"strings"
	"time"

	"lb/config"
)

// section is a header line and the lines under it.
type section struct {
	kind   string
	header *line
	lines  []*line
}

// sectionKinds says what becomes of each kind of section. Proxies come after all the others.
var sectionKinds = newTable("section", []keyword[*section]{
	{names: "global", apply: func(s *section, l *line) { globalKeywords.applyAll(l.loader, s.lines...) }},
	{names: "defaults, frontend, backend, listen", apply: func(_ *section, l *line) { l.rest() }},
	{names: "resolvers", apply: (*section).resolvers},
	{names: "userlist", apply: (*section).userlist},
	{names: "http-errors", apply: (*section).httpErrors},
	{names: "crt-store", apply: (*section).certStore},
	{names: "peers", class: differs, note: "lb keeps its counters to itself; affinity by hash needs no sharing"},
	{names: "mailers", class: differs, note: noMail},
	{names: "cache", class: differs, note: noCaching},
	{names: "program", class: differs, note: "the program is not started; run it from your service manager"},
	{names: "ring, traces, log-profile", class: noBearing},
	{names: "log-forward, fcgi-app, acme", class: refused, note: noFeature},
})

// add files a line under its section.
func (f *file) add(l *line) {
	ld, first := l.loader, l.peek()
	switch {
	case sectionKinds.has(first):
		f.section = &section{kind: first, header: l.detach()}
		ld.sections = append(ld.sections, f.section)
	case f.section == nil:
		l.unknown("section", first, sectionKinds.index().names)
		f.section = &section{} // its lines would each repeat the error
	case f.section.kind == "global" && envKeywords.has(first):
		envKeywords.apply(ld, l)
		l.end()
	default:
		ld.setsMethod = ld.setsMethod || slices.Contains(l.words, "set-method")
		f.section.lines = append(f.section.lines, l.detach())
	}
}

// detach moves the line's content to a copy, to be read and reported later.
func (l *line) detach() *line {
	later := *l
	l.unset = nil
	return &later
}

func (ld *loader) applySections() {
	for _, s := range ld.sections {
		sectionKinds.applyAll(s, s.header)
	}
}

func (s *section) resolvers(l *line) {
	dns := config.Defaults[config.DNS]()
	l.loader.resolvers[l.word("a name")] = &dns
	resolverKeywords.applyAll(&dns, s.lines...)
}

const minRefresh = 10 * time.Millisecond

var resolverKeywords = newTable("resolvers keyword", []keyword[*config.DNS]{
	{names: "nameserver", apply: func(dns *config.DNS, l *line) {
		l.word("a name")
		dns.Nameservers = append(dns.Nameservers, l.address().withPort(53))
		l.rest()
	}},
	{names: "parse-resolv-conf", note: "the system's name servers are used when the section names none"},
	{names: "timeout resolve", apply: func(dns *config.DNS, l *line) { dns.Refresh = max(l.duration(), minRefresh) }},
	{names: "hold valid, accepted_payload_size, resolve_retries, timeout retry", class: noBearing},
	{
		names: "hold nx, hold other, hold refused, hold timeout, hold obsolete, hold",
		class: differs, note: "lb keeps a name's last answer for as long as look-ups fail, and follows a new answer at once",
	},
})

// userlist is a list of users and the groups that they are in.
type userlist struct {
	users  config.Users
	groups map[string][]string
}

func (s *section) userlist(l *line) {
	list := &userlist{config.Users{Passwords: map[string]string{}, Hashes: map[string]string{}}, map[string][]string{}}
	name := l.word("a name")
	l.loader.userlists[name] = list
	l.loader.Place(l.at, "users", identifier(name))
	userlistKeywords.applyAll(list, s.lines...)
}

var userlistKeywords = newTable("userlist keyword", []keyword[*userlist]{
	{names: "group", apply: func(list *userlist, l *line) {
		name := l.word("a name")
		members := list.groups[name]
		if l.accept("users") {
			members = append(members, strings.Split(l.word("user names"), ",")...)
		}
		list.groups[name] = members
	}},
	{names: "user", apply: func(list *userlist, l *line) {
		name := l.word("a name")
		for l.more() {
			switch l.choice("password", "insecure-password", "groups") {
			case "password":
				list.users.Hashes[name] = l.word("a hash")
			case "insecure-password":
				list.users.Passwords[name] = l.word("a password")
			case "groups":
				for group := range strings.SplitSeq(l.word("group names"), ",") {
					list.groups[group] = append(list.groups[group], name)
				}
			}
		}
	}},
})

// useUsers puts a userlist, or one of its groups, into the model and returns its name there.
func (l *line) useUsers(name, group string) string {
	list := named(l, "userlist", l.loader.userlists, name)
	if list == nil {
		return ""
	}
	users := &list.users
	if group != "" {
		members := named(l, "group", list.groups, group)
		name += "_" + group
		users = &config.Users{Passwords: only(list.users.Passwords, members), Hashes: only(list.users.Hashes, members)}
	}
	return l.loader.addUsers(name, users)
}

func (ld *loader) addUsers(name string, users *config.Users) string {
	return addUnique(&ld.Config.Users, identifier(name), users)
}

func only(passwords map[string]string, members []string) map[string]string {
	kept := map[string]string{}
	for _, user := range members {
		if password, ok := passwords[user]; ok {
			kept[user] = password
		}
	}
	return kept
}

func (s *section) httpErrors(l *line) {
	pages := errorPages{}
	l.loader.errorSets[l.word("a name")] = pages
	httpErrorsKeywords.applyAll(pages, s.lines...)
}

var httpErrorsKeywords = newTable("http-errors keyword", []keyword[errorPages]{{names: "errorfile", apply: errorPages.errorfile}})
