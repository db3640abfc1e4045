package netio

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listening accepts on a loop. Accepted sockets inherit its options, which saves setting them each time.
type listening struct {
	task     Task
	conn     Conn
	acceptor Acceptor
	unopened net.Listener
}

func (l *Loop) listen(ln net.Listener, acceptor Acceptor) (stop func()) {
	local, isUnix := ln.(*net.UnixListener)
	if isUnix {
		local.SetUnlinkOnClose(false)
	}
	s := &listening{acceptor: acceptor, unopened: ln}
	s.task.Bind(l, s)
	s.conn.task = &s.task
	l.Call(s.open)
	return func() {
		l.Call(func() {
			// Closing resets the clients that the kernel has already let in.
			for s.conn.link != nil && s.accept() {
			}
			s.conn.Close()
			s.task.Stop()
		})
		if isUnix {
			_ = os.Remove(ln.Addr().String())
		}
	}
}

func (s *listening) open() {
	link, err := s.conn.takeSocket(s.unopened)
	if err != nil {
		s.acceptor.Failed(err)
		return
	}
	s.conn.link = link
	const keepAlive = int(time.Minute / time.Second)
	fd := int(s.conn.socket.fd)
	tune(fd, s.unopened.Addr())
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAlive)
}

func (s *listening) Step() {
	for range acceptsPerStep {
		if !s.accept() || !s.anyWaiting() {
			return
		}
	}
	s.task.Again()
}

// anyWaiting is far cheaper than an accept that fails, which builds a socket first.
func (s *listening) anyWaiting() bool {
	query, now := unix.PollFd{Fd: s.conn.socket.fd, Events: unix.POLLIN}, unix.Timespec{}
	n, _, _ := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&query)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return n != 0
}

func (s *listening) Abort() { s.pause() }

func (s *listening) pause() { s.task.WakeAt(s.task.loop.now.Add(acceptPause)) }

// accept takes one connection, and reports whether there may be more.
func (s *listening) accept() bool {
	if !s.acceptor.Room() {
		s.pause()
		return false
	}
	var peer unix.RawSockaddrAny
	size := uint32(unix.SizeofSockaddrAny)
	fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, uintptr(s.conn.socket.fd),
		uintptr(unsafe.Pointer(&peer)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	switch errno {
	case 0:
		s.acceptor.Accept(Incoming{Remote: peerAddr(&peer), fd: int(fd)}, s.task.loop)
	case unix.ECONNABORTED, unix.EINTR:
	case unix.EAGAIN:
		return false
	default:
		s.acceptor.Failed(os.NewSyscallError("accept", errno))
		s.pause()
		return false
	}
	return true
}

func peerAddr(peer *unix.RawSockaddrAny) netip.AddrPort {
	v4, v6 := (*unix.RawSockaddrInet4)(unsafe.Pointer(peer)), (*unix.RawSockaddrInet6)(unsafe.Pointer(peer))
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&v4.Port))[:])
	switch peer.Addr.Family {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4(v4.Addr), port)
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16(v6.Addr).Unmap(), port)
	}
	return netip.AddrPort{}
}

// openSocket leaves the connection unreadable: registering reports input that is already there.
func (c *Conn) openSocket(t *Task, fd int) error {
	c.task, c.writable = t, true
	err := t.loop.poller.add(c, fd)
	if err == nil {
		c.link = (*socketLink)(c)
	}
	return err
}

func blockingSocket(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "client")
	defer file.Close() // the socket lives on in the copy
	return net.FileConn(file)
}
