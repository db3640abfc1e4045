package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"lb/bench/internal/proc"
)

// soaker is the state of one soak.
type soaker struct {
	rig     *rig
	kinds   []clientKind
	tallies []tally
	random  *rand.Rand
	trouble trouble
	loaded  time.Duration // time under load so far
}

func soak(ctx context.Context, opts options) error {
	debug.SetGCPercent(400)
	s := soaker{rig: &rig{calm: opts.calm, ledger: newLedger()}, random: rand.New(rand.NewPCG(opts.seed, 0))}
	s.trouble = trouble{s.rig, rand.New(rand.NewPCG(opts.seed, 1)), map[mishap]int{}}
	for _, kind := range clientKinds {
		if opts.clients == "" || slices.Contains(strings.Split(opts.clients, ","), kind.name) {
			s.kinds = append(s.kinds, kind)
		}
	}
	if len(s.kinds) == 0 {
		return fmt.Errorf("-clients %s names no kind of client", opts.clients)
	}
	s.tallies = make([]tally, len(s.kinds))
	defer s.rig.close()
	if err := s.rig.start(ctx, opts.lb, nil); err != nil {
		return err
	}
	ctx, cancel := s.rig.watch(ctx)
	defer cancel()
	err := s.run(ctx, opts)
	return errors.Join(cmp.Or(context.Cause(ctx), err), s.rig.ledger.err())
}

// run rests after a tenth of the work. By then lb's buffer pools have filled, so any later growth is a leak.
func (s *soaker) run(ctx context.Context, opts options) error {
	began, err := s.rig.rest(ctx, nil)
	if err != nil {
		return err
	}
	var rests [2]vitals
	for i, share := range []int64{10, 1} {
		if err := s.load(ctx, opts.duration/time.Duration(share), opts.requests/share); err != nil {
			return err
		}
		if rests[i], err = s.rig.rest(ctx, &began); err != nil {
			return err
		}
	}
	warm, ended := rests[0], rests[1]
	s.printTallies()
	fmt.Println(strings.Join([]string{vitalsHeading, began.row("at the start"), warm.row("after a tenth"), ended.row("at the end")}, "\n"))
	if allowed := warm.heap*1.25 + 2; ended.heap > allowed {
		err = fmt.Errorf("live memory grew to %.1f MB, past the %.1f MB allowed", ended.heap, allowed)
	}
	return errors.Join(err, ended.leaks(began))
}

// load runs the clients and the mishaps until both totals are reached.
func (s *soaker) load(ctx context.Context, duration time.Duration, requests int64) error {
	stop, end := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for i, kind := range s.kinds {
		parent := client{rig: s.rig, kind: kind.name, tally: &s.tallies[i], stop: stop, random: s.random}
		for range kind.count {
			c := parent.fork()
			wg.Go(func() { c.run(kind.session) })
		}
	}
	var err error
	wg.Go(func() {
		err = s.trouble.run(ctx, stop)
		end()
	})
	const tick, reportEvery = 100 * time.Millisecond, 30 * time.Second
	for last := time.Now(); (s.loaded < duration || s.requests() < requests) && proc.Sleep(stop, tick) == nil; {
		before, now := s.loaded, time.Now()
		s.loaded, last = before+now.Sub(last), now
		if s.loaded/reportEvery > before/reportEvery {
			fmt.Printf("%s: %d requests, %d violations\n", s.loaded.Round(time.Second), s.requests(), s.rig.ledger.count())
		}
	}
	end()
	wg.Wait()
	return cmp.Or(err, ctx.Err(), s.rig.reconfigure(s.rig.setup))
}

func (s *soaker) requests() (sum int64) {
	for i := range s.tallies {
		sum += s.tallies[i].requests.Load()
	}
	return sum
}

func (s *soaker) printTallies() {
	fmt.Printf("\n%d requests in %s, with %d violations", s.requests(), s.loaded.Round(time.Second), s.rig.ledger.count())
	for _, m := range slices.Compact(slices.Clone(round)) {
		fmt.Printf("; %s: %d", m, s.trouble.counts[m])
	}
	fmt.Println("\n\n| Clients | Requests | Messages and events | Aborted by the client | Failed as a backend died |\n|---|--:|--:|--:|--:|")
	for i, kind := range s.kinds {
		t := &s.tallies[i]
		fmt.Printf("| %s | %d | %d | %d | %d |\n", kind.name, t.requests.Load(), t.messages.Load(), t.aborted.Load(), t.excused.Load())
	}
}
