package nginx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

// statement is one directive as written. Its readers report a bad value at its line and return a harmless one.
type statement struct {
	loader   *loader
	at       config.Position
	lastLine int
	order    int
	name     string
	args     []string
	hasBlock bool
	block    []*statement

	// row is set once the statement is known to fit it.
	row *keyword
}

func (st *statement) failf(format string, args ...any) {
	st.loader.Errorf(st.at, "%s: %s", st.name, fmt.Sprintf(format, args...))
}

func (st *statement) unknown(what, got string, valid ...string) {
	st.failf("%s", config.Unknown(what, got, valid))
}

func (st *statement) differs(format string, args ...any) {
	st.loader.Notef(st.at, config.Differs, "%s: %s", st.name, fmt.Sprintf(format, args...))
}

func (st *statement) ignored(format string, args ...any) {
	st.loader.Notef(st.at, config.Ignored, "%s: %s", st.name, fmt.Sprintf(format, args...))
}

// arg returns an argument, or "" past the last.
func (st *statement) arg(i int) string {
	if i < len(st.args) {
		return st.args[i]
	}
	return ""
}

// choice returns the first argument, which must be one of these.
func (st *statement) choice(valid ...string) string {
	for _, word := range valid {
		if strings.EqualFold(st.arg(0), word) {
			return word
		}
	}
	st.unknown("value", st.arg(0), valid...)
	return valid[0]
}

func (st *statement) on() bool { return st.choice("off", "on") == "on" }

func (st *statement) number(text string, least, most int) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		st.failf("%q is not a number from %d to %d", text, least, most)
		return least
	}
	return n
}

func (st *statement) count(text string) int { return st.number(text, 0, 1_000_000) }

func (st *statement) size(text string) int64 {
	digits := strings.TrimRight(text, "kKmMgG")
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])]
	n, err := strconv.ParseInt(digits, 10, 64-shift)
	if err != nil || !known || n < 0 {
		st.failf("%q is not a size such as 512, 16k or 10m", text)
	}
	return max(n, 0) << shift
}

const day = 24 * time.Hour

var (
	timePart  = config.LazyRegexp(`^(\d+)(ms|[smhdwMy]?) *`)
	timeUnits = map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute,
		"h": time.Hour, "d": day, "w": 7 * day, "M": 30 * day, "y": 365 * day,
	}
)

func (st *statement) duration(text string) time.Duration {
	var total float64
	for rest, first := text, true; first || rest != ""; first = false {
		part := timePart().FindStringSubmatch(rest)
		if part == nil {
			st.failf("%q is not a time such as 30, 500ms or 1m30s", text)
			return time.Second
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too large is infinite, and capped below
		total += n * float64(timeUnits[part[2]])
		rest = rest[len(part[0]):]
	}
	return time.Duration(min(total, math.MaxInt64/2))
}

// time reads the first argument as a duration.
func (st *statement) time() time.Duration { return st.duration(st.args[0]) }

// parameters maps the names of a directive's NAME=VALUE and NAME arguments to what they do. Nil does nothing.
type parameters map[string]func(value string)

func (st *statement) parameters(args []string, table parameters) {
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		apply, known := table[name]
		switch {
		case !known && st.lastLine > st.at.Line:
			st.failf(`unknown parameter %q; is a ";" missing?`, name)
			return
		case !known:
			st.unknown("parameter", name, sortedKeys(table)...)
		case apply != nil:
			apply(value)
		}
	}
}

// walk visits statements and those within them, in file order.
func walk(statements []*statement, visit func(*statement)) {
	for _, st := range statements {
		visit(st)
		walk(st.block, visit)
	}
}
