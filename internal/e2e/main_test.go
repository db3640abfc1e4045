// Package e2e tests lb through its binary, on real sockets.
package e2e

import (
	"bytes"
	"os"
	"testing"

	"lb/internal/lbtest"
)

func TestMain(m *testing.M) { lbtest.Main(m) }

// Go's templates call methods by name, so with them the linker keeps every method, and lb takes megabytes more memory.
func TestTheBinaryRunsNoTemplates(t *testing.T) {
	t.Parallel()
	binary, err := os.ReadFile(lbtest.Binary(t))
	if err != nil || bytes.Contains(binary, []byte("text/template.(*state).evalField")) {
		t.Errorf("something in lb executes a template (%v); go build -ldflags=-dumpdep shows what", err)
	}
}
