// Package demo runs lb with its default settings over built-in backends, breaks
// them, and shows what users saw.
package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"lb/config"
	"lb/internal/daemon"
	"lb/internal/freeport"
	"lb/internal/logging"
)

// Options say how the demo runs.
type Options struct {
	// Listen and Admin are the preferred addresses. One that is taken gives way to a free port.
	Listen, Admin string
	// For ends the demo, and hurries the tour if it would not fit. Zero runs until the context ends.
	For     time.Duration
	Out     io.Writer
	Version string
}

const configText = `
[[listener]]
name = "demo"
address = %q
pool = "web"

[pool.web]
backends = [%s]
check = { path = "/health" }

[admin]
address = %q
`

// Run shows the demo until its time is up or ctx ends.
func Run(ctx context.Context, options Options) error {
	var ports freeport.Set
	defer ports.Release()
	backends, err := startBackends(&ports)
	if err != nil {
		return err
	}
	defer backends.close()

	var members []string
	for _, b := range backends {
		members = append(members, fmt.Sprintf("{ name = %q, address = %q }", b.name, b.Address()))
	}
	cfg, err := config.ParseTOML("demo", fmt.Appendf(nil, configText, orFreePort(options.Listen), strings.Join(members, ", "), orFreePort(options.Admin)))
	if err != nil {
		return err
	}

	log := logging.New(io.Discard, config.LogError) // the show tells lb's events itself
	defer log.Close()
	s := newShow(options, backends)
	// lb outlives the users, or its stop would count among their failures.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	return daemon.Run(serving, daemon.Options{
		Load:    func() (*config.Loaded, error) { return &config.Loaded{Config: cfg}, nil },
		Log:     log,
		Version: options.Version,
		Signals: map[os.Signal]daemon.Action{},
		Demo:    s.pressButton,
		Started: func(lb *daemon.Daemon) error {
			go func() {
				defer stop()
				s.run(ctx, lb)
			}()
			return nil
		},
	})
}

func orFreePort(address string) string {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return address
}
