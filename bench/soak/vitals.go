package main

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"lb/bench/internal/proc"
)

// vitals are what a leak would show in.
type vitals struct {
	descriptors, goroutines float64
	open                    map[string]int // the descriptors by kind
	heap, resident          float64        // in MB; heap is what a collection leaves, with the stacks
	collections             float64
	busy                    []string // the gauges of work in progress that are not zero
}

func (r *rig) scrape() (v vitals, err error) {
	client := http.Client{Timeout: patience}
	response, err := client.Get("http://" + r.setup.Admin + "/metrics")
	if err != nil {
		return v, err
	}
	defer response.Body.Close()
	gauges := 0
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		name, _, _ := strings.Cut(strings.Replace(strings.TrimPrefix(line, "lb_"), "{", " ", 1), " ")
		value, _ := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		switch {
		case name == "process_open_fds":
			v.descriptors = value
		case name == "go_goroutines":
			v.goroutines = value
		case name == "go_memstats_heap_alloc_bytes", name == "go_memstats_stack_inuse_bytes":
			v.heap += value / 1e6
		case name == "process_resident_memory_bytes":
			v.resident = value / 1e6
		case name == "go_gc_duration_seconds_count":
			v.collections = value
		case name == "connections", strings.HasSuffix(name, "_active"), strings.HasSuffix(name, "_queued"):
			gauges++
			if value != 0 {
				v.busy = append(v.busy, line)
			}
		}
	}
	if gauges == 0 || slices.Contains([]float64{v.descriptors, v.goroutines, v.heap}, 0) {
		return v, fmt.Errorf("/metrics lacks the series to judge by (%s)", response.Status)
	}
	return v, lines.Err()
}

// rest reads the vitals of an idle lb. It takes the lowest of many readings,
// since probes come and go; the garbage of the readings themselves brings on
// the collections. If began is given, it waits a while for lb to return to it.
func (r *rig) rest(ctx context.Context, began *vitals) (vitals, error) {
	lowest, err := r.scrape()
	for start := time.Now(); err == nil && time.Since(start) < r.calm; {
		var v vitals
		if v, err = r.scrape(); err != nil {
			break
		}
		lowest.descriptors, lowest.goroutines = min(lowest.descriptors, v.descriptors), min(lowest.goroutines, v.goroutines)
		lowest.heap, lowest.resident, lowest.busy = min(lowest.heap, v.heap), v.resident, v.busy
		if began != nil && lowest.leaks(*began) != nil {
			lowest.collections = v.collections
			err = proc.Sleep(ctx, 200*time.Millisecond)
		} else if v.collections >= lowest.collections+3 { // a sync.Pool empties in two
			break
		}
	}
	lowest.open = r.descriptorKinds()
	return lowest, err
}

// descriptorKinds only explains a leak, so it gives what it can.
func (r *rig) descriptorKinds() map[string]int {
	kinds := map[string]int{}
	if lb, err := procfs.NewProc(r.lb.PID()); err == nil {
		targets, _ := lb.FileDescriptorTargets()
		for _, target := range targets {
			kind, _, _ := strings.Cut(target, ":")
			if strings.HasPrefix(kind, "/") {
				kind = "file"
			}
			kinds[kind]++
		}
	}
	return kinds
}

func (v vitals) leaks(began vitals) error {
	if len(v.busy) > 0 {
		return fmt.Errorf("gauges did not return to zero:\n%s", strings.Join(v.busy, "\n"))
	}
	if v.descriptors > began.descriptors {
		return fmt.Errorf("descriptors went from %v to %v", began.open, v.open)
	}
	if v.goroutines > began.goroutines {
		return fmt.Errorf("goroutines went from %.0f to %.0f", began.goroutines, v.goroutines)
	}
	return nil
}

func (v vitals) row(when string) string {
	return fmt.Sprintf("| %s | %.0f | %.0f | %.1f MB | %.1f MB | %d |", when, v.descriptors, v.goroutines, v.heap, v.resident, len(v.busy))
}

const vitalsHeading = "\n| At rest | Descriptors | Goroutines | Live memory | Resident | Gauges above zero |\n|---|--:|--:|--:|--:|--:|"
