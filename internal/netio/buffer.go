package netio

import "math/bits"

const (
	smallestBufferBits = 8
	bufferClasses      = 11 // 256 B to 256 KiB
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

// Borrow returns an empty buffer with room for size bytes.
func (l *Loop) Borrow(size int) *Buffer {
	class := bits.Len(uint(max(size, 1)-1) >> smallestBufferBits)
	if class >= bufferClasses {
		return &Buffer{B: make([]byte, 0, size)}
	}
	b := l.buffers[class].Get()
	if b.B == nil {
		b.B = make([]byte, 0, 1<<(class+smallestBufferBits))
	}
	return b
}

// Return gives *b back, if there is one, and clears the pointer.
func (l *Loop) Return(b **Buffer) {
	buffer := *b
	if buffer == nil {
		return
	}
	*b = nil
	if class := bits.Len(uint(cap(buffer.B))>>smallestBufferBits) - 1; class < bufferClasses {
		buffer.B, buffer.taken = buffer.B[:0], 0
		l.buffers[class].Put(buffer)
	}
}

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
