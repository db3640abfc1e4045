package netio

import (
	"cmp"
	"io"
	"net"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is the part of a Conn that only Linux has.
type socket struct {
	spliced *kernelPipe // output that is waiting in the kernel
	fd      int32
	failed  bool
}

// socketLink is a Conn seen as its own link, which saves a pointer chase on every call.
type socketLink Conn

// read takes a short read to mean that the socket is empty, so a request costs
// no read that is sure to fail. The end of the stream is the exception: its edge has passed.
func (s *socketLink) read(p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.socket.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
	switch {
	case errno == unix.EAGAIN:
		s.readable = false
		return 0, ErrWouldBlock
	case errno != 0:
		return 0, s.fail(errno)
	case n == 0:
		return 0, s.end()
	}
	s.readable = int(n) == len(p) || s.hungUp
	(*Conn)(s).touch()
	return int(n), nil
}

func (s *socketLink) write(p []byte) (int, error) {
	if s.socket.spliced != nil {
		if err := s.flushSpliced(); err != nil || len(p) == 0 {
			return 0, err
		}
	}
	if !s.writable || (*Conn)(s).postpone(len(p)) {
		return 0, ErrWouldBlock
	}
	flags := uintptr(unix.MSG_NOSIGNAL)
	if s.ending {
		flags |= unix.MSG_MORE
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(s.socket.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	switch {
	case errno == unix.EAGAIN:
		s.writable = false
		return 0, ErrWouldBlock
	case errno != 0:
		return 0, s.fail(errno)
	}
	(*Conn)(s).touch()
	if s.writable = int(n) == len(p); !s.writable {
		return int(n), ErrWouldBlock
	}
	return len(p), nil
}

// fail remembers an error. The kernel reports a reset once, to a read or a write,
// and then reads as if the stream had ended. EPIPE first means that it really had.
func (s *socketLink) fail(errno unix.Errno) error {
	s.socket.failed = s.socket.failed || errno != unix.EPIPE
	return errno
}

// end is what a read of no bytes means.
func (s *socketLink) end() error {
	if s.socket.failed {
		return unix.ECONNRESET
	}
	return io.EOF
}

func (s *socketLink) closeWrite() error {
	if _, _, errno := syscall.RawSyscall(unix.SYS_SHUTDOWN, uintptr(s.socket.fd), unix.SHUT_WR, 0); errno != 0 {
		return errno
	}
	return nil
}

func (s *socketLink) close(reset bool) {
	fd := int(s.socket.fd)
	if reset {
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	} else if s.ending {
		_ = s.closeWrite() // if input has just come, a close alone would drop what the kernel holds back
	}
	if s.socket.spliced != nil {
		s.socket.spliced.close()
	}
	s.task.loop.poller.conns[fd], s.socket = nil, socket{fd: -1}
	closeFD(fd)
}

func (s *socketLink) detach() (net.Conn, error) {
	p, fd := s.task.loop.poller, int(s.socket.fd)
	p.conns[fd], s.socket = nil, socket{fd: -1}
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, fd, nil) // it was added
	return blockingSocket(fd)
}

// tune sets the options of a TCP socket that listens on or connects to an address.
func tune(fd int, address net.Addr) {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return
	}
	// Loopback has no congestion. Modelling it, and pacing by timers as BBR does, only costs time.
	if tcp.IP.IsLoopback() {
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // always built in and allowed
	}
	// Without a low mark the kernel takes megabytes for a slow reader, and says
	// nothing until a third has gone: a live transfer would look stalled.
	const unsentLimit = 256 << 10
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentLimit)
}

func (s *socket) localAddr() netip.AddrPort {
	address, _ := unix.Getsockname(int(s.fd)) // on failure the address is not valid
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// takeSocket moves a socket from Go's poller to the loop's, and closes its old owner.
func (c *Conn) takeSocket(owner io.Closer) (link, error) {
	defer owner.Close()
	raw, err := owner.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	if failed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); cmp.Or(failed, err) != nil {
		return nil, cmp.Or(failed, err)
	}
	return (*socketLink)(c), c.task.loop.poller.add(c, fd)
}

// Dial starts a connection to the first of some addresses that accepts. It
// reports false where only DialWith can do it.
func (c *Conn) Dial(t *Task, candidates []net.Addr) bool {
	if t.loop.poller == nil || len(candidates) == 0 {
		return false
	}
	c.task = t
	(&connectingLink{deadLink: deadLink{ErrWouldBlock}, conn: c, untried: candidates}).tryNext(nil)
	return true
}

type connectingLink struct {
	deadLink
	conn    *Conn
	untried []net.Addr
	first   error // a host without IPv6 should not hide that IPv4 refused
}

func (d *connectingLink) tryNext(failure error) {
	for len(d.untried) > 0 {
		d.first = cmp.Or(d.first, failure)
		address := d.untried[0]
		d.untried = d.untried[1:]
		if failure = d.conn.connect(address); failure == nil {
			d.conn.link, d.conn.readiness = d, readiness{}
			return
		}
	}
	d.conn.link = deadLink{cmp.Or(d.first, failure)}
}

func (d *connectingLink) connected() error {
	c := d.conn
	if !c.writable {
		return ErrWouldBlock
	}
	if c.broken {
		errno, _ := unix.GetsockoptInt(int(c.socket.fd), unix.SOL_SOCKET, unix.SO_ERROR)
		if errno != 0 {
			d.close(false)
			d.tryNext(unix.Errno(errno))
			return c.Connected()
		}
	}
	c.link = (*socketLink)(c)
	return nil
}

func (d *connectingLink) close(bool) { (*socketLink)(d.conn).close(false) }

func (c *Conn) connect(address net.Addr) error {
	family, target := sockaddr(address)
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	tune(fd, address)
	if err := unix.Connect(fd, target); err != nil && err != unix.EINPROGRESS {
		closeFD(fd)
		return err
	}
	return c.task.loop.poller.add(c, fd)
}

func sockaddr(address net.Addr) (family int, target unix.Sockaddr) {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return unix.AF_UNIX, &unix.SockaddrUnix{Name: address.String()}
	}
	if ip := tcp.IP.To4(); ip != nil {
		return unix.AF_INET, &unix.SockaddrInet4{Port: tcp.Port, Addr: [4]byte(ip)}
	}
	v6 := &unix.SockaddrInet6{Port: tcp.Port, Addr: [16]byte(tcp.IP)}
	if tcp.Zone != "" {
		if zone, err := net.InterfaceByName(tcp.Zone); err == nil {
			v6.ZoneId = uint32(zone.Index)
		}
	}
	return unix.AF_INET6, v6
}
