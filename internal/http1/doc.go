// Package http1 reads and writes HTTP/1 messages for a proxy. It does no I/O.
//
// fasthttp parses each head. This package adds the checks that a proxy needs on
// top of it (RFC 9112), and keeps the lines as they arrived, so that a field
// which lb has no reason to change is forwarded byte for byte. Framing and
// hop-by-hop fields are never forwarded: the writer makes its own.
package http1
