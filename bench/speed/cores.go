package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/prometheus/procfs"
)

// cores are the two CPUs that a run uses.
type cores struct{ proxy, load uint64 }

// claimCores moves this process to the load's core. The origin and the load
// generators inherit that, so only proxies have to be moved.
func claimCores() (cores, error) {
	self, err := procfs.Self()
	if err != nil {
		return cores{}, fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	status, err := self.NewStatus()
	if err != nil {
		return cores{}, err
	}
	allowed := status.CpusAllowedList
	if len(allowed) < 2 {
		return cores{}, errors.New("this benchmark needs two cores")
	}
	c := cores{proxy: allowed[len(allowed)-1], load: allowed[len(allowed)-2]}
	runtime.GOMAXPROCS(1)
	pin := exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", fmt.Sprint(c.load), strconv.Itoa(os.Getpid()))
	if out, err := pin.CombinedOutput(); err != nil {
		return c, fmt.Errorf("taskset: %w: %s", err, out)
	}
	return c, nil
}

// pin is the command prefix that gives a proxy its own core, or both.
func (c cores) pin(n int) []string {
	list := fmt.Sprint(c.proxy)
	if n > 1 {
		list += fmt.Sprint(",", c.load)
	}
	return []string{"taskset", "--cpu-list", list}
}
