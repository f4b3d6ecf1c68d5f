package gametick_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/trace"
	"slices"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// counter returns a loop whose snapshot is the number of game ticks that have ended.
func counter(cfg gametick.Config) *gametick.Loop[int64, int] {
	loop, err := gametick.New(gametick.Game[int64, int]{
		Publish: func(t gametick.Tick) int64 { return t.Game + 1 },
	}, cfg)
	check(err)
	return loop
}

// say returns a task that prints its name.
func say(text string) gametick.Task {
	return gametick.Do(text, func() error {
		_, err := fmt.Println(text)
		return err
	})
}

// A host gives the game 4 ms of each of its frames.
func ExampleLoop_Poll() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	for id := range gametick.CreatureID(10) {
		check(loop.Add(id, func(*gametick.Turn[int64, int]) error { clk.Spend(time.Millisecond); return nil }))
	}
	for range 3 {
		start := clk.Elapsed()
		check(loop.Poll(4 * time.Millisecond))
		fmt.Println("polled for", clk.Elapsed()-start)
		clk.Spend(12 * time.Millisecond) // the host draws loop.Frame()
	}
	// Output:
	// polled for 4ms
	// polled for 4ms
	// polled for 2ms
}

func ExampleLoop_Post() {
	loop := counter(gametick.Config{InboxSize: 2, Clock: &gameticktest.Clock{}})
	for _, input := range []string{"north", "east", "south"} {
		if err := loop.Post(say(input)); err != nil {
			fmt.Println(input, "is refused:", err)
		}
	}
	check(loop.GameTick())
	// Output:
	// south is refused: gametick: the inbox is full
	// north
	// east
}

func ExampleLoop_AfterTicks() {
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	loop.AfterTicks(2, say("the egg hatches"))
	defuse := loop.AfterTicks(3, say("the bomb goes off"))
	defuse()
	for range 3 {
		check(loop.GameTick())
		fmt.Println(loop.Latest(), "ended")
	}
	// Output:
	// 1 ended
	// the egg hatches
	// 2 ended
	// 3 ended
}

// Painting the terrain takes 120 ms. In the background it delays no frame, and
// Render starts to use it when it is ready.
func ExampleLoop_Background() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	clk := &gameticktest.Clock{}
	const rows = 12
	var staging []string
	loop, err := gametick.New(gametick.Game[int, int]{
		Render: func(gametick.Frame[int]) {
			if len(staging) < rows {
				fmt.Println(clk.Elapsed(), "plain ground;", len(staging), "rows staged")
				return
			}
			fmt.Println(clk.Elapsed(), "terrain")
			stop()
		},
	}, gametick.Config{Clock: clk})
	check(err)
	loop.Background(gametick.Steps("stage terrain", func() (more bool, err error) {
		clk.Spend(10 * time.Millisecond)
		staging = append(staging, "~~^^~~")
		return len(staging) < rows, nil
	}))
	fmt.Println(loop.Run(ctx))
	// Output:
	// 0s plain ground; 0 rows staged
	// 50ms plain ground; 5 rows staged
	// 100ms plain ground; 10 rows staged
	// 150ms terrain
	// context canceled
}

func ExampleLoop_Pause() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	second := func(label string) {
		for range 100 {
			check(loop.Poll(time.Millisecond))
			clk.Spend(10 * time.Millisecond)
		}
		fmt.Println(label, loop.Latest(), loop.Paused())
	}
	second("running:")
	loop.Pause()
	second("paused:")
	loop.Step()
	second("stepped:")
	loop.Resume()
	second("resumed:")
	// Output:
	// running: 2 false
	// paused: 2 true
	// stepped: 3 true
	// resumed: 5 false
}

func ExampleLoop_SetSpeed() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	check(loop.SetSpeed(4))
	for clk.Elapsed() < time.Second {
		check(loop.Poll(time.Millisecond))
		clk.Spend(time.Millisecond)
	}
	fmt.Println(loop.Latest(), "game ticks in a second at speed", loop.Speed())
	// Output: 8 game ticks in a second at speed 4
}

func ExampleLoop_Close() {
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	check(loop.Post(say("an accepted task still runs")))
	check(loop.Close())
	fmt.Println(loop.Post(say("too late")))
	// Output:
	// an accepted task still runs
	// gametick: the loop is closed
}

// Why was that tick slow?
func ExampleLoop_Stats() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	loop.AfterTicks(3, gametick.Do("find paths", func() error { clk.Spend(700 * time.Millisecond); return nil }))
	for range 10 {
		check(loop.GameTick())
	}
	stats := loop.Stats()
	slow := stats.Slowest
	fmt.Printf("load %.2f, lost %v\n", stats.Load, stats.Lost)
	fmt.Printf("game tick %d: creatures %v, tasks %v, most of all %q\n", slow.Game, slow.Creatures, slow.Tasks, slow.Costliest.Task)
	// Output:
	// load 0.14, lost 200ms
	// game tick 2: creatures 0s, tasks 700ms, most of all "find paths"
}

// A save holds the snapshot, the next game tick's number, and who is alive.
func Example_saving() {
	type save struct {
		Gold     int
		Alive    []gametick.CreatureID
		NextTick int64
	}
	miner := func(t *gametick.Turn[save, int]) error {
		if t.ID() == 2 && t.Tick().Game == 1 {
			return errors.New("the shaft caved in")
		}
		t.Emit(10)
		return nil
	}
	play := func(from save, gameTicks int) save {
		gold, alive := from.Gold, slices.Clone(from.Alive)
		loop, err := gametick.New(gametick.Game[save, int]{
			Initial: from,
			RollUp: func(_ gametick.Tick, events []gametick.Event[int]) []gametick.Task {
				return []gametick.Task{gametick.Each("dig", events, func(e gametick.Event[int]) error { gold += e.Value; return nil })}
			},
			Publish: func(t gametick.Tick) save { return save{gold, slices.Clone(alive), t.Game + 1} },
		}, gametick.Config{
			FirstTick: from.NextTick,
			OnFault: func(f gametick.Fault) {
				alive = slices.DeleteFunc(alive, func(id gametick.CreatureID) bool { return f.Removed && id == f.ID })
			},
		})
		check(err)
		for _, id := range from.Alive {
			check(loop.Add(id, miner))
		}
		for range gameTicks {
			check(loop.GameTick())
		}
		return loop.Latest()
	}
	start := save{Alive: []gametick.CreatureID{1, 2}}
	fmt.Println(play(start, 5))
	fmt.Println(play(play(start, 3), 2))
	// Output:
	// {60 [1] 5}
	// {60 [1] 5}
}

// While runtime/trace is on, phases and named tasks are regions. Write the trace
// to a file instead, and open it with "go tool trace".
func Example_trace() {
	var recording bytes.Buffer
	if err := trace.Start(&recording); err != nil {
		fmt.Println(err)
		return
	}
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	check(loop.Post(gametick.Do("find paths", func() error { return nil })))
	check(loop.GameTick())
	trace.Stop()
	fmt.Println("the task is in the trace:", bytes.Contains(recording.Bytes(), []byte("find paths")))
	// Output: the task is in the trace: true
}
