package nginx

import (
	"strings"
	"testing"

	"lb/config/directive"
	"lb/internal/lbtest"
)

func TestDocsListEveryDirective(t *testing.T) {
	const page, marker = "../../docs/nginx.md", "`make docs`. -->\n"
	intro, _, _ := strings.Cut(read(t, page), marker)
	lbtest.Golden(t, page, intro+marker+"\n## Variables\n\n`$"+strings.Join(variableNames(), "`, `$")+
		"`, groups of patterns, and those that `map`, `geo` and `set` define.\n\n## Directives\n\n"+directive.Table(directives()))
}

// directives lists what becomes of each directive.
func directives() []directive.Row {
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
