package healthcheck

import (
	"errors"
	"os/exec"

	"golang.org/x/sys/windows"
)

// Windows has no limit on sockets but memory.

func isRefused(err error) bool { return errors.Is(err, windows.WSAECONNREFUSED) }

func lacksResources(err error) bool {
	return errors.Is(err, windows.WSAEMFILE) || errors.Is(err, windows.WSAENOBUFS)
}

func isolate(*exec.Cmd) {}
