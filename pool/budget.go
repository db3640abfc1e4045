package pool

import (
	"time"

	"lb/internal/clock"
)

// The budget counts in hundredths of a retry.
const (
	retryCost   = 100
	budgetFloor = 10 * retryCost  // what a new or quiet pool has
	budgetCap   = 100 * retryCost // what traffic can save up
)

// budget bounds the load that retries add: each request deposits a share of a retry.
type budget struct {
	credit int
	at     clock.Instant
}

// prospect is how likely a retry is to help.
type prospect uint8

const (
	fair     prospect = iota
	good              // the trouble is this backend's alone
	longShot          // such requests have lately failed everywhere
)

func (b *budget) deposit(percent int, now clock.Instant) {
	if b.credit >= budgetCap {
		return
	}
	if b.credit < budgetFloor && percent > 0 { // a quiet pool earns a retry a second instead
		percent = max(percent, int(min(now.Sub(b.at)/(time.Second/retryCost), time.Duration(budgetFloor-b.credit))))
	}
	b.credit, b.at = b.credit+percent, now
}

// spend takes the budget for sending r once more. A good prospect may run up a debt, since
// all that is inside one backend can fail at once. A long shot is paid for only from
// what would overflow, and at twice the price, so it takes nothing from other retries.
// The rest leave a little for the good ones.
func (p *Pool) spend(r *Request, outlook prospect) bool {
	cost, keep := retryCost, budgetFloor/2
	switch outlook {
	case good:
		keep = -retryCost * p.active
	case longShot:
		cost, keep = 2*retryCost, budgetCap-4*retryCost
	default:
	}
	switch percent := p.cfg.Retry.Budget; {
	case percent == 100:
		return true
	case percent == 0 || p.budget.credit-cost < keep:
		p.totals.OverBudget++
		return false
	}
	p.budget.credit -= cost
	r.history.owed += cost
	return true
}
