package lbtest

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Reply is a whole response, or the error in its place.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Err    error
}

// client sends each request on a new connection, so that it never repeats one, and changes nothing that it gets.
var client = &http.Client{
	Timeout:       Patience,
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// NewRequest makes a request, with headers given as "Name: value".
func NewRequest(t testing.TB, method, url, body string, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	return request
}

// Try sends a request that may fail.
func Try(request *http.Request) Reply {
	response, err := client.Do(request)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(body), err}
}

// Do sends a request that must get a whole response.
func Do(t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	reply := Try(NewRequest(t, method, url, body, headers...))
	if reply.Err != nil {
		t.Fatal(reply.Err)
	}
	return reply
}

// Get is Do for a GET.
func Get(t testing.TB, url string, headers ...string) Reply {
	t.Helper()
	return Do(t, http.MethodGet, url, "", headers...)
}
