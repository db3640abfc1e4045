package healthcheck

import (
	"io"
	"net"
	"slices"

	"lb/config"
)

func probeTCP(conn net.Conn, p *config.Probe) Result {
	if p.Send == "" && p.ExpectBody == "" && len(p.Expect)+len(p.Steps) == 0 {
		return Result{Cause: Passed, Detail: "connected"}
	}
	first := config.ProbeStep{Send: p.Send, Expect: bodyTests(&p.Expectations)}
	var got answer
	for _, step := range append([]config.ProbeStep{first}, p.Steps...) {
		if message := step.Send + string(step.SendHex); message != "" {
			got.Body = nil
			if _, err := io.WriteString(conn, message); err != nil {
				return Failure(err)
			}
		}
		if r := await(conn, &got, step.Expect); !r.OK() {
			return r
		}
	}
	return Result{Cause: Passed, Detail: "answered as expected"}
}

// await reads into got until the tests hold. A negated test is decided by
// what has arrived once the others hold, and needs at least one byte.
func await(conn net.Conn, got *answer, tests []config.Expect) Result {
	wanted := slices.DeleteFunc(slices.Clone(tests), func(e config.Expect) bool { return e.Not })
	var err error
	for len(tests) > 0 && err == nil && len(got.Body) < MaxAnswer {
		if len(got.Body) > 0 && got.unmet(wanted) == "" {
			break
		}
		body := slices.Grow(got.Body, max(512, len(got.Body)))
		var n int
		n, err = conn.Read(body[len(body):min(cap(body), MaxAnswer)])
		*got = answer{Body: body[:len(body)+n]}
	}
	if err != nil && len(got.Body) == 0 {
		return Failure(err)
	}
	if problem := got.unmet(tests); problem != "" {
		return Result{Cause: Mismatch, Detail: problem}
	}
	return Result{Cause: Passed}
}
