package netio

import (
	"math/bits"
	"slices"
	"time"
)

const (
	smallestBufferBits = 8
	bufferClasses      = 11 // 256 B to 256 KiB
	// bufferIdle is how long a free buffer is kept without being used.
	bufferIdle = 2 * time.Second
)

// Buffer is a queue of bytes, borrowed from a loop. Append to B to add to it.
type Buffer struct {
	B     []byte
	taken int
}

// Bytes returns what is queued. A nil Buffer is empty.
func (b *Buffer) Bytes() []byte {
	if b == nil {
		return nil
	}
	return b.B[b.taken:]
}

// Skip drops n bytes from the front.
func (b *Buffer) Skip(n int) { b.taken += n }

// bufferPool hands out the buffer that was returned last, which is the one still in the CPU's cache.
type bufferPool struct {
	classes [bufferClasses]struct {
		free   []*Buffer
		unused int // how many have lain at the bottom since the last trim
	}
	trimmer  Task
	trimming bool
}

// Borrow returns an empty buffer with room for size bytes.
func (l *Loop) Borrow(size int) *Buffer {
	index := bits.Len(uint(max(size, 1)-1) >> smallestBufferBits)
	if index >= bufferClasses {
		return &Buffer{B: make([]byte, 0, size)}
	}
	class := &l.buffers.classes[index]
	last := len(class.free) - 1
	if last < 0 {
		return &Buffer{B: make([]byte, 0, 1<<(index+smallestBufferBits))}
	}
	b := class.free[last]
	class.free[last], class.free, class.unused = nil, class.free[:last], min(class.unused, last)
	return b
}

// Return gives *b back, if there is one, and clears the pointer.
func (l *Loop) Return(b **Buffer) {
	buffer := *b
	if buffer == nil {
		return
	}
	*b = nil
	if index := bits.Len(uint(cap(buffer.B))>>smallestBufferBits) - 1; index < bufferClasses {
		buffer.B, buffer.taken = buffer.B[:0], 0
		l.buffers.classes[index].free = append(l.buffers.classes[index].free, buffer)
		if !l.buffers.trimming {
			l.buffers.trimLater()
		}
	}
}

func (p *bufferPool) trimLater() {
	p.trimming = true
	p.trimmer.WakeAt(p.trimmer.loop.now.Add(bufferIdle))
}

// Step leaves to the garbage collector the buffers that the load no longer needs.
func (p *bufferPool) Step() {
	p.trimming = false
	for i := range p.classes {
		class := &p.classes[i]
		class.free = slices.Delete(class.free, 0, class.unused)
		if class.unused = len(class.free); class.unused > 0 {
			p.trimLater()
		}
	}
}

func (p *bufferPool) Abort() {}

// Reserve makes *b a buffer with room for size more bytes.
func (l *Loop) Reserve(b **Buffer, size int) {
	if *b == nil {
		*b = l.Borrow(size)
	} else if cap((*b).B)-len((*b).B) < size {
		l.resize(b, len((*b).Bytes())+size)
	}
}

func (l *Loop) resize(b **Buffer, size int) {
	next := l.Borrow(size)
	next.B = append(next.B, (*b).Bytes()...)
	l.Return(b)
	*b = next
}
