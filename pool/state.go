package pool

// Health is the probes' verdict on a backend.
type Health uint8

// The verdicts of the probes.
const (
	Starting     Health = iota // no verdict yet; requests may wait for it
	Up                         // also a backend that is not probed
	Down                       // it answers wrongly
	Unresponsive               // down because it does not answer; the requests that are stuck on it move
	PortClosed                 // down because its port is closed, or rising from that; requests may wait for it
	Stopping                   // it asks to serve only the clients that are stuck to it
)

func (h Health) passes() bool { return h == Up || h == Stopping }

// Admin is the state that an operator or an agent gives a backend.
type Admin uint8

// The states that can be given to a backend.
const (
	Ready       Admin = iota
	Drain             // only the clients that are stuck to it
	Maintenance       // no new requests at all
)

// State is "eligible, or why not", in one word.
type State string

// The states of a backend. When several apply, the one listed first is shown.
const (
	StateRemoved     State = "removed" // no longer a member; its last requests are finishing
	StateMaintenance State = "maintenance"
	StateStarting    State = "starting"
	StateDown        State = "down"
	StateDraining    State = "draining" // by an operator, its probe, or a weight of 0
	StateEjected     State = "ejected"
	StateResting     State = "resting" // it sent Retry-After
	StateStandby     State = "standby" // a backup that is not needed, or the idle side of a rollout
	StateSuspect     State = "suspect" // it gets only requests that can be retried
	StateUp          State = "up"
)

// Eligible reports whether a backend in this state gets new clients.
func (s State) Eligible() bool { return s == StateUp || s == StateSuspect }
