package load

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"lb/config"
	"lb/internal/lbtest"
)

// loadsAndConverts checks that a file loads, and that its TOML loads to an equal model.
func loadsAndConverts(t *testing.T, where, path string) {
	t.Helper()
	source := Source{Paths: []string{path}, Options: config.Options{SyntaxOnly: true}}
	first, err := source.Load()
	if err != nil {
		t.Errorf("%s:\n%v", where, err)
		return
	}
	source.Paths = []string{lbtest.WriteFile(t, filepath.Join(t.TempDir(), "lb.toml"), first.Config.TOML())}
	if second, err := source.Load(); err != nil || !reflect.DeepEqual(first.Config, second.Config) {
		t.Errorf("%s does not load back (%v):\n%s", where, err, first.Config.TOML())
	}
}

func TestExamplesLoad(t *testing.T) {
	for _, pattern := range []string{"*.*", "*/*.*"} {
		paths, _ := filepath.Glob(filepath.Join(lbtest.Root(), "examples", pattern))
		for _, path := range paths {
			scenario := filepath.Base(filepath.Dir(path)) == "bench" // TOML for `lb bench`, but no config
			if !scenario && (filepath.Ext(path) == ".toml" || formatOf(path) != TOML) {
				loadsAndConverts(t, path, path)
			}
		}
	}
}

// A block that is no config has a word after its language, as in "```toml scenario".
var block = regexp.MustCompile("(?ms)^```(toml|haproxy|nginx)\n(.*?)^```")

func TestManualLoads(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(lbtest.Root(), "docs", "*.md"))
	readme, _ := filepath.Glob(filepath.Join(lbtest.Root(), "README.md"))
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			name, text := map[string]string{"toml": "lb.toml", "haproxy": "haproxy.cfg", "nginx": "nginx.conf"}[match[1]], match[2]
			if match[1] == "toml" {
				text = completed(text)
			}
			loadsAndConverts(t, page+":\n"+match[2], lbtest.WriteFile(t, filepath.Join(t.TempDir(), name), text))
		}
	}
}

// completed gives a fragment the listener, and the backends of the pool named web, that it leaves out.
func completed(fragment string) string {
	var tree map[string]any
	if _, err := toml.Decode(fragment, &tree); err != nil {
		return fragment
	}
	supply := func(table map[string]any, key string, value any) any {
		if table[key] == nil {
			table[key] = value
		}
		return table[key]
	}
	supply(tree, "listener", map[string]any{"address": "127.0.0.1:8080", "pool": "web"})
	pools, _ := supply(tree, "pool", map[string]any{}).(map[string]any)
	web, _ := supply(pools, "web", map[string]any{}).(map[string]any)
	supply(web, "backends", "localhost:3001")
	var text strings.Builder
	if err := toml.NewEncoder(&text).Encode(tree); err != nil {
		return fragment
	}
	return text.String()
}
