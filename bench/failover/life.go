package failover

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"sync/atomic"

	"lb/bench/internal/proc"
	"lb/internal/faulty"
)

// life is one backend process, from start to exit, and the trace that it writes (see Serve).
type life struct {
	process           *proc.Process
	control           io.Writer
	loaded, listening atomic.Bool
	struck            bool // a fault ended it

	// These may be read only after the exit.
	arrivals   []int
	unfinished map[int]bool
	partial    []byte
}

func newLife(args []string) (_ *life, err error) {
	l := &life{unfinished: map[int]bool{}}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout = l
	if l.control, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	l.process, err = proc.Start(cmd)
	return l, err
}

// tell ignores a process that has gone, which the end of the trial reports.
func (l *life) tell(fault faulty.Fault) { _, _ = fmt.Fprintln(l.control, fault) }

// Write takes the trace.
func (l *life) Write(text []byte) (int, error) {
	lines := bytes.Split(append(l.partial, text...), []byte("\n"))
	l.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		id, err := strconv.Atoi(string(bytes.TrimLeft(line, "+-")))
		switch {
		case string(line) == "loaded":
			l.loaded.Store(true)
		case string(line) == "listening":
			l.listening.Store(true)
		case err != nil: // an unnumbered request
		case line[0] == '+':
			l.arrivals = append(l.arrivals, id)
			l.unfinished[id] = true
		default:
			delete(l.unfinished, id)
		}
	}
	return len(text), nil
}
