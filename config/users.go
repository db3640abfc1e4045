package config

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// BasicAuth asks for a user and password.
type BasicAuth struct {
	// Users names a `[users.NAME]` list.
	Users string `toml:"users"`
	// Realm is what the browser's prompt shows.
	Realm string `toml:"realm" default:"Restricted"`
}

func (a *BasicAuth) fromString(users string) { a.Users = users }

// Users is a list of user names and passwords.
type Users struct {
	// Passwords are plain passwords, by user.
	Passwords map[string]string `toml:"passwords" secret:"true"`
	// Hashes are hashed passwords, by user: bcrypt, SHA-crypt ($5$, $6$), MD5-crypt ($1$, $apr1$) or {SHA}.
	Hashes map[string]string `toml:"hashes" secret:"true"`
	// File is an htpasswd file, read at each load.
	File string `toml:"file" path:"true"`
}

var knownHash = LazyRegexp(`^(\$2[aby]\$\d\d\$.{53}|\$(1|5|6|apr1)\$.*\$.{22,}|\{SHA\}.{28})$`)

const hashAdvice = "is not bcrypt, SHA-crypt, MD5-crypt or {SHA}; make one with `htpasswd -nB USER` or `openssl passwd -6`"

// AllHashes returns the hashes together with those in the file.
func (u *Users) AllHashes() (map[string]string, error) {
	hashes := map[string]string{}
	if u.File != "" {
		data, err := os.ReadFile(u.File)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(strings.TrimPrefix(string(data), "\uFEFF"), "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			user, rest, _ := strings.Cut(line, ":")
			hash, _, _ := strings.Cut(rest, ":") // a comment may follow
			if !knownHash().MatchString(hash) {
				return nil, fmt.Errorf("%s:%d: the password %s", u.File, i+1, hashAdvice)
			}
			hashes[user] = hash
		}
	}
	maps.Copy(hashes, u.Hashes)
	return hashes, nil
}

func (u *Users) validate(r report) {
	for _, user := range slices.Sorted(maps.Keys(u.Hashes)) {
		if !knownHash().MatchString(u.Hashes[user]) {
			r.at("hashes", user).errorf("", "%s", hashAdvice)
		}
	}
	if _, err := u.AllHashes(); err != nil && !r.syntaxOnly {
		r.errorf("file", "%v", err)
	}
}

func (a *BasicAuth) validate(r report) { named(r, "users", "list of users", a.Users, r.config.Users) }
