package failover

import (
	"context"
	"embed"
	"slices"
	"text/template"

	"lb/bench/internal/proc"
	"lb/bench/internal/proxy"
)

//go:embed assets
var assets embed.FS

// Setup is a proxy with one config, which has to face every fault.
type Setup struct {
	Name    string `json:"name"`
	Title   string `json:"title"`
	Version string `json:"version,omitempty"`

	binary proxy.Binary
	tuning tuning
}

type tuning string

const (
	plain tuning = "plain" // as usually set up
	tuned tuning = "tuned" // the best config known that repeats no POST
	eager tuning = "eager" // tuned, and quick to eject
)

// IsLB tells lb from its peers.
func (s Setup) IsLB() bool { return s.binary.Program == proxy.LB }

// Setups returns the named setups, or with no names lb and every installed peer.
// lb is the path of lb's binary.
func Setups(lb string, names []string) ([]Setup, error) {
	known := []Setup{{Name: "lb", Title: "lb", binary: proxy.Binary{Program: proxy.LB, Path: lb}}}
	for _, peer := range []proxy.Program{proxy.HAProxy, proxy.Nginx, proxy.Caddy} {
		for _, t := range []tuning{plain, tuned, eager} {
			if t != eager || peer == proxy.Nginx {
				known = append(known, Setup{
					Name: string(peer) + "-" + string(t), Title: peer.Title() + " " + string(t),
					binary: proxy.Binary{Program: peer}, tuning: t,
				})
			}
		}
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
	file := s.binary.Program.File()
	templates, err := template.ParseFS(assets, "assets/"+file)
	if err != nil {
		return nil, err
	}
	text, err := proxy.Render(templates, file, struct {
		Address, Admin, CheckPath, Pool string
		Backends                        []string
		Tuned, Eager                    bool
	}{address, admin, settings.CheckPath, string(pool), backends, s.tuning != plain, s.tuning == eager})
	if err != nil {
		return nil, err
	}
	return s.binary.Start(ctx, proxy.Launch{Dir: dir, Config: text, Address: address})
}
