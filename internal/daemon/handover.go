package daemon

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

// Handover is what HAProxy's flags ask for once every address is bound.
type Handover struct {
	// PIDFile replaces the config's.
	PIDFile string
	// Finish are processes to stop gracefully, and Terminate ones to stop at once.
	Finish, Terminate []int
	// Notify tells systemd that lb is ready.
	Notify bool
}

// Complete serves as Options.Started. The predecessors are told only when nothing can fail any more.
func (h *Handover) Complete(d *Daemon) error {
	log := d.options.Log.Logger
	if path := cmp.Or(h.PIDFile, d.Config().Process.PIDFile); path != "" {
		err := os.WriteFile(path, fmt.Appendln(nil, os.Getpid()), 0o644) //nolint:gosec // init scripts read it
		if err != nil && Detached() {
			return err
		} else if err != nil {
			log.Warn().Err(err).Msg("the pid file cannot be written")
		}
	}
	d.reclaimAdmin(append(signalAll(h.Finish, finishSignal, log), signalAll(h.Terminate, syscall.SIGTERM, log)...))
	if socket := os.Getenv("NOTIFY_SOCKET"); h.Notify && socket != "" {
		conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: socket})
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprintf(conn, "READY=1\nMAINPID=%d\n", os.Getpid())
	}
	if Detached() {
		return leaveTerminal()
	}
	return nil
}

// reclaimAdmin waits for the predecessors to give up the admin address. It comes
// before lb gives up root, since the token's file is named after the address.
func (d *Daemon) reclaimAdmin(predecessors []*os.Process) {
	const patience = 10 * time.Second
	runs := func(process *os.Process) bool { return process.Signal(syscall.Signal(0)) == nil }
	d.changing.Lock()
	defer d.changing.Unlock()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if gone := !slices.ContainsFunc(predecessors, runs); d.admin.Reclaim() || gone || time.Now().After(deadline) {
			return
		}
	}
}

func signalAll(pids []int, signal os.Signal, log zerolog.Logger) (told []*os.Process) {
	for _, pid := range pids {
		// `-sf $(pidof haproxy)` can name the process that started this one.
		if pid == os.Getpid() || pid == os.Getppid() && Detached() {
			continue
		}
		process, err := os.FindProcess(pid)
		if err == nil {
			err = process.Signal(signal)
		}
		if err != nil {
			log.Warn().Err(err).Int("pid", pid).Msg("an old process cannot be told to stop")
			continue
		}
		told = append(told, process)
	}
	return told
}
