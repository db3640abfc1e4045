package cache

import (
	"bytes"

	"lb/config"
)

// compressed is a stored body in one content coding, kept so that only its first hit pays for compression.
type compressed struct {
	encoding config.Encoding
	body     []byte
}

// Compressed returns the body that Answer gave in an encoding, or nil. If nil,
// the caller compresses it and shows the result to Collect.
func (v *Visit) Compressed(encoding config.Encoding) []byte {
	switch kept := v.found.compressed.Load(); {
	case kept == nil:
		// One visit collects, however many arrive at once.
		if claim := new(compressed); v.found.compressed.CompareAndSwap(nil, claim) {
			v.collected = &compressed{encoding: encoding}
		}
	case kept.encoding == encoding:
		return kept.body
	}
	return nil
}

// Collect takes the next piece of the compressed body.
func (v *Visit) Collect(piece []byte, last bool) {
	if v.collected == nil {
		return
	}
	if v.collected.body = append(v.collected.body, piece...); !last {
		return
	}
	v.found.compressed.Store(&compressed{v.collected.encoding, bytes.Clone(v.collected.body)})
	v.collected = nil
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	known, _ := v.cache.store.GetIfPresent(v.hash)
	v.cache.replace(v.hash, nothing, nil, known.soloUntil) // weighs it anew
}

// abandonCollection lets another visit try.
func (v *Visit) abandonCollection() {
	if v.collected != nil {
		v.found.compressed.Store(nil)
	}
}
