package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// The spike load: 200 creatures take 300 ms in all, and 1 s in every sixth game tick.
// In the burst load they stay calm, and that game tick has 2,000 new tasks of 1 ms instead.
const (
	burstTasks, burstStep      = 2000, time.Millisecond
	spikeCreatures, spikeEvery = 200, 6
	calmWork, spikeWork        = 300 * time.Millisecond, time.Second
	spikeWarmUp                = 2 * spikeEvery // game ticks
)

// A film is the record of a loop that plays the spike load. Its world is a point
// that goes 1 further in each game tick.
type film struct {
	gameTicks int
	burst     bool
	spend     func(time.Duration)
	origin    time.Time

	ticks  []span // the work of each game tick; they belong to whoever works
	frames []shot // and these to whoever draws
}

type shot struct {
	at       time.Duration
	position float64
}

func (f *film) draw(position float64) {
	f.frames = append(f.frames, shot{time.Since(f.origin), position})
}

func (f *film) turn(game int) {
	if game == len(f.ticks) {
		f.ticks = append(f.ticks, span{from: time.Since(f.origin)})
	}
	if isSpike(game) && !f.burst {
		f.spend(spikeWork / spikeCreatures)
	} else {
		f.spend(calmWork / spikeCreatures)
	}
	f.ticks[game].to = time.Since(f.origin)
}

func (f *film) update(game int) {
	for range spikeCreatures {
		f.turn(game)
	}
	for range f.newTasks(game) {
		f.spend(burstStep)
	}
}

func isSpike(game int) bool { return game%spikeEvery == spikeEvery/2 }

func (f *film) newTasks(game int) int {
	if f.burst && isSpike(game) {
		return burstTasks
	}
	return 0
}

// worst returns the longest times without a frame and without motion, after the warm-up.
func (f *film) worst() (gap, still time.Duration) {
	moved := f.frames[0]
	for i, frame := range f.frames[1:] {
		if frame.at > f.ticks[spikeWarmUp].from {
			gap, still = max(gap, frame.at-f.frames[i].at), max(still, frame.at-moved.at)
		}
		if frame.position > moved.position {
			moved = frame
		}
	}
	return gap, still
}

var spikeLoops = []struct {
	name string
	play func(*film) error
}{
	{"time.Ticker", onOneGoroutine},
	{"a goroutine", onItsOwnGoroutine},
	{"gametick, zero Config", onGametick(gametick.Config{})},
	{"gametick", onGametick(gametick.Config{Pacing: gametick.Smooth, FrameInterval: window})},
}

// A swap is the snapshot that frames blend toward, and since when.
type swap struct {
	game int
	at   time.Time
}

func (s swap) position() float64 {
	return float64(s.game) + min(1, float64(time.Since(s.at))/float64(period))
}

func onOneGoroutine(f *film) error {
	frames, last := time.Tick(window), swap{-1, time.Now().Add(-period)}
	for ; last.game < f.gameTicks; <-frames {
		f.draw(last.position())
		if time.Since(last.at) > period-window/2 {
			last = swap{last.game + 1, time.Now()}
			f.update(last.game)
		}
	}
	return nil
}

// onItsOwnGoroutine is what Go users write when a ticker freezes.
func onItsOwnGoroutine(f *film) error {
	var latest atomic.Pointer[swap]
	latest.Store(&swap{0, time.Now()})
	var simulation sync.WaitGroup
	simulation.Go(func() {
		ticks := time.Tick(period)
		for game := range f.gameTicks {
			f.update(game)
			<-ticks
			latest.Store(&swap{game + 1, time.Now()})
		}
	})
	for frames := time.Tick(window); latest.Load().game < f.gameTicks; <-frames {
		f.draw(latest.Load().position())
	}
	simulation.Wait()
	return nil
}

func onGametick(cfg gametick.Config) func(*film) error {
	return func(f *film) error {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		loop, err := gametick.New(gametick.Game[int, int]{Render: func(frame gametick.Frame[int]) {
			f.draw(float64(frame.Tick.Game) + frame.Alpha)
			if int(frame.Tick.Game) >= f.gameTicks {
				stop()
			}
		}, RollUp: func(t gametick.Tick, _ []gametick.Event[int]) []gametick.Task {
			step := gametick.Do(fmt.Sprint("burst ", t.Game), func() error { f.spend(burstStep); return nil })
			return slices.Repeat([]gametick.Task{step}, f.newTasks(int(t.Game)))
		}}, cfg)
		for id := gametick.CreatureID(0); id < spikeCreatures && err == nil; id++ {
			err = loop.Add(id, func(t *gametick.Turn[int, int]) error { f.turn(int(t.Tick().Game)); return nil })
		}
		if err != nil {
			return err
		}
		return untilCancelled(loop.Run(ctx))
	}
}

// spike plays both loads through every loop, and draws the first.
func (b *bench) spike() error {
	films, err := b.films("spikes", false)
	if err == nil {
		_, err = b.films("bursts", true)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(b.svg), "spike.svg"), drawSpike(films), 0o644)
}

// films plays a load through every loop, for at least one spike after the warm-up.
func (b *bench) films(load string, burst bool) (films []*film, err error) {
	rows := []string{fmt.Sprintf("%s on %s, GOMAXPROCS %d\tworst gap\tlongest without motion", load, runtime.GOARCH, runtime.GOMAXPROCS(0))}
	for _, l := range spikeLoops {
		b.say("%s: %s", load, l.name)
		f := &film{gameTicks: spikeWarmUp + max(2*b.ticks, spikeEvery), burst: burst, spend: b.spend, origin: time.Now()}
		if err := l.play(f); err != nil {
			return nil, err
		}
		gap, still := f.worst()
		rows, films = append(rows, fmt.Sprintf("%s\t%.1f ms\t%.1f ms", l.name, millis(gap), millis(still))), append(films, f)
	}
	return films, b.table(rows)
}
