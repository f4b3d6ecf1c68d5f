package conformance_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// watchSpans returns a rig, and the spans that have taken time.
func watchSpans(t *testing.T, cfg config) (*rig, *[]string) {
	spans := new([]string)
	cfg.OnSpan = func(s gametick.Span) {
		if s.Took > 0 {
			*spans = append(*spans, fmt.Sprintf("%v %v %s at %v: %v x%d", s.Tick, s.Kind, s.Name, s.Start.Sub(time.Unix(0, 0)), s.Took, s.Pieces))
		}
	}
	return newRig(t, cfg), spans
}

func TestSpansTellWhereTheTimeWent(t *testing.T) {
	t.Parallel()
	r, spans := watchSpans(t, config{Period: 100 * ms})
	r.render = func(frame) { r.spend(ms) }
	r.begin = func(tick) { r.spend(2 * ms) }
	r.addMany(3, 10*ms)
	require.NoError(t, r.Add(3, func(*turn) error { return errBoom }))
	r.onNotice = func() { r.spend(ms) }
	r.everyTick(r.steps("walk", 2, 5*ms), r.steps("walk", 3, 5*ms), r.steps("fight", 1, 4*ms))
	r.publish = func(tick) {
		r.spend(3 * ms)
		require.NoError(t, r.Between(r.steps("autosave", 2, 2*ms)))
		r.Background(r.steps("cache", 3, ms))
	}
	r.run(1)
	assert.Equal(t, []string{
		"0.0 hook Render at 0s: 1ms x1",
		"0.0 hook Begin at 1ms: 2ms x1",
		"0.0 turns creatures at 3ms: 30ms x4",
		"0.0 hook OnFault at 33ms: 1ms x1",
		"0.0 hook OnRemove at 34ms: 1ms x1",
		"0.0 task walk at 35ms: 15ms x3",
		"0.1 hook Render at 50ms: 1ms x1",
		"0.1 task walk at 51ms: 10ms x2",
		"0.1 task fight at 61ms: 4ms x1",
		"0.1 hook Publish at 65ms: 3ms x1",
		"0.1 spare cache at 68ms: 1ms x1",
		"0.1 between autosave at 69ms: 4ms x2",
	}, *spans)
}

func TestSpansAreGivenBeforeTheDriverWaitsOrReturns(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Run", "Poll", "GameTick"} {
		r, spans := watchSpans(t, config{})
		r.post(do("panics", func() { r.spend(ms); panic(errBoom) }))
		assert.Panics(t, func() { _ = drivers(r.loop)[name](context.Background()) }, name)
		assert.Equal(t, []string{"0.0 task panics at 0s: 1ms x1"}, *spans, name)
	}
	r, spans := watchSpans(t, config{})
	r.Background(r.steps("cache", 1, ms))
	r.render = func(f frame) { assert.Len(t, *spans, min(1, f.Tick.Engine)) }
	r.run(1)
}

func TestTheLoopsOwnWorkGetsASpanFrom50Microseconds(t *testing.T) {
	t.Parallel()
	for timers, want := range map[int]bool{100: false, 20_000: true} {
		var own []gametick.Span
		r := rigOn(t, config{Clock: &tickingClock{}, OnSpan: func(s gametick.Span) {
			if s.Kind == gametick.SpanLoop {
				own = append(own, s)
			}
		}}, func(time.Duration) {}, func() time.Duration { return 0 })
		for range timers {
			r.AfterTicks(1, r.steps("empty", 0, 0))
		}
		r.gameTicks(1)
		assert.Equal(t, want, len(own) > 0)
		assert.False(t, slices.ContainsFunc(own, func(s gametick.Span) bool { return s.Took < 50*time.Microsecond || s.Name != "" }))
	}
	assert.Equal(t, "loop SpanKind(6)", fmt.Sprint(gametick.SpanLoop, gametick.SpanLoop+1))
}

func TestNoTaskIsChargedWithTheTimeOfOnSpan(t *testing.T) {
	t.Parallel()
	var r *rig
	seen := 0
	r = newRig(t, config{EngineTicks: 1, OnSpan: func(s gametick.Span) {
		assert.Equal(t, "OnSpan", r.Stats().Running)
		if r.spend(10 * ms); s.Kind == gametick.SpanTask {
			seen++
			assert.Equal(t, ms, s.Took)
		}
	}})
	for i := range 500 {
		r.post(r.steps(strconv.Itoa(i), 1, ms))
	}
	r.gameTicks(1)
	assert.Equal(t, 500, seen)
	assert.Equal(t, ms, r.Stats().LongestStepTime)
}

func TestOnSpanAllocatesNothing(t *testing.T) {
	var tasks []task
	for i := range 500 {
		tasks = append(tasks, do(strconv.Itoa(i), func() {}))
	}
	spans := 0
	l, err := gametick.New(game{Render: func(frame) {}, RollUp: func(tick, []event) []task { return tasks }},
		config{Clock: &gameticktest.Clock{}, OnSpan: func(gametick.Span) { spans++ }})
	require.NoError(t, err)
	require.NoError(t, l.Add(1, func(*turn) error { return nil }))
	assert.Zero(t, testing.AllocsPerRun(20, func() { _ = l.GameTick() }))
	assert.Equal(t, 21*(500+10+4), spans)
}

func TestStatsNameASlowTaskOfBetween(t *testing.T) {
	t.Parallel()
	for _, engineTicks := range []int{1, 10} { // it comes after the game tick's end, or before
		r := newRig(t, config{Period: 50 * ms, EngineTicks: engineTicks})
		r.publish = func(k tick) {
			if k.Game == 4 {
				require.NoError(t, r.Between(r.steps("autosave", 1, 300*ms)))
			}
		}
		r.run(10)
		s, costliest := r.Stats(), gametick.Costliest{Task: "autosave", TaskTime: 300 * ms}
		assert.Equal(t, []any{250 * ms, 0.6, "autosave", costliest}, []any{s.Lost, s.Load, s.LongestStep, s.Costliest})
		assert.Equal(t, gametick.Profile{Game: 4, Tasks: 300 * ms, Costliest: costliest}, s.Slowest)
	}
}
