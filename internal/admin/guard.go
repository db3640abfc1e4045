package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/netip"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"
)

// admit lets a request in, or answers it and returns false.
//
// On loopback anyone may read, so a page from another site must be kept out:
// Origin gives away its scripts and forms, and Host gives away a name of its
// own that it has pointed at 127.0.0.1. Off loopback the token does that.
func (s *Server) admit(ctx *fasthttp.RequestCtx, now *settings) bool {
	loopback := now.adminAddress.Addr().IsLoopback()
	switch {
	case loopback && !isLocalHost(string(ctx.Host())):
		fail(ctx, fasthttp.StatusForbidden, "the Host header must be localhost or a loopback address")
	case FromOtherSite(ctx):
		fail(ctx, fasthttp.StatusForbidden, "requests from other sites are refused")
	case (!loopback || !isRead(ctx)) && !s.hasToken(ctx, now):
		challenge := `Bearer realm="lb"`
		if !loopback {
			challenge = `Basic realm="lb: the password is the admin token"`
		}
		ctx.Response.Header.Set("WWW-Authenticate", challenge)
		fail(ctx, fasthttp.StatusUnauthorized, "this needs the admin token, as Authorization: Bearer TOKEN")
	default:
		ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
		ctx.Response.Header.Set("X-Frame-Options", "DENY")
		ctx.Response.Header.Set("Cross-Origin-Resource-Policy", "same-origin")
		return true
	}
	return false
}

func isRead(ctx *fasthttp.RequestCtx) bool { return ctx.IsGet() || ctx.IsHead() }

func isLocalHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	address, _ := netip.ParseAddr(name)
	return name == "localhost" || address.IsLoopback()
}

// FromOtherSite reports whether another origin's page made the request. Following a link does not count.
func FromOtherSite(ctx *fasthttp.RequestCtx) bool {
	header := &ctx.Request.Header
	if origin := header.Peek("Origin"); len(origin) > 0 {
		parsed, err := url.Parse(string(origin))
		return err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, string(ctx.Host()))
	}
	site := string(header.Peek("Sec-Fetch-Site"))
	followsLink := isRead(ctx) && string(header.Peek("Sec-Fetch-Dest")) == "document"
	return (site == "cross-site" || site == "same-site") && !followsLink
}

func (s *Server) hasToken(ctx *fasthttp.RequestCtx, now *settings) bool {
	given := givenToken(ctx)
	return given != "" && (sameSecret(given, s.token) || sameSecret(given, now.token))
}

// givenToken takes a bearer token or, for browsers, the password of basic auth.
func givenToken(ctx *fasthttp.RequestCtx) string {
	scheme, value, _ := strings.Cut(string(ctx.Request.Header.Peek("Authorization")), " ")
	switch value = strings.TrimSpace(value); strings.ToLower(scheme) {
	case "bearer":
		return value
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(value)
		_, password, _ := strings.Cut(string(pair), ":")
		return password
	}
	return ""
}

// sameSecret compares hashes, so that the time taken does not reveal even the length.
func sameSecret(a, b string) bool {
	hashA, hashB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(hashA[:], hashB[:]) == 1
}
