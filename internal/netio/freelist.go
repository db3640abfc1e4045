package netio

import (
	"slices"
	"time"
)

// spareIdle is how long a free value is kept without being used.
const spareIdle = 2 * time.Second

// FreeList reuses values on one loop, the one returned last first, while it is
// still in the CPU's cache. Those that the load no longer needs are left to the
// garbage collector, with whatever they have grown to or still point at.
type FreeList[T any] struct {
	free     []*T
	unused   int // how many have lain at the bottom since the last trim
	trimming bool
	trimmer  Task
}

// Bind ties the list to its loop.
func (f *FreeList[T]) Bind(l *Loop) { f.trimmer.Bind(l, (*trimmer[T])(f)) }

// Get returns a value as it was put, or else a zero one.
func (f *FreeList[T]) Get() *T {
	last := len(f.free) - 1
	if last < 0 {
		return new(T)
	}
	value := f.free[last]
	f.free[last], f.free, f.unused = nil, f.free[:last], min(f.unused, last)
	return value
}

// Put gives a value back.
func (f *FreeList[T]) Put(value *T) {
	if f.free = append(f.free, value); !f.trimming {
		f.trimLater()
	}
}

func (f *FreeList[T]) trimLater() {
	f.trimming = true
	f.trimmer.WakeAt(f.trimmer.loop.now.Add(spareIdle))
}

type trimmer[T any] FreeList[T]

func (t *trimmer[T]) Step() {
	t.free = slices.Delete(t.free, 0, t.unused)
	if t.unused = len(t.free); t.unused > 0 {
		(*FreeList[T])(t).trimLater()
	} else {
		t.free, t.trimming = nil, false
	}
}

func (t *trimmer[T]) Abort() {}
