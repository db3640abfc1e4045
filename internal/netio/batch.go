package netio

// The kernel's TCP code and lb's own do not fit in the CPU's instruction cache
// together. So when many connections are ready, a loop works in three passes: it
// reads from all of them, runs all their tasks, and then makes all their small
// writes. A task sees only a write that had to wait, which it must handle anyway.
const (
	// batchFrom is the number of ready tasks from which the passes repay their extra Step.
	batchFrom   = 4
	batchedRead = 16 << 10
	// batchedWrite is the largest write for which the copy costs less than batching saves.
	batchedWrite = 4 << 10
)

// batching is a connection's part in the passes.
type batching struct {
	starved  bool // its task is waiting for input, and has none
	deferred bool // it is in the loop's unsent list
}

// readAhead takes the input that a task is waiting for, before the task runs.
func (c *Conn) readAhead() {
	if !c.starved || !c.readable || c.hungUp {
		return
	}
	_ = c.read(batchedRead) // the task's own Fill meets any failure again
	c.shrinkInput()
}

// postpone reports whether a write of this size is left to the last pass.
func (c *Conn) postpone(size int) bool {
	l := c.task.loop
	if !l.batching || size > batchedWrite {
		return false
	}
	if c.touch(); !c.deferred { // the peer is not what it waits for
		c.deferred, l.unsent = true, append(l.unsent, c)
	}
	return true
}

func (l *Loop) sendUnsent() {
	for i, c := range l.unsent {
		l.unsent[i], c.deferred = nil, false
		_ = c.Flush() // the task's own Flush meets any failure again
		c.task.Again()
	}
	l.unsent = l.unsent[:0]
}

// WriteNow is Write for when the caller must learn at once whether the connection took anything.
func (c *Conn) WriteNow(p []byte) error {
	defer c.task.loop.hurry()()
	return c.Write(p)
}

// hurry suspends batching until the function that it returns is called.
func (l *Loop) hurry() (resume func()) {
	was := l.batching
	l.batching = false
	return func() { l.batching = was }
}
