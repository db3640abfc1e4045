package rules

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"lb/internal/expr"
)

// getter returns a value, or nil if it is missing. The caller must not change it.
type getter func(*Env) []byte

var yes, no = []byte("1"), []byte("0")

func truth(b bool) []byte {
	if b {
		return yes
	}
	return no
}

// text returns s, which is missing if empty.
func (e *Env) text(s string) []byte {
	if s == "" {
		return nil
	}
	return e.push(append(e.scratch, s...))
}

func (e *Env) number(n int64) []byte { return e.push(strconv.AppendInt(e.scratch, n, 10)) }

func (e *Env) nonZero(n int) []byte {
	if n == 0 {
		return nil
	}
	return e.number(int64(n))
}

func (e *Env) address(ip netip.Addr) []byte {
	if !ip.IsValid() {
		return nil
	}
	return e.push(ip.AppendTo(e.scratch))
}

// thousandths writes n/1000 with three decimals.
func (e *Env) thousandths(n int64) []byte {
	b := e.scratch
	if n < 0 {
		b, n = append(b, '-'), -n
	}
	b = strconv.AppendInt(b, n/1000, 10)
	return e.push(append(b, '.', '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10)))
}

func uuid(e *Env) []byte {
	a, b := rand.Uint64()&^0xf000|0x4000, rand.Uint64()>>2|1<<63 // version 4, variant 1
	return e.push(fmt.Appendf(e.scratch, "%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1)))
}

func constant(text string) getter {
	value := tail([]byte(text), 0)
	return func(*Env) []byte { return value }
}

func ofTLS(read func(*tls.ConnectionState) string) getter {
	return func(e *Env) []byte {
		if e.TLS == nil {
			return nil
		}
		return e.text(read(e.TLS))
	}
}

func ofCertificate(read func(*x509.Certificate) string) getter {
	return ofTLS(func(s *tls.ConnectionState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return read(s.PeerCertificates[0])
	})
}

// timing writes a duration as a whole number of units.
func timing(unit time.Duration, read func(*Env) (d time.Duration, known bool)) getter {
	return func(e *Env) []byte {
		if d, known := read(e); known {
			return e.number(int64(d / unit))
		}
		return nil
	}
}

func queueTime(e *Env) (time.Duration, bool)    { return e.Queued, e.Attempts > 0 || e.Queued > 0 }
func connectTime(e *Env) (time.Duration, bool)  { return e.Connect, e.Connected }
func responseTime(e *Env) (time.Duration, bool) { return e.Latency, e.BackendStatus > 0 }
func totalTime(e *Env) (time.Duration, bool)    { return e.now.Sub(e.Start), true }

var (
	hostname, _ = os.Hostname()
	tlsVersions = map[uint16]string{tls.VersionTLS12: "TLSv1.2", tls.VersionTLS13: "TLSv1.3"}
)

// plainValues are the values that have no key and are no part of the request head.
var plainValues = map[string]getter{
	"true":        constant("1"),
	"false":       constant("0"),
	"hostname":    constant(hostname),
	"pid":         constant(strconv.Itoa(os.Getpid())),
	"client":      func(e *Env) []byte { return e.address(e.Client) },
	"client_port": func(e *Env) []byte { return e.nonZero(int(e.Peer.Port())) },
	"local":       func(e *Env) []byte { return e.address(e.Local.Addr()) },
	"local_port":  func(e *Env) []byte { return e.nonZero(int(e.Local.Port())) },
	"listener":    func(e *Env) []byte { return e.text(e.router.listener.Name) },
	"time":        func(e *Env) []byte { return e.thousandths(e.Start.Time().UnixMilli()) },
	"now":         func(e *Env) []byte { return e.thousandths(time.Now().UnixMilli()) },
	"uuid":        uuid,
	"id":          func(e *Env) []byte { return e.ID },

	"tls":                 func(e *Env) []byte { return truth(e.TLS != nil) },
	"tls_sni":             ofTLS(func(s *tls.ConnectionState) string { return s.ServerName }),
	"tls_version":         ofTLS(func(s *tls.ConnectionState) string { return tlsVersions[s.Version] }),
	"tls_cipher":          ofTLS(func(s *tls.ConnectionState) string { return tls.CipherSuiteName(s.CipherSuite) }),
	"tls_alpn":            ofTLS(func(s *tls.ConnectionState) string { return s.NegotiatedProtocol }),
	"tls_client_verified": func(e *Env) []byte { return truth(e.TLS != nil && len(e.TLS.VerifiedChains) > 0) },
	"tls_client_subject":  ofCertificate(func(c *x509.Certificate) string { return c.Subject.String() }),
	"tls_client_issuer":   ofCertificate(func(c *x509.Certificate) string { return c.Issuer.String() }),
	"tls_client_name":     ofCertificate(func(c *x509.Certificate) string { return c.Subject.CommonName }),

	"scheme": func(e *Env) []byte {
		if e.HTTPS {
			return e.text("https")
		}
		return e.text("http")
	},
	"route": func(e *Env) []byte {
		if e.Route == nil {
			return nil
		}
		return e.text(e.Route.Name)
	},
	"pool": func(e *Env) []byte {
		if e.Pool == nil {
			return nil
		}
		return e.text(e.Pool.Name)
	},

	"status":         func(e *Env) []byte { return e.nonZero(e.Status) },
	"from_backend":   func(e *Env) []byte { return truth(e.FromBackend) },
	"backend":        func(e *Env) []byte { return e.text(e.Backend) },
	"backend_name":   func(e *Env) []byte { return e.text(e.BackendName) },
	"backend_status": func(e *Env) []byte { return e.nonZero(e.BackendStatus) },
	"attempts":       func(e *Env) []byte { return e.number(int64(e.Attempts)) },
	"retries":        func(e *Env) []byte { return e.number(int64(max(0, e.Attempts-1))) },
	"error":          func(e *Env) []byte { return e.text(e.Error) },
	"queue_ms":       timing(time.Millisecond, queueTime),
	"queue_us":       timing(time.Microsecond, queueTime),
	"connect_ms":     timing(time.Millisecond, connectTime),
	"connect_us":     timing(time.Microsecond, connectTime),
	"response_ms":    timing(time.Millisecond, responseTime),
	"response_us":    timing(time.Microsecond, responseTime),
	"total_ms":       timing(time.Millisecond, totalTime),
	"total_us":       timing(time.Microsecond, totalTime),
	"bytes_in":       func(e *Env) []byte { return e.number(e.BytesIn) },
	"bytes_out":      func(e *Env) []byte { return e.number(e.BytesOut) },
	"body_bytes_out": func(e *Env) []byte { return e.number(e.BodyBytesOut) },
	"termination":    func(e *Env) []byte { return e.text(e.Termination) },
}

// source compiles a value without its filters.
func (c *compiler) source(v *expr.Value) getter {
	c.table.ReadsLocal = c.table.ReadsLocal || v.Name == "local" || v.Name == "local_port"
	if get, ok := plainValues[v.Name]; ok {
		return get
	}
	key := v.Key
	switch v.Name {
	case "random":
		n, _ := strconv.ParseInt(key, 10, 64)
		return func(e *Env) []byte { return e.number(rand.Int64N(n)) }
	case "var":
		return func(e *Env) []byte { return e.variable(key) }
	case "map":
		return c.lookup(key)
	case "match":
		return func(e *Env) []byte { return e.group(key) }
	case "counter":
		return c.counted(key)
	case "backends_up":
		up := c.options.BackendsUp
		return func(e *Env) []byte { return e.number(int64(up(key))) }
	case "connections", "accepted":
		connections := c.options.Connections
		return func(e *Env) []byte {
			open, accepted := connections(e.router.listener.Name)
			if v.Name == "accepted" {
				return e.number(accepted)
			}
			return e.number(open)
		}
	case "requests":
		c.table.countsRequests = true
		return func(e *Env) []byte { return e.number(e.router.requests.Load()) }
	case "authenticated":
		return c.authenticated(key)
	default:
		return c.messageValue(v)
	}
}

// integer reads a whole number, or the whole part of a decimal.
func integer(text []byte) (int64, bool) {
	if point := slices.Index(text, '.'); point >= 0 {
		text = text[:point]
	}
	if len(text) == 0 || len(text) > 20 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}
