package stats

import (
	"bytes"
	"encoding/json"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"lb/config"
	"lb/internal/admin"
	"lb/internal/dashboard"
	"lb/internal/metrics"
)

const maxFormBytes = 64 << 10

// Builtins serves lb's own pages, by their names after "builtin:".
func (s *Server) Builtins() map[string]func(net.Conn) {
	builtins := map[string]func(net.Conn){}
	for address, handler := range map[string]fasthttp.RequestHandler{
		config.BuiltinStats:      func(ctx *fasthttp.RequestCtx) { s.page(ctx, false) },
		config.BuiltinStatsAdmin: func(ctx *fasthttp.RequestCtx) { s.page(ctx, true) },
		config.BuiltinMetrics:    metrics.Handler(s.process.Status),
	} {
		server := &fasthttp.Server{Handler: handler, NoDefaultServerHeader: true, ReadBufferSize: 80 << 10, MaxRequestBodySize: maxFormBytes, Logger: unlogged{}}
		builtins[strings.TrimPrefix(address, config.BuiltinPrefix)] = func(conn net.Conn) {
			_ = server.ServeConn(conn) // the balancer reports a failed exchange
		}
	}
	return builtins
}

type unlogged struct{}

func (unlogged) Printf(string, ...any) {}

func (s *Server) page(ctx *fasthttp.RequestCtx, mayChange bool) {
	scope := string(ctx.Request.Header.Peek(config.StatsScopeHeader))
	inScope := func(name string) bool { return scope == "" || slices.Contains(strings.Split(scope, ","), name) }
	ctx.Response.Header.Set("Cache-Control", "no-cache")
	switch {
	case ctx.IsPost():
		s.change(ctx, inScope, mayChange && !admin.FromOtherSite(ctx))
	case bytes.Contains(ctx.RequestURI(), []byte(";csv")):
		ctx.SetContentType("text/plain")
		writeCSV(ctx, slices.DeleteFunc(s.table(), func(r row) bool { return !inScope(r.proxy) }), false)
	case string(ctx.Request.Header.Peek("Accept")) == "application/json":
		ctx.Response.Header.Set("Cache-Control", "no-store") // the page has the same URL
		answerJSON(ctx, dashboard.Reduce(s.process.Status(), inScope))
	default:
		page := dashboard.Reduced(mayChange)
		for name, value := range page.Header {
			ctx.Response.Header.Set(name, value)
		}
		ctx.SetBody(page.Body)
	}
}

func answerJSON(ctx *fasthttp.RequestCtx, value any) {
	ctx.SetContentType("application/json")
	_ = json.NewEncoder(ctx).Encode(value) // plain data, written to memory
}

// pageActions are the actions of HAProxy's form, as the socket's commands.
var pageActions = map[string]func(*session, []string) error{
	"ready": onServer(setServer, "state", "ready"), "enable": onServer(setServer, "state", "ready"),
	"maint": onServer(setServer, "state", "maint"), "disable": onServer(setServer, "state", "maint"),
	"drain": onServer(setServer, "state", "drain"), "hnolb": onServer(setServer, "health", "stopping"),
	"hrunn": onServer(setServer, "health", "up"), "hdown": onServer(setServer, "health", "down"),
	"ehlth": onServer(switchHealth, "enable"), "dhlth": onServer(switchHealth, "disable"),
	"eagent": onServer(switchAgent, "enable"), "dagent": onServer(switchAgent, "disable"),
	"shutdown": onServer(shutdownSessions),
}

var formResult = regexp.MustCompile(`^/+|;st=\w*`)

// change takes the dashboard's JSON, or the form that scripts post to HAProxy's page.
func (s *Server) change(ctx *fasthttp.RequestCtx, inScope func(string) bool, allowed bool) {
	var asked struct{ Action, Pool, Backend string }
	if json.Unmarshal(ctx.PostBody(), &asked) == nil {
		name := strings.Replace(asked.Backend, " #", "", 1)
		switch {
		case !allowed || !inScope(asked.Pool):
			ctx.SetStatusCode(fasthttp.StatusForbidden)
			answerJSON(ctx, map[string]string{"error": "this page may not change that backend"})
		case s.act(asked.Action, asked.Pool, name) || s.act(asked.Action, asked.Pool, name+"1"):
			answerJSON(ctx, map[string]string{"message": asked.Backend + ": " + asked.Action})
		default:
			ctx.SetStatusCode(fasthttp.StatusBadRequest)
			answerJSON(ctx, map[string]string{"error": "no such action or backend"})
		}
		return
	}
	form, result := &fasthttp.Args{}, "NONE"
	form.ParseBytes(ctx.PostBody()) // whatever type the script gave it
	backend := string(form.Peek("b"))
	for _, r := range s.table() {
		if backend == "#"+r.cell("iid") {
			backend = r.proxy
		}
	}
	for _, name := range form.PeekMulti("s") {
		if allowed && inScope(backend) && s.act(string(form.Peek("action")), backend, string(name)) {
			result = "DONE"
		}
	}
	if !allowed || !inScope(backend) {
		result = "DENY"
	}
	ctx.SetContentType("text/plain")
	ctx.SetStatusCode(fasthttp.StatusSeeOther)
	ctx.Response.Header.Set("Location", "/"+formResult.ReplaceAllString(string(ctx.RequestURI()), "")+";st="+result)
}

func (s *Server) act(name, backend, server string) bool {
	action := pageActions[name]
	return action != nil && action(&session{Server: s}, []string{backend + "/" + server}) == nil
}
