package limit

import (
	"math"
	"time"

	"lb/internal/clock"
)

// Counter is a number for each key.
type Counter interface {
	Add(key Key, now clock.Instant)
	Read(key Key, now clock.Instant) int
}

// Window counts the events of the last period. It keeps two fixed windows, and
// takes the earlier one's events to have been evenly spread.
type Window struct {
	Period time.Duration
	table  table
}

// Add counts an event.
func (w *Window) Add(key Key, now clock.Instant) {
	s := w.table.lock(key)
	defer s.Unlock()
	c, own := s.get(key, now)
	c = w.slide(c, now)
	c.current = min(c.current, math.MaxUint32-1) + 1
	s.put(key, c, own, now)
}

// Read returns the events of the last period.
func (w *Window) Read(key Key, now clock.Instant) int {
	s := w.table.lock(key)
	defer s.Unlock()
	c, _ := s.get(key, now)
	c = w.slide(c, now)
	overlap := min(1, float64(c.until.Sub(now)-w.Period)/float64(w.Period))
	return int(c.current) + int(float64(c.previous)*overlap)
}

// slide makes the current window the one that holds now. It ends a period before until.
func (w *Window) slide(c cell, now clock.Instant) cell {
	switch {
	case c.until == 0:
		return cell{until: now.Add(2 * w.Period)}
	case c.until.Sub(now) <= w.Period:
		return cell{until: c.until.Add(w.Period), previous: c.current}
	}
	return c
}

// Total counts a key's events until it has had none for Rest.
type Total struct {
	Rest  time.Duration
	table table
}

// Add counts an event.
func (t *Total) Add(key Key, now clock.Instant) {
	s := t.table.lock(key)
	defer s.Unlock()
	c, own := s.get(key, now)
	s.put(key, cell{until: now.Add(t.Rest), current: min(c.current, math.MaxUint32-1) + 1}, own, now)
}

// Read returns the events so far.
func (t *Total) Read(key Key, now clock.Instant) int {
	s := t.table.lock(key)
	defer s.Unlock()
	c, _ := s.get(key, now)
	return int(c.current)
}

// Open counts what has begun and not ended. It needs no bound of its own,
// since each key in it has a connection behind it.
type Open struct{ table table }

// Add counts a beginning.
func (o *Open) Add(key Key, _ clock.Instant) { o.Enter(key, math.MaxInt) }

// Enter counts a beginning, unless most are open already.
func (o *Open) Enter(key Key, most int) bool {
	s := o.table.lock(key)
	defer s.Unlock()
	c := s.cells[key]
	if int(c.current) >= most {
		return false
	}
	if s.cells == nil {
		s.cells = map[Key]cell{}
	}
	s.cells[key] = cell{current: c.current + 1}
	return true
}

// Leave counts an end.
func (o *Open) Leave(key Key) {
	s := o.table.lock(key)
	defer s.Unlock()
	if c := s.cells[key]; c.current > 1 {
		s.cells[key] = cell{current: c.current - 1}
	} else {
		delete(s.cells, key)
	}
}

// Read returns how many are open.
func (o *Open) Read(key Key, _ clock.Instant) int {
	s := o.table.lock(key)
	defer s.Unlock()
	return int(s.cells[key].current)
}
