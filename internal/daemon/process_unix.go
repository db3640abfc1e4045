//go:build unix

package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"lb/config"
)

// HAProxySignals are those that lb takes under the name haproxy.
var HAProxySignals = map[os.Signal]Action{
	syscall.SIGUSR1: Finish, syscall.SIGTERM: Exit, os.Interrupt: Exit, syscall.SIGUSR2: Reload, syscall.SIGHUP: Reload,
}

const finishSignal = syscall.SIGUSR1

// dropPrivileges makes a process that runs as root the configured user and group.
func dropPrivileges(process *config.Process, log zerolog.Logger) error {
	uid, gid, err := config.LookupOwner(process.User, process.Group)
	switch {
	case err != nil || uid < 0 && gid < 0:
		return err
	case os.Geteuid() != 0:
		if uid >= 0 && uid != os.Geteuid() || gid >= 0 && gid != os.Getegid() {
			log.Warn().Msg("lb was not started as root, so it keeps its user and group in place of the config's")
		}
		return nil
	case gid < 0:
		gid = uid
		if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			gid, _ = strconv.Atoi(account.Gid)
		}
	}
	if err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid)); err == nil && uid >= 0 {
		err = syscall.Setuid(uid)
	}
	if err != nil {
		return fmt.Errorf("cannot take the config's user and group: %w", err)
	}
	return nil
}

// detachedVariable marks the process that Detach starts. Its descriptor 3 tells the parent that it serves.
const detachedVariable = "LB_DETACHED"

// Detached reports whether Detach started this process.
func Detached() bool { return os.Getenv(detachedVariable) != "" }

// Detach runs this command again in the background, and waits until it
// serves or has failed, in which case it has said why.
func Detach(dir string) (serving bool, err error) {
	program, err := os.Executable()
	if err != nil {
		return false, err
	}
	news, report, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer news.Close()
	child := &exec.Cmd{
		Path: program, Args: os.Args, Dir: dir, Env: append(os.Environ(), detachedVariable+"=1"),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{report}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = child.Start()
	if report.Close(); err != nil {
		return false, err
	}
	n, _ := news.Read(make([]byte, 1))
	return n == 1, nil
}

// leaveTerminal releases the waiting parent, and with it whoever reads its output.
func leaveTerminal() error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	report := os.NewFile(3, "parent")
	defer report.Close()
	_, err = report.WriteString("\n")
	return errors.Join(err, unix.Dup2(int(null.Fd()), syscall.Stdout), unix.Dup2(int(null.Fd()), syscall.Stderr), os.Unsetenv(detachedVariable))
}
