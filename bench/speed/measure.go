package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"lb/bench/internal/proc"
	"lb/bench/internal/proxy"
	"lb/internal/freeport"
)

//go:embed configs
var configFiles embed.FS

var configs = template.Must(template.ParseFS(configFiles, "configs/*"))

// contender is one proxy in one row.
type contender struct {
	title   string
	binary  proxy.Binary // zero for "no proxy"
	setup   setup
	address string
	process *proc.Process
	samples []sample
}

// sample is the result of one round. A figure that does not apply is zero.
type sample struct {
	cpu    time.Duration // per request
	rate   float64       // requests a second
	p99    time.Duration
	memory uint64
	note   string
}

// rig is what the contenders of a row share.
type rig struct {
	dir    string
	ports  freeport.Set
	cores  cores
	origin origin
	tls    *tls.Config
}

// trial is one round of one contender.
type trial struct {
	*rig
	*contender
	request request
	window  time.Duration
}

// values fill a config template.
type values struct {
	setup
	Address, Admin, Certificate string
	Backends                    []string
}

func (v values) Port() string        { return v.Address[strings.LastIndex(v.Address, ":")+1:] }
func (v values) MaxDescriptors() int { return 2 * v.MaxConnections }
func (values) Small() string         { return string(content(smallSize)) }

func (s setup) withDefaults() setup {
	s.PoolSize, s.Cores, s.MaxConnections = cmp.Or(s.PoolSize, 3), cmp.Or(s.Cores, 1), cmp.Or(s.MaxConnections, 4096)
	return s
}

// measureRow starts every contender, warms each up, and then gives them turns.
func measureRow(ctx context.Context, r row, opts options, cores cores) ([]*contender, error) {
	contenders, err := lineUp(r, opts)
	if err != nil {
		return nil, err
	}
	rig := &rig{cores: cores}
	defer rig.ports.Release()
	if rig.dir, err = os.MkdirTemp("", "lb-speed-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(rig.dir)
	if rig.tls, err = proxy.WriteCertificate(filepath.Join(rig.dir, "cert.pem")); err != nil {
		return nil, err
	}
	if err := rig.startOrigin(ctx, r); err != nil {
		return nil, err
	}
	defer rig.origin.stop()
	defer func() {
		for _, c := range contenders {
			c.stop()
		}
	}()

	for round := range opts.rounds + 1 {
		for turn := range contenders {
			c := contenders[(round+turn)%len(contenders)] // so that nobody always goes first
			if err := rig.takeTurn(ctx, r, c, round == 0, opts.window); err != nil {
				return nil, fmt.Errorf("%s: %w", c.title, err)
			}
		}
		if r.once {
			break
		}
	}
	return contenders, nil
}

func lineUp(r row, opts options) ([]*contender, error) {
	var list []*contender
	for _, build := range opts.builds {
		title := "lb"
		if len(opts.builds) > 1 {
			title = build.Path
		}
		list = append(list, &contender{title: title, binary: build, setup: r.setup})
	}
	if r.baseline != nil && len(opts.builds) > 0 {
		list = append(list, &contender{title: "lb, " + r.baseline.title, binary: opts.builds[0], setup: r.baseline.setup})
	}
	for _, peer := range r.chosenPeers(opts) {
		if peer == floor {
			self, err := os.Executable()
			if err != nil {
				return nil, err
			}
			list = append(list, &contender{title: "floor", binary: proxy.Binary{Program: floor, Path: self}})
			continue
		}
		binary, err := proxy.Find(peer)
		if err != nil {
			return nil, err
		}
		list = append(list, &contender{title: peer.Title(), binary: binary, setup: r.setup})
	}
	if r.direct {
		list = append(list, &contender{title: "no proxy"})
	}
	return list, nil
}

func (rig *rig) takeTurn(ctx context.Context, r row, c *contender, first bool, window time.Duration) error {
	t := trial{rig, c, r.request, window}
	if first {
		if err := rig.start(ctx, c); err != nil {
			return err
		}
		if r.once {
			defer c.stop()
		} else {
			t.window = 200 * time.Millisecond
		}
	}
	result, err := r.load.run(ctx, t)
	if err != nil {
		return err
	}
	if c.process != nil {
		usage, err := c.process.Usage()
		if err != nil {
			return err
		}
		result.memory = usage.PeakMemory
	}
	if !first || r.once {
		c.samples = append(c.samples, result)
	}
	// Left alone, the log's pages would be written out during someone else's turn.
	_ = os.Truncate(filepath.Join(rig.home(c), "access.log"), 0)
	return nil
}

func (rig *rig) home(c *contender) string {
	return filepath.Join(rig.dir, values{Address: c.address}.Port())
}

func (rig *rig) start(ctx context.Context, c *contender) error {
	if c.binary.Path == "" {
		c.address = rig.origin.addresses[0]
		return nil
	}
	addresses, err := rig.ports.Take(2)
	if err != nil {
		return err
	}
	c.address = addresses[0]
	v := values{setup: c.setup.withDefaults(), Address: c.address, Admin: addresses[1], Certificate: filepath.Join(rig.dir, "cert.pem")}
	v.Backends = rig.origin.addresses[:v.PoolSize]
	if c.binary.Program == floor {
		args := slices.Concat(rig.cores.pin(1), []string{c.binary.Path, string(floor), c.address}, v.Backends)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1") // a signal would break a blocking call
		if c.process, err = proc.Start(cmd); err != nil {
			return err
		}
		return c.process.AwaitPort(ctx, c.address)
	}
	launch := proxy.Launch{Dir: rig.home(c), Address: c.address, Wrapper: rig.cores.pin(v.Cores)}
	if launch.Config, err = proxy.Render(configs, c.binary.Program.File(), v); err != nil {
		return err
	}
	if c.binary.Program == proxy.HAProxy {
		if err := writeRouteMap(launch.Dir, v.Routes); err != nil {
			return err
		}
		// HAProxy logs to a socket or a descriptor, never to a file by name.
		launch.Wrapper = append(launch.Wrapper, "sh", "-c", `exec "$@" >>access.log`, "sh")
	}
	c.process, err = c.binary.Start(ctx, launch)
	return err
}

// writeRouteMap saves the routes as a map file, which HAProxy searches as a tree.
func writeRouteMap(dir string, routes int) error {
	var text []byte
	for i := range routes {
		text = fmt.Appendf(text, "site%d.test/app%d/ web\n", i, i)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "routes.map"), text, 0o600)
}

func (c *contender) stop() {
	if c.process != nil {
		c.process.Kill()
	}
}
