// Package balancer carries traffic: it accepts clients, takes each request
// through its stages, and applies configs.
//
// The life of a request is in exchange.go. HTTP/1, HTTP/2 and TCP all go that
// way: an HTTP/2 stream arrives as HTTP/1.1 on a pipe in memory, and a TCP
// connection is an exchange with no head.
//
// Everything that belongs to a client runs on one event loop and must not
// block. A client and the backend connections that it uses share that loop, so
// they need no locks. Only the pools are shared between loops.
package balancer
