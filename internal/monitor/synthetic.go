package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
)

const maxRedirects = 10

// visit plays a synthetic's steps against one address. It never connects anywhere else.
type visit struct {
	*config.Synthetic
	dial                healthcheck.Dial
	address, serverName string
	site                url.URL // the scheme and host that requests name
	http2               bool
}

func (v *visit) setup(name string) setup {
	s := setup{kind: kindSynthetic, name: name, vetoes: v.OnFailure == config.FailureEjects}
	s.spec = healthcheck.Spec{Check: schedule(v.Interval, v.Timeout, v.Rise, v.Fall), Probe: v.play}
	if v.OnFailure == config.FailureGates {
		s.gates = v.Pool
	}
	return s
}

func (p *Plan) siteVisit(name string, s *config.Synthetic) setup {
	site, _ := url.Parse(s.URL) // the config has checked it
	port := cmp.Or(site.Port(), map[string]string{"http": "80", "https": "443"}[site.Scheme])
	v := &visit{Synthetic: s, dial: p.visits[s], address: net.JoinHostPort(site.Hostname(), port)}
	v.site = url.URL{Scheme: site.Scheme, Host: cmp.Or(s.Host, site.Host)}
	v.serverName = v.site.Hostname()
	return v.setup(name)
}

func (p *Plan) backendVisit(name string, s *config.Synthetic, b *Backend) setup {
	v := &visit{
		Synthetic: s, dial: p.visits[s], address: b.Address, serverName: b.ServerName,
		site: url.URL{Scheme: "http", Host: cmp.Or(s.Host, healthcheck.HostOf(b.Host))}, http2: p.pools[b.Pool].Protocol == config.HTTP2,
	}
	wanted, check := v.setup(name), b.Check
	// A backend that fails its check is out already, and has had its alert.
	wanted.spec.Skip = func() bool { return check.Status().State != healthcheck.Up }
	return wanted
}

func (v *visit) play(ctx context.Context) healthcheck.Result {
	connect := func(context.Context, string, string) (net.Conn, error) {
		conn, err := v.dial(ctx, v.address, v.serverName)
		return struct{ net.Conn }{conn}, err // hides any TLS, which is the dialer's business
	}
	transport := &http.Transport{DialContext: connect, DialTLSContext: connect, Protocols: new(http.Protocols), MaxResponseHeaderBytes: 64 << 10}
	transport.Protocols.SetHTTP1(!v.http2)
	transport.Protocols.SetUnencryptedHTTP2(v.http2)
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport}
	client.Jar, _ = cookiejar.New(nil)
	if v.URL == "" {
		client.Jar = secureJar{client.Jar}
	}
	var r healthcheck.Result
	for i := range v.Steps {
		step := &v.Steps[i]
		if r = v.take(ctx, client, step); !r.OK() {
			path, _, _ := strings.Cut(step.Path, "?") // a query may hold a secret
			r.Detail = fmt.Sprintf("step %d, %s %s: %s", i+1, step.Method, path, r.Detail)
			return r
		}
	}
	r.Detail = "every step passed"
	return r
}

func (v *visit) take(ctx context.Context, client *http.Client, step *config.SyntheticStep) healthcheck.Result {
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		if v.URL == "" { // a backend may well redirect to the https of its public face
			next.URL.Scheme = v.site.Scheme
		}
		switch {
		case !step.FollowRedirects || next.URL.Scheme != v.site.Scheme || !strings.EqualFold(next.URL.Host, v.site.Host):
			return http.ErrUseLastResponse
		case len(before) > maxRedirects:
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		return nil
	}
	request, err := healthcheck.NewRequest(ctx, step.Method, v.site.String()+step.Path, step.Headers, step.Body)
	if err != nil {
		return healthcheck.Failure(err)
	}
	began := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return healthcheck.Failure(err)
	}
	r := healthcheck.JudgeResponse(response, &step.Expectations)
	r.Took = time.Since(began)
	return r.Within(step.ExpectLatency)
}

// secureJar sends Secure cookies too, since the users whom a backend serves may have TLS up to lb.
type secureJar struct{ http.CookieJar }

func (j secureJar) Cookies(page *url.URL) []*http.Cookie {
	secure := *page
	secure.Scheme = "https"
	return j.CookieJar.Cookies(&secure)
}

// Gate is the word of the synthetics on a pool's rollout, whose traffic began to shift at since.
// It holds while a visit to the new side has yet to pass. It has failed if the release is to blame:
// the site broke meanwhile, or a new backend fails a visit that an old one passes.
func (s *Set) Gate(pool string, since func() clock.Instant) (holds string, failed bool) {
	judge := func(m *monitor, blamed bool) {
		if m.gates != pool || m.state == healthcheck.Up || failed {
			return
		}
		words := m.title() + " has yet to pass"
		if m.state == healthcheck.Down {
			words, failed = m.title()+" fails: "+m.detail, blamed
		}
		if failed || holds == "" || words < holds { // the same words each time, in whatever order the guards come
			holds = words
		}
	}
	for _, m := range s.own {
		judge(m, m.gates == pool && m.state == healthcheck.Down && m.brokeAt > since())
	}
	passesOnOld := map[string]bool{}
	for g := range s.guards[pool] {
		for _, m := range g.monitors {
			if m.gates == pool && !g.backend.Canary && m.state == healthcheck.Up {
				passesOnOld[m.name] = true
			}
		}
	}
	for g := range s.guards[pool] {
		for _, m := range g.monitors {
			if g.backend.Canary {
				judge(m, passesOnOld[m.name])
			}
		}
	}
	return holds, failed
}
