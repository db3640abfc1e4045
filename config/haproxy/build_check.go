package haproxy

import (
	"cmp"
	"strings"

	"lb/config"
)

// checkOf joins a server's schedule to its backend's probe.
func (p *proxy) checkOf(s *server) *config.Check {
	if s.track != "" {
		return p.trackedCheck(s)
	}
	check := config.Defaults[config.Check]()
	if check.Enabled = s.checked; !s.checked {
		return &check
	}
	check = s.check
	settings := &p.probe
	switch settings.kind {
	case "option httpchk":
		check.Probe, check.DrainOn404 = settings.Probe, settings.drainOn404
	case "option tcp-check":
		check.Steps, check.Address, check.Port = settings.script, settings.Address, settings.Port
	case "option external-check":
		check.Command = []string{settings.command}
	case "":
	default:
		check.Steps = settings.canned
	}
	check.Address, check.Port = cmp.Or(check.Address, s.check.Address), cmp.Or(check.Port, s.check.Port)
	check.AssumeUp, check.Timeout = true, cmp.Or(p.timeouts["check"], check.Interval)
	// With a port or address of its own, a check no longer uses the server's transport.
	elsewhere := check.Port != 0 || check.Address != ""
	wantsTLS := s.checkSSL == "check-ssl" || settings.ssl || s.ssl && !elsewhere && s.checkSSL == ""
	switch {
	case wantsTLS && !s.ssl:
		tls := s.backendTLS()
		check.TLS = &tls
	case s.ssl && !wantsTLS, elsewhere && s.proxy != config.ProxyOff && !s.checkSendsProxy && !wantsTLS:
		check.Plain = true
	}
	if s.http2 && !check.Plain {
		check.HTTPVersion = ""
	}
	return &check
}

func (p *proxy) trackedCheck(s *server) *config.Check {
	owner, name := p, s.track
	if backendName, serverName, qualified := strings.Cut(s.track, "/"); qualified {
		owner, name = p.loader.backends[backendName], serverName
	}
	if owner != nil && p.loader.afford(s.at, len(owner.servers)) {
		for _, tracked := range owner.servers {
			if tracked.backend.Name == name && tracked.checked && tracked.track == "" && tracked.address.unix == "" {
				check := owner.checkOf(tracked)
				check.Address, check.Port = cmp.Or(check.Address, tracked.address.host), cmp.Or(check.Port, tracked.address.low)
				if tls := tracked.backendTLS(); tracked.ssl && !check.Plain {
					check.TLS = &tls
				}
				check.Plain = check.TLS == nil
				return check
			}
		}
	}
	p.loader.Errorf(s.at, "track needs the name of a server with a check, as in backend/server; %q is none", s.track)
	check := config.Defaults[config.Check]()
	return &check
}
