package haproxy

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"lb/config"
)

const maxPageBytes = 1 << 20

var noCache = config.Header{Name: "Cache-Control", Value: "no-cache"}

// statusPage is a short page in the form of HAProxy's, which monitors match on.
func statusPage(status int, text string) *config.Reply {
	body := fmt.Sprintf("<html><body><h1>%d %s</h1>\n%s\n</body></html>\n", status, http.StatusText(status), text)
	return &config.Reply{Status: status, ContentType: "text/html", Body: config.Literal(body), Headers: []config.Header{noCache}}
}

func unauthorized(realm string) *config.Reply {
	page := statusPage(http.StatusUnauthorized, "A user name and password are needed.")
	page.Headers = append(page.Headers, config.Header{Name: "WWW-Authenticate", Value: config.Literal(`Basic realm="` + realm + `"`)})
	return page
}

// redirect reads a redirect, whose location parse turns into a template.
func (a *action) redirect(l *line, parse func(string) config.Template) {
	reply := &config.Reply{Status: http.StatusFound}
	var kind, text string
	target, slash := config.Template("{target}"), config.Template("")
	for l.moreArguments() {
		switch option := l.choice("location", "prefix", "scheme", "code", "drop-query", "append-slash", "set-cookie", "clear-cookie", "ignore-empty"); option {
		case "code":
			reply.Status, _ = strconv.Atoi(l.choice("302", "301", "303", "307", "308"))
		case "drop-query":
			target = "{raw_path}"
		case "append-slash":
			slash = "|replace('([^/])$','${1}/')"
		case "set-cookie", "clear-cookie":
			cookie := l.word("a cookie") + map[string]string{"set-cookie": "; path=/;", "clear-cookie": "; path=/; Max-Age=0;"}[option]
			reply.Headers = append(reply.Headers, config.Header{Name: "Set-Cookie", Value: config.Literal(cookie)})
		case "ignore-empty":
			a.then = func(config.Condition) {
				a.made[0].When = config.Condition(config.Quote(string(parse(text))) + " != ''")
			}
		default:
			kind, text = option, l.word("a value")
		}
	}
	target = target[:len(target)-1] + slash + "}"
	to := parse(text)
	switch {
	case kind == "":
		l.failf("redirect needs one of location, prefix and scheme")
	case kind == "scheme":
		to += "://{header.Host}" + target
	case kind == "prefix" && text == "/":
		to = target
	case kind == "prefix":
		to += target
	}
	if reply.Status != http.StatusMovedPermanently && reply.Status != http.StatusPermanentRedirect {
		reply.Headers = append(reply.Headers, noCache)
	}
	if len(reply.Headers) == 0 {
		a.add(config.Rule{Redirect: &config.Redirect{To: to, Status: reply.Status}})
		return
	}
	reply.Headers = append([]config.Header{{Name: "Location", Value: to}}, reply.Headers...)
	a.add(config.Rule{Reply: reply})
}

func (a *action) deny(l *line) {
	status := http.StatusForbidden
	switch {
	case l.keyword == "tarpit":
		status = http.StatusInternalServerError
	case a.direction == onResponse:
		status = http.StatusBadGateway
	}
	a.answer(l, status, true)
}

func (a *action) reply(l *line) { a.answer(l, http.StatusOK, false) }

func (a *action) answer(l *line, status int, errorPage bool) {
	if reply, ownPage := a.readReply(l, status, errorPage); ownPage {
		a.add(config.Rule{Reply: reply})
	} else {
		a.add(config.Rule{Deny: reply.Status})
	}
}

// readReply reads the options of return, deny and http-error. ownPage is false
// when the proxy's error page for the status is meant.
func (a *action) readReply(l *line, status int, errorPage bool) (reply *config.Reply, ownPage bool) {
	reply, ownPage = &config.Reply{Status: status}, !errorPage
	for l.moreArguments() {
		switch option := l.choice("status", "deny_status", "content-type", "string", "lf-string", "file", "lf-file", "hdr", "errorfile", "errorfiles", "default-errorfiles"); option {
		case "status", "deny_status":
			reply.Status = l.status()
		case "content-type":
			reply.ContentType = l.word("a type")
		case "string":
			reply.Body, ownPage = config.Literal(l.word("a text")), true
		case "lf-string":
			reply.Body, ownPage = a.template(l, "a text"), true
		case "file":
			reply.File, ownPage = l.path("", l.word("a file")), true
		case "lf-file":
			text, _ := l.readFile(l.word("a file"), readPage)
			reply.Body, ownPage = a.format(l, text, a.direction), true
		case "hdr":
			if h := (config.Header{Name: l.word("a header's name"), Value: a.template(l, "a value")}); !config.IsOwnHeader(h.Name) {
				reply.Headers = append(reply.Headers, h)
			}
		case "errorfile":
			if page := l.rawResponse(l.word("a file")); page != nil {
				reply, ownPage = page, true
			}
		case "errorfiles":
			if page := named(l, "http-errors section", l.loader.errorSets, l.word("a name"))[reply.Status]; page != nil {
				reply, ownPage = page, true
			}
		case "default-errorfiles":
			ownPage = false
		}
	}
	return reply, ownPage
}

// errorPages are replies by the status that they replace.
type errorPages map[int]*config.Reply

var pageKeywords = []keyword[*proxy]{
	{names: "errorfile", where: httpOnly, apply: func(p *proxy, l *line) { p.pages.errorfile(l) }},
	{names: "errorfiles", where: httpOnly, apply: func(p *proxy, l *line) {
		set := named(l, "http-errors section", l.loader.errorSets, l.word("a name"))
		if !l.more() {
			maps.Copy(p.pages, set)
		}
		for l.more() {
			status := l.status()
			p.pages[status] = set[status]
		}
	}},
	{names: "errorloc, errorloc302, errorloc303", where: httpOnly, apply: func(p *proxy, l *line) {
		status, redirect := l.status(), http.StatusFound
		if l.keyword == "errorloc303" {
			redirect = http.StatusSeeOther
		}
		p.pages[status] = &config.Reply{Status: redirect, Headers: []config.Header{{Name: "Location", Value: config.Literal(l.word("a URL"))}, noCache}}
	}},
	{names: "http-error", where: httpOnly, apply: func(p *proxy, l *line) {
		l.choice("status")
		status := l.status()
		reply, ownPage := (&action{proxy: p}).readReply(l, status, false)
		if p.pages[status] = reply; !ownPage {
			delete(p.pages, status)
		}
	}},
}

func (pages errorPages) errorfile(l *line) {
	status := l.status()
	pages[status] = l.rawResponse(l.word("a file"))
}

func (pages errorPages) list() []config.ErrorPage {
	var list []config.ErrorPage
	for _, status := range slices.Sorted(maps.Keys(pages)) {
		// The page for 200 is monitor-uri's.
		if page := pages[status]; page != nil && status != http.StatusOK {
			list = append(list, config.ErrorPage{Status: []int{status}, Reply: *page})
		}
	}
	return list
}

// rawResponse reads a file that holds a whole HTTP response.
func (l *line) rawResponse(name string) *config.Reply {
	text, ok := l.readFile(name, readPage)
	if !ok || text == "" {
		return nil
	}
	first, text, _ := strings.Cut(strings.TrimPrefix(text, "\ufeff"), "\n")
	reply := &config.Reply{}
	var version string
	if _, err := fmt.Sscan(first, &version, &reply.Status); err != nil || !strings.HasPrefix(version, "HTTP/") {
		l.failf("%s must start with a status line, such as HTTP/1.1 503 Service Unavailable", name)
	}
	for {
		var field string
		field, text, _ = strings.Cut(text, "\n")
		key, value, _ := strings.Cut(strings.TrimSpace(field), ":")
		switch value = strings.TrimSpace(value); {
		case key == "":
			reply.Body = config.Literal(text)
			return reply
		case strings.EqualFold(key, "content-type"):
			reply.ContentType = value
		case !config.IsOwnHeader(key):
			reply.Headers = append(reply.Headers, config.Header{Name: key, Value: config.Literal(value)})
		}
	}
}

// readPage reads a file byte for byte.
func readPage(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPageBytes+1))
	if len(data) > maxPageBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxPageBytes>>20)
	}
	return string(data), err
}
