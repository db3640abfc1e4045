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
	w := &watcher{}
	w.follow(paths)
	return w
}

// follow replaces the files that are watched. Those that stay keep the version last seen.
func (w *watcher) follow(paths []string) {
	before := w.seen
	w.seen = make(map[string]os.FileInfo, len(paths))
	for _, path := range paths {
		info, known := before[path]
		if !known {
			info, _ = os.Stat(path)
		}
		w.seen[path] = info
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
