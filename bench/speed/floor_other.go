//go:build !linux

package main

import "errors"

func relay(string, []string) error { return errors.ErrUnsupported }
