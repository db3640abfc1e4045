// Package dashboard is the web page that shows a status.Status live.
//
// The page is one document with its styles and scripts inline, so it works at
// any URL. Its content security policy admits those two by hash and nothing else.
package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"
)

//go:embed assets
var assets embed.FS

// Page is a complete HTTP reply.
type Page struct {
	Header map[string]string
	Body   []byte
}

var (
	full     = sync.OnceValue(func() Page { return assemble("full") })
	reduced  = sync.OnceValue(func() Page { return assemble("reduced") })
	readOnly = sync.OnceValue(func() Page { return assemble("read-only") })
)

// Serve answers a GET on the admin address. The page finds the API at api/, relative to itself.
func Serve(ctx *fasthttp.RequestCtx) {
	if string(ctx.Path()) != "/" {
		ctx.NotFound()
		return
	}
	page := full()
	for name, value := range page.Header {
		ctx.Response.Header.Set(name, value)
	}
	ctx.SetBody(page.Body)
}

// Reduced is the page without events or stories. It polls its own URL with
// "Accept: application/json", and expects a status.Status that went through Reduce.
// With canChange it has buttons, which POST {"action": "drain" or "enable",
// "pool", "backend"} to that URL and expect {"message"} or {"error"}.
func Reduced(canChange bool) Page {
	if canChange {
		return reduced()
	}
	return readOnly()
}

func assemble(mode string) Page {
	style := join("base.css", "layout.css")
	script := join("dom.js", "format.js", "model.js", "api.js", "charts.js", "pools.js", "panels.js", "story.js", "main.js")
	body := strings.NewReplacer("{{mode}}", mode, "{{style}}", style, "{{script}}", script).Replace(join("page.html"))
	return Page{Body: []byte(body), Header: map[string]string{
		"Content-Type": "text/html; charset=utf-8",
		"Content-Security-Policy": "default-src 'none'; script-src " + hash(script) + "; style-src " + hash(style) +
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
			"; require-trusted-types-for 'script'",
		"Cache-Control":          "no-store",
		"Referrer-Policy":        "same-origin",
		"X-Content-Type-Options": "nosniff",
	}}
}

// join concatenates assets. The scripts thus share one scope.
func join(names ...string) string {
	var all []byte
	for _, name := range names {
		content, _ := assets.ReadFile("assets/" + name)
		all = append(all, content...)
	}
	// Browsers drop the CRs of a Windows checkout before they hash.
	return strings.ReplaceAll(string(all), "\r", "")
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
