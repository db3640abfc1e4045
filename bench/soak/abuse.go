package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"lb/bench/internal/proc"
	"lb/bench/internal/stats"
)

// servedWithin is how soon a well-behaved client must have its reply.
const servedWithin = 2 * time.Second

// abuser is a bad client: it sends an opening, and then a piece every second, if it has one.
type abuser struct {
	name                string
	tls, tcp, neverRead bool
	opening             []byte
	piece               string
}

const (
	http2Start = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	// http2Upload is a HEADERS frame for POST /sink that leaves its stream open.
	http2Upload = "\x00\x00\x0c\x01\x04\x00\x00\x00\x01\x83\x86\x04\x05/sink\x01\x01a"
)

func upload(path string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: soak.test\r\nContent-Length: 1000000000\r\n\r\n"
}

var abusers = []abuser{
	{name: "connect and send nothing"},
	{name: "stall in the TLS handshake", tls: true, opening: []byte("\x16\x03\x01\x02\x00")},
	{name: "idle after one request", opening: []byte("GET /health HTTP/1.1\r\nHost: soak.test\r\n\r\n")},
	{name: "idle over HTTP/2", opening: []byte(http2Start)},
	{name: "stall an HTTP/2 upload", opening: []byte(http2Start + http2Upload)},
	{name: "stay silent in TCP mode", tcp: true},
	{name: "trickle a 60 KB head", opening: []byte("GET /health HTTP/1.1\r\nHost: soak.test\r\nCookie: " + strings.Repeat("c", 60_000)), piece: "c"},
	{name: "trickle a body", opening: []byte(upload("/sink")), piece: "b"},
	{name: "never read the reply", neverRead: true, opening: []byte("GET /endless HTTP/1.1\r\nHost: soak.test\r\n\r\n")},
	{name: "upload to a backend that never reads", opening: []byte(upload("/deaf") + strings.Repeat("b", 2<<20))},
}

func abuse(ctx context.Context, opts options) error {
	r := &rig{calm: opts.calm, ledger: newLedger(), setup: setup{Abuse: true}}
	defer r.close()
	limits := []string{"prlimit", fmt.Sprint("--nofile=", opts.descriptors)}
	if err := r.start(ctx, opts.lb, limits); err != nil {
		return err
	}
	ctx, cancel := r.watch(ctx)
	defer cancel()
	began, err := r.rest(ctx, nil)
	if err != nil {
		return err
	}
	fmt.Printf("%d bad clients against %d descriptors and %d MB. Good ones must be served within %s.\n\n", opts.abusers, opts.descriptors, opts.memoryMB, servedWithin)
	fmt.Println("| Bad clients | Served on open connections | Served on new connections | p99 | Peak memory so far |\n|---|--:|--:|--:|--:|")
	err = r.withstandAll(ctx, opts, began)
	return errors.Join(cmp.Or(context.Cause(ctx), err), r.ledger.err())
}

func (r *rig) withstandAll(ctx context.Context, opts options, began vitals) error {
	for i, kind := range abusers {
		if !strings.Contains(kind.name, opts.clients) {
			continue
		}
		if err := r.withstand(ctx, opts, kind.name, abusers[i:i+1]); err != nil {
			return err
		}
	}
	if all := "all of these at once"; strings.Contains(all, opts.clients) {
		if err := r.withstand(ctx, opts, all, abusers); err != nil {
			return err
		}
	}
	r.deaf.Close()                     // a client's goodbye cannot reach lb through buffers that the deaf backend keeps full
	const sparesKept = 5 * time.Second // lb lets go of unused buffers within this time
	if err := proc.Sleep(ctx, sparesKept); err != nil {
		return err
	}
	ended, err := r.rest(ctx, &began)
	fmt.Println(strings.Join([]string{vitalsHeading, began.row("at the start"), ended.row("at the end"), ""}, "\n"))
	return cmp.Or(err, ended.leaks(began))
}

// withstand runs one phase and prints its row.
func (r *rig) withstand(ctx context.Context, opts options, name string, kinds []abuser) error {
	phase, end := context.WithTimeout(ctx, opts.phase)
	defer end()
	var wg sync.WaitGroup
	regulars, newcomers := goodClients{rig: r, phase: name, keepAlive: true}, goodClients{rig: r, phase: name}
	for range 5 {
		wg.Go(func() { regulars.run(phase) })
		wg.Go(func() { newcomers.run(phase) })
	}
	for i := range opts.abusers {
		wg.Go(func() {
			// They arrive over a second, and come back a second after they are cut off.
			for wait := time.Duration(i) * time.Second / time.Duration(opts.abusers); proc.Sleep(phase, wait) == nil; wait = time.Second {
				kinds[i%len(kinds)].pester(phase, r.setup)
			}
		})
	}
	wg.Wait()
	usage, err := r.lb.Usage()
	if err != nil {
		return err
	}
	// A container kills by resident size. The limits that prlimit can set count address space, which Go reserves freely.
	if usage.PeakMemory > uint64(opts.memoryMB)*1e6 {
		r.ledger.violate("memory", "past the cap by the end of: "+name)
	}
	p99 := stats.Quantile(append(regulars.served, newcomers.served...), 0.99)
	fmt.Printf("| %s | %d of %d | %d of %d | %s | %.0f MB |\n", name, len(regulars.served), regulars.sent,
		len(newcomers.served), newcomers.sent, p99.Round(time.Millisecond), float64(usage.PeakMemory)/1e6)
	return proc.Sleep(ctx, time.Second)
}

// pester holds one connection until lb or ctx ends it.
func (a abuser) pester(ctx context.Context, s setup) {
	address := s.Plain
	if a.tls {
		address = s.TLS
	} else if a.tcp {
		address = s.TCP
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	// Small buffers keep thousands of stalled transfers from exhausting the kernel's memory for sockets.
	socket := conn.(*net.TCPConn)
	_, _, _ = socket.SetReadBuffer(4096), socket.SetWriteBuffer(4096), socket.SetLinger(0)
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { conn.Close() })
	if !a.neverRead {
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			cut()
		}()
	}
	_, err = conn.Write(a.opening)
	for err == nil && proc.Sleep(ctx, time.Second) == nil {
		_, err = io.WriteString(conn, a.piece)
	}
}

// goodClients each make ten requests a second.
type goodClients struct {
	rig       *rig
	phase     string
	keepAlive bool

	mu     sync.Mutex
	sent   int
	served []time.Duration
}

func (g *goodClients) run(ctx context.Context) {
	var conn net.Conn
	scratch := make([]byte, 4096)
	exchange := func() (err error) {
		deadline := time.Now().Add(servedWithin)
		if conn == nil {
			if conn, err = net.DialTimeout("tcp", g.rig.setup.Plain, servedWithin); err != nil {
				return err
			}
		}
		_ = conn.SetDeadline(deadline)
		m := message{id: g.rig.ledger.nextID(), size: 1000}
		if _, err := conn.Write(m.appendWire(nil)); err != nil {
			return err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return err
		}
		return m.check(response, scratch)
	}
	for more := true; more; {
		start := time.Now()
		err := exchange()
		g.mu.Lock()
		g.sent++
		if err == nil {
			g.served = append(g.served, time.Since(start))
		} else {
			g.rig.ledger.violate(g.phase, err.Error())
		}
		g.mu.Unlock()
		if conn != nil && (err != nil || !g.keepAlive) {
			conn.Close()
			conn = nil
		}
		more = proc.Sleep(ctx, 100*time.Millisecond) == nil
	}
	if conn != nil {
		conn.Close()
	}
}
