package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const smallest = `[[listener]]
address = "127.0.0.1:8080"
pool = "web"

[pool.web]
backends = ["localhost:3001", { address = "localhost:3002", weight = 2 }]
`

func mustLoad(t testing.TB, text string) *Config {
	t.Helper()
	c, err := ParseTOML("lb.toml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func TestSmallestFileGetsDefaults(t *testing.T) {
	c := mustLoad(t, smallest)
	l, web := c.Listeners[0], c.Pools["web"]
	if l.Name != "127.0.0.1:8080" || l.Timeout.Head != 10*time.Second || l.Mode != ModeHTTP {
		t.Errorf("listener = %+v", l)
	}
	if web.Backends[0].Weight != 1 || web.Backends[1].Weight != 2 || web.Check.Rise != 2 {
		t.Errorf("pool = %+v", web)
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	want := mustLoad(t, smallest)
	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(smallest, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(smallest, "\n", "\r"),
		"no final newline": strings.TrimSpace(smallest),
		"letter case":      strings.NewReplacer("listener", "Listener", "address", "ADDRESS", "localhost", "LocalHost").Replace(smallest) + `balance = "Least-Conn"`,
		"URLs":             strings.NewReplacer(`"localhost:3001"`, `"http://localhost:3001/"`, `"127.`, `"http://127.`).Replace(smallest),
		"bare ports":       strings.NewReplacer(`"localhost:3001"`, "3001", "localhost:3002", ":3002", `"127.0.0.1:8080"`, "8080").Replace(smallest),
		"single brackets":  strings.Replace(smallest, "[[listener]]", "[listener]", 1),
		"list of statuses": smallest + `check.expect_status = [200, "201-399"]`,
		"quoted number":    strings.Replace(smallest, "= 2", `= "2"`, 1),
		"spaced duration":  smallest + `hold = "5 S"`,
	} {
		if got := mustLoad(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives\n%s", name, got.TOML())
		}
	}
}

func TestALoneReplyIsAStatusOrABody(t *testing.T) {
	c := mustLoad(t, smallest+"[[route]]\npath = '/a'\nreply = 403\n[[route]]\npath = '/b'\nreply.body = '403'")
	for _, c := range []*Config{c, mustLoad(t, c.TOML())} {
		if a, b := c.Routes[0].Reply, c.Routes[1].Reply; a.Status != 403 || a.Body != "" || b.Status != 0 || b.Body != "403" {
			t.Errorf("replies are %+v and %+v", a, b)
		}
	}
}

func TestLoneValueIsAList(t *testing.T) {
	c := mustLoad(t, "listener = { address = 80, trusted_proxies = '10.1.2.3' }\npool.web.backends = 'a:1'")
	if got := fmt.Sprint(c.Listeners[0].TrustedProxies, c.Pools["web"].Backends[0].Address); got != "[10.1.2.3/32]a:1" {
		t.Error(got)
	}
}

func TestSizesAndRangesReadAlikeEverywhere(t *testing.T) {
	c := mustLoad(t, "listener = { address = 80, trusted_proxies = '::ffff:10.0.0.0/104' }\nroute.max_body = '2MiB'")
	if got := fmt.Sprint(c.Listeners[0].TrustedProxies, c.Routes[0].MaxBody); got != "[10.0.0.0/8] 2097152" {
		t.Error(got)
	}
}

func TestPathsStartAtTheFile(t *testing.T) {
	dir := t.TempDir()
	c, err := ParseTOML(filepath.Join(dir, "lb.toml"), []byte("listener.address = 'unix:lb.sock'\naccess_log = 'a.log'"))
	if err != nil {
		t.Fatal(err)
	}
	if c.Listeners[0].Address != "unix:"+filepath.Join(dir, "lb.sock") || c.AccessLogs[0].File != filepath.Join(dir, "a.log") {
		t.Error(c.TOML())
	}
}

// Each line that ends in "#! text" must get a problem with that text, and no other line any.
func TestEveryMistakeIsReportedAtItsLine(t *testing.T) {
	for _, text := range []string{
		smallest + `
[[route]]
hots = "a" #! route[1]: unknown key "hots"; did you mean "host"?
path = "/a"
[[route]]
path = "/b"
timeout = { connect = "1s", respons = "2s" } #! did you mean "response"?
[[route]]
path = "/c"
reply = """
[[route]]
hedge = 1
"""
hedge = "-1s" #! route[3].hedge: must not be negative
[route.timeout]
stall = "soon" #! route[3].timeout.stall: "soon": expected a duration
[[route]]
path = "/d"
"priority" = "lo" #! did you mean "low"?
cache = [1] #! expected a table, not a list
[[routes]] #! did you mean "route"?`,
		`[listener]
address = "https://a:443" #! turn TLS on
mode = "gopher" #! choose from http, tcp
[pool."a.b"]
backends = [ # "]"
  "a:1", 'b:2',
  "c:99999", #! backends[3].address: "c:99999": the port must be from 1 to 65535
  { address = "d:1",
    weight = 70000 }, #! must be at most 65535
  { weight = 1 }, #! an address is needed
]
check.rise = 0 #! must be at least 1
check.fall = 1.5 #! expected a whole number
check.path = 2024-01-01 #! put it in quotes
Hold = "1s" #! written twice
HOLD = "2s"`,
		smallest + `timeout = "30s" #! expected a table, with keys such as connect, response
[pool.wbe.check] #! unknown pool "wbe"; did you mean "web"?
path = "/health"
[pool.later]
[[route]]
redirect = 301 #! 301 is no location
port = 80 #! unknown key "port"; choose from
rate_limit = { rate = 1, by = "ip" } #! unknown value "ip". The usual keys are client`,
		"listener = { address = ':80', pool = 'web' }\npool.web.backends = ['a:80', 81,\n80] #! lb itself listens on localhost:80",
		"pool.api.backends = 81\nlistener = { address = 80, pool = 'ｗｅｂ' } #! choose from api",
		"[[listener]]\naddress = 80\n[[listener]]\naddress = '127.0.0.1:80' #! another listener has",
		"[[listener]]\naddress = 80\npool = 'web'\n[[pool]] #! as in [pool.web]\nname = 'web'",
		"[[listener]]\naddress = localhost:80 #! not valid TOML\n",
		"[[listener]]\naddress = \"open #! not valid TOML\npool = 1\n",
		"a = 1\nb = " + strings.Repeat("[", 100_000) + " #! nested more than 32",
		strings.Repeat("a.", 100_000) + "a = 1 #! nested more than 32",
	} {
		_, err := ParseTOML("lb.toml", []byte(text))
		problems, _ := errors.AsType[Problems](err)
		got := map[int]string{}
		for _, p := range problems {
			got[p.At.Line] += p.Message
		}
		for i, line := range strings.Split("\n"+text, "\n") {
			_, want, marked := strings.Cut(line, "#! ")
			if marked != (got[i] != "") || !strings.Contains(got[i], want) {
				t.Errorf("line %d, %.80s: got %q", i, line, got[i])
			}
		}
	}
}

func TestWholeFileRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "needs an address to listen on",
		"# only a comment":             "needs an address to listen on",
		"\xff\xfea\x00":                "save it as UTF-8",
		strings.Repeat(" ", MaxSize+1): "larger than 16 MiB",
	} {
		if _, err := ParseTOML("lb.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestMessagesShowNoSecret(t *testing.T) {
	for _, text := range []string{
		"[admin]\ntoken = \"hunter22",
		"[admin]\ntoken = hunter22",
		"[admin]\ntokn = 'hunter22'",
		"[users.staff]\npasswords = { ann = 'hunter22', bob = [] }",
		"[users.staff.passwords]\nann = 'hunter22'\nann = 'hunter22'",
		"[pool.b]\nbackends = ['http://ann:hunter22@a:1']",
	} {
		if _, err := ParseTOML("lb.toml", []byte(smallest+text)); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

const varied = `[[listener]]
address = "127.0.0.1:8080"
pool = "web"
timeout = { idle = "1h" }
trusted_proxies = ["10.0.0.0/8"]

[pool."a.b"]
backends = ["a:1"]
cookie = {}
retry = { statuses = [] }

[pool.web]
backends = [
  "first.internal.example.com:3001",
  { address = "second.internal.example.com:3002", weight = 0 },
  "third.internal.example.com:3003",
]
hold = "0s"
startup = { path = "/deep", timeout = "2s" }

[[route]]
path = "/old"
redirect = "/new"

[[route]]
path = "/say"
reply = 'a "b" \c'
rate_limit = { rate = 0.5, burst = 1 }

[log]
level = "debug"
`

func TestEncodingIsShort(t *testing.T) {
	if got := mustLoad(t, varied).TOML(); got != varied {
		t.Errorf("got\n%s", got)
	}
}

func FuzzTOML(f *testing.F) {
	f.Add(smallest)
	f.Add(varied)
	f.Add("a = [{b = '''x''''}, \"\"\"\\\n\"\"\"]\n[[a.'b']]\n[[\n= }")
	f.Fuzz(func(t *testing.T, text string) {
		load := func(text string) (*Loaded, error) {
			return NewDraft("lb.toml", Options{SyntaxOnly: true}).LoadTOML(text)
		}
		first, err := load(text)
		if err != nil {
			return
		}
		second, err := load(first.Config.TOML())
		if err != nil || !reflect.DeepEqual(first.Config, second.Config) {
			t.Errorf("does not load back (%v):\n%s", err, first.Config.TOML())
		}
	})
}

func BenchmarkLoad10000Backends(b *testing.B) {
	var text strings.Builder
	text.WriteString(smallest + "[pool.big]\nbackends = [\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "  { address = \"10.0.%d.%d:80\", weight = 2 },\n", i/256, i%256)
	}
	for b.Loop() {
		mustLoad(b, text.String()+"]")
	}
}
