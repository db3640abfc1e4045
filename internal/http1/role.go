package http1

// role is what a field means to a proxy.
type role uint8

const (
	roleOrdinary role = iota
	roleHost
	roleExpect
	roleContentType
	roleForwarding
	roleRequestID
	roleAuthorization

	// From here on, the writer makes the field itself or leaves it out.
	roleLength
	roleCoding
	roleConnection
	roleKeepAlive
	roleUpgrade
	roleTE
	roleHop
)

// OwnName is the name of a field that lb adds to every request.
type OwnName struct {
	Text string
	role role
}

// The fields that lb adds to every request.
var (
	ForwardedFor   = &OwnName{"X-Forwarded-For", roleForwarding}
	ForwardedProto = &OwnName{"X-Forwarded-Proto", roleForwarding}
	ForwardedHost  = &OwnName{"X-Forwarded-Host", roleForwarding}
	RequestID      = &OwnName{"X-Request-Id", roleRequestID}
)

type roleSet uint16

func (s *roleSet) add(r role)      { *s |= 1 << r }
func (s *roleSet) has(r role) bool { return *s&(1<<r) != 0 }

type namedRole struct {
	name string
	role role
}

// rolesByLength makes most names miss without a comparison.
var rolesByLength = func() (table [20][]namedRole) {
	for _, known := range []namedRole{
		{"host", roleHost},
		{"expect", roleExpect},
		{"content-type", roleContentType},
		{"x-request-id", roleRequestID},
		{"authorization", roleAuthorization},
		{"forwarded", roleForwarding},
		{"x-real-ip", roleForwarding},
		{"x-forwarded-for", roleForwarding},
		{"x-forwarded-host", roleForwarding},
		{"x-forwarded-proto", roleForwarding},
		// CGI-style servers read an underscore as a hyphen.
		{"x_real_ip", roleForwarding},
		{"x_forwarded_for", roleForwarding},
		{"x_forwarded_host", roleForwarding},
		{"x_forwarded_proto", roleForwarding},
		{"content-length", roleLength},
		{"transfer-encoding", roleCoding},
		{"connection", roleConnection},
		{"keep-alive", roleKeepAlive},
		{"upgrade", roleUpgrade},
		{"te", roleTE},
		{"proxy-connection", roleHop},
		{"proxy-authenticate", roleHop},
		{"proxy-authorization", roleHop},
	} {
		table[len(known.name)] = append(table[len(known.name)], known)
	}
	return table
}()

func roleOf[T text](name T) role {
	if len(name) < len(rolesByLength) {
		for _, known := range rolesByLength[len(name)] {
			if name[0]|0x20 == known.name[0] && EqualFold(name, known.name) {
				return known.role
			}
		}
	}
	return roleOrdinary
}
