package config

// StickyCookie is the cookie that names a client's backend.
type StickyCookie struct {
	// Name is the cookie's name.
	Name string `toml:"name" default:"lb"`
	// Mode says whether lb sets a cookie of its own, or marks or replaces the value of one that the backend sets.
	Mode CookieMode `toml:"mode" default:"insert"`
	// Indirect hides an inserted cookie from the backends.
	Indirect bool `toml:"indirect" default:"true"`
	// NoCache marks a response that sets the cookie as private, so that shared caches do not hand it on.
	NoCache bool `toml:"nocache" default:"true"`
	// Attributes follow the value in Set-Cookie.
	Attributes string `toml:"attributes" default:"Path=/; HttpOnly; SameSite=Lax"`
	// Secret is mixed into the backends' tokens, so that a guess at an address cannot be checked against one.
	Secret string `toml:"secret" secret:"true"`
}

// CookieMode is the way in which a cookie comes to name a backend.
type CookieMode string

// The modes of a sticky cookie.
const (
	CookieInsert  CookieMode = "insert"
	CookiePrefix  CookieMode = "prefix"
	CookieRewrite CookieMode = "rewrite"
)

// Values lists the valid modes.
func (CookieMode) Values() []CookieMode {
	return []CookieMode{CookieInsert, CookiePrefix, CookieRewrite}
}

// HashKey returns the pool's affinity key, or "" if it has none.
func (p *Pool) HashKey() Key {
	if p.Hash == "" && p.Balance == ByHash {
		return "client"
	}
	return p.Hash
}
