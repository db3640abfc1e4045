package urlpath

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

var spellings = map[string]string{
	"/":                "/",
	"*":                "*",
	"//a///b/":         "/a/b/",
	"/a/../b":          "/b",
	"/../../a":         "/a",
	"/a/b/..":          "/a/",
	"/a/.":             "/a/",
	"/a/%2e%2E/b":      "/b",
	"/a%2F..%2fb":      "/b",
	`/a\..\b`:          "/b",
	"/a%5Cb":           `/a\b`,
	"/%252e%252e/a":    "/%2e%2e/a",
	"/%61dmin%2f":      "/admin/",
	"/.git/...":        "/.git/...",
	"/a%zz%4":          "/a%zz%4",
	"/caf%C3%A9+%20ok": "/café+ ok",
}

func TestNormalise(t *testing.T) {
	for raw, want := range spellings {
		if got, _ := Normalise([]byte("/kept/"), []byte(raw)); string(got) != "/kept/"+want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

func FuzzNormalise(f *testing.F) {
	for raw := range spellings {
		f.Add(strings.TrimPrefix(raw, "/"))
	}
	f.Fuzz(func(t *testing.T, raw string) {
		raw = "/" + raw
		got, _ := Normalise(nil, []byte(raw))
		if IsNormal([]byte(raw)) && string(got) != raw {
			t.Errorf("%q is called normal but becomes %q", raw, got)
		}
		if again, ambiguous := Normalise(nil, Path.Append(nil, got)); ambiguous || string(again) != string(got) {
			t.Errorf("a backend would read %q as %q", got, again)
		}
		if decoded, err := url.PathUnescape(strings.ReplaceAll(raw, `\`, "/")); err == nil {
			if want := path.Clean(decoded); string(got) != want && string(got) != want+"/" {
				t.Errorf("%q: got %q, the standard library has %q", raw, got, want)
			}
		}
	})
}
