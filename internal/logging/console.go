package logging

import (
	"bytes"
	"io"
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
		// zerolog quotes field values that need it, but prints the message as it is.
		w.FormatPrepare = func(event map[string]any) error {
			if message, ok := event[zerolog.MessageFieldName].(string); ok {
				event[zerolog.MessageFieldName] = Printable(message)
			}
			return nil
		}
	})}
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
