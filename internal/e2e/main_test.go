// Package e2e tests lb through its binary, on real sockets.
package e2e

import (
	"testing"

	"lb/internal/lbtest"
)

func TestMain(m *testing.M) { lbtest.Main(m) }
