package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// aftermath is how long after a backend's death a failure may still be put down to it.
const aftermath = 500 * time.Millisecond

// ledger judges what happens. It is safe for concurrent use.
type ledger struct {
	lastID atomic.Uint64

	mu         sync.Mutex
	posts      map[int]uint64 // a bit for each id that a backend has seen
	dying      bool
	lastDeath  time.Time
	violations int
	examples   map[string][]string // the first few from each source
}

func newLedger() *ledger { return &ledger{posts: map[int]uint64{}, examples: map[string][]string{}} }

// tally counts for one kind of client.
type tally struct{ requests, messages, aborted, excused atomic.Int64 }

func (l *ledger) nextID() uint64 { return l.lastID.Add(1) }

// during runs an action that ends a backend.
func (l *ledger) during(death func()) {
	mark := func(dying bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dying, l.lastDeath = dying, time.Now()
	}
	mark(true)
	death()
	mark(false)
}

// failed takes the error of an exchange that began at start. Only a backend's
// death excuses one: freezes, reloads and other clients' aborts must fail nobody.
func (l *ledger) failed(source string, start time.Time, err error) (excused bool) {
	l.mu.Lock()
	excused = l.dying || l.lastDeath.Add(aftermath).After(start)
	l.mu.Unlock()
	switch {
	case errors.As(err, new(violation)):
	case time.Since(start) >= patience:
		err = fmt.Errorf("hung for %s: %w", patience, err)
	case !excused:
		err = fmt.Errorf("failed though no backend died: %w", err)
	default:
		return true
	}
	l.violate(source, err.Error())
	return false
}

func (l *ledger) backendSaid(line string) {
	id, err := strconv.Atoi(line)
	if err != nil {
		l.violate("backend", line)
		return
	}
	l.mu.Lock()
	word, bit := id/64, uint64(1)<<(id%64)
	repeated := l.posts[word]&bit != 0
	l.posts[word] |= bit
	l.mu.Unlock()
	if repeated {
		l.violate("backend", fmt.Sprintf("POST %d arrived twice", id))
	}
}

func (l *ledger) violate(source, what string) {
	const kept = 3
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations++
	if len(l.examples[source]) < kept {
		l.examples[source] = append(l.examples[source], time.Now().Format("15:04:05.000 ")+source+": "+what)
	}
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.violations
}

func (l *ledger) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.violations == 0 {
		return nil
	}
	examples := slices.Concat(slices.Collect(maps.Values(l.examples))...)
	slices.Sort(examples)
	return fmt.Errorf("%d violations, among them:\n%s", l.violations, strings.Join(examples, "\n"))
}
