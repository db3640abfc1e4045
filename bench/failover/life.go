package failover

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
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
}

func newLife(args []string) (_ *life, err error) {
	l := &life{unfinished: map[int]bool{}}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout = &proc.Lines{Each: l.trace}
	if l.control, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	l.process, err = proc.Start(cmd)
	return l, err
}

// tell ignores a process that has gone, which the end of the trial reports.
func (l *life) tell(fault faulty.Fault) { fmt.Fprintln(l.control, fault) }

func (l *life) trace(line string) {
	id, err := strconv.Atoi(strings.TrimLeft(line, "+-"))
	switch {
	case line == "loaded":
		l.loaded.Store(true)
	case line == "listening":
		l.listening.Store(true)
	case err != nil: // an unnumbered request
	case line[0] == '+':
		l.arrivals = append(l.arrivals, id)
		l.unfinished[id] = true
	default:
		delete(l.unfinished, id)
	}
}
