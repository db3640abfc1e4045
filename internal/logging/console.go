package logging

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
)

// console turns batches of JSON lines into readable ones. It sits behind the
// queue, so that traffic does not pay for the formatting.
type console struct{ format zerolog.ConsoleWriter }

func newConsole(out io.Writer) console {
	return console{zerolog.NewConsoleWriter(func(w *zerolog.ConsoleWriter) {
		w.Out = out
		w.TimeFormat = "15:04:05.000"
		w.FormatPrepare = tidy
	})}
}

// tidy leaves out the fields that a person has just read, and makes the message safe, as zerolog does only with fields.
func tidy(event map[string]any) error {
	message, _ := event[zerolog.MessageFieldName].(string)
	words := strings.Fields(strings.ReplaceAll(message, ": ", " "))
	for _, key := range []string{"backend", "monitor", "state"} {
		if value, ok := event[key].(string); ok && slices.Contains(words, value) {
			delete(event, key)
		}
	}
	if name, ok := event["listener"].(string); ok && event["address"] == name {
		delete(event, "listener")
	}
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	event[zerolog.MessageFieldName] = strings.Join(lines, "\n    ") // indented, a line cannot pass for an entry
	return nil
}

func (c console) Write(batch []byte) (n int, err error) {
	for line := range bytes.Lines(batch) {
		if _, err := c.format.Write(line); err != nil {
			return n, err
		}
		n += len(line)
	}
	return n, nil
}

// Printable spells out control characters as Go does, so that text from a
// client or a backend cannot steer a terminal or forge a line.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
