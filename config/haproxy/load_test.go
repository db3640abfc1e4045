package haproxy

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"lb/config"
	"lb/internal/lbtest"
)

var syntaxOnly = config.Options{SyntaxOnly: true}

func parse(text string, options config.Options) (*config.Loaded, error) {
	ld := newLoader("h.cfg", options)
	clean, err := ld.Text([]byte(text))
	if err != nil {
		return nil, err
	}
	ld.read("h.cfg", clean)
	return ld.finish()
}

func mustParse(t *testing.T, text string) *config.Loaded {
	t.Helper()
	loaded, err := parse(text, syntaxOnly)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func checkRoundTrip(t *testing.T, cfg *config.Config) {
	t.Helper()
	text := cfg.TOML()
	if !utf8.ValidString(text) {
		return
	}
	again, err := config.NewDraft("lb.toml", syntaxOnly).LoadTOML(text)
	if err != nil {
		t.Fatalf("the converted file does not load: %v\n%s", err, text)
	}
	if !reflect.DeepEqual(again.Config, cfg) {
		t.Fatalf("the converted file loads to another model:\n%s\nbecame\n%s", text, again.Config.TOML())
	}
}

func samples(t testing.TB) []string {
	names, err := filepath.Glob("testdata/*.cfg")
	if err != nil || len(names) == 0 {
		t.Fatal("no samples", err)
	}
	return names
}

func TestSamplesConvertAsRecorded(t *testing.T) {
	for _, name := range samples(t) {
		t.Run(name, func(t *testing.T) {
			loaded, err := Load([]string{name}, syntaxOnly)
			if err != nil {
				t.Fatal(err)
			}
			var text strings.Builder
			for _, note := range loaded.Notes {
				fmt.Fprintln(&text, "#", note)
			}
			lbtest.Golden(t, strings.TrimSuffix(name, ".cfg")+".toml", text.String()+"\n"+loaded.Config.TOML())
			checkRoundTrip(t, loaded.Config)
		})
	}
}

func TestSavedFormsLoadAlike(t *testing.T) {
	data, err := os.ReadFile("testdata/web.cfg")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	want := mustParse(t, text).Config
	for name, form := range map[string]string{
		"BOM":              "\ufeff" + text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(text),
		"tabs":             strings.ReplaceAll(text, "    ", "\t"),
		"comments":         strings.ReplaceAll(text, "\n", " # note\n"),
	} {
		if !reflect.DeepEqual(mustParse(t, form).Config, want) {
			t.Errorf("%s changes the model", name)
		}
	}
}

func TestDirectoryIsReadInNameOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"10-defaults.cfg": "defaults\n mode http\n", "20-site.cfg": "listen site\n bind :80\n server a 10.0.0.1:80\n",
		"notes.txt": "no config", ".hidden.cfg": "no config",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := Load([]string{dir}, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if mode := loaded.Config.Listeners[0].Mode; mode != config.ModeHTTP || len(loaded.Files) != 2 {
		t.Errorf("mode %s from %v", mode, loaded.Files)
	}
}

func TestUnsetVariables(t *testing.T) {
	const text = "listen a\n bind :$LB_NO_PORT\n bind \":${LB_NO_OTHER}\"\n maxconn \"$LB_NO_MAX\"\n balance \"$LB_NO_WAY\"\n server s ${LB_NO_ADDRESS}\n"
	if notes := mustParse(t, text).Notes; len(notes) != 5 {
		t.Errorf("a syntax check should state each stand-in: %v", notes)
	}
	if _, err := parse(text, config.Options{}); err == nil || !strings.Contains(err.Error(), "$LB_NO_PORT is not set") {
		t.Errorf("a real load should name the variable: %v", err)
	}
}

func TestSpellingsLoadAlike(t *testing.T) {
	for one, other := range map[string]string{
		`log-format "$HAPROXY_HTTP_LOG_FMT"`: "option httplog",
		"option httplog\n no option httplog": "",
		"bind mptcp@[::1]:81":                "bind [::1]:81",
		"log stderr profile p local0":        "log stderr local0",
	} {
		const logged = site + " log stdout local0\n"
		if got, want := mustParse(t, logged+one).Config, mustParse(t, logged+other).Config; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives\n%s\nwant\n%s", one, got.TOML(), want.TOML())
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, name := range samples(f) {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/dev/") && !strings.Contains(text, "/dev/log") {
			t.Skip("it could name a device to read")
		}
		if loaded, err := parse(text, syntaxOnly); err == nil {
			checkRoundTrip(t, loaded.Config)
		}
	})
}

func FuzzServer(f *testing.F) {
	for _, seed := range []string{
		"", "127.0.0.1:80 weight 2 backup maxconn 9", "[::1]:80 check inter 2s rise 1 fall 0 port 81", "web:80 check track b/s",
		"/run/web.sock agent-check agent-port 1", "a:1-2 ssl verify none sni str(a) crt @a", "$HOME:80 resolvers dns", "////",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pool := newBackend().pool
		b, err := Server("s", strings.Fields(text), &pool)
		if _, badAddress := config.BackendAddress(b.Address); err == nil && (badAddress != nil || !b.Disabled || b.Check.Interval <= 0) {
			t.Errorf("accepted %+v", b)
		}
	})
}

func BenchmarkTenThousandServers(b *testing.B) {
	for _, perBackend := range []int{10_000, 5} {
		var text strings.Builder
		text.WriteString("defaults\n mode http\n option httpchk GET /health\n option forwardfor\n timeout connect 5s\nfrontend all\n bind :80\n")
		for i := range 10_000 / perBackend {
			fmt.Fprintf(&text, " use_backend b%d if { hdr(host) -i h%d.example.com }\n", i, i)
		}
		for i := range 10_000 {
			if i%perBackend == 0 {
				fmt.Fprintf(&text, "backend b%d\n", i/perBackend)
			}
			fmt.Fprintf(&text, " server s%d 10.0.%d.%d:80 check inter 2s maxconn 100\n", i, i/250, i%250)
		}
		b.Run(fmt.Sprint(perBackend, " a backend"), func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(text.String(), config.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
