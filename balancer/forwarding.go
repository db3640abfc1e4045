package balancer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"

	"lb/internal/http1"
)

// maxRequestID is the longest id that lb takes from a client.
const maxRequestID = 128

// identify works out, once, who the client is, and says so to the backend.
func (x *exchange) identify() {
	r, peer := x.request, x.client.remote.Addr()
	trusted := x.front.trusts(peer)
	if trusted {
		x.believeProxy()
	}
	if id := r.RequestID(); len(id) > 0 && len(id) <= maxRequestID {
		x.keepRequest = true
	} else if x.front.setsForwarding {
		x.setHeader(http1.RequestID, x.appendID(x.worker.scratch[:0]), id != nil)
	}
	if !x.front.setsForwarding {
		return
	}
	chain := x.worker.scratch[:0]
	if trusted {
		for earlier := range r.All("X-Forwarded-For") {
			chain = append(append(chain, earlier...), ", "...)
		}
	} else {
		r.DropForwarding()
	}
	if peer.IsValid() {
		x.setHeader(http1.ForwardedFor, peer.AppendTo(chain), trusted)
	}
	if !trusted || !r.Has("X-Forwarded-Proto") {
		scheme := httpScheme
		if x.client.secure() {
			scheme = httpsScheme
		}
		r.AddOwn(http1.ForwardedProto, scheme)
	}
	if len(r.Host) > 0 && (!trusted || !r.Has("X-Forwarded-Host")) {
		r.AddOwn(http1.ForwardedHost, r.Host)
	}
}

var httpScheme, httpsScheme = []byte("http"), []byte("https")

func (x *exchange) setHeader(name *http1.OwnName, value []byte, mayExist bool) {
	if mayExist {
		x.request.Del(name.Text)
	}
	x.request.AddOwn(name, value)
}

// believeProxy takes as the client the last address in the chain that is not a
// trusted proxy. Whatever stands before that one, the client wrote itself.
func (x *exchange) believeProxy() {
	var client netip.Addr
	foundUntrusted := false
	for line := range x.request.All(x.front.ClientHeader) {
		for hop := range http1.Tokens(line) {
			switch address := parseHop(hop); {
			case !x.front.trusts(address) || !address.IsValid():
				client, foundUntrusted = address, true
			case !client.IsValid() && !foundUntrusted:
				client = address
			}
		}
	}
	proto, _, _ := bytes.Cut(x.request.Get("X-Forwarded-Proto"), []byte{','})
	if client.IsValid() || len(proto) > 0 {
		x.extra().clientIP, x.rare.https = client, http1.EqualFold(proto, httpsScheme)
	}
}

// parseHop reads an address, with or without a port.
func parseHop(hop []byte) netip.Addr {
	text := string(hop)
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().WithZone("")
	}
	withPort, _ := netip.ParseAddrPort(text) // not valid on failure
	return withPort.Addr().Unmap().WithZone("")
}

// trusts reports whether a peer is a trusted proxy. The peer on a Unix socket
// has no address, and is trusted if loopback is.
func (f *frontend) trusts(peer netip.Addr) bool {
	if len(f.TrustedProxies) == 0 {
		return false
	}
	if !peer.IsValid() {
		peer = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return slices.ContainsFunc(f.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(peer.WithZone("")) })
}

// clientIP is the client's address, believing trusted proxies.
func (x *exchange) clientIP() netip.Addr {
	if x.rare != nil && x.rare.clientIP.IsValid() {
		return x.rare.clientIP
	}
	return x.client.remote.Addr()
}

// https reports whether the client used TLS, believing trusted proxies.
func (x *exchange) https() bool { return x.client.secure() || x.rare != nil && x.rare.https }

// appendID appends the request's id: the one that it came with, or lb's own.
func (x *exchange) appendID(dst []byte) []byte {
	if x.request != nil {
		if id := x.request.RequestID(); len(id) > 0 && len(id) <= maxRequestID {
			return append(dst, id...)
		}
	}
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], x.id)
	return hex.AppendEncode(dst, id[:])
}
