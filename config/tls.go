package config

// ListenerTLS makes a listener speak TLS.
type ListenerTLS struct {
	// Cert is a PEM file with the certificate chain, and with the key too unless key is set. A directory stands for every such file in it.
	Cert string `toml:"cert" path:"true"`
	// Key is a PEM file with the private key.
	Key string `toml:"key" path:"true"`
	// Certs are further certificates. The client's server name (SNI) chooses among all of them; the first is the fallback.
	Certs []KeyPair `toml:"certs"`
	// HTTP2 offers HTTP/2 to clients.
	HTTP2 bool `toml:"http2" default:"true"`
	// ClientCA is a PEM file with the authorities that sign client certificates. Setting it asks clients for one.
	ClientCA string `toml:"client_ca" path:"true"`
	// ClientOptional lets in clients that show no certificate. One that is shown must still be valid.
	ClientOptional bool `toml:"client_optional"`
	// MinVersion is the oldest version of TLS that is accepted.
	MinVersion TLSVersion `toml:"min_version" default:"1.2"`
	// MaxVersion is the newest version of TLS that is accepted.
	MaxVersion TLSVersion `toml:"max_version" default:"1.3"`
}

// KeyPair names the files of one certificate.
type KeyPair struct {
	// Cert is a PEM file with the certificate chain, and with the key too unless key is set. A directory stands for every such file in it.
	Cert string `toml:"cert" path:"true"`
	// Key is a PEM file with the private key.
	Key string `toml:"key" path:"true"`
	// Names are the server names that get this certificate; "*.example.com" covers one label. Default: the names in the certificate.
	Names []string `toml:"names"`
}

// BackendTLS makes lb speak TLS to a pool's backends, in traffic and in probes.
type BackendTLS struct {
	// CA is a PEM file with the authorities to trust. Default: the system's.
	CA string `toml:"ca" path:"true"`
	// ServerName is sent as SNI and expected in the certificate. Default: the host in the backend's address.
	ServerName string `toml:"server_name"`
	// Verify says how much of the backend's certificate is checked.
	Verify Verify `toml:"verify" default:"full"`
	// Cert is a PEM file with a client certificate to show, and with its key too unless key is set.
	Cert string `toml:"cert" path:"true"`
	// Key is a PEM file with the client certificate's key.
	Key string `toml:"key" path:"true"`
}

// TLSVersion is a version of TLS.
type TLSVersion string

// The versions of TLS that lb speaks.
const (
	TLS12 TLSVersion = "1.2"
	TLS13 TLSVersion = "1.3"
)

// Values lists the valid versions.
func (TLSVersion) Values() []TLSVersion { return []TLSVersion{TLS12, TLS13} }

// Verify is how much of a backend's certificate is checked.
type Verify string

// The levels of checking: the signature chain and the name, the chain alone, or nothing.
const (
	VerifyFull  Verify = "full"
	VerifyChain Verify = "chain"
	VerifyNone  Verify = "none"
)

// Values lists the valid levels.
func (Verify) Values() []Verify { return []Verify{VerifyFull, VerifyChain, VerifyNone} }
