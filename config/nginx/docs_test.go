package nginx

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lb/config/directive"
	"lb/internal/lbtest"
)

func TestDocsListEveryDirective(t *testing.T) {
	const page, marker = "../../docs/nginx.md", "`make docs`. -->\n"
	intro, _, _ := strings.Cut(read(t, page), marker)
	lbtest.Golden(t, page, intro+marker+differences()+"\n## Variables\n\n`$"+strings.Join(variableNames(), "`, `$")+
		"`, groups of patterns, and those that `map`, `geo` and `set` define.\n\n## Directives\n\n"+directive.Table(directives()))
}

func differences() string {
	text := "\n## Differences that no directive brings\n\nlb states each at every load, at the first line that it bears on.\n\n| Topic | Difference |\n|---|---|\n"
	for _, d := range allDifferences {
		text += "| " + d.topic + " | " + strings.NewReplacer("*", `\*`, "$http_NAME", "`$http_NAME`").Replace(d.text) + " |\n"
	}
	return text
}

var allDifferences = []difference{
	signals, ownAnswers, noAccessLog, connections, backendHeaders, hostNames, serverNameSent, errorPages, returnedType, headerVariables, compression,
}

func TestEachDifferenceIsStatedOnceAndOnlyWhereItBears(t *testing.T) {
	const server = `server { gzip on; error_page 502 /e; location /e { return 200 $http_a; } location / { proxy_pass https://a; } }`
	for text, want := range map[string][]difference{
		server + "\n" + server:                             allDifferences,
		"server { listen 1; proxy_pass 10.0.0.1:1; }":      {signals},
		"server { access_log off; gzip off; return 204; }": {signals, ownAnswers},
	} {
		loaded, err := load("n.conf", text, false)
		if err != nil {
			t.Fatal(err)
		}
		notes := fmt.Sprint(loaded.Notes)
		for _, d := range allDifferences {
			if count := strings.Count(notes, d.text); count > 1 || (count == 1) != slices.Contains(want, d) {
				t.Errorf("%s\nstates %q %d times", text, d.topic, count)
			}
		}
	}
}

// directives lists what becomes of each directive.
func directives() []directive.Row {
	indexed.Do(indexKeywords)
	var rows []directive.Row
	seen := map[directive.Row]bool{}
	for _, k := range keywords {
		for name := range strings.FieldsSeq(k.names) {
			row := directive.Row{Name: name, Class: k.class, Note: k.note}
			if k.unless != "" {
				row.Note = "unless `" + k.unless + "`: " + k.note
			}
			if !seen[row] {
				seen[row] = true
				rows = append(rows, row)
			}
		}
	}
	return rows
}
