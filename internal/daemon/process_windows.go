package daemon

import (
	"errors"
	"syscall"

	"github.com/rs/zerolog"

	"lb/config"
)

// HAProxySignals are lb's own, as Windows has no others.
var HAProxySignals = DefaultSignals

const finishSignal = syscall.SIGTERM

var errNoDaemons = errors.New("there are no daemons on Windows; add -db")

func dropPrivileges(process *config.Process, log zerolog.Logger) error {
	if process.User+process.Group != "" {
		log.Warn().Msg("on Windows lb keeps its user and group in place of the config's")
	}
	return nil
}

// Detached is never true on Windows.
func Detached() bool { return false }

// Detach cannot work on Windows.
func Detach(string) (serving bool, err error) { return false, errNoDaemons }

func leaveTerminal() error { return errNoDaemons }
