package admin

import (
	"errors"

	"github.com/valyala/fasthttp"

	"lb/internal/monitor"
)

const heartbeatPrefix = "/heartbeat/"

// serveHeartbeat is guarded by the heartbeat's own token alone, so jobs need not hold the admin's.
func (s *Server) serveHeartbeat(ctx *fasthttp.RequestCtx, name string) {
	if !ctx.IsPost() {
		refuseMethod(ctx, "POST")
		return
	}
	given := givenToken(ctx)
	switch err := s.Fleet.Beat(name, func(token string) bool { return given != "" && sameSecret(given, token) }); {
	case errors.Is(err, monitor.ErrUnknownHeartbeat):
		ctx.Response.Header.Set("WWW-Authenticate", `Bearer realm="lb heartbeat"`)
		fail(ctx, fasthttp.StatusUnauthorized, err.Error())
	case err != nil:
		fail(ctx, fasthttp.StatusNotFound, err.Error())
	default:
		ctx.SetStatusCode(fasthttp.StatusNoContent)
	}
}
