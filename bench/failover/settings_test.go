package failover

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lb/config"
	"lb/internal/lbtest"
)

func load(t *testing.T, text string) (*Settings, error) {
	s := Defaults()
	return &s, s.Load(lbtest.WriteFile(t, t.TempDir()+"/s.toml", text), func() {})
}

func TestBadScenarioFiles(t *testing.T) {
	const scenario = "[[scenario]]\nname = \"x\"\nsteps = [\n"
	for text, want := range map[string]string{
		"\nrat = 5":                                     `s.toml:2: unknown key "rat"`,
		"rate = 0":                                      "s.toml:1: rate: must be at least 1",
		"rate = 50000\nduration = \"1h\"":               "s.toml:1: rate: times the duration",
		"check_path = \"/a b\"":                         "s.toml:1: check_path: must start with /",
		"[pool]\nbalance = \"fastest\"":                 "s.toml:2: pool.balance: unknown value",
		"[pool]\nbackends = [\"a:1\"]":                  "s.toml:2: pool: the benchmark starts its own backends",
		"[[scenario]]":                                  "s.toml:1: scenario[1]: needs a name",
		scenario + "{ fault = \"boom\" }]":              `s.toml:4: scenario[1].steps[1].fault: unknown value "boom"`,
		scenario + "{ at = \"1s\" }]":                   "s.toml:4: scenario[1].steps[1]: needs a fault",
		scenario + "{ fault = \"slow\", backend = 4 }]": "s.toml:4: scenario[1].steps[1]: there is no backend 4",
		scenario + "{ fault = \"slow\", at = \"8s\" }]": "s.toml:4: scenario[1].steps[1]: ends at 13s",
		scenario + "{ fault = \"slow\" },\n{ fault = \"stop\", backend = 0 }]": "s.toml:5: scenario[1].steps[2]: overlaps step 1",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheManualsScenarioReachesLBsConfig(t *testing.T) {
	manual, err := os.ReadFile("../../docs/benchmarks.md")
	if err != nil {
		t.Fatal(err)
	}
	s, err := load(t, string(regexp.MustCompile("(?s)```toml scenario\n(.*?)```").FindSubmatch(manual)[1]))
	if err != nil {
		t.Fatal(err)
	}
	if chosen, err := s.Choose(nil); err != nil || len(chosen) != 1 || len(chosen[0].Steps) != 3 {
		t.Errorf("got %+v, %v", chosen, err)
	}
	table, err := s.poolTable([]string{"127.0.0.1:1", "127.0.0.1:2"})
	if err != nil {
		t.Fatal(err)
	}
	c, err := config.ParseTOML("lb.toml", append([]byte("[[listener]]\naddress = \":3\"\npool = \"web\"\n"), table...))
	if err != nil {
		t.Fatal(err)
	}
	if web := c.Pools["web"]; web.Balance != config.RoundRobin || web.Check.Path != s.CheckPath || web.Check.Fall != 2 || len(web.Backends) != 2 {
		t.Errorf("got %+v", web)
	}
}

func TestBuiltinScenariosAreValidTimelines(t *testing.T) {
	for seed := range uint64(50) {
		s := Defaults()
		s.Seed, s.Backends = seed, 1+int(seed)%10
		s.Scenarios = s.builtinScenarios()
		if err := s.Check(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestEverySetupNamesEachBackendOnce(t *testing.T) {
	setups, err := Setups("no-such-lb", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, setup := range setups[1:] {
		text := string(setup.config(map[string]string{"address": "front:1"}, []string{"a:1", "b:1"}))
		for _, address := range []string{"front:1", "a:1", "b:1"} {
			if strings.Count(text, address) != 1 {
				t.Errorf("%s should have %s once:\n%s", setup.Name, address, text)
			}
		}
	}
}
