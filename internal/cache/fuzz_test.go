package cache

import (
	"testing"
	"time"

	"lb/internal/http1"
)

// FuzzPrivateIsNeverAdmitted checks that nothing around the word can hide it.
func FuzzPrivateIsNeverAdmitted(f *testing.F) {
	f.Add([]byte(`public, max-age=60, x="`), []byte(`s-maxage=99999999999999999999`))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		var r http1.Response
		r.Start(200)
		r.Add("Cache-Control", []byte(string(before)+", Private ,"+string(after)))
		if _, ok := admit(&r, false, time.Unix(0, 0)); ok {
			t.Errorf("admitted with %q", r.Get("Cache-Control"))
		}
		if d := readDirectives(&r.Fields); min(d.maxAge, d.sharedMaxAge, d.staleIfError) < unstated {
			t.Errorf("an age overflowed: %+v", d)
		}
	})
}
