package daemon

import (
	"os"
	"time"
)

const watchInterval = 200 * time.Millisecond

// watcher notices changes to files by looking at them. Unlike the kernel's
// notifications, that sees alike a write, a rename over the file, a swapped
// symlink anywhere in its path, and a change on a network or container mount.
type watcher struct {
	seen    map[string]os.FileInfo // nil for a file that is missing
	pending bool
}

func newWatcher(paths []string) *watcher {
	w := &watcher{seen: map[string]os.FileInfo{}}
	w.include(paths...)
	return w
}

func (w *watcher) include(paths ...string) {
	for _, path := range paths {
		if _, known := w.seen[path]; !known {
			w.seen[path], _ = os.Stat(path)
		}
	}
}

// changed reports a change at the first look that finds no further one, so that a file is not read in mid-write.
func (w *watcher) changed() bool {
	moving := false
	for path, before := range w.seen {
		now, _ := os.Stat(path)
		moving = moving || !sameVersion(before, now)
		w.seen[path] = now
	}
	settled := w.pending && !moving
	w.pending = moving
	return settled
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}
