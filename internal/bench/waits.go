package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/cputime"
)

// A waker calls wake 20 times a second until ctx ends.
type waker func(ctx context.Context, wake func()) error

func tickerWaker(ctx context.Context, wake func()) error {
	timer := time.NewTicker(window)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
			wake()
		}
	}
}

func loopWaker(cfg gametick.Config) waker {
	return func(ctx context.Context, wake func()) error {
		loop, err := gametick.New(gametick.Game[int, int]{Render: func(gametick.Frame[int]) { wake() }}, cfg)
		if err != nil {
			return err
		}
		return untilCancelled(loop.Run(ctx))
	}
}

// cpuShare returns the share of a core that n wakers use, once they have settled.
// Their starts are spread evenly over spread.
func cpuShare(n int, spread, length time.Duration, w waker, wake func()) (float64, error) {
	ctx, stop := context.WithCancel(context.Background())
	var all sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		all.Go(func() {
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			time.Sleep(spread * time.Duration(i) / time.Duration(n))
			errs[i] = w(own, wake)
		})
	}
	time.Sleep(2 * window)
	runtime.GC()
	time.Sleep(period)
	start, used := time.Now(), cputime.Process()
	time.Sleep(length)
	share := float64(cputime.Process()-used) / float64(time.Since(start))
	stop()
	all.Wait()
	return share, errors.Join(errs...)
}

// jitter measures how far the time from one wake-up to the next is off 50 ms.
func (b *bench) jitter() error {
	rows := []string{"wake-ups\tmedian jitter\t99th percentile\tCPU\tticker's median / this"}
	var base time.Duration
	for i, w := range []waker{tickerWaker, loopWaker(gametick.Config{}), loopWaker(gametick.Config{Precise: true})} {
		name := []string{"time.Ticker", "gametick", "gametick Precise"}[i]
		b.say("jitter: %s", name)
		var errs []time.Duration
		var last time.Time
		cpu, err := cpuShare(1, 0, 2*period*time.Duration(b.ticks), w, func() {
			now := time.Now()
			if !last.IsZero() {
				errs = append(errs, (now.Sub(last) - window).Abs())
			}
			last = now
		})
		if err != nil {
			return err
		}
		slices.Sort(errs)
		median := errs[len(errs)/2]
		if i == 0 {
			base = median
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f µs\t%.1f µs\t%.2f%%\t%.0f",
			name, 1000*millis(median), 1000*millis(errs[len(errs)*99/100]), 100*cpu, float64(base)/float64(median)))
	}
	return b.table(rows)
}

// idle measures many loops that only call an empty Render, by turns with as many
// tickers: started apart, as unrelated rooms are, and all at once.
func (b *bench) idle() error {
	const rounds = 5
	rows := []string{"idle at 20 Hz\tCPU of tickers\tCPU of gametick\tratio"}
	for _, spread := range []time.Duration{window, 0} {
		var shares [2]float64
		for round := range rounds {
			b.say("idle loops started over %v: round %d of %d", spread, round+1, rounds)
			for i, w := range []waker{tickerWaker, loopWaker(gametick.Config{Period: window})} {
				share, err := cpuShare(b.idleLoops, spread, 2*period*time.Duration(b.ticks)/rounds, w, func() {})
				if err != nil {
					return err
				}
				shares[i] += share / rounds
			}
		}
		rows = append(rows, fmt.Sprintf("%d loops, started over %v\t%.1f%%\t%.1f%%\t%.2f",
			b.idleLoops, spread, 100*shares[0], 100*shares[1], shares[1]/shares[0]))
	}
	return b.table(rows)
}
