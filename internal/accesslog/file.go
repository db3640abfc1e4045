package accesslog

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
)

// file is a log file that can be opened again while it is written to.
type file struct{ current atomic.Pointer[os.File] }

func (f *file) reopen(path string) error {
	// Without O_NONBLOCK, a named pipe with no reader would hold up the load for ever.
	opened, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return err
	}
	if old := f.current.Swap(opened); old != nil {
		_ = old.Close()
	}
	return nil
}

func (f *file) Write(lines []byte) (int, error) {
	out := f.current.Load()
	n, err := out.Write(lines)
	if errors.Is(err, os.ErrClosed) && out != f.current.Load() {
		more, err := f.Write(lines[n:])
		return n + more, err
	}
	return n, err
}

func (f *file) Close() error { return f.current.Load().Close() }
