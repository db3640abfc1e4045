package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	maxShownProblems = 50
	maxShownLine     = 200
	maxShownMessage  = 600
)

// Position is a line of a config file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
	Text string
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one reason why a config is refused.
type Problem struct {
	At      Position
	Message string
}

// secretTail matches what announces a secret, in any syntax and even mistyped, and the rest of its line.
var secretTail = LazyRegexp(`(?i)((?:\bto[ken]{2,3}|passw\w*|secret|authorization|api.?key|cookie.key|stats\s+auth)["']?[\s=:]+).+|(://)[^/\s]+@.*`)

func (p Problem) Error() string {
	text := printable(p.Message, maxShownMessage)
	if p.At.File != "" {
		text = p.At.String() + ": " + text
	}
	if line := strings.TrimSpace(p.At.Text); line != "" {
		line = secretTail().ReplaceAllString(printable(line, maxShownLine), "${1}${2}"+hidden)
		text += fmt.Sprintf("\n  %4d | %s", p.At.Line, line)
	}
	return text
}

// Problems is the error of a refused config: all that is wrong with it, in file order.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxShownProblems)] {
		lines = append(lines, p.Error())
	}
	if more := len(ps) - maxShownProblems; more > 0 {
		lines = append(lines, fmt.Sprintf("and at least %d more", more))
	}
	return strings.Join(lines, "\n")
}

// NoteKind says how a directive that loads differs from being honoured.
type NoteKind string

// The kinds of note.
const (
	// Ignored has no bearing on lb. `lb check` lists these.
	Ignored NoteKind = "ignored"
	// Differs is accepted with a difference, which lb states at every load.
	Differs NoteKind = "differs"
)

// Note is a remark on a config that loads.
type Note struct {
	At      Position
	Kind    NoteKind
	Message string
}

func (n Note) String() string {
	return fmt.Sprintf("%s: %s: %s", n.At, n.Kind, printable(n.Message, maxShownMessage))
}

// printable keeps a file's text from steering the terminal or flooding it.
func printable(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Nearest returns the valid name that got most resembles, or "" when none does.
func Nearest(got string, valid []string) string {
	const longestName, mostNames = 100, 2000
	if got == "" || len(got) > longestName || len(valid) > mostNames {
		return ""
	}
	got = strings.ToLower(got)
	letters := utf8.RuneCountInString(got)
	best, bestDistance := "", max(2, letters/3)+1
	for _, name := range valid {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(got, lower)
		if len(got) > 3 && len(lower) > 3 && (strings.Contains(lower, got) || strings.Contains(got, lower)) {
			distance = min(distance, 2)
		}
		// With half its letters changed, a short name is another word: "ip" is no typo of "id".
		if distance < bestDistance && (2*distance < max(letters, utf8.RuneCountInString(lower)) || sameLetters(got, lower)) {
			best, bestDistance = name, distance
		}
	}
	return best
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

// Unknown words the refusal of a name, with the nearest valid one or else the choice.
func Unknown(what, got string, valid []string) string {
	const mostListed = 30
	message := fmt.Sprintf("unknown %s %q", what, printable(got, maxShownLine))
	if nearest := Nearest(got, valid); nearest != "" {
		return fmt.Sprintf("%s; did you mean %q?", message, nearest)
	}
	if len(valid) > 0 && len(valid) <= mostListed {
		return message + "; choose from " + strings.Join(valid, ", ")
	}
	return message
}
