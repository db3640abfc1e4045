package fleet

import (
	"cmp"
	"fmt"
	"strings"

	"lb/internal/clock"
	"lb/internal/discovery"
	"lb/internal/status"
	"lb/pool"
)

// lookup is a DNS name that is being followed, and its latest answer.
type lookup struct {
	watcher *discovery.Watcher
	answer  discovery.Answer
}

// followNames starts and stops look-ups to match the entries. A name that stays keeps its answer.
func (g *group) followNames() {
	before := g.lookups
	g.lookups = map[string]*lookup{}
	for _, e := range g.entries {
		if e.removed || !discovery.IsName(e.Address) || g.lookups[e.Address] != nil {
			continue
		}
		query := discovery.Query{Address: e.Address, DNS: &g.cfg.DNS, Max: e.MaxAddresses}
		l := before[e.Address]
		if l != nil {
			l.watcher.Update(query)
		} else {
			l = &lookup{}
			l.watcher = discovery.Watch(query, func(answer discovery.Answer) {
				g.fleet.mail.post(func(clock.Instant) { g.onAnswer(query.Address, l, answer) })
			})
		}
		g.lookups[e.Address] = l
	}
	for name, l := range before {
		if g.lookups[name] != l {
			l.watcher.Stop()
		}
	}
}

func (g *group) onAnswer(name string, l *lookup, answer discovery.Answer) {
	if g.lookups[name] != l {
		return
	}
	event := status.Event{Level: status.Warn, Pool: g.name}
	switch {
	case answer.Err == nil:
		event.Level, event.Message = status.Info, fmt.Sprintf("%s resolves to %s", name, listed(answer.Members))
	case l.answer.Err != nil: // said already
	case len(answer.Members) > 0:
		event.Message = fmt.Sprintf("%s does not resolve, so its last addresses stay: %v", name, answer.Err)
	default:
		event.Message = fmt.Sprintf("%s does not resolve yet: %v", name, answer.Err)
	}
	if event.Message != "" {
		g.fleet.record(event)
	}
	l.answer = answer
	// Answers come in bursts, one for each name; they share one reconcile.
	if !g.answered {
		g.answered = true
		g.fleet.mail.post(func(now clock.Instant) {
			g.answered = false
			g.reconcile(now)
		})
	}
}

func listed(members []discovery.Member) string {
	const mostListed = 4
	if len(members) == 0 || len(members) > mostListed {
		return fmt.Sprint(len(members), " addresses")
	}
	var addresses []string
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	return strings.Join(addresses, ", ")
}

// expand returns the members that an entry stands for.
func (g *group) expand(e *entry) []pool.Member {
	written := pool.Member{Backend: e.Backend, Canary: e.canary}
	l := g.lookups[e.Address]
	switch {
	case e.removed:
		return nil
	case l == nil:
		return []pool.Member{written}
	}
	members := make([]pool.Member, len(l.answer.Members))
	for i, found := range l.answer.Members {
		m := written
		m.Name, m.Address, m.ServerName = e.name(), found.Address, found.ServerName
		m.Weight, m.Backup = cmp.Or(found.Weight, e.Weight), e.Backup || found.Backup
		members[i] = m
	}
	return members
}

// refreshName asks DNS again, since an address that cannot be reached may have moved.
func (m *member) refreshName() {
	if l := m.group.lookups[m.entry.Address]; l != nil {
		l.watcher.Refresh()
	}
}
