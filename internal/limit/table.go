// Package limit keeps rates and counts for each of very many keys, in bounded memory.
//
// A key's state is never evicted while it matters, so no flood of new keys can
// reset a limit. When a table is full, new keys share overflow cells instead,
// which can only make their limits stricter.
package limit

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"lb/internal/clock"
)

const (
	shardCount    = 256
	shardKeys     = 5000 // so a table holds 1.28 million
	overflowCells = 1024
	// sweepEvery bounds the work of looking for room in a full shard.
	sweepEvery = time.Second
)

// Key stands for a client. It is a hash with a secret seed, so that long keys
// cost no more than short ones and nobody can aim at another's cell.
type Key uint64

var seed = maphash.MakeSeed()

// KeyOf returns the key for a text.
func KeyOf(text []byte) Key { return Key(maphash.Bytes(seed, text)) }

// cell is one key's state. From until on, it is as good as absent.
type cell struct {
	until             clock.Instant
	current, previous uint32
}

type table [shardCount]shard

type shard struct {
	sync.Mutex
	cells     map[Key]cell
	overflow  *[overflowCells]cell
	survivors int // of the last sweep
	swept     clock.Instant
}

func (t *table) lock(key Key) *shard {
	s := &t[key%shardCount]
	s.Lock()
	return s
}

// get returns a key's cell, or the zero cell. A key that gains a cell of its
// own starts from its overflow cell, so it gains no fresh allowance with it.
func (s *shard) get(key Key, now clock.Instant) (c cell, own bool) {
	c, own = s.cells[key]
	if !own && s.overflow != nil {
		c = s.overflow[key/shardCount%overflowCells]
	}
	if c.until <= now {
		return cell{}, own
	}
	return c, own
}

func (s *shard) put(key Key, c cell, own bool, now clock.Instant) {
	if own || s.makeRoom(now) {
		s.cells[key] = c
		return
	}
	if s.overflow == nil {
		s.overflow = new([overflowCells]cell)
	}
	s.overflow[key/shardCount%overflowCells] = c
}

func (s *shard) makeRoom(now clock.Instant) bool {
	if s.cells == nil {
		s.cells = map[Key]cell{}
	}
	grown := len(s.cells) > 2*s.survivors+16
	if grown || len(s.cells) >= shardKeys && now.Sub(s.swept) >= sweepEvery {
		maps.DeleteFunc(s.cells, func(_ Key, c cell) bool { return c.until <= now })
		s.survivors, s.swept = len(s.cells), now
	}
	return len(s.cells) < shardKeys
}
