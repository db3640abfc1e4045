package nginx

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"lb/config"
	"lb/internal/lbtest"
)

func load(name, text string, syntaxOnly bool) (*config.Loaded, error) {
	draft := config.NewDraft(name, config.Options{SyntaxOnly: syntaxOnly})
	text, err := draft.Text([]byte(text))
	if err != nil {
		return nil, err
	}
	return Load(draft, name, text)
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func loadsBack(t *testing.T, c *config.Config) {
	t.Helper()
	again, err := config.NewDraft("lb.toml", config.Options{SyntaxOnly: true}).LoadTOML(c.TOML())
	if err != nil || !reflect.DeepEqual(c, again.Config) {
		t.Errorf("does not load back (%v):\n%s", err, c.TOML())
	}
}

func TestGolden(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.conf")
	for _, file := range files {
		text := read(t, file)
		loaded, err := load(filepath.ToSlash(file), text, true)
		if err != nil {
			t.Fatal(err)
		}
		var notes strings.Builder
		for _, note := range loaded.Notes {
			fmt.Fprintln(&notes, "#", note)
		}
		lbtest.Golden(t, strings.TrimSuffix(file, "conf")+"toml", notes.String()+"\n"+loaded.Config.TOML())
		loadsBack(t, loaded.Config)

		saved := "\ufeff" + strings.NewReplacer("\n", " \r\n", "    ", "\t").Replace(strings.TrimSpace(text))
		if again, err := load(file, saved, true); err != nil || !reflect.DeepEqual(again.Config, loaded.Config) {
			t.Errorf("%s reads differently with a BOM, CRLF and tabs (%v)", file, err)
		}
	}
}

// differentialConfigs returns the config of each differential test that needs no other file.
func differentialConfigs(t testing.TB) (texts []string) {
	files, _ := filepath.Glob("../../testdata/differential/nginx/*.txtar")
	for _, file := range files {
		text := string(txtar.Parse([]byte(read(t, file))).Files[0].Data)
		text = regexp.MustCompile(`\{\{[\w.]+\}\}`).ReplaceAllStringFunc(text, func(name string) string {
			port := fmt.Sprint(int(name[2])*100 + len(name))
			if strings.Contains(name, ".port") {
				return port
			}
			return "127.0.0.1:" + port
		})
		if !strings.Contains(text, "include") {
			texts = append(texts, text)
		}
	}
	return texts
}

func TestEveryDifferentialConfigConverts(t *testing.T) {
	for _, text := range differentialConfigs(t) {
		loaded, err := load("site.conf", text, true)
		if err != nil {
			t.Fatal(err)
		}
		loadsBack(t, loaded.Config)
	}
}

// Each text has its mistake on line 2.
func TestRefusals(t *testing.T) {
	in := func(text string) string { return "server { location / { proxy_pass http://a;\n" + text + " } }" }
	for text, want := range map[string]string{
		in("proxy_set_heder A b;"):                            `did you mean "proxy_set_header"`,
		in("proxy_read_timeout soon;"):                        "is not a time",
		in("client_max_body_size 1mb;"):                       "is not a size",
		in("proxy_read_timeout 1\nallow all;"):                `is a ";" missing?`,
		in("sendfile on\ndeny all;"):                          `is a ";" missing?`,
		in("deny all"):                                        `does not end with ";"`,
		in("; a comment"):                                     `a comment starts with "#"`,
		in(`return 200 "open;`):                               "never closed",
		in("listen 80;"):                                      "not allowed in this block",
		in("allow example.com;"):                              "not an IP address",
		in("add_header A $remote_adr;"):                       `did you mean "remote_addr"`,
		in("add_header A ${LB_TEST_UNSET};"):                  "nor set in the environment",
		in("auth_request /auth;"):                             "auth_request is refused",
		in("merge_slashes off;"):                              "merge_slashes is refused",
		in("content_by_lua_block { ngx.say('}') }"):           "runs no scripts",
		in("limit_req zone=absent;"):                          `unknown zone "absent"`,
		in("rewrite ^/(?<!a)b /c;"):                           "RE2",
		in("if ($host = $uri) { return 403; }"):               "only with fixed text",
		in("if ($host=a) { return 403; }"):                    "with spaces between",
		in("set $host a;"):                                    "cannot be set",
		in("error_page 502 = /down;"):                         "fetches no error page",
		in("include absent.conf;"):                            "absent.conf",
		in("auth_basic a; auth_basic_user_file absent;"):      "absent",
		in(strings.Repeat("location /a {", 100_000)):          "nested more than 32",
		"server { root /srv;\nlocation / {} }":                "not a file server",
		"\nserver { root /srv; location /a { return 200; } }": "not a file server",
		"server { root /srv; location / {\ntry_files $uri @a; } location @a { return 200; } }": "not a file server",
		"server { location / {\nproxy_pass http://$host; } }":                                  "must know every value",
		"server { location / {\nproxy_pass a:80; } }":                                          "must start with http:// or https://",
		"server { location ~ a {\nproxy_pass http://a/b; } }":                                  "cannot have a URI",
		"server { location /a { return 200; }\nlocation ^~ /a { return 200; } }":               "is there twice",
		"server { return 200;\nlisten 443 ssl; }":                                              "no ssl_certificate",
		"server { return 200;\nlisten 80 proxy_protocol; }":                                    "add set_real_ip_from",
		"upstream a {\nserver b:80 wieght=2; }":                                                `did you mean "weight"`,
		"upstream a {\nserver b:80\nserver c:80; }":                                            `is a ";" missing?`,
		"\nmap $a $a { default 1; } server { return 200 $a; }":                                 "depends on itself",
		"stream { server {\nlisten 53 udp; proxy_pass a:53; } }":                               "udp is refused",
		"server { listen 81; location / {\nproxy_pass http://localhost:81/; } }":               "go round in a loop",
		"\nhttp { server {} ": "no closing",
	} {
		_, err := load("n.conf", text, false)
		if !regexp.MustCompile(`(?m)^n.conf:2: .*` + regexp.QuoteMeta(want)).MatchString(fmt.Sprint(err)) {
			t.Errorf("%.100s\ngot %v, want %q", text, err, want)
		}
	}
	if _, err := load("n.conf", "# nothing", false); !strings.Contains(fmt.Sprint(err), "no server block") {
		t.Errorf("an empty file gives %v", err)
	}
}

func TestLimits(t *testing.T) {
	dir := t.TempDir()
	lbtest.WriteFile(t, filepath.Join(dir, "self.conf"), "include self.conf;")
	for i := range 20 {
		lbtest.WriteFile(t, filepath.Join(dir, fmt.Sprint(i)), strings.Repeat(fmt.Sprintf("include %d;", i+1), 4))
	}
	lbtest.WriteFile(t, filepath.Join(dir, "20"), "")
	for text, want := range map[string]string{
		"include self.conf;": "nested more than 32",
		"include 0;":         "more than 10000 files",
		strings.Repeat("deny 10.0.0.1;", 2000) + strings.Repeat("server {}", 2000): "more than 2000000 parts",
	} {
		if _, err := load(filepath.Join(dir, "n.conf"), text, true); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s: got %.200v, want %q", text, err, want)
		}
	}
}

func TestEnvironmentFillsATemplate(t *testing.T) {
	t.Setenv("APP_PORT", "3000")
	t.Setenv("HOST", "ignored")
	loaded, err := load("n.conf", "server { location / { proxy_pass http://app:${APP_PORT}; proxy_set_header Host $HOST; } }", false)
	if err != nil {
		t.Fatal(err)
	}
	if text := loaded.Config.TOML(); !strings.Contains(text, `"app:3000"`) || !strings.Contains(text, "Host: {original.host}") {
		t.Error(text)
	}
}

func TestNegativeLookaheadIsSpeltOut(t *testing.T) {
	words := []string{"api", "app/", "a-b", "static"}
	pattern := regexp.MustCompile("^" + notFollowedBy(words))
	for _, text := range []string{"", "a", "ap", "api", "apix", "app", "app/", "app/x", "a-b", "a-", "b", "stati", "static", "statiX"} {
		blocked := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(text, word) })
		if pattern.MatchString(text) == blocked {
			t.Errorf("%s on %q", pattern, text)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range differentialConfigs(f) {
		f.Add(text)
	}
	f.Add(read(f, "testdata/pools.conf"))
	f.Add(read(f, "testdata/stream.conf"))
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			t.Skip("it would read this machine's files")
		}
		if loaded, err := load("n.conf", text, true); err == nil && strings.ToValidUTF8(text, "") == text {
			loadsBack(t, loaded.Config)
		}
	})
}

// BenchmarkLoad has a file with 10,000 of each thing that files have many of.
func BenchmarkLoad(b *testing.B) {
	many := func(line string) string {
		var text strings.Builder
		for i := range 10_000 {
			fmt.Fprintln(&text, strings.ReplaceAll(line, "#", fmt.Sprint(10_000+i)))
		}
		return text.String()
	}
	const pass = "proxy_pass http://a;"
	for name, text := range map[string]string{
		"backends": "upstream a {" + many("server h#:80 max_conns=9;") + "} server { location / {" + pass + "} }",
		"hosts":    many("server { server_name h#.test; location / { proxy_pass http://h#:80; proxy_set_header Host $host; } }"),
		"ports":    many("server { listen #; location / {" + pass + "} }"),
		"prefixes": "server {" + many("location ^~ /#/ {"+pass+"}") + "}",
		"patterns": "server { error_page 502 /e;" + many("location ~ ^/#/ {"+pass+"}") + "}",
		"maps":     "map $uri $m { default $server_name; }" + many("server { server_name h#; return 200 $m; }"),
		"pools":    many("server { server_name h#; location / { proxy_pass https://a; proxy_ssl_server_name on; proxy_ssl_name h#; } }"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := load("n.conf", text, false); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
