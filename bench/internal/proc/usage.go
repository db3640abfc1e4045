package proc

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process group has consumed.
type Usage struct {
	CPU        time.Duration
	PeakMemory uint64 // the largest resident size of each process, summed, in bytes
}

// Usage reads /proc, so it works only on Linux.
func (p *Process) Usage() (Usage, error) {
	var usage Usage
	all, err := procfs.AllProcs()
	if err != nil {
		return usage, err
	}
	for _, member := range all {
		if stat, err := member.Stat(); err != nil || stat.PGRP != p.PID() {
			continue
		}
		status, err := member.NewStatus()
		if err != nil {
			return usage, err
		}
		usage.PeakMemory += status.VmHWM
		// The scheduler's count is in nanoseconds; the one in stat is in hundredths of a second.
		threads, err := procfs.AllThreads(member.PID)
		if err != nil {
			return usage, err
		}
		for _, thread := range threads {
			if stat, err := thread.Schedstat(); err == nil {
				usage.CPU += time.Duration(stat.RunningNanoseconds)
			}
		}
	}
	if usage.CPU == 0 {
		return usage, p.Failure("has no CPU time in /proc")
	}
	return usage, nil
}
