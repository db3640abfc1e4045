//go:build !linux

package lbtest

import "os/exec"

func dieWithParent(*exec.Cmd) {}
