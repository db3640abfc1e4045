package failover

import (
	"embed"
	"fmt"
	"html"
	"os"
)

//go:embed assets
var assets embed.FS

func asset(name string) string {
	text, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic(err) // the names are this package's own
	}
	return string(text)
}

// markup is HTML or SVG. Any other value is escaped on its way into it, so it may
// stand in text or in a quoted attribute.
//
// Go's template packages call methods by name. That makes the linker keep every
// method of every type, which would cost each running lb megabytes of memory.
type markup string

func escape(value any) markup {
	if safe, ok := value.(markup); ok {
		return safe
	}
	return markup(html.EscapeString(fmt.Sprint(value)))
}

// add appends a line, with a value in the place of each %v.
func (m *markup) add(line markup, values ...any) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = escape(value)
	}
	*m += markup(fmt.Sprintf(string(line)+"\n", escaped...))
}

// slots are the values of an asset's ${names}.
type slots map[string]any

func fill(name string, values slots) markup {
	return markup(os.Expand(asset(name), func(slot string) string { return string(escape(values[slot])) }))
}
