package balancer

import "syscall"

// sharePort does nothing: Windows has no safe way for two processes to share a port.
func sharePort(_, _ string, _ syscall.RawConn) error { return nil }
