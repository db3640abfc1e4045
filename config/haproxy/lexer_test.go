package haproxy

import (
	"slices"
	"testing"
	"time"
)

func TestSplitWords(t *testing.T) {
	lookup := func(name string, fallback *string) string {
		if name == "SET" {
			return "x y"
		}
		if fallback != nil {
			return *fallback
		}
		return ""
	}
	for text, want := range map[string][]string{
		" a\tb  c ":                   {"a", "b", "c"},
		`a\ b c\#d e#f`:               {"a b", "c#d", "e"},
		`"a # b"'c "d' e`:             {`a # bc "d`, "e"},
		`\r\n\x41\\ \.\1`:             {"\r\nA\\", `\.\1`},
		`'\n$SET' $SET "\$SET"`:       {`\n$SET`, "$SET", "$SET"},
		`"$SET:${SET}" "${NO-8}0"`:    {"x y:x y", "80"},
		`a"${SET[*]}"b "${NO}" "" .c`: {"ax", "yb", "", "", ".c"},
	} {
		if got, err := splitWords(text, lookup); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestTimeUnitsMayBeSpelledOut(t *testing.T) {
	for word, want := range map[string]time.Duration{
		"250": 250 * time.Millisecond, "15min": 15 * time.Minute, "10sec": 10 * time.Second, "5msec": 5 * time.Millisecond, "2hours": 2 * time.Hour,
	} {
		if got := new(line).parseDuration(word); got != want {
			t.Errorf("%s is %v, want %v", word, got, want)
		}
	}
}
