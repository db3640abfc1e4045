package healthcheck

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

// MaxAnswer is how much of an answer a probe reads and tests.
const MaxAnswer = 1 << 20

// run makes one probe. It ends when ctx does.
func (s *Spec) run(ctx context.Context, check *config.Check, startup bool) Result {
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
		case p.HTTPVersion == config.ProbeHTTP2, p.HTTPVersion == "" && s.HTTP2:
			return probeHTTP2(ctx, conn, p, s.host(p))
		}
		return probeHTTP1(conn, p, s.host(p))
	})
}

func (s *Spec) host(p *config.Probe) string {
	host := cmp.Or(p.Host, s.Host, s.Address)
	if strings.HasPrefix(host, "unix:") {
		return "localhost"
	}
	return host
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
	case lacksResources(err):
		return Result{Cause: Inconclusive, Detail: "not counted: lb itself has " + rootCause(err)}
	case isRefused(err), errors.Is(err, os.ErrNotExist):
		return Result{Cause: Refused, Detail: "connection refused"}
	case isTimeout(err):
		return Result{Cause: ConnectTimeout, Detail: "no connection in time"}
	case errors.As(err, &op) && op.Op == "dial":
		return Result{Cause: Unreachable, Detail: rootCause(err)}
	}
	return Result{Cause: TLSFailed, Detail: "TLS handshake: " + err.Error()}
}

// Failure classifies an error from an exchange with a target.
func Failure(err error) Result {
	var op *net.OpError
	var certificate *tls.CertificateVerificationError
	switch isOp := errors.As(err, &op); {
	case isOp && op.Op == "dial", lacksResources(err):
		return connectFailure(err)
	case isOp && op.Op == "remote error", errors.As(err, &certificate):
		return Result{Cause: TLSFailed, Detail: rootCause(err)}
	case isTimeout(err):
		return Result{Cause: Timeout, Detail: "no answer in time"}
	case isOp, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Result{Cause: Closed, Detail: "connection closed before a full answer"}
	}
	return Result{Cause: Malformed, Detail: "bad answer: " + excerpt([]byte(rootCause(err)))}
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
	switch limit := check.ExpectLatency; {
	case r.OK() && limit > 0 && r.Took > limit:
		r.Cause = TooSlow
		r.Detail = fmt.Sprintf("%s, but after %s; the limit is %s", r.Detail, r.Took.Round(100*time.Microsecond), limit)
		spoiled = r.Took-lag <= limit
	case !r.OK() && r.Cause != Refused:
		spoiled = allowed-lag < check.Timeout*3/4
	}
	if spoiled {
		r.Cause = Inconclusive
		r.Detail = fmt.Sprintf("not counted: lb itself lagged by %s", lag.Round(time.Millisecond))
	}
	return r
}
