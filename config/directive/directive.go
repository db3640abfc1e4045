// Package directive is what the loaders of other programs' config files
// share: the four things that can become of a directive, and the table in the
// docs that says which applies to each.
package directive

import (
	"fmt"
	"strings"
)

// Class is what lb does with a directive.
type Class int

// Every directive is in exactly one class.
const (
	// Honoured directives do what they do in the peer.
	Honoured Class = iota
	// NoBearing directives tune the peer's own internals. lb check lists them.
	NoBearing
	// Differs marks directives accepted with a difference that lb states at
	// every load. A difference never lets a request in or sends it elsewhere.
	Differs
	// Refused directives stop the load, with advice.
	Refused
)

func (c Class) String() string {
	return [...]string{"honoured", "no bearing", "differs", "refused"}[c]
}

// Row describes one directive.
type Row struct {
	Name  string
	Class Class
	// Note is the difference, or the reason for a refusal and what to do.
	Note string
}

// Table renders rows as a Markdown table, by class, with one line for all the
// rows that share a note.
func Table(rows []Row) string {
	var table strings.Builder
	table.WriteString("| Keywords | In lb |\n|---|---|\n")
	for class := Honoured; class <= Refused; class++ {
		var notes []string
		names := map[string][]string{}
		for _, row := range rows {
			if row.Class != class {
				continue
			}
			if names[row.Note] == nil {
				notes = append(notes, row.Note)
			}
			names[row.Note] = append(names[row.Note], "`"+row.Name+"`")
		}
		for _, note := range notes {
			verdict := "**" + class.String() + "**"
			if note != "" {
				verdict += ": " + strings.ReplaceAll(note, "|", `\|`)
			}
			fmt.Fprintf(&table, "| %s | %s |\n", strings.Join(names[note], ", "), verdict)
		}
	}
	return table.String()
}
