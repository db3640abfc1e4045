package netio

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onSockets runs f on a loop, with n connections of that loop and their peers.
func onSockets(t *testing.T, n int, f func(conns []Conn, peers []*net.TCPConn)) {
	e, err := Start(Options{Loops: 1, OnPanic: func(cause any, stack []byte) { t.Errorf("%v\n%s", cause, stack) }})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	l, task := e.Next(), &testTask{step: func() {}}
	task.Bind(l, task)
	conns, peers := make([]Conn, n), make([]*net.TCPConn, n)
	for i := range n {
		peer, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer peer.Close()
		accepted, _ := ln.Accept()
		peers[i] = peer.(*net.TCPConn)
		l.Call(func() { err = conns[i].Adopt(&task.Task, accepted) })
		if err != nil {
			t.Fatal(err)
		}
		defer l.Call(conns[i].Close)
	}
	l.Call(func() {
		l.readsLeft = readsPerStep
		f(conns, peers)
	})
}

// resetAndWrite has the peer reset a connection, and a write be the first to hear of it.
func resetAndWrite(c *Conn, peer *net.TCPConn) {
	_ = peer.SetLinger(0)
	peer.Close()
	for c.Write([]byte("x")) == nil {
	}
}

func TestResetThatAWriteMetIsNoEndOfStream(t *testing.T) {
	onSockets(t, 1, func(conns []Conn, peers []*net.TCPConn) {
		resetAndWrite(&conns[0], peers[0])
		if err := conns[0].Fill(1); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("a read got %v", err)
		}
	})
}

func TestSpliceReportsAResetThatAWriteMet(t *testing.T) {
	onSockets(t, 2, func(conns []Conn, peers []*net.TCPConn) {
		src, dst := &conns[0], &conns[1]
		if resetAndWrite(src, peers[0]); !dst.CanSplice(src) {
			t.Error("no pipe to splice through")
		} else if _, err := dst.Splice(src, 1); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("a splice got %v", err)
		}
	})
}

func TestSpliceCountsAsActivityOfItsSource(t *testing.T) {
	onSockets(t, 2, func(conns []Conn, peers []*net.TCPConn) {
		src, dst := &conns[0], &conns[1]
		peers[0].Write([]byte("x"))
		for src.active = 0; dst.CanSplice(src); src.readable, src.task.loop.readsLeft = true, readsPerStep {
			if _, err := dst.Splice(src, 1); !Blocked(err) {
				break
			}
		}
		if src.LastActive() == 0 {
			t.Error("a live transfer looks silent")
		}
	})
}

func TestOnlyLoopbackSocketsLoseTheirCongestionControl(t *testing.T) {
	algorithm := func(address string) string {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer closeFD(fd)
		if address != "" {
			tune(fd, &net.TCPAddr{IP: net.ParseIP(address)})
		}
		name, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		return name
	}
	system := algorithm("")
	for address, want := range map[string]string{"127.0.0.1": "reno", "::1": "reno", "0.0.0.0": system, "192.0.2.1": system} {
		if got := algorithm(address); got != want {
			t.Errorf("%s has %q, want %q", address, got, want)
		}
	}
}
