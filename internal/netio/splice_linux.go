package netio

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lb/internal/rlimit"
)

const (
	kernelPipeSize  = 512 << 10
	keptKernelPipes = 16
	// maxKernelPipes bounds the descriptors that slow readers can hold, for each loop.
	maxKernelPipes = 128
	kernelPipeIdle = time.Second
)

// pipeShare keeps the pipes of all loops to a thirty-second of the descriptors.
var pipeShare = rlimit.Descriptors() / 64

// kernelPipe carries bytes between two sockets without copying them to lb.
type kernelPipe struct {
	ends  [2]int
	held  int
	owner *poller
	task  Task
}

func (p *kernelPipe) close() {
	closeFD(p.ends[0])
	closeFD(p.ends[1])
	p.owner.openPipes--
	p.task.Stop()
}

func (p *kernelPipe) keep() {
	p.owner.pipes = append(p.owner.pipes, p)
	p.task.WakeAt(p.task.loop.now.Add(kernelPipeIdle))
}

// Step closes a pipe that has lain unused.
func (p *kernelPipe) Step() {
	if i := slices.Index(p.owner.pipes, p); i >= 0 {
		p.owner.pipes = slices.Delete(p.owner.pipes, i, i+1)
		p.close()
	}
}

func (p *kernelPipe) Abort() {}

// sparePipe reports whether a pipe is free, making one if it may.
func (l *Loop) sparePipe() bool {
	p := l.poller
	if len(p.pipes) == 0 && p.openPipes < min(maxKernelPipes, pipeShare/len(l.engine.loops)) {
		pipe := &kernelPipe{owner: p}
		if unix.Pipe2(pipe.ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC) == nil {
			_, _ = unix.FcntlInt(uintptr(pipe.ends[0]), unix.F_SETPIPE_SZ, kernelPipeSize) // the default size works too
			pipe.task.Bind(l, pipe)
			pipe.keep()
			p.openPipes++
		}
	}
	return len(p.pipes) > 0
}

// CanSplice reports whether Splice can move src's next bytes to c.
func (c *Conn) CanSplice(src *Conn) bool {
	_, to := c.link.(*socketLink)
	_, from := src.link.(*socketLink)
	return to && from && !c.pending && src.in == nil && c.task.loop.sparePipe()
}

// Splice moves up to limit bytes from src inside the kernel. As with Write, the
// n bytes are taken even when the result is ErrWouldBlock. An error is src's
// if n is 0, and c's otherwise.
func (c *Conn) Splice(src *Conn, limit int64) (n int, err error) {
	if !src.readable || !src.takeTurn() {
		return 0, ErrWouldBlock
	}
	p := c.task.loop.poller
	src.starved = false
	pipe := p.pipes[len(p.pipes)-1]
	n, errno := splice(int(src.socket.fd), pipe.ends[1], int(min(limit, kernelPipeSize)))
	switch {
	case errno == unix.EAGAIN:
		src.readable = false
		return 0, ErrWouldBlock
	case errno != 0:
		return 0, (*socketLink)(src).fail(errno)
	case n == 0:
		return 0, (*socketLink)(src).end()
	}
	src.touch()
	p.pipes, pipe.held = p.pipes[:len(p.pipes)-1], n
	c.socket.spliced, c.pending = pipe, true
	return n, c.Flush()
}

func (s *socketLink) flushSpliced() error {
	pipe := s.socket.spliced
	for pipe.held > 0 {
		if !s.writable {
			return ErrWouldBlock
		}
		switch n, errno := splice(pipe.ends[0], int(s.socket.fd), pipe.held); errno {
		case 0:
			pipe.held -= n
			(*Conn)(s).touch()
		case unix.EAGAIN:
			s.writable = false
		case unix.EINTR:
		default:
			return s.fail(errno)
		}
	}
	if s.socket.spliced = nil; len(pipe.owner.pipes) < keptKernelPipes {
		pipe.keep()
	} else {
		pipe.close()
	}
	return nil
}

func splice(from, to, size int) (int, unix.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(size), unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
	return int(n), errno
}
