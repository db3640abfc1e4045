// Package password checks users' passwords without making the caller wait.
// A hash is slow on purpose, so it is worked out on another goroutine, and the
// password that last proved right is remembered as a salted digest.
package password

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/GehirnInc/crypt"
	_ "github.com/GehirnInc/crypt/apr1_crypt"   // $apr1$
	_ "github.com/GehirnInc/crypt/md5_crypt"    // $1$
	_ "github.com/GehirnInc/crypt/sha256_crypt" // $5$
	_ "github.com/GehirnInc/crypt/sha512_crypt" // $6$
	"golang.org/x/crypto/bcrypt"
)

const (
	// maxLength bounds a hashed password, since SHA-crypt's work grows with its square.
	maxLength = 512
	// maxPending bounds the checks that wait or run.
	maxPending = 1024
)

// Result is the state of a check.
type Result int32

// The results.
const (
	Pending Result = iota
	Right
	Wrong
	Busy // too many checks are pending to start another
)

type digest = [sha256.Size]byte

var (
	salt    = rand.Text()
	pending atomic.Int32
	// workers leaves half of the processors to traffic, however many guesses come.
	workers = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
)

func digestOf(user, password []byte) digest {
	var room [128]byte
	return sha256.Sum256(append(append(append(append(room[:0], salt...), user...), ':'), password...))
}

// List is a set of users.
type List struct {
	accounts map[string]*account
	// nobody makes an unknown user take as long as a known one.
	nobody account
}

type account struct {
	hash  string
	known atomic.Pointer[digest]
}

func (a *account) knows(d *digest) bool {
	known := a.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], d[:]) == 1
}

// NewList returns the list with these plain and hashed passwords, by user.
func NewList(plain, hashes map[string]string) *List {
	l := &List{accounts: map[string]*account{}}
	for user, hash := range hashes {
		l.accounts[user], l.nobody.hash = &account{hash: hash}, hash
	}
	for user, password := range plain {
		l.accounts[user] = &account{}
		l.accounts[user].known.Store(new(digestOf([]byte(user), []byte(password))))
	}
	return l
}

// Check is one request's check of a hash, linked to its earlier ones.
type Check struct {
	list    *List
	digest  digest
	result  atomic.Int32
	earlier *Check
}

// Verify checks a password. After Pending, the waker is woken when another
// call with the same checks, which start as nil, will have the answer.
func (l *List) Verify(user, password []byte, checks **Check, waker interface{ Wake() }) Result {
	d := digestOf(user, password)
	a, exists := l.accounts[string(user)]
	if !exists {
		a = &l.nobody
	}
	switch {
	case a.knows(&d):
		return Right
	case l.nobody.hash == "" || len(password) > maxLength:
		return Wrong
	case a.hash == "":
		a = &l.nobody
	}
	for c := *checks; c != nil; c = c.earlier {
		if c.list == l && c.digest == d {
			return Result(c.result.Load())
		}
	}
	if pending.Add(1) > maxPending {
		pending.Add(-1)
		return Busy
	}
	*checks = &Check{list: l, digest: d, earlier: *checks}
	go (*checks).run(a, slices.Clone(password), waker)
	return Pending
}

func (c *Check) run(a *account, password []byte, waker interface{ Wake() }) {
	workers <- struct{}{}
	result := Wrong
	// A page's other requests may have proved the password while this one waited.
	if a.knows(&c.digest) || matches(a.hash, password) && a != &c.list.nobody {
		a.known.Store(new(c.digest))
		result = Right
	}
	<-workers
	pending.Add(-1)
	c.result.Store(int32(result))
	waker.Wake()
}

func matches(hash string, password []byte) bool {
	switch {
	case strings.HasPrefix(hash, "$2"):
		return bcrypt.CompareHashAndPassword([]byte(hash), password) == nil
	case strings.HasPrefix(hash, "{SHA}"):
		sum := sha1.Sum(password)
		return subtle.ConstantTimeCompare([]byte(hash), []byte("{SHA}"+base64.StdEncoding.EncodeToString(sum[:]))) == 1
	default:
		return crypt.IsHashSupported(hash) && crypt.NewFromHash(hash).Verify(hash, password) == nil
	}
}
