package gametick_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"runtime"
	"runtime/trace"
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// check stands for a program's own error handling.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The smallest game. Its snapshot is a height and its events are growth.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	height := 0 // the world: only tasks change it
	loop, err := gametick.New(gametick.Game[int, int]{
		RollUp: func(_ gametick.Tick, events []gametick.Event[int]) []gametick.Task {
			return []gametick.Task{gametick.Each("grow", events, func(e gametick.Event[int]) error {
				height += e.Value
				return nil
			})}
		},
		Publish: func(t gametick.Tick) int {
			fmt.Println("game tick", t.Game, "height", height)
			if t.Game == 2 {
				stop()
			}
			return height
		},
	}, gametick.Config{Clock: &gameticktest.Clock{}}) // without a Clock it runs in real time
	check(err)
	check(loop.Add(1, func(t *gametick.Turn[int, int]) error {
		t.Emit(t.World() + 1)
		return nil
	}))
	fmt.Println(loop.Run(ctx))
	// Output:
	// game tick 0 height 1
	// game tick 1 height 3
	// game tick 2 height 7
	// context canceled
}

// The first type is the snapshot's, and the second the event's. Every hook and setting is optional.
func ExampleNew() {
	type World struct{ Day int }
	world := World{Day: 1}
	loop, err := gametick.New(gametick.Game[World, struct{}]{
		Initial: world,
		Publish: func(gametick.Tick) World { world.Day++; return world },
	}, gametick.Config{Period: 50 * time.Millisecond})
	check(err)
	fmt.Println(loop.Latest())

	_, err = gametick.New(gametick.Game[World, struct{}]{}, gametick.Config{Workers: -1})
	fmt.Println(err)
	// Output:
	// {1}
	// gametick: Config.Workers is -1; it must be from 0 to 1024
}

func ExampleLoop_Run() {
	loop := counter(gametick.Config{Period: time.Millisecond})
	ctx, stop := context.WithCancel(context.Background()) // or signal.NotifyContext
	loop.AfterTicks(3, gametick.Do("game over", func() error { stop(); return nil }))

	if err := loop.Run(ctx); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
	check(loop.Close())
	fmt.Println(loop.Latest(), "game ticks")
	// Output: 3 game ticks
}

func ExampleLoop_Add() {
	loop, err := gametick.New(gametick.Game[string, string]{
		Initial: "rain",
		RollUp: func(_ gametick.Tick, events []gametick.Event[string]) []gametick.Task {
			fmt.Println(events)
			return nil
		},
	}, gametick.Config{})
	check(err)
	sheep := func(t *gametick.Turn[string, string]) error {
		if t.World() == "rain" {
			t.Emit("shelter")
		}
		return nil
	}
	check(loop.Add(1, sheep))
	check(loop.Add(2, sheep))
	check(loop.GameTick())
	// Output: [{1 shelter} {2 shelter}]
}

// GameTick never waits, so it suits tests, and platforms that call the game once for each tick.
func ExampleLoop_GameTick() {
	loop := counter(gametick.Config{Period: time.Hour})
	for range 24 {
		check(loop.GameTick())
	}
	fmt.Println(loop.Latest(), "game ticks; the last was number", loop.LatestTick())
	// Output: 24 game ticks; the last was number 23
}

// A server's zone is one mutable world, which only the loop's goroutine touches. Connections
// reach it by Call, and what blocks goes out by Go.
func Example_server() {
	gold := map[string]int{}
	zone, err := gametick.New(gametick.Game[struct{}, struct{}]{}, gametick.Config{Period: time.Millisecond, EngineTicks: 1})
	check(err)
	ctx, stop := context.WithCancel(context.Background())

	go func() { // a connection
		defer stop()
		loaded := make(chan struct{})
		check(zone.Go(func(context.Context) gametick.Task {
			saved := 5 // from a database
			return gametick.Do("log in", func() error { gold["ann"] = saved; close(loaded); return nil })
		}))
		<-loaded
		for range 2 {
			fmt.Println("buy:", zone.Call(ctx, gametick.Do("buy", func() error {
				if gold["ann"] < 3 {
					return errors.New("too little gold")
				}
				gold["ann"] -= 3
				return nil
			})))
		}
	}()

	if err := zone.Run(ctx); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
	check(zone.Close())
	// Output:
	// buy: <nil>
	// buy: too little gold
}

// A rule of the game, tested on the Mock: poison takes one point in every second game tick, and ends with its victim.
func Example_testingARule() {
	const rat, lives = 7, 3
	health := lives
	loop, err := gametick.New(gametick.Game[int, struct{}]{Publish: func(gametick.Tick) int { return health }}, gametick.Config{Clock: clock.NewMock()})
	check(err)
	check(loop.Add(rat, func(*gametick.Turn[int, struct{}]) error { return nil }))
	loop.Every(2, loop.For(rat, gametick.Do("poison", func() error {
		if health--; health == 0 {
			loop.Remove(rat)
		}
		return nil
	})))

	var seen []int
	for range 10 {
		check(loop.GameTick())
		seen = append(seen, loop.Latest())
	}
	fmt.Println(seen) // a test would assert.Equal
	// Output: [3 2 2 1 1 0 0 0 0 0]
}

// A test of a command with a reply. Call waits for a game tick, so the command needs a goroutine of its own.
// The test plays that game tick once the command has reached the inbox.
func ExampleLoop_Call() {
	gold := 5
	loop, err := gametick.New(gametick.Game[int, struct{}]{Publish: func(gametick.Tick) int { return gold }}, gametick.Config{Clock: clock.NewMock()})
	check(err)
	buy := func(price int) error { // as a connection's goroutine would call it
		return loop.Call(context.Background(), gametick.Do("buy", func() error {
			if gold < price {
				return errors.New("too little gold")
			}
			gold -= price
			return nil
		}))
	}

	for range 2 {
		reply := make(chan error)
		go func() { reply <- buy(3) }()
		for loop.Stats().Inbox == 0 { // in a testing/synctest bubble, call synctest.Wait instead
			runtime.Gosched()
		}
		check(loop.GameTick())
		fmt.Println(<-reply, loop.Latest())
	}
	// Output:
	// <nil> 2
	// too little gold 2
}

// Orders are taken while the world is held, and its timers wait.
func ExampleLoop_Hold() {
	loop := counter(gametick.Config{})
	loop.AfterTicks(1, say("the bomb goes off"))
	loop.Hold(true)
	check(loop.Post(say("run!")))
	for range 100 {
		check(loop.GameTick())
	}
	loop.Hold(false)
	check(loop.GameTick())
	// Output:
	// run!
	// the bomb goes off
}

// A test on the Mock needs one goroutine. Work takes time by adding to the clock.
func Example_mock() {
	mock := clock.NewMock()
	loop, err := gametick.New(gametick.Game[int, int]{}, gametick.Config{Clock: mock})
	check(err)
	for id := range gametick.CreatureID(7) {
		check(loop.Add(id, func(*gametick.Turn[int, int]) error {
			mock.Add(10 * time.Millisecond)
			return nil
		}))
	}
	for range 2 {
		report, err := loop.EngineTick()
		check(err)
		fmt.Println(report.Tick, report.Turns, "turns, next:", report.Phase)
	}
	// Output:
	// 0.0 5 turns, next: creatures
	// 0.1 2 turns, next: done
}

// Five steps of 10 ms fit in an engine tick. The last one takes all that is left.
func Example_drain() {
	clk := &gameticktest.Clock{}
	loop, err := gametick.New(gametick.Game[int, int]{}, gametick.Config{
		Clock:        clk,
		OnEngineTick: func(r gametick.Report) { fmt.Print(r.Steps, " ") },
	})
	check(err)
	check(loop.Post(gametick.Each("heavy", make([]int, 60), func(int) error {
		clk.Spend(10 * time.Millisecond)
		return nil
	})))
	check(loop.GameTick())
	// Output: 5 5 5 5 5 5 5 5 5 15
}

// A frame of 120 ms covers the start of two more, which are skipped.
func Example_slowFrame() {
	clk := &gameticktest.Clock{}
	loop, err := gametick.New(gametick.Game[int, int]{
		Render: func(f gametick.Frame[int]) {
			fmt.Print(f.Tick.Engine, " ")
			if f.Tick.Engine == 0 {
				clk.Spend(120 * time.Millisecond)
			}
		},
	}, gametick.Config{Clock: clk})
	check(err)
	check(loop.GameTick())
	// Output: 0 3 4 5 6 7 8 9
}

// The world jumps by 100 in each game tick, and the frames glide.
func Example_blending() {
	loop, err := gametick.New(gametick.Game[float64, int]{
		Publish: func(t gametick.Tick) float64 { return 100 * float64(t.Game+1) },
		Render:  func(f gametick.Frame[float64]) { fmt.Printf("%.0f ", f.Prev+(f.Cur-f.Prev)*f.Alpha) },
	}, gametick.Config{EngineTicks: 4, Clock: clock.NewMock()})
	check(err)
	for range 3 {
		check(loop.GameTick())
	}
	// Output: 0 0 0 0 0 25 50 75 100 125 150 175
}

// Repeating work can also follow from the game tick's number. Unlike a timer, that survives a save.
func Example_repeating() {
	play := func(first int64, gameTicks int) {
		loop, err := gametick.New(gametick.Game[int, int]{
			RollUp: func(t gametick.Tick, _ []gametick.Event[int]) []gametick.Task {
				if t.Game%4 != 0 {
					return nil
				}
				return []gametick.Task{gametick.Do("rain", func() error {
					fmt.Println("rain in game tick", t.Game)
					return nil
				})}
			},
		}, gametick.Config{FirstTick: first, Clock: clock.NewMock()})
		check(err)
		for range gameTicks {
			check(loop.GameTick())
		}
	}
	play(0, 6)
	play(6, 6) // restored
	// Output:
	// rain in game tick 0
	// rain in game tick 4
	// rain in game tick 8
}

// One turn of 105 ms, against a Quantum of 5 ms, costs ten turns.
func ExampleLimits() {
	clk := &gameticktest.Clock{}
	loop, err := gametick.New(gametick.Game[int, int]{}, gametick.Config{
		Clock:   clk,
		Limits:  gametick.Limits{Quantum: 5 * time.Millisecond},
		OnFault: func(f gametick.Fault) { fmt.Println(f.Err) },
	})
	check(err)
	check(loop.Add(1, func(t *gametick.Turn[int, int]) error {
		fmt.Println("game tick", t.Tick().Game, "missed", t.Missed())
		if t.Tick().Game == 0 {
			clk.Spend(105 * time.Millisecond)
		}
		return nil
	}))
	for range 12 {
		check(loop.GameTick())
	}
	// Output:
	// game tick 0 missed 0
	// gametick: the creature's debt is over Limits.MaxDebt
	// game tick 11 missed 10
}

// Two of three creatures go wrong, and the game goes on without them.
func ExampleFault() {
	loop, err := gametick.New(gametick.Game[int, string]{
		RollUp: func(_ gametick.Tick, events []gametick.Event[string]) []gametick.Task {
			fmt.Println("events:", events)
			return nil
		},
	}, gametick.Config{
		Clock:    clock.NewMock(),
		OnFault:  func(f gametick.Fault) { fmt.Printf("creature %d: %v\n", f.ID, f.Err) },
		OnRemove: func(id gametick.CreatureID) { fmt.Println("free creature", id) },
	})
	check(err)
	check(loop.Add(1, func(t *gametick.Turn[int, string]) error { t.Emit("dropped"); panic("ouch") }))
	check(loop.Add(2, func(*gametick.Turn[int, string]) error { return errors.New("lost my way") }))
	check(loop.Add(3, func(t *gametick.Turn[int, string]) error { t.Emit("graze"); return nil }))
	check(loop.GameTick())
	// Output:
	// creature 1: gametick: the creature panicked: ouch
	// free creature 1
	// creature 2: lost my way
	// free creature 2
	// events: [{3 graze}]
}

// Turns of 20 ms do not divide a 50 ms window. Smooth learns that, and leaves the
// third one for the next engine tick. Classic gives a fifth to each of the first five.
func ExamplePacing() {
	for _, pacing := range []gametick.Pacing{gametick.Eager, gametick.Classic, gametick.Smooth} {
		clk := &gameticktest.Clock{}
		var turns []int
		loop, err := gametick.New(gametick.Game[int, int]{}, gametick.Config{
			Clock: clk, Pacing: pacing,
			OnEngineTick: func(r gametick.Report) { turns = append(turns, r.Turns) },
		})
		check(err)
		for id := range gametick.CreatureID(10) {
			check(loop.Add(id, func(*gametick.Turn[int, int]) error { clk.Spend(20 * time.Millisecond); return nil }))
		}
		check(loop.GameTick())
		check(loop.GameTick())
		fmt.Println(turns[10:])
	}
	// Output:
	// [3 2 3 2 0 0 0 0 0 0]
	// [2 2 2 2 2 0 0 0 0 0]
	// [2 2 2 2 2 0 0 0 0 0]
}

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

// A save without package match holds the snapshot, the next game tick's number,
// and who is alive. It has no timers, waiting posts or debts.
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

// One game tick takes a second. The frames keep their beat, and the position
// slows down instead of standing still.
func Example_spike() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	clk := &gameticktest.Clock{}
	loop, err := gametick.New(gametick.Game[float64, int]{
		Publish: func(t gametick.Tick) float64 { return 100 * float64(t.Game+1) },
		Render: func(f gametick.Frame[float64]) {
			if fmt.Printf("%v:%.0f ", clk.Elapsed(), f.Prev+(f.Cur-f.Prev)*f.Alpha); f.Cur == 300 {
				stop()
			}
		},
	}, gametick.Config{Pacing: gametick.Smooth, FrameInterval: 250 * time.Millisecond, Clock: clk})
	check(err)
	loop.AfterTicks(2, gametick.Each("spike", make([]int, 200), func(int) error { clk.Spend(5 * time.Millisecond); return nil }))
	_ = loop.Run(ctx)
	// Output: 0s:0 250ms:0 500ms:0 750ms:25 1s:50 1.25s:75 1.5s:100 1.75s:150 2s:200
}

// A recursive search stops for frames wherever it yields.
func ExampleCoroutine() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk, OnEngineTick: func(r gametick.Report) { fmt.Print(r.Steps, " ") }})
	check(loop.Post(gametick.Coroutine("search", func(yield func() bool) error {
		var visit func(depth int) bool
		visit = func(depth int) bool {
			clk.Spend(10 * time.Millisecond)
			goOn := yield()
			for child := 0; child < 2 && depth < 3 && goOn; child++ {
				goOn = visit(depth + 1)
			}
			return goOn
		}
		visit(0)
		return nil
	})))
	check(loop.GameTick())
	// Output: 5 5 5 1 0 0 0 0 0 0
}

// A search of 1.2 s runs in the spare time of three game ticks. Its result lands
// in the fourth, as it would if it cost nothing.
func ExampleLoop_Spread() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	var path []int
	loop.Spread(4, gametick.Coroutine("find path", func(yield func() bool) error {
		for cell := 0; cell < 120 && yield(); cell++ {
			clk.Spend(10 * time.Millisecond)
			path = append(path, cell)
		}
		return nil
	}), gametick.Do("follow path", func() error {
		fmt.Println(len(path), "cells in game tick", loop.Latest(), "with", loop.Stats().Lost, "lost")
		return nil
	}))
	for loop.Latest() < 4 {
		check(loop.Poll(10 * time.Millisecond))
		clk.Spend(time.Millisecond)
	}
	// Output: 120 cells in game tick 3 with 0s lost
}

// A guard with nothing to do sleeps until the alarm.
func ExampleTurn_Sleep() {
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	check(loop.Add(1, func(t *gametick.Turn[int64, int]) error {
		fmt.Println("the guard looks around in game tick", t.Tick().Game)
		t.Sleep(math.MaxInt)
		return nil
	}))
	loop.AfterTicks(50, gametick.Do("alarm", func() error { loop.Wake(1); return nil }))
	for range 100 {
		check(loop.GameTick())
	}
	// Output:
	// the guard looks around in game tick 0
	// the guard looks around in game tick 50
}

// Player 0 has ten bots and player 1 has two. Each player gets 10 ms in a game
// tick, however many bots share it.
func ExampleLoop_Ledger() {
	loop := counter(gametick.Config{
		Limits:  gametick.Limits{Quantum: 10 * time.Millisecond},
		Owner:   func(bot gametick.CreatureID) uint64 { return uint64(bot / 10) },
		OnFault: func(gametick.Fault) {},
	})
	for bot := range gametick.CreatureID(12) {
		check(loop.Add(bot, func(t *gametick.Turn[int64, int]) error { t.Charge(4 * time.Millisecond); return nil }))
	}
	for range 100 {
		check(loop.GameTick())
	}
	ledger, err := loop.Ledger()
	check(err)
	for player := range uint64(2) {
		fmt.Printf("player %d used %v and owes %v\n", player, ledger.Owners[player].Used, ledger.Owners[player].Debt)
	}
	// Output:
	// player 0 used 1.12s and owes 120ms
	// player 1 used 800ms and owes 0s
}

// A plain loop starts its level again. Package match does this with inputs and files too.
func ExampleLoop_Reset() {
	loop := counter(gametick.Config{})
	guard := func(gametick.CreatureID) gametick.Creature[int64, int] {
		return func(t *gametick.Turn[int64, int]) error {
			fmt.Println("a turn in game tick", t.Tick().Game)
			return nil
		}
	}
	check(loop.Add(1, guard(1)))
	start, _ := loop.State(nil)
	loop.FastForward(1) // the intro
	check(loop.GameTick())

	check(loop.Reset(start, guard))
	check(loop.Between(gametick.Do("restart", func() error { fmt.Println("the game's own world goes back here"); return nil })))
	check(loop.GameTick()) // this call carries out both, and returns
	check(loop.GameTick())
	// Output:
	// a turn in game tick 0
	// a turn in game tick 1
	// the game's own world goes back here
	// a turn in game tick 0
}

// A world that is changed in place is whole only between game ticks. MidTick tells whether
// it is now, and Between waits until it is, in a pause too.
func ExampleLoop_Between() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	var doors [3]bool
	check(loop.Post(gametick.Each("open doors", []int{0, 1, 2}, func(i int) error {
		clk.Spend(30 * time.Millisecond)
		doors[i] = true
		return nil
	})))
	check(loop.Poll(time.Millisecond))
	loop.Pause()
	if started, _ := loop.MidTick(); started {
		fmt.Println("half changed:", doors)
	}
	check(loop.Between(gametick.Do("inspect", func() error { fmt.Println("whole:", doors); return nil })))
	check(loop.Poll(time.Second))
	// Output:
	// half changed: [true false false]
	// whole: [true true true]
}

// How many steps the second task has is known only when the first has run.
func ExampleLazy() {
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	burning := map[string][]int{}
	check(loop.Post(gametick.Do("lightning", func() error { burning["north"] = []int{4, 7}; return nil })))
	check(loop.Post(gametick.Lazy("fires", []string{"north", "south"}, func(region string) gametick.Task {
		return gametick.Each("burn", burning[region], func(tree int) error { fmt.Println(region, "tree", tree); return nil })
	})))
	check(loop.GameTick())
	// Output:
	// north tree 4
	// north tree 7
}

// The game stands behind a loading screen, while the work of a Spread goes on.
func ExampleLoop_FinishSpreads() {
	loop := counter(gametick.Config{Clock: &gameticktest.Clock{}})
	loop.Pause()
	loop.Spread(1, gametick.Do("build map", func() error { fmt.Println("the map is ready"); loop.Resume(); return nil }),
		gametick.Do("enter map", func() error { fmt.Println("the game starts"); return nil }))
	loop.FinishSpreads(0)
	check(loop.Poll(10 * time.Millisecond))
	// Output:
	// the map is ready
	// the game starts
}

// The game follows a server, or a sound card, whose clock is 2% slow.
func ExampleLoop_Nudge() {
	clk := &gameticktest.Clock{}
	loop := counter(gametick.Config{Clock: clk})
	loop.Nudge(-0.02)
	for clk.Elapsed() < 50*time.Second {
		check(loop.Poll(time.Millisecond))
		clk.Spend(10 * time.Millisecond)
	}
	fmt.Println(loop.Latest(), "game ticks at speed", loop.Speed())
	// Output: 98 game ticks at speed 1
}
