// Package lbtest runs the real lb binary, and servers around it, for tests.
// All that it starts is on loopback and ends with the test.
package lbtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
)

// Patience bounds every wait. It is long because only a failing test spends it.
const Patience = 30 * time.Second

var buildDir string

// Main is the TestMain of a package that uses Binary.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "lbtest"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Root is the top of the source tree.
func Root() string { return root }

var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDir, "lb")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-pgo=off", "-ldflags=-w", "-o", path, "./cmd/lb")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building lb: %w\n%s", err, out)
	}
	return path, nil
})

// Binary builds lb, once, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("the package's TestMain must call lbtest.Main")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Need returns the path of a program. Without it the test is skipped, or in CI fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, program+" is not installed")
	return ""
}

// Missing skips a test that lacks something, or in CI fails it.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Eventually waits until the condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for: %s", what)
		}
	}
}

// shortTempDir is t.TempDir with a path that leaves room for a Unix socket's.
func shortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lb")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// WriteFile writes a file, with the directories above it, and returns its path.
func WriteFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Golden compares text with a file, or with UPDATE=true in the environment rewrites the file.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE") == "true" {
		WriteFile(t, path, text)
	}
	want, err := os.ReadFile(path)
	if difference := diff.Diff(path, want, "now", []byte(text)); err != nil || difference != nil {
		t.Errorf("%s is out of date; if the change is right, run this test with UPDATE=true\n%s", path, difference)
	}
}
