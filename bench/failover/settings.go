package failover

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"lb/config"
)

const (
	maxRequests = 5_000_000 // in one trial, since every request's fate is kept in memory
	maxSteps    = 100       // in one scenario, since each restart has a process waiting
)

// placeholder stands for the backends while the pool's settings are checked.
const placeholder = "127.0.0.1:1"

// Settings are the shape of the traffic and the faults. They are the scenario file's model.
type Settings struct {
	// Backends is the size of the pool.
	Backends int `toml:"backends" default:"3" min:"1" max:"100" json:"backends"`
	// Server is the kind of backend, unless Command is set.
	Server Server `toml:"server" default:"builtin" json:"server"`
	// Command starts the user's own server on $PORT, which also replaces {port} in its arguments.
	Command []string `toml:"command" json:"-"`
	// Path takes the scored requests.
	Path string `toml:"path" default:"/" json:"path"`
	// CheckPath takes the probes.
	CheckPath string `toml:"check_path" default:"/health" json:"check_path"`
	// Rate is in requests a second.
	Rate int `toml:"rate" default:"400" min:"1" max:"50000" json:"rate"`
	// PostPercent is the share of requests that are writes.
	PostPercent int `toml:"post_percent" default:"10" max:"100" json:"post_percent"`
	// ServiceTime is what a request takes in a built-in or Node backend.
	ServiceTime time.Duration `toml:"service_time" default:"5ms" max:"2s" json:"service_time_ns"`
	// HeavyTail draws service times from a log-normal distribution with that mean.
	HeavyTail bool `toml:"heavy_tail" json:"heavy_tail"`
	// Late is the time past which an answer harms its user.
	Late time.Duration `toml:"late" default:"250ms" min:"1ms" max:"10s" json:"late_ns"`
	// Duration is how long requests are sent in each trial.
	Duration time.Duration `toml:"duration" default:"9s" min:"100ms" max:"1h" json:"duration_ns"`
	// FaultAt and FaultFor place the built-in faults.
	FaultAt  time.Duration `toml:"fault_at" default:"2s" json:"fault_at_ns"`
	FaultFor time.Duration `toml:"fault_for" default:"5s" min:"10ms" json:"fault_for_ns"`
	// Seed decides which requests are writes, the service times and the chaos.
	Seed uint64 `toml:"seed" default:"1" json:"seed"`
	// Pool has lb's settings, as under [pool.NAME] in its config, less the backends.
	Pool config.Pool `toml:"pool" json:"-"`
	// Scenarios are the user's own timelines.
	Scenarios []Scenario `toml:"scenario" json:"-"`

	written map[string]any // Pool as the file has it
}

// Server is a kind of backend.
type Server string

// The kinds of backend.
const (
	Builtin Server = "builtin"
	Node    Server = "node"
)

// Values lists the valid kinds.
func (Server) Values() []Server { return []Server{Builtin, Node} }

// Defaults returns the settings of the standard benchmark.
func Defaults() Settings {
	s := config.Defaults[Settings]()
	s.Pool.Backends = []config.Backend{{Address: placeholder}}
	return s
}

// Load reads a scenario file over s, and lets override change the result before
// the parts are checked against each other. Its error is config.Problems.
func (s *Settings) Load(file string, override func()) error {
	draft := config.NewDraft(file, config.Options{})
	text, err := draft.ReadFile(file)
	if err != nil {
		return err
	}
	if err := s.decode(draft, text, override); err != nil {
		return err
	}
	var tree map[string]any
	if _, err := toml.Decode(text, &tree); err != nil {
		return err
	}
	s.written, _ = lookUp(tree, "pool").(map[string]any)
	return nil
}

// Check validates settings that come from flags.
func (s *Settings) Check() error {
	return s.decode(config.NewDraft("the flags", config.Options{}), "", func() {})
}

func (s *Settings) decode(draft *config.Draft, text string, override func()) error {
	at := draft.Decode(text, s)
	if err := draft.Err(); err != nil {
		return err
	}
	override()
	if len(s.Pool.Backends) != 1 || s.Pool.Backends[0].Address != placeholder || s.Pool.Rollout != nil {
		draft.Errorf(at("pool", "backends"), "pool: the benchmark starts its own backends, so name none here")
	}
	for key, path := range map[string]string{"path": s.Path, "check_path": s.CheckPath} {
		if !plainPath.MatchString(path) {
			draft.Errorf(at(key), "%s: must start with / and hold only letters, digits and -._~/?&=%%", key)
		}
	}
	if s.Path == s.CheckPath {
		draft.Errorf(at("path"), "path: must differ from check_path, which faults leave alone")
	}
	if s.requests() > maxRequests {
		draft.Errorf(at("rate"), "rate: times the duration, it makes more than %d requests", maxRequests)
	}
	names := map[string]bool{}
	for i, scenario := range s.Scenarios {
		if scenario.Name == "" || names[scenario.Name] {
			draft.Errorf(at("scenario", i, "name"), "scenario[%d]: needs a name of its own", i+1)
		}
		names[scenario.Name] = true
		if len(scenario.Steps) > maxSteps {
			draft.Errorf(at("scenario", i, "steps"), "scenario[%d]: has more than %d steps", i+1, maxSteps)
			continue
		}
		for j := range scenario.Steps {
			if problem := s.checkStep(scenario.Steps[j], scenario.Steps[:j]); problem != "" {
				draft.Errorf(at("scenario", i, "steps", j), "scenario[%d].steps[%d]: %s", i+1, j+1, problem)
			}
		}
	}
	return draft.Err()
}

// plainPath admits what needs no quoting in any peer's config.
var plainPath = regexp.MustCompile(`^/[\w.~/?&=%-]*$`)

func (s *Settings) checkStep(step Step, earlier []Step) string {
	switch {
	case step.Fault == "":
		return fmt.Sprintf("needs a fault: one of %v", step.Fault.Values())
	case step.Backend > s.Backends:
		return fmt.Sprintf("there is no backend %d in a pool of %d", step.Backend, s.Backends)
	case step.end() > s.Duration:
		return fmt.Sprintf("ends at %s, after the duration of %s", step.end(), s.Duration)
	}
	for i, other := range earlier {
		shared := step.Backend == allBackends || other.strikes(step.Backend)
		if shared && step.At < other.end() && other.At < step.end() {
			return fmt.Sprintf("overlaps step %d on the same backend", i+1)
		}
	}
	return ""
}

func (s *Settings) requests() int { return int(s.Duration.Seconds() * float64(s.Rate)) }

// poolTable is lb's pool: the user's settings, the backends, and the check path unless they give one.
func (s *Settings) poolTable(backends []string) ([]byte, error) {
	pool := map[string]any{"backends": backends}
	for key, value := range s.written {
		pool[strings.ToLower(key)] = value
	}
	check := map[string]any{}
	own, _ := pool["check"].(map[string]any)
	maps.Copy(check, own)
	if lookUp(own, "type") == nil && lookUp(own, "path") == nil {
		check["path"] = s.CheckPath
	}
	pool["check"] = check
	return toml.Marshal(map[string]any{"pool": map[string]any{"web": pool}})
}

// lookUp finds a key in any letter case, as the config does.
func lookUp(table map[string]any, key string) any {
	for name, value := range table {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return nil
}
