package failover

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"lb/bench/internal/proc"
	"lb/bench/internal/proxy"
)

// Setup is a proxy with one config, which has to face every fault.
type Setup struct {
	Name    string `json:"name"`
	Title   string `json:"title"`
	Version string `json:"version,omitempty"`

	binary proxy.Binary
	file   string // in assets/setups
}

// peer is a setup of another proxy. A plain one is as usually set up, a tuned one is
// the best config known that repeats no POST, and an eager one is also quick to eject.
func peer(program proxy.Program, tuning, extension string) Setup {
	name := string(program) + "-" + tuning
	return Setup{Name: name, Title: program.Title() + " " + tuning, binary: proxy.Binary{Program: program}, file: name + extension}
}

// IsLB tells lb from its peers.
func (s Setup) IsLB() bool { return s.binary.Program == proxy.LB }

// Setups returns the named setups, or with no names lb and every installed peer.
// lb is the path of lb's binary.
func Setups(lb string, names []string) ([]Setup, error) {
	known := []Setup{
		{Name: "lb", Title: "lb", binary: proxy.Binary{Program: proxy.LB, Path: lb}, file: "lb.toml"},
		peer(proxy.HAProxy, "plain", ".cfg"), peer(proxy.HAProxy, "tuned", ".cfg"),
		peer(proxy.Nginx, "plain", ".conf"), peer(proxy.Nginx, "tuned", ".conf"), peer(proxy.Nginx, "eager", ".conf"),
		peer(proxy.Caddy, "plain", ".caddyfile"), peer(proxy.Caddy, "tuned", ".caddyfile"),
	}
	wanted := known
	if len(names) > 0 {
		var err error
		if wanted, err = pick("setup", names, known, func(s Setup) string { return s.Name }); err != nil {
			return nil, err
		}
	}
	var setups []Setup
	for _, setup := range wanted {
		if !setup.IsLB() {
			var err error
			if setup.binary, err = proxy.Find(setup.binary.Program); err != nil && slices.Contains(names, setup.Name) {
				return nil, err
			} else if err != nil {
				continue
			}
		}
		setup.Version = setup.binary.Version()
		setups = append(setups, setup)
	}
	return setups, nil
}

// start runs the proxy at address. lb also takes admin.
func (s Setup) start(ctx context.Context, settings *Settings, dir, address, admin string, backends []string) (*proc.Process, error) {
	pool, err := settings.poolTable(backends)
	if err != nil {
		return nil, err
	}
	values := map[string]string{"address": address, "admin": admin, "check_path": settings.CheckPath, "pool": string(pool)}
	return s.binary.Start(ctx, proxy.Launch{Dir: dir, Config: s.config(values, backends), Address: address})
}

// config fills in the setup's file. A line with ${backend} stands once for each backend.
func (s Setup) config(values map[string]string, backends []string) (text []byte) {
	for line := range strings.Lines(asset("setups/" + s.file)) {
		for i, backend := range backends {
			values["backend"], values["number"] = backend, strconv.Itoa(i+1)
			text = append(text, os.Expand(line, func(name string) string { return values[name] })...)
			if !strings.Contains(line, "${backend}") {
				break
			}
		}
	}
	return text
}
