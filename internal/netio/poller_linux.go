package netio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// eventBatch is large enough for the passes to pay at thousands of connections, and
// small enough that Loop.Now is never more than a few milliseconds old.
const eventBatch = 512

// poller is a loop's epoll set. Sockets are edge-triggered and registered once.
type poller struct {
	epoll  int
	conns  []*Conn // by descriptor
	events [eventBatch]unix.EpollEvent

	pipes     []*kernelPipe // the free ones
	openPipes int

	nudge *os.File // an eventfd that ends a wait in the kernel

	// A parked loop is woken through Go's own poller, which watches outer, which
	// watches epoll for one event. Watching epoll directly would wake Go's poller
	// for every packet.
	outer   *os.File
	outerFD int
	armed   atomic.Bool
}

func newPoller(l *Loop) (*poller, error) {
	epoll, err1 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	outer, err2 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	nudge, err3 := unix.Eventfd(0, unix.EFD_CLOEXEC)
	err := errors.Join(err1, err2, err3, unix.SetNonblock(outer, true),
		unix.EpollCtl(outer, unix.EPOLL_CTL_ADD, epoll, &unix.EpollEvent{Events: unix.EPOLLONESHOT}),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, nudge, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: -1}))
	p := &poller{epoll: epoll, outerFD: outer, outer: os.NewFile(uintptr(outer), "epoll"), nudge: os.NewFile(uintptr(nudge), "eventfd")}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("start an event loop: %w", err)
	}
	raw, _ := p.outer.SyscallConn()     // fails only for a nil file
	go raw.Read(func(fd uintptr) bool { //nolint:errcheck // ends when outer closes
		var event [1]unix.EpollEvent
		if epollWait(int(fd), event[:], 0) > 0 {
			p.armed.Store(false)
			l.ring()
		}
		return false
	})
	return p, nil
}

// epollWait does not tell Go's scheduler, so it must be short. A signal, by
// which the scheduler and the collector stop a thread, ends it early.
func epollWait(epoll int, events []unix.EpollEvent, timeout time.Duration) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(timeout.Milliseconds()), 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// wait returns the number of events that it has fetched.
func (p *poller) wait(timeout time.Duration) int {
	if p == nil {
		return 0
	}
	return epollWait(p.epoll, p.events[:], timeout)
}

// note passes the fetched events on to their connections.
func (p *poller) note(count int, readAhead bool) {
	if count == 0 {
		return
	}
	const failed = unix.EPOLLERR | unix.EPOLLHUP
	events := p.events[:count]
	for _, event := range events {
		if event.Fd < 0 || p.conns[event.Fd] == nil {
			continue
		}
		c := p.conns[event.Fd]
		c.readable = c.readable || event.Events&(unix.EPOLLIN|failed) != 0
		c.writable = c.writable || event.Events&(unix.EPOLLOUT|failed) != 0
		c.hungUp = event.Events&(unix.EPOLLRDHUP|failed) != 0
		c.broken = event.Events&failed != 0
		c.task.Again()
	}
	if readAhead {
		for _, event := range events {
			if event.Fd >= 0 && p.conns[event.Fd] != nil {
				p.conns[event.Fd].readAhead()
			}
		}
	}
}

func (p *poller) add(c *Conn, fd int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(fd)}
	if _, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(p.epoll), unix.EPOLL_CTL_ADD, uintptr(fd), uintptr(unsafe.Pointer(&event)), 0, 0); errno != 0 {
		closeFD(fd)
		return os.NewSyscallError("epoll_ctl", errno)
	}
	for fd >= len(p.conns) {
		p.conns = append(p.conns, nil)
	}
	p.conns[fd], c.socket.fd = c, int32(fd)
	return nil
}

func (p *poller) ringWhenReady() {
	if p != nil && !p.armed.Swap(true) {
		_ = unix.EpollCtl(p.outerFD, unix.EPOLL_CTL_MOD, p.epoll, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
	}
}

// interrupt adds to a counter that is never read: each write is an edge.
func (p *poller) interrupt() {
	_, _ = p.nudge.Write(binary.NativeEndian.AppendUint64(make([]byte, 0, 8), 1))
}

func (p *poller) close() {
	if p == nil {
		return
	}
	_, _ = p.outer.Close(), p.nudge.Close()
	closeFD(p.epoll)
	for _, pipe := range p.pipes {
		pipe.close()
	}
}

func closeFD(fd int) { _, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }
