package main

import (
	"context"
	"fmt"
	"slices"

	"lb/bench/internal/proxy"
	"lb/config"
)

// row is one workload.
type row struct {
	name, title string
	setup       setup
	request     request
	load        load
	origin      originKind
	peers       []proxy.Program // nil: HAProxy and nginx
	baseline    *baseline
	direct      bool // also measure with no proxy
	once        bool // one round and no warm-up, since the figure is a peak or takes long
}

// load puts one round of work on a contender.
type load interface {
	run(context.Context, trial) (sample, error)
}

// setup is what the proxies are configured to do. The templates in configs/ read it.
type setup struct {
	TLS, HTTP2, TCP, WebSocket bool
	AccessLog, Cache, Probe    bool
	Bulk, Splice, BigHead      bool // let the peers use big buffers or splice where that helps them
	Balance                    config.Balance
	Routes                     int
	PoolSize                   int // default 3
	Capacity                   int // the pool's concurrency limit
	Cores                      int // default 1
	MaxConnections             int // default 4,096
}

// baseline is a simpler setup of lb that a row is also compared with.
type baseline struct {
	title string
	setup setup
}

// floor is this program itself, as a relay that parses nothing.
const floor proxy.Program = "floor"

var (
	allPeers  = []proxy.Program{proxy.HAProxy, proxy.Nginx, proxy.Caddy, floor}
	withCaddy = []proxy.Program{proxy.HAProxy, proxy.Nginx, proxy.Caddy}
	withFloor = []proxy.Program{proxy.HAProxy, proxy.Nginx, floor}
	get       = request{path: "/", replySize: smallSize}
	usual     = wrk{connections: 128}
)

var rows = []row{
	{name: "get-128", title: "Keep-alive GET, 128 connections", peers: withFloor, request: get, load: usual},
	{name: "get-2000", title: "Keep-alive GET, 2,000 connections", peers: withFloor, request: get, load: wrk{connections: 2000}},
	{name: "reply-64k", title: "64 KiB responses", peers: withFloor, setup: setup{Bulk: true, Splice: true},
		request: request{path: "/file", replySize: 64 << 10}, load: usual},
	{name: "reply-10m", title: "10 MiB responses, 8 connections", setup: setup{Bulk: true, Splice: true},
		request: request{path: "/file", replySize: 10 << 20}, load: wrk{connections: 8}},
	{name: "post-1k", title: "1 KiB POSTs", origin: goOrigin,
		request: request{path: "/upload?size=1024", bodySize: 1 << 10, replySize: smallSize}, load: usual},
	{name: "post-1m", title: "1 MiB POSTs, 16 connections", origin: goOrigin, setup: setup{Bulk: true, Splice: true},
		request: request{path: "/upload?size=1048576", bodySize: 1 << 20, replySize: smallSize}, load: wrk{connections: 16}},
	{name: "chunked", title: "Chunked replies, 4 × 1 KiB", origin: goOrigin,
		request: request{path: "/chunked", replySize: 4 << 10}, load: usual},
	{name: "new-conn", title: "A new connection per request", request: get, load: wrk{connections: 128, reconnect: true}},
	{name: "access-log", title: "Access log on", setup: setup{AccessLog: true}, request: get, load: usual},
	{name: "headers-8k", title: "8 KiB of request headers", setup: setup{BigHead: true},
		request: request{path: "/", padding: 8 << 10, replySize: smallSize}, load: usual},
	{name: "tls", title: "TLS keep-alive", setup: setup{TLS: true}, request: get, load: usual},
	{name: "handshakes", title: "A full TLS handshake per request", setup: setup{TLS: true}, peers: withCaddy,
		request: get, load: handshakes{connections: 16}},
	{name: "http2", title: "HTTP/2 over TLS, 16 connections × 8 streams", setup: setup{TLS: true, HTTP2: true}, peers: withCaddy,
		request: get, load: h2load{connections: 16, streams: 8}},
	{name: "tcp", title: "TCP mode", setup: setup{TCP: true}, request: get, load: usual},
	{name: "websocket", title: "WebSocket echo", origin: goOrigin, setup: setup{WebSocket: true}, load: echoes{connections: 128}},
	{name: "cache", title: "Cache hits", setup: setup{Cache: true},
		request: request{path: "/cached", replySize: smallSize}, load: usual},
	{name: "routes", title: "1,000 host and prefix routes", setup: setup{Routes: 1000}, baseline: &baseline{"1 route", setup{Routes: 1}},
		request: request{host: "site0.test", path: "/app0/page", replySize: smallSize}, load: usual},
	{name: "latency-1", title: "Latency, 1 connection", peers: withFloor, direct: true, request: get, load: wrk{connections: 1}},
	{name: "latency-half", title: "Latency at half load", direct: true, request: get, load: &halfLoad{}},
	bigPool(config.LeastConn),
	bigPool(config.RoundRobin),
	bigPool("hash"),
	{name: "two-cores", title: "Keep-alive GET, 2,000 connections, proxy on both cores", setup: setup{Cores: 2},
		request: get, load: wrk{connections: 2000}},
	{name: "idle", title: "9,000 idle connections", setup: setup{MaxConnections: 9100}, once: true,
		request: get, load: idleClients{connections: 9000}},
	{name: "probing", title: "Idle, probing 1,000 backends (per probe)", setup: setup{Probe: true, PoolSize: 1000},
		peers: []proxy.Program{proxy.HAProxy}, once: true, request: get, load: probing{}},
	{name: "gigabyte", title: "A 1 GB body each way", origin: goOrigin, setup: setup{Bulk: true, Splice: true}, once: true,
		load: hugeBodies{size: 1 << 30}},
	overloaded(10),
	overloaded(20),
}

func overloaded(criticalPercent int) row {
	return row{
		name: fmt.Sprint("overload-", criticalPercent), title: fmt.Sprintf("5× overload, critical traffic at %d%% of capacity", criticalPercent),
		origin: goOrigin, setup: setup{Capacity: workers}, peers: []proxy.Program{}, once: true,
		load: overload{factor: 5, critical: float64(criticalPercent) / 100},
	}
}

func bigPool(balance config.Balance) row {
	return row{
		name: "backends-" + string(balance), title: "1,000 backends, " + string(balance),
		setup: setup{PoolSize: 1000, Balance: balance}, baseline: &baseline{"3 backends", setup{Balance: balance}},
		request: get, load: wrk{connections: 128, manyPaths: true},
	}
}

// chosenPeers are the row's peers, less those that the flags leave out.
func (r row) chosenPeers(opts options) []proxy.Program {
	peers := r.peers
	if peers == nil {
		peers = []proxy.Program{proxy.HAProxy, proxy.Nginx}
	}
	return slices.DeleteFunc(slices.Clone(peers), func(p proxy.Program) bool { return !slices.Contains(opts.peers, p) })
}
