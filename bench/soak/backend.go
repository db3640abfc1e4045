package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
)

// serveBackend speaks HTTP/1 and cleartext HTTP/2, and stops gracefully when ctx
// ends. It prints the id of each POST as it arrives, and any corruption that it finds.
func serveBackend(ctx context.Context, address string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	for _, prefix := range []string{"", "/h2"} {
		mux.HandleFunc(prefix+"/data/{id}/{upload}/{size}/{chunked}/{linger}", serveData)
	}
	mux.HandleFunc("/events/{id}", serveEvents)
	mux.HandleFunc("/echo", serveEcho)
	mux.HandleFunc("/endless", serveEndless)
	mux.HandleFunc("/sink", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })

	server := &http.Server{Addr: address, Handler: mux, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

func serveData(w http.ResponseWriter, r *http.Request) {
	m := parseMessage(r)
	if m.post {
		fmt.Println(m.id)
		if err := expect(r.Body, payload(m.id, m.upload), make([]byte, min(m.upload+1, 32<<10))); err != nil {
			if errors.As(err, new(violation)) {
				fmt.Printf("upload %d: %v\n", m.id, err)
			}
			panic(http.ErrAbortHandler)
		}
	}
	time.Sleep(time.Duration(m.lingerMS) * time.Millisecond)
	w.Header().Set("X-Id", r.PathValue("id"))
	w.Header().Set("Content-Type", "application/octet-stream")
	body := payload(m.id, m.size)
	if !m.chunked {
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body)
		return
	}
	for chunk := range slices.Chunk(body, len(body)/3+1) {
		_, _ = w.Write(chunk)
		_ = http.NewResponseController(w).Flush()
	}
}

func serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Id", r.PathValue("id"))
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events(parseMessage(r).id) {
		_, _ = w.Write(event)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func serveEcho(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(largestBody)
	for {
		kind, text, err := conn.Read(context.Background())
		if err != nil || conn.Write(context.Background(), kind, text) != nil {
			return
		}
	}
}

// serveEndless keeps its send buffer small. Filling megabytes for each bad client would load this machine, not lb.
func serveEndless(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
	for _, err = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n"); err == nil; {
		_, err = conn.Write(noise)
	}
}

// serveDeaf accepts connections and never reads them. It cannot see a peer leave, so it
// keeps only the newest: the kernel's memory for sockets is shared by the whole machine.
func serveDeaf(listener net.Listener) {
	const kept = 2048
	var held []net.Conn
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		if held = append(held, conn); len(held) > kept {
			held[0].Close()
			held = held[1:]
		}
	}
	for _, conn := range held {
		conn.Close()
	}
}
