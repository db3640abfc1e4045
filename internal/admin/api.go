package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/valyala/fasthttp"

	"lb/internal/fleet"
)

// Order is the body of a request for a change.
type Order struct {
	fleet.Target
	Weight *int `json:"weight,omitempty"`
	Backup bool `json:"backup,omitempty"`
}

// Reply is the answer to an Order, and to any request that fails.
type Reply struct {
	Message string `json:"message,omitempty"`
	Error   string `json:"error,omitempty"`
}

// changes carry out an Order and say what they did.
var changes = map[string]func(*Server, Order) (string, error){
	"/api/drain":  func(s *Server, o Order) (string, error) { return s.Fleet.Drain(o.Target) },
	"/api/enable": func(s *Server, o Order) (string, error) { return s.Fleet.Enable(o.Target) },
	"/api/remove": func(s *Server, o Order) (string, error) { return s.Fleet.Remove(o.Target) },
	"/api/add":    func(s *Server, o Order) (string, error) { return s.Fleet.Add(o.Target, o.Weight, o.Backup) },
	"/api/weight": func(s *Server, o Order) (string, error) {
		if o.Weight == nil {
			return "", errors.New("the weight is missing")
		}
		return s.Fleet.SetWeight(o.Target, *o.Weight)
	},
	"/api/reload":          func(s *Server, _ Order) (string, error) { return "reloaded", s.Process.Reload() },
	"/api/rollout/promote": func(s *Server, o Order) (string, error) { return s.Fleet.Promote(o.Pool) },
	"/api/rollout/abort":   func(s *Server, o Order) (string, error) { return s.Fleet.Abort(o.Pool) },
}

// readings answer a GET, whose query may name a target.
var readings = map[string]func(*Server, fleet.Target) (any, error){
	"/api/":        func(s *Server, _ fleet.Target) (any, error) { return s.Process.Status(), nil },
	"/api/status":  func(s *Server, _ fleet.Target) (any, error) { return s.Process.Status(), nil },
	"/api/why":     func(s *Server, t fleet.Target) (any, error) { return s.Fleet.Why(t) },
	"/api/rollout": func(s *Server, t fleet.Target) (any, error) { return s.Fleet.Rollout(t.Pool) },
	"/api/instance": func(s *Server, _ fleet.Target) (any, error) {
		public := s.Instance()
		public.Token = ""
		return public, nil
	},
}

func (s *Server) serveAPI(ctx *fasthttp.RequestCtx, path string) {
	read, change := readings[path], changes[path]
	if action, ok := strings.CutPrefix(path, "/api/demo/"); ok && s.Demo != nil {
		change = func(s *Server, o Order) (string, error) { return s.Demo(action, o.Backend) }
	}
	switch {
	case read != nil && isRead(ctx):
		query := ctx.QueryArgs()
		value, err := read(s, fleet.Target{Pool: string(query.Peek("pool")), Backend: string(query.Peek("backend"))})
		answer(ctx, value, err)
	case read != nil:
		refuseMethod(ctx, "GET, HEAD")
	case change != nil && ctx.IsPost():
		order, err := decodeOrder(ctx.PostBody())
		var message string
		if err == nil {
			message, err = change(s, order)
		}
		answer(ctx, Reply{Message: message}, err)
	case change != nil:
		refuseMethod(ctx, "POST")
	default:
		fail(ctx, fasthttp.StatusNotFound, "no such endpoint")
	}
}

func decodeOrder(body []byte) (order Order, err error) {
	if len(body) == 0 {
		return order, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&order); err != nil {
		return order, fmt.Errorf("the body must be JSON with the keys pool, backend, weight or backup: %w", err)
	}
	return order, nil
}

func answer(ctx *fasthttp.RequestCtx, value any, err error) {
	var missing fleet.NotFoundError
	switch {
	case errors.As(err, &missing):
		fail(ctx, fasthttp.StatusNotFound, err.Error())
	case err != nil:
		fail(ctx, fasthttp.StatusBadRequest, err.Error())
	default:
		writeJSON(ctx, fasthttp.StatusOK, value)
	}
}

func refuseMethod(ctx *fasthttp.RequestCtx, allowed string) {
	ctx.Response.Header.Set("Allow", allowed)
	fail(ctx, fasthttp.StatusMethodNotAllowed, "use "+allowed)
}

func fail(ctx *fasthttp.RequestCtx, code int, cause string) {
	writeJSON(ctx, code, Reply{Error: cause})
}

func writeJSON(ctx *fasthttp.RequestCtx, code int, value any) {
	ctx.ResetBody()
	ctx.SetStatusCode(code)
	ctx.SetContentType("application/json")
	ctx.Response.Header.Set("Cache-Control", "no-store")
	if err := json.NewEncoder(ctx).Encode(value); err != nil {
		ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
	}
}
