package haproxy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"lb/config/directive"
	"lb/internal/lbtest"
)

func (t *table[T]) docs() []directive.Row {
	var rows []directive.Row
	for _, row := range slices.Concat(t.groups...) {
		for name := range strings.SplitSeq(row.names, ", ") {
			rows = append(rows, directive.Row{Name: strings.Replace(name, "(*", "(…)", 1), Class: row.class, Note: row.note})
		}
	}
	return rows
}

// without leaves out the rows that another table shows.
func without[T any](t *table[T], shown ...[]keyword[T]) []directive.Row {
	var rest []keyword[T]
	others := newTable("", shown...)
	for _, row := range slices.Concat(t.groups...) {
		if first, _, _ := strings.Cut(row.names, ", "); !others.has(first) {
			rest = append(rest, row)
		}
	}
	return newTable("", rest).docs()
}

func TestDocsListEveryDirective(t *testing.T) {
	const page, marker = "../../docs/haproxy.md", "<!-- `make docs` writes the rest of this page from the tables in config/haproxy. -->\n"
	data, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	text, _, _ := strings.Cut(string(data), marker)
	text += marker
	for _, part := range []struct {
		title string
		rows  []directive.Row
	}{
		{"Sections", sectionKinds.docs()},
		{"global", globalKeywords.docs()},
		{"Options of stats socket", socketOptions.docs()},
		{"crt-store", certStoreKeywords.docs()},
		{"resolvers", resolverKeywords.docs()},
		{"defaults, frontend, backend and listen", proxyKeywords.docs()},
		{"Options of bind", bindOptions.docs()},
		{"Options of server, default-server and server-template", serverOptions.docs()},
		{"Algorithms of balance", algorithms.docs()},
		{"Options of cookie", cookieOptions.docs()},
		{"Actions of any rule", newTable("", commonActions).docs()},
		{"Actions of tcp-request", without(tcpActions, commonActions)},
		{"Actions of any HTTP rule", newTable("", httpActions).docs()},
		{"Actions of http-request", without(requestActions, commonActions, httpActions)},
		{"Actions of http-response and http-after-response", without(responseActions, commonActions, httpActions)},
		{"Sample fetches", fetches.docs()},
		{"Converters", converters.docs()},
	} {
		text += "\n### " + part.title + "\n\n" + directive.Table(part.rows)
	}
	lbtest.Golden(t, page, text)
}
