package status

import (
	"fmt"
	"strings"
	"time"

	"lb/internal/latency"
)

// Pool is a group of backends.
type Pool struct {
	Name    string `json:"name"`
	Balance string `json:"balance"`
	// Eligible is how many backends may get a new request.
	Eligible      int `json:"eligible"`
	Active        int `json:"active"`
	Queued        int `json:"queued"`
	MaxConcurrent int `json:"max_concurrent,omitempty"`
	// Counters include the backends that have left.
	Counters
	Retries uint64 `json:"retries"`
	// RetriesDenied counts the retries that the budget did not allow.
	RetriesDenied uint64 `json:"retries_denied"`
	// Shed counts the requests refused for overload, and Unserved those that found no backend.
	Shed     uint64    `json:"shed"`
	Unserved uint64    `json:"unserved"`
	Backends []Backend `json:"backends,omitempty"`
	// Unresolved are the configured names whose latest look-up failed.
	Unresolved []Unresolved `json:"unresolved,omitempty"`
	Rollout    *Rollout     `json:"rollout,omitempty"`
	// Departed keeps the counters of addresses that have left, by their MetricName.
	Departed map[string]Counters `json:"-"`
}

// Unresolved is a name that DNS gives no answer for.
type Unresolved struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// Counters are what a backend, or all of a pool's, has been through.
type Counters struct {
	// Requests counts attempts, and Failures those that were the backend's fault.
	Requests     uint64            `json:"requests"`
	Failures     uint64            `json:"failures"`
	Ejections    uint64            `json:"ejections"`
	ProbesPassed uint64            `json:"probes_passed"`
	ProbesFailed uint64            `json:"probes_failed"`
	Latency      latency.Histogram `json:"latency"`
}

// Add counts everything that other has counted.
func (c *Counters) Add(other *Counters) {
	c.Requests += other.Requests
	c.Failures += other.Failures
	c.Ejections += other.Ejections
	c.ProbesPassed += other.ProbesPassed
	c.ProbesFailed += other.ProbesFailed
	c.Latency.Add(&other.Latency)
}

// Backend is one member of a pool.
type Backend struct {
	// Address identifies the backend within its pool.
	Address string `json:"address"`
	// Name is what the config calls it. The addresses of one DNS name share it.
	Name   string `json:"name"`
	Origin Origin `json:"origin"`
	State  State  `json:"state"`
	// Reason explains the state in a few words. It may quote the backend.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Eligible says whether it may get a new request.
	Eligible bool `json:"eligible"`
	Weight   int  `json:"weight"`
	Backup   bool `json:"backup,omitempty"`
	// Canary marks the new side of a rollout.
	Canary bool `json:"canary,omitempty"`
	Active int  `json:"active"`
	Counters
	// Strip has a '+' or '-' for each recent probe, oldest first.
	Strip     string `json:"strip,omitempty"`
	LastProbe *Probe `json:"last_probe,omitempty"`
}

// AddedName is the MetricName of every backend that was added through the API.
const AddedName = "(added)"

// MetricName is the backend's label in the metrics. It comes from the config
// alone, so that neither DNS nor the API can make the series grow without end.
func (b *Backend) MetricName() string {
	if b.Origin == FromAPI {
		return AddedName
	}
	return b.Name
}

// Origin is how a backend came into its pool.
type Origin string

// The origins of a backend.
const (
	FromConfig Origin = "config"
	FromDNS    Origin = "dns"
	FromAPI    Origin = "api"
)

// State sums up probes, traffic evidence and the operator's word.
type State string

// The states of a backend. A monitor is Starting, Up or Down.
const (
	Starting State = "starting" // has yet to pass its first probes
	Up       State = "up"
	Suspect  State = "suspect"  // gets only requests that can be retried
	Standby  State = "standby"  // a backup that is not needed, or the idle side of a rollout
	Resting  State = "resting"  // asked for a pause with Retry-After
	Ejected  State = "ejected"  // taken out because of its traffic
	Down     State = "down"     // taken out by probes, an agent or a missed heartbeat
	Draining State = "draining" // told to drain; still has requests
	Drained  State = "drained"  // told to drain; idle
	Leaving  State = "leaving"  // removed; finishing its requests
)

// Probe is the result of one health check.
type Probe struct {
	Time time.Time     `json:"time"`
	OK   bool          `json:"ok"`
	Took time.Duration `json:"took_ns"`
	// Detail is what the probe got: "200 OK", "connection refused". It may quote the backend.
	Detail string `json:"detail"`
}

// Story is the answer to "why?" for one backend.
type Story struct {
	Pool    string  `json:"pool"`
	Backend Backend `json:"backend"`
	// Summary, Checks, Evidence and Outlook are paragraphs of plain words: the
	// state and since when, what the probes found, what the traffic shows, and
	// what has to happen for the backend to return.
	Summary  string `json:"summary"`
	Checks   string `json:"checks"`
	Evidence string `json:"evidence"`
	Outlook  string `json:"outlook,omitempty"`
	// Probes and Events are the recent ones, oldest first.
	Probes   []Probe   `json:"probes,omitempty"`
	Events   []Event   `json:"events,omitempty"`
	Monitors []Monitor `json:"monitors,omitempty"`
}

// Rollout is the progress of a release.
type Rollout struct {
	Phase Phase     `json:"phase"`
	Since time.Time `json:"since"`
	// Reason says what it waits for, or why it ended as it did and which edit makes that last.
	Reason string `json:"reason,omitempty"`
	// Steps are percentages of traffic; Step indexes them, and Percent is the new side's share now.
	Steps   []int `json:"steps"`
	Step    int   `json:"step"`
	Percent int   `json:"percent"`
	Old     Side  `json:"old"`
	New     Side  `json:"new"`
}

func (r *Rollout) String() string {
	if r.Phase == Shifting && !strings.HasPrefix(r.Reason, "step ") {
		return fmt.Sprintf("step %d of %d: %d%%; %s", r.Step+1, len(r.Steps), r.Percent, r.Reason)
	}
	return r.Reason
}

// Phase is where a rollout stands.
type Phase string

// The phases of a rollout.
const (
	Waiting    Phase = "waiting"
	Shifting   Phase = "shifting"
	Promoted   Phase = "promoted"
	RolledBack Phase = "rolled-back"
)

// Phases lists every phase.
var Phases = []Phase{Waiting, Shifting, Promoted, RolledBack}

// Side is the evidence on one side of a rollout.
type Side struct {
	Requests uint64        `json:"requests"`
	Failures uint64        `json:"failures"`
	Latency  time.Duration `json:"latency_ns"`
}

// Monitor is a watch, a synthetic, a liveness check, an agent or a heartbeat.
type Monitor struct {
	// Name, Kind and Backend together identify it.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Pool and Backend (an address) are set when it is about one.
	Pool    string    `json:"pool,omitempty"`
	Backend string    `json:"backend,omitempty"`
	State   State     `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	Since   time.Time `json:"since"`
	Strip   string    `json:"strip,omitempty"`
	// Heals counts the self-healing actions that it has run.
	Heals uint64 `json:"heals,omitempty"`
}
