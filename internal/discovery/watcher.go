// Package discovery turns a backend's name into a set of addresses, and keeps it current.
package discovery

import (
	"context"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"lb/config"
)

const (
	// A name is asked for no more often than this on account of a TTL or of Refresh.
	leastGap = 500 * time.Millisecond
	// After a failure the wait doubles from the first of these to the second.
	firstRetry, lastRetry = 125 * time.Millisecond, 2 * time.Second
)

// Query is a name to follow.
type Query struct {
	// Address is name:port or srv:NAME.
	Address string
	DNS     *config.DNS
	// Max is the most members to take; 0 is all.
	Max int
}

// Member is one address of a name.
type Member struct {
	Address string
	// ServerName is the host name behind the address: the query's, or an SRV record's target.
	ServerName string
	// Weight is an SRV record's weight, or 0 to use the configured one.
	Weight int
	// Backup is set for an SRV record that is not of the best priority.
	Backup bool
}

// Answer is what a name stands for. While Err is set, Members is the last good answer.
type Answer struct {
	Members []Member
	Err     error
}

// IsName reports whether a backend address needs a Watcher. Localhost is one backend, whatever DNS says.
func IsName(address string) bool {
	if strings.HasPrefix(address, srvPrefix) {
		return true
	}
	host, _, err := net.SplitHostPort(address)
	if _, unix := config.UnixPath(address); unix || err != nil || config.IsBuiltin(address) || strings.TrimSuffix(host, ".") == "localhost" {
		return false
	}
	_, err = netip.ParseAddr(host)
	return err != nil
}

// Watcher follows one name. Its methods never block.
type Watcher struct {
	query   atomic.Pointer[Query]
	refresh chan struct{}
	stop    context.CancelFunc
}

// Watch follows a name. Notify is called from the watcher's goroutine with the
// first answer and each different one; a call may be under way when Stop returns.
func Watch(query Query, notify func(Answer)) *Watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watcher{refresh: make(chan struct{}, 1), stop: cancel}
	w.query.Store(&query)
	go w.run(ctx, notify)
	return w
}

// Update changes the settings and keeps the last answer.
func (w *Watcher) Update(query Query) {
	if !reflect.DeepEqual(w.query.Swap(&query), &query) {
		w.Refresh()
	}
}

// Refresh asks again soon, whatever the TTL, as is wise after a failure to connect.
func (w *Watcher) Refresh() {
	select {
	case w.refresh <- struct{}{}:
	default:
	}
}

// Stop ends the watch.
func (w *Watcher) Stop() { w.stop() }

func (w *Watcher) run(ctx context.Context, notify func(Answer)) {
	var (
		name  resolver
		last  Answer
		retry = firstRetry
	)
	for {
		query := w.query.Load()
		members, ttl, err := name.resolve(ctx, query)
		if ctx.Err() != nil {
			return
		}
		next, wait := Answer{last.Members, err}, retry
		if err == nil {
			next.Members = choose(members, last.Members, query.Max)
			wait, retry = max(ttl, leastGap), firstRetry
		} else {
			retry = min(2*retry, lastRetry)
		}
		if !reflect.DeepEqual(next, last) {
			notify(Answer{slices.Clone(next.Members), err})
		}
		last = next
		w.sleep(ctx, min(wait, query.DNS.Refresh))
	}
}

func (w *Watcher) sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(min(wait, leastGap)):
	}
	select {
	case <-ctx.Done():
	case <-w.refresh:
	case <-time.After(wait - leastGap):
	}
}

// choose returns at most limit members in a stable order. Over the limit, it keeps those already in use.
func choose(members, inUse []Member, limit int) []Member {
	byAddress := func(a, b Member) int { return strings.Compare(a.Address, b.Address) }
	slices.SortStableFunc(members, byAddress)
	members = slices.CompactFunc(members, func(a, b Member) bool { return a.Address == b.Address })
	if limit == 0 || len(members) <= limit {
		return members
	}
	rank := func(m Member) (rank int) {
		if _, used := slices.BinarySearchFunc(inUse, m, byAddress); !used {
			rank++
		}
		if m.Backup {
			rank += 2
		}
		return rank
	}
	slices.SortStableFunc(members, func(a, b Member) int { return rank(a) - rank(b) })
	slices.SortFunc(members[:limit], byAddress)
	return members[:limit]
}
