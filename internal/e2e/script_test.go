package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"lb/internal/lbtest"
)

// TestScripts runs testdata/script. Besides testscript's own commands,
// `exits CODE lb ARG...` runs a command and checks its exit code.
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := lbtest.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir:         filepath.Join(lbtest.Root(), "testdata", "script"),
		WorkdirRoot: t.TempDir(), // its own is left behind when -run picks among the scripts
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("XDG_RUNTIME_DIR", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
