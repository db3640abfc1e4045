package config_test

import (
	"fmt"
	"strings"
	"testing"

	"lb/internal/expr"
	"lb/internal/lbtest"
)

func TestValuesDocs(t *testing.T) {
	var page strings.Builder
	page.WriteString("<!-- Made by `make docs` from internal/expr/vocabulary.go. -->\n# Values and filters\n\n" +
		"These are the words of [conditions and templates](rules.md#conditions), of limit and hash keys, and of [access log formats](access-log.md).\n")
	headings := []string{
		"## Always known\n",
		"## The request\n\nA rule sees the changes of earlier rules; `original.host` is the host before any. " +
			"Response rules and access logs always see the original.\n",
		"## The response\n\nFor response rules, error pages and access logs.\n",
		"## The end\n\nFor access logs.\n",
	}
	for phase, heading := range headings {
		page.WriteString("\n" + heading + "\n| Value | Is |\n|---|---|\n")
		for _, v := range expr.Variables {
			if v.Phase == expr.Phase(phase) {
				fmt.Fprintf(&page, "| `%s` | %s |\n", strings.TrimSuffix(v.Name+"."+v.Key, "."), v.Doc)
			}
		}
	}
	page.WriteString("\n## Filters\n\nWrite them after a value, as in `host|field(1, .)|upper`. " +
		"All but `default` leave a missing value missing.\n\n| Filter | Gives |\n|---|---|\n")
	for _, f := range expr.Filters {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.TrimSuffix(f.Name+"("+strings.Join(f.Args, ", ")+")", "()"), f.Doc)
	}
	lbtest.Golden(t, "../docs/values.md", page.String())
}
