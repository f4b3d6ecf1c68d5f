package manual_test

import (
	"bytes"
	"context"
	"errors"
	"expvar"
	"log/slog"
	"net/http"
	"runtime/trace"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/profile"
)

func idle(*gametick.Turn[World, Action]) error { return nil }

func play(t *testing.T, gameTick func() error, n int) {
	for range n {
		require.NoError(t, gameTick())
	}
}

func TestATimerRepeatsAndDiesWithItsMob(t *testing.T) {
	const mob = 1
	loop, healed := walker(t, gametick.Config{}), 0
	heal := func() error { healed++; return nil }
	check(loop.Add(mob, idle))
	loop.Every(20, loop.For(mob, gametick.Do("regenerate", heal)))
	play(t, loop.GameTick, 50)
	loop.Remove(mob)
	play(t, loop.GameTick, 50)
	assert.Equal(t, 2, healed)
}

func TestATimerHasAFirstDelayAndEndsItself(t *testing.T) {
	loop, health := walker(t, gametick.Config{}), 3
	var poison gametick.Task
	poison = gametick.Do("poison", func() error {
		if health--; health > 0 {
			loop.AfterTicks(20, poison)
		}
		return nil
	})
	loop.AfterTicks(5, poison)
	for _, want := range []int{2, 1, 0, 0} {
		play(t, loop.GameTick, 20)
		assert.Equal(t, want, health)
	}
}

func TestOnePlayersBadDataStopsNoRoom(t *testing.T) {
	var out bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	var cfg gametick.Config
	cfg.OnTaskError = func(e *gametick.TaskError) { slog.Error("a task has failed", "task", e.Name, "err", e.Err) }
	loop := walker(t, cfg)
	loop.Every(1, gametick.Do("feed", func() error { panic("no such pet") }))
	play(t, loop.GameTick, 3)
	assert.Equal(t, 3, bytes.Count(out.Bytes(), []byte("no such pet")))
}

// A Scene is a script. Each of its parts acts, and returns how many game ticks to wait.
type Scene []func() (wait int)

func perform(loop *gametick.Loop[World, Action], actor gametick.CreatureID, wait int, scene Scene) {
	if len(scene) > 0 {
		loop.AfterTicks(wait, loop.For(actor, gametick.Do("scene", func() error {
			perform(loop, actor, scene[0](), scene[1:])
			return nil
		})))
	}
}

func TestAScriptActsWaitsAndActsAgain(t *testing.T) {
	loop := walker(t, gametick.Config{})
	var acted []int64
	act := func() int { acted = append(acted, loop.LatestTick()+1); return 6 }
	check(loop.Add(1, idle))
	perform(loop, 1, 0, Scene{act, act, act})
	perform(loop, 1, 15, Scene{func() int { loop.Remove(1); return 1 }, act})
	play(t, loop.GameTick, 30)
	assert.Equal(t, []int64{0, 6, 12}, acted)
}

func TestACommandHasAReplyAndALookupComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const player = 1
		loop, illegal := walker(t, gametick.Config{}), errors.New("there is a wall")
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		var replies []error
		move, reply := func() error { return illegal }, func(err error) { replies = append(replies, err) }
		load := func(context.Context) (string, error) { time.Sleep(time.Second); return "sword", nil }
		var equipped string
		equip := func(item string, err error) error { equipped = item; return err }
		check(loop.Add(player, idle))
		go func() {
			reply(loop.Call(ctx, gametick.Do("move", move)))
		}()
		var item string
		var failed error
		result := loop.For(player, gametick.Do("equip", func() error { return equip(item, failed) })) // now, since the ID may be used again
		err := loop.Go(func(ctx context.Context) gametick.Task {
			item, failed = load(ctx) // it blocks, and touches no world
			return result
		})
		require.NoError(t, err)
		require.Equal(t, context.DeadlineExceeded, loop.Run(ctx))
		synctest.Wait()
		assert.Equal(t, []any{[]error{illegal}, "sword"}, []any{replies, equipped})
	})
}

func TestAFailureAsRunEndsIsNotOverlooked(t *testing.T) {
	errDiskFull := errors.New("the disk is full")
	for _, want := range []error{nil, errDiskFull} {
		loop := walker(t, gametick.Config{Clock: &gameticktest.Clock{}})
		ctx, stop := context.WithCancel(t.Context())
		check(loop.Post(gametick.Do("save", func() error { stop(); return want })))
		assert.Equal(t, want == nil, errors.Is(loop.Run(ctx), context.Canceled))
	}
}

func TestAWorldKeepsTimeThroughAHiddenTab(t *testing.T) {
	clk := &gameticktest.Clock{}
	loop := walker(t, gametick.Config{Clock: clk, MaxLag: time.Hour})
	for _, away := range []time.Duration{0, 10 * time.Minute} {
		clk.Spend(away)
		require.NoError(t, loop.Poll(time.Millisecond))
	}
	assert.EqualValues(t, 1200, loop.LatestTick())
}

// A wallClock goes on while the computer sleeps.
type wallClock struct{}

func (wallClock) Now() time.Time                         { return time.Now().Round(0) } // Round(0) drops the monotonic reading
func (wallClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

func TestAWorldKeepsTimeThroughASuspend(t *testing.T) {
	assert.NotContains(t, wallClock{}.Now().String(), " m=", "package time would subtract monotonic readings")
	synctest.Test(t, func(t *testing.T) {
		cfg := gametick.Config{Clock: wallClock{}, MaxLag: 12 * time.Hour}
		loop := walker(t, cfg)
		require.NoError(t, loop.GameTick())
		time.Sleep(10 * time.Minute) // the suspend
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, loop.Run(ctx), context.DeadlineExceeded)
		assert.InDelta(t, 1200, loop.LatestTick(), 1)
	})
}

func TestASlowGameTickIsLogged(t *testing.T) {
	var out bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	clk, mux := &gameticktest.Clock{}, http.NewServeMux()
	cfg := gametick.Config{Clock: clk}

	p := profile.New(profile.Config{Slow: 50 * time.Millisecond})
	cfg.OnSpan = p.Loop("zone 1")
	mux.Handle("/debug/ticks", p)

	loop := walker(t, cfg)
	loop.Every(1, gametick.Each("walk", make([]int, 8), func(int) error { clk.Spend(time.Millisecond); return nil }))
	loop.AfterTicks(3, gametick.Do("flood fill", func() error { clk.Spend(300 * time.Millisecond); return nil }))
	play(t, loop.GameTick, 200)
	line := `loop="zone 1" tick=2 took=308ms costliest="flood fill 300ms, walk 8ms x8"`
	assert.Regexp(t, "^.* "+line+"\n$", out.String())
	assert.Contains(t, pages(t)["../../docs/slow-ticks.md"], line)
	assert.HTTPBodyContains(t, mux.ServeHTTP, http.MethodGet, "/debug/ticks", nil, "flood fill")
}

func TestStatsGoToExpvarAndTasksToAFlightRecorder(t *testing.T) {
	loop, file := walker(t, gametick.Config{}), new(bytes.Buffer)
	if expvar.Get("zone") == nil { // with -count the test runs again
		expvar.Publish("zone", expvar.Func(func() any { return loop.Stats() }))
	}
	recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: 10 * time.Second})
	check(recorder.Start())
	defer recorder.Stop()
	check(loop.Post(gametick.Do("flood fill", func() error { return nil })))
	play(t, loop.GameTick, 1)
	must(recorder.WriteTo(file))
	assert.Contains(t, file.String(), "flood fill")
	assert.Contains(t, expvar.Get("zone").String(), `"GameTicks":1,`)
}
