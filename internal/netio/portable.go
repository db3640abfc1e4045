package netio

import (
	"errors"
	"io"
	"net"
	"time"
)

const (
	portableBuffer = 16 << 10
	// lastWrite bounds the sending of what a closed connection still holds.
	lastWrite = 30 * time.Second
)

// bridge moves bytes between a blocking connection and a pipe, with a goroutine each way.
func (e *Engine) bridge(conn net.Conn) *Pipe {
	closed := make(chan struct{})
	pipe := NewPipe(func(reset bool) {
		close(closed)
		_ = conn.SetWriteDeadline(time.Now().Add(lastWrite))
		if tcp, ok := conn.(*net.TCPConn); ok && reset {
			_ = tcp.SetLinger(0)
			_ = conn.SetWriteDeadline(time.Now())
		}
	})
	go func() {
		if err := pour(pipe, conn); err != nil {
			pipe.Fail(err)
		}
		_ = pipe.CloseWrite()
	}()
	e.writers.Add(1)
	go func() {
		defer e.writers.Add(-1)
		// A failed write leaves the input alone: it may hold the reply that explains it.
		if err := pour(conn, pipe); err != nil {
			_ = pipe.stop(nil, err)
		} else if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		<-closed
		_ = conn.Close()
	}()
	return pipe
}

// pour is io.Copy with a buffer of lb's choosing, which ReadFrom and WriteTo would ignore.
func pour(dst io.Writer, src io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, portableBuffer))
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
