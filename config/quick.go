package config

// DefaultListen is where lb listens when it is run without a file.
const DefaultListen = "127.0.0.1:8080"

// Quick makes the config of `lb run BACKEND...`: one listener and one pool,
// named "default". checkPath may be empty.
func Quick(listen, checkPath string, backends []string) (*Loaded, error) {
	const name = "default"
	pool := Defaults[Pool]()
	pool.Check.Path = checkPath
	for _, address := range backends {
		backend := Defaults[Backend]()
		backend.Address = address
		pool.Backends = append(pool.Backends, backend)
	}
	listener := Defaults[Listener]()
	listener.Address, listener.Pool = listen, name

	d := NewDraft("", Options{})
	d.Config.Listeners = []Listener{listener}
	d.Config.Pools[name] = &pool
	return d.Finish()
}
