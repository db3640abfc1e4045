// Package dnstest is a real nameserver on loopback whose records a test can change.
package dnstest

import (
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// Server answers over UDP and TCP on one port.
type Server struct {
	// Address is its host:port.
	Address string

	t       testing.TB
	mu      sync.Mutex
	records []dns.RR
	failing map[uint16]bool
	queries int
}

// Start runs a server until the test ends. Records are in zone-file syntax.
func Start(t testing.TB, records ...string) *Server {
	s := &Server{t: t}
	s.Set(records...)
	for range 20 { // the UDP port of a free TCP port may be taken
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		s.Address = listener.Addr().String()
		if packets, err := net.ListenPacket("udp", s.Address); err == nil {
			s.serve(&dns.Server{Listener: listener})
			s.serve(&dns.Server{PacketConn: packets})
			return s
		}
		listener.Close()
	}
	t.Fatal("no port is free for both UDP and TCP")
	return nil
}

func (s *Server) serve(server *dns.Server) {
	started := make(chan struct{})
	server.Handler, server.NotifyStartedFunc = dns.HandlerFunc(s.answer), func() { close(started) }
	go func() { _ = server.ActivateAndServe() }()
	<-started
	s.t.Cleanup(func() { _ = server.Shutdown() })
}

// Set replaces all the records.
func (s *Server) Set(records ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = nil
	for _, text := range records {
		record, err := dns.NewRR(text)
		if err != nil {
			s.t.Fatal(err)
		}
		s.records = append(s.records, record)
	}
}

// Fail makes queries of these types, and no others, get SERVFAIL.
func (s *Server) Fail(types ...uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing = map[uint16]bool{}
	for _, kind := range types {
		s.failing[kind] = true
	}
}

// Queries counts the queries so far.
func (s *Server) Queries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queries
}

func (s *Server) answer(w dns.ResponseWriter, query *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queries++
	question := query.Question[0]
	reply := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
	reply.Authoritative = true
	for _, record := range s.records {
		if strings.EqualFold(record.Header().Name, question.Name) {
			reply.Rcode = dns.RcodeSuccess
			if record.Header().Rrtype == question.Qtype {
				reply.Answer = append(reply.Answer, dns.Copy(record))
			}
		}
	}
	if s.failing[question.Qtype] {
		reply.Rcode, reply.Answer = dns.RcodeServerFailure, nil
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}
