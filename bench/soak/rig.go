package main

import (
	"cmp"
	"context"
	"crypto/tls"
	_ "embed"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"
	"time"

	"lb/bench/internal/proc"
	"lb/bench/internal/proxy"
	"lb/config"
	"lb/internal/freeport"
)

const poolSize = 4

//go:embed lb.toml
var configText string

var configTemplate = template.Must(template.New("lb.toml").Parse(configText))

// setup fills lb.toml.
type setup struct {
	Admin, Plain, TLS, TCP, Deaf string
	Members                      []config.Backend
	Balance                      config.Balance
	Generation                   int
	Abuse                        bool
}

// rig is lb with its backends.
type rig struct {
	setup    setup
	calm     time.Duration
	dir      string
	ports    freeport.Set
	tls      *tls.Config
	ledger   *ledger
	deaf     net.Listener
	backends [poolSize]*proc.Process
	lb       *proc.Process
}

// start brings everything up. Call close even if it fails.
func (r *rig) start(ctx context.Context, binary string, wrapper []string) error {
	addresses, err := r.ports.Take(5 + poolSize)
	if err != nil {
		return err
	}
	s := &r.setup
	s.Admin, s.Plain, s.TLS, s.TCP, s.Deaf, s.Balance = addresses[0], addresses[1], addresses[2], addresses[3], addresses[4], config.LeastConn
	for i, address := range addresses[5:] {
		s.Members = append(s.Members, config.Backend{Address: address, Weight: 1})
		if err := r.startBackend(ctx, i); err != nil {
			return err
		}
	}
	if r.deaf, err = net.Listen("tcp", s.Deaf); err != nil {
		return err
	}
	go serveDeaf(r.deaf)
	if r.dir, err = os.MkdirTemp("", "lb-soak-"); err != nil {
		return err
	}
	if r.tls, err = proxy.WriteCertificate(filepath.Join(r.dir, "cert.pem")); err != nil {
		return err
	}
	r.tls.ServerName = "localhost"
	text, err := proxy.Render(configTemplate, "lb.toml", s)
	if err != nil {
		return err
	}
	r.lb, err = proxy.Binary{Program: proxy.LB, Path: binary}.Start(ctx, proxy.Launch{Dir: r.dir, Config: text, Address: s.Plain, Wrapper: wrapper})
	if err != nil {
		return err
	}
	if err := r.lb.AwaitPort(ctx, s.Admin); err != nil {
		return err
	}
	return r.startServers(ctx)
}

// startServers makes first use of lb's HTTP/2 and admin servers, which then keep a goroutine each for good.
func (r *rig) startServers(ctx context.Context) error {
	transport := &http.Transport{TLSClientConfig: r.tls.Clone(), Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	for scheme, address := range map[string]string{"http": r.setup.Plain, "https": r.setup.TLS} {
		conn, err := transport.NewClientConn(ctx, scheme, address)
		if err != nil {
			return err
		}
		defer conn.Close()
	}
	_, err := r.scrape()
	return cmp.Or(err, proc.Sleep(ctx, 500*time.Millisecond))
}

func (r *rig) startBackend(ctx context.Context, i int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	address := r.setup.Members[i].Address
	cmd := exec.Command(self, "-backend", address)
	// More threads and collections would only take CPU from lb and the clients.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
	cmd.Stdout = &proc.Lines{Each: r.ledger.backendSaid}
	if r.backends[i], err = proc.Start(cmd); err != nil {
		return err
	}
	return r.backends[i].AwaitPort(ctx, address)
}

// watch ends the context if lb exits.
func (r *rig) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-r.lb.Done():
			cancel(r.lb.Failure("crashed"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (r *rig) close() {
	if r.lb != nil {
		r.lb.Stop(2 * time.Second)
	}
	for _, backend := range r.backends {
		if backend != nil {
			backend.Kill()
		}
	}
	if r.deaf != nil {
		r.deaf.Close()
	}
	os.RemoveAll(r.dir)
	r.ports.Release()
}
