package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"lb/bench/internal/proxy"
)

// origin is the server behind the proxies. Each of its addresses is one backend.
type origin struct {
	addresses []string
	served    counter
	stop      func()
}

// originKind chooses the server.
type originKind int

const (
	nginxOrigin originKind = iota // the cheapest, so the load's core holds the proxy back least
	goOrigin                      // reads bodies, streams and echoes, which nginx cannot without modules
)

func (rig *rig) startOrigin(ctx context.Context, r row) error {
	addresses, err := rig.ports.Take(r.setup.withDefaults().PoolSize)
	if err != nil {
		return err
	}
	rig.origin.addresses = addresses
	if r.origin == goOrigin {
		return rig.origin.startGo()
	}
	return rig.origin.startNginx(ctx, rig.dir, r.request.replySize)
}

func (o *origin) startNginx(ctx context.Context, dir string, fileSize int) error {
	nginx, err := proxy.Find(proxy.Nginx)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), content(fileSize), 0o600); err != nil {
		return err
	}
	config, err := proxy.Render(configs, "origin.conf", values{setup: setup{MaxConnections: 8000}, Backends: o.addresses})
	if err != nil {
		return err
	}
	process, err := nginx.Start(ctx, proxy.Launch{Dir: dir, Config: config, Address: o.addresses[len(o.addresses)-1]})
	if err != nil {
		return err
	}
	o.stop = process.Kill
	o.served = func() (int64, error) {
		response, err := http.Get("http://" + o.addresses[0] + "/served")
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil {
			return 0, err
		}
		var accepted, handled, requests int64
		_, counts, _ := strings.Cut(string(page), "requests\n")
		_, err = fmt.Sscan(counts, &accepted, &handled, &requests)
		return requests, err
	}
	return nil
}

func (o *origin) startGo() error {
	var served atomic.Int64
	mux := originRoutes()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		mux.ServeHTTP(w, r)
	})}
	o.served = func() (int64, error) { return served.Load(), nil }
	o.stop = func() { server.Close() }
	for _, address := range o.addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			o.stop()
			return err
		}
		go func() { _ = server.Serve(listener) }()
	}
	return nil
}

func originRoutes() *http.ServeMux {
	small, chunked := content(smallSize), content(4<<10)
	busy := make(chan struct{}, workers)
	mux := http.NewServeMux()
	mux.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); r.URL.RawQuery != "size="+strconv.FormatInt(n, 10) {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(small)
	})
	mux.HandleFunc("/chunked", func(w http.ResponseWriter, _ *http.Request) {
		for chunk := range slices.Chunk(chunked, 1<<10) {
			_, _ = w.Write(chunk)
			_ = http.NewResponseController(w).Flush()
		}
	})
	mux.HandleFunc("/huge", func(w http.ResponseWriter, r *http.Request) {
		if err := expectEndless(r.Body, r.ContentLength); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
		_, _ = io.CopyN(w, &endless{}, r.ContentLength)
	})
	mux.HandleFunc("/work/", func(http.ResponseWriter, *http.Request) {
		busy <- struct{}{}
		time.Sleep(workTime)
		<-busy
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		stream := websocket.NetConn(context.Background(), conn, websocket.MessageBinary)
		_, _ = io.Copy(stream, stream)
		_ = conn.CloseNow()
	})
	return mux
}
