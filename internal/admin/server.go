// Package admin serves the dashboard, the JSON API, the metrics and lb's own
// health, and has the client that the commands use to reach them.
package admin

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"lb/config"
	"lb/internal/fleet"
	"lb/internal/metrics"
	"lb/internal/status"
)

// Process is the running lb, as far as the admin server needs it.
type Process interface {
	Status() status.Status
	Reload() error
	// Unready says why lb should get no new traffic, or nothing if it should.
	Unready() string
}

// Options are what a Server serves.
type Options struct {
	Log       zerolog.Logger
	Process   Process
	Fleet     *fleet.Fleet
	Dashboard fasthttp.RequestHandler
	// Demo, if set, carries out POST /api/demo/ACTION.
	Demo func(action, backend string) (message string, err error)
	// About tells this instance from others in a list, such as by its config file.
	About string
	// Successor lets any admin address be taken at the start, by the process that this one replaces.
	Successor bool
}

// Server answers on the admin and health addresses. Prepare and Close must not overlap.
type Server struct {
	Options
	token          string // made for this process; a configured one works too
	defaultAddress string
	metrics        fasthttp.RequestHandler
	settings       atomic.Pointer[settings]
	sockets        []*socket
	instanceFile   string
}

// settings are the part of a Server that a reload replaces.
type settings struct {
	adminAddress, healthAddress netip.AddrPort
	token                       string
	health                      config.Health
}

// New returns a server that listens nowhere until a Change is committed.
func New(options Options) *Server {
	return &Server{
		Options:        options,
		token:          rand.Text(),
		defaultAddress: config.DefaultAdminAddress,
		metrics:        metrics.Handler(options.Process.Status),
	}
}

// Instance says how to reach this server.
func (s *Server) Instance() Instance { return s.instance(s.settings.Load()) }

// Close stops serving and withdraws the instance's token.
func (s *Server) Close() {
	s.withdraw()
	for _, bound := range s.sockets {
		bound.retire()
	}
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error().Bytes("stack", debug.Stack()).Msgf("panic in the admin server: %v", cause)
			fail(ctx, fasthttp.StatusInternalServerError, "internal error")
		}
	}()
	now, local := s.settings.Load(), addrPort(ctx.LocalAddr())
	switch path := string(ctx.Path()); {
	case now.health.Enabled && path == now.health.Path && covers(now.healthAddress, local):
		s.serveHealth(ctx)
	case strings.HasPrefix(path, heartbeatPrefix):
		s.serveHeartbeat(ctx, path[len(heartbeatPrefix):])
	case !covers(now.adminAddress, local):
		fail(ctx, fasthttp.StatusNotFound, "this address serves only lb's health and heartbeats")
	case !s.admit(ctx, now):
	case strings.HasPrefix(path, "/api/"):
		s.serveAPI(ctx, path)
	case !isRead(ctx):
		refuseMethod(ctx, "GET, HEAD")
	case path == "/metrics":
		s.metrics(ctx)
	default:
		s.Dashboard(ctx)
	}
}

// serveHealth follows Apollo Router: only a query that starts with "ready" can
// be DOWN, since nothing is served before a config is active.
func (s *Server) serveHealth(ctx *fasthttp.RequestCtx) {
	code, word := fasthttp.StatusOK, "UP"
	query := strings.ToLower(string(ctx.URI().QueryString()))
	if strings.HasPrefix(query, "ready") && s.Process.Unready() != "" {
		code, word = fasthttp.StatusServiceUnavailable, "DOWN"
	}
	s.Log.Trace().Stringer("client", ctx.RemoteAddr()).Str("query", query).Str("status", word).Msg("health probe")
	ctx.SetStatusCode(code)
	ctx.SetContentType("application/json")
	ctx.Response.Header.Set("Cache-Control", "no-store")
	ctx.SetBodyString(`{"status":"` + word + `"}`)
}

// debugLogger keeps clients' mistakes out of the normal log.
type debugLogger struct{ log zerolog.Logger }

func (l debugLogger) Printf(format string, args ...any) {
	l.log.Debug().Msg("admin server: " + fmt.Sprintf(format, args...))
}
