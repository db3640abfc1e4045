//go:build !linux

package dial

import "syscall"

func limitUnacknowledged(_, _ string, _ syscall.RawConn) error { return nil }
