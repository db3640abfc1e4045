package rules

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"lb/config"
	"lb/internal/password"
)

// users returns a list of users. An unchanged one keeps what it has verified.
func (c *compiler) users(name string) *password.List {
	if list, ok := c.userLists[name]; ok {
		return list
	}
	cfg := c.config.Users[name]
	hashes, err := cfg.AllHashes()
	c.failed(err)
	identity := fmt.Sprintf("users %x", sha256.Sum256(fmt.Appendf(nil, "%q %q", cfg.Passwords, hashes)))
	c.userLists[name] = state(c, identity, func() *password.List { return password.NewList(cfg.Passwords, hashes) })
	return c.userLists[name]
}

func (e *Env) verify(list *password.List) password.Result {
	user, secret := e.credentials(&e.live)
	if user == nil {
		return password.Wrong
	}
	result := list.Verify(user, secret, &e.check, e.Waker)
	e.checking = e.checking || result == password.Pending
	return result
}

func (c *compiler) authenticated(users string) getter {
	list := c.users(users)
	return func(e *Env) []byte { return truth(e.verify(list) == password.Right) }
}

func (c *compiler) basicAuth(a *config.BasicAuth) action {
	list, challenge := c.users(a.Users), []byte("Basic realm="+strconv.Quote(a.Realm))
	return func(e *Env) Verdict {
		switch e.verify(list) {
		case password.Right:
			return next
		case password.Pending:
			return Wait
		case password.Busy:
			return e.retryAfter(e.refuse(http.StatusServiceUnavailable, "too many passwords to check"), time.Second)
		default:
			e.refuse(http.StatusUnauthorized, "no valid password")
			e.Response.Set("WWW-Authenticate", challenge)
			return Answer
		}
	}
}
