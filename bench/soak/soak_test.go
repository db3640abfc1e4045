package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestWrongRepliesAreViolations(t *testing.T) {
	m := message{id: 7, size: 100}
	reply := func(status, id, length int, body []byte) string {
		return fmt.Sprintf("HTTP/1.1 %d X\r\nX-Id: %d\r\nContent-Length: %d\r\n\r\n%s", status, id, length, body)
	}
	for name, c := range map[string]struct {
		wire             string
		failed, violated bool
	}{
		"right":                {reply(200, 7, 100, payload(7, 100)), false, false},
		"broken off":           {reply(200, 7, 100, payload(7, 50)), true, false},
		"no backend":           {"HTTP/1.1 502 X\r\nContent-Length: 0\r\n\r\n", true, false},
		"another's head":       {reply(200, 8, 100, payload(7, 100)), true, true},
		"another's body":       {reply(200, 7, 100, payload(8, 100)), true, true},
		"short but whole":      {reply(200, 7, 50, payload(7, 50)), true, true},
		"too long":             {reply(200, 7, 101, payload(7, 101)), true, true},
		"an unexpected status": {reply(400, 7, 100, payload(7, 100)), true, true},
	} {
		response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(c.wire)), nil)
		if err == nil {
			err = m.check(response, make([]byte, 16))
		}
		if (err != nil) != c.failed || errors.As(err, new(violation)) != c.violated {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyADeathExcusesAFailure(t *testing.T) {
	l := newLedger()
	start, reset := time.Now(), errors.New("reset")
	if l.failed("client", start, reset) {
		t.Error("excused with no death")
	}
	l.during(func() {})
	if !l.failed("client", start, reset) {
		t.Error("not excused by a death")
	}
	if l.failed("client", start, violationf("crossed")) || l.failed("client", start.Add(-patience), reset) {
		t.Error("a death excused a crossed reply or a hang")
	}
}

func TestARepeatedPostIsAViolation(t *testing.T) {
	l := newLedger()
	for _, id := range []string{"1", "65", "2"} {
		l.backendSaid(id)
	}
	if err := l.err(); err != nil {
		t.Error(err)
	}
	if l.backendSaid("65"); l.count() != 1 {
		t.Errorf("%d violations", l.count())
	}
}
