package healthcheck

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"lb/config"
	"lb/internal/oserr"
)

// MaxAnswer is how much of an answer a probe reads and tests.
const MaxAnswer = 1 << 20

// run makes one probe. It ends when ctx does.
func (s *Spec) run(ctx context.Context, check *config.Check, startup bool) Result {
	if s.Skip != nil && s.Skip() {
		return Result{Cause: Skipped}
	}
	if s.Probe != nil {
		return s.Probe(ctx)
	}
	p := &check.Probe
	address := Redirect(s.Address, p.Address, p.Port)
	if p.Kind() == config.ProbeCommand {
		return probeCommand(ctx, p, address, s.Env)
	}
	dial := s.Dial
	if startup && s.StartupDial != nil {
		dial = s.StartupDial
	}
	return Converse(ctx, dial, address, s.ServerName, func(conn net.Conn) Result {
		switch {
		case p.Kind() == config.ProbeTCP:
			return probeTCP(conn, p)
		case p.Kind() == config.ProbeGRPC:
			return probeGRPC(ctx, conn, p, s.host(p))
		case p.SpeaksHTTP2(s.HTTP2):
			return probeHTTP2(ctx, conn, p, s.host(p))
		}
		return probeHTTP1(conn, p, s.host(p))
	})
}

func (s *Spec) host(p *config.Probe) string {
	return cmp.Or(p.Host, HostOf(cmp.Or(s.Host, s.Address)))
}

// HostOf returns the Host header that suits an address.
func HostOf(address string) string {
	if strings.HasPrefix(address, "unix:") {
		return "localhost"
	}
	return address
}

// Redirect returns address with its host and port replaced by those that are given.
func Redirect(address, host string, port int) string {
	if host == "" && port == 0 {
		return address
	}
	ownHost, ownPort, err := net.SplitHostPort(address)
	if err != nil || ownHost == "unix" {
		ownHost = "localhost"
	}
	if port != 0 {
		ownPort = strconv.Itoa(port)
	}
	return net.JoinHostPort(cmp.Or(host, ownHost), ownPort)
}

// Converse connects to address and hands the connection to talk, whose I/O fails once ctx ends.
func Converse(ctx context.Context, dial Dial, address, serverName string, talk func(net.Conn) Result) Result {
	if dial == nil {
		dial = dialTCP
	}
	conn, err := dial(ctx, address, serverName)
	if err != nil {
		return connectFailure(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	return talk(conn)
}

func dialTCP(ctx context.Context, address, _ string) (net.Conn, error) {
	return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
}

func connectFailure(err error) Result {
	var op *net.OpError
	switch {
	case oserr.Exhausted(err):
		return Result{Cause: Inconclusive, Detail: "not counted, since the fault is lb's own: " + rootCause(err)}
	case oserr.Refused(err):
		return Result{Cause: Refused, Detail: "connection refused"}
	case isTimeout(err):
		return Result{Cause: ConnectTimeout, Detail: "no connection in time"}
	case errors.As(err, &op) && op.Op == "dial":
		return Result{Cause: Unreachable, Detail: rootCause(err)}
	}
	return Result{Cause: TLSFailed, Detail: err.Error()}
}

// Failure classifies an error from an exchange with a target.
func Failure(err error) Result {
	var op *net.OpError
	var certificate *tls.CertificateVerificationError
	switch isOp := errors.As(err, &op); {
	case isOp && op.Op == "dial", oserr.Exhausted(err):
		return connectFailure(err)
	case isOp && op.Op == "remote error", errors.As(err, &certificate), errors.As(err, new(tls.RecordHeaderError)):
		return Result{Cause: TLSFailed, Detail: rootCause(err)}
	case isTimeout(err):
		return Result{Cause: Timeout, Detail: "no answer in time"}
	case isOp, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Result{Cause: Closed, Detail: "connection closed before a full answer"}
	}
	return Result{Cause: Malformed, Detail: "bad answer: " + Excerpt([]byte(rootCause(err)))}
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// judge applies expect_latency, and sets aside a failure that this process's own lag may have caused.
func judge(r Result, check *config.Check, allowed, lag time.Duration) Result {
	spoiled := false
	switch r = r.Within(check.ExpectLatency); {
	case r.Cause == TooSlow:
		spoiled = r.excess <= lag
	case !r.OK() && r.Cause != Refused && r.Cause != Skipped:
		spoiled = allowed-lag < check.Timeout*3/4
	}
	if spoiled {
		r.Cause = Inconclusive
		r.Detail = fmt.Sprintf("not counted: lb itself lagged by %s", lag.Round(time.Millisecond))
	}
	return r
}
