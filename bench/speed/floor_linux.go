package main

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// relay is the floor: the least that any proxy must do with these system calls.
// It gives each client a backend connection and copies bytes, parsing nothing.
// Its writes block, which is safe only because the loads read as fast as they can.
func relay(address string, backends []string) error {
	listener, err1 := socket()
	epoll, err2 := unix.EpollCreate1(0)
	watch := func(fd, other int) error {
		return unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd), Pad: int32(other)})
	}
	if err := errors.Join(err1, err2, unix.Bind(listener, sockaddr(address)), unix.Listen(listener, 4096), watch(listener, 0)); err != nil {
		return err
	}
	events, buffer := make([]unix.EpollEvent, 128), make([]byte, 128<<10)
	for turn := 0; ; {
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), ^uintptr(0), 0, 0)
		if errno != 0 {
			continue
		}
		accept := false
		for _, event := range events[:n] {
			if int(event.Fd) == listener {
				accept = true // afterwards, so that no descriptor is reused while it still has an event here
			} else if !pass(event.Fd, event.Pad, buffer) {
				_, _ = unix.Close(int(event.Fd)), unix.Close(int(event.Pad))
			}
		}
		if accept {
			turn++
			client, _, err1 := unix.Accept(listener)
			backend, err2 := socket()
			if err := errors.Join(err1, err2, unix.Connect(backend, sockaddr(backends[turn%len(backends)])), watch(client, backend), watch(backend, client)); err != nil {
				return err
			}
		}
	}
}

func pass(from, to int32, buffer []byte) bool {
	data := unsafe.Pointer(&buffer[0])
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(from), uintptr(data), uintptr(len(buffer)), 0, 0, 0)
	if errno != 0 || n == 0 {
		return false
	}
	for sent := uintptr(0); sent < n && errno == 0; {
		var more uintptr
		more, _, errno = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(to), uintptr(unsafe.Add(data, sent)), n-sent, unix.MSG_NOSIGNAL, 0, 0)
		sent += more
	}
	return errno == 0
}

func socket() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	return fd, errors.Join(err, unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
}

func sockaddr(address string) unix.Sockaddr {
	parsed := netip.MustParseAddrPort(address)
	return &unix.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())}
}
