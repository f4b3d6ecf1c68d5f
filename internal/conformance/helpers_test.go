package conformance_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

const (
	ms     = time.Millisecond
	window = 50 * ms
	period = 500 * ms
)

// Most tests play a game whose snapshots and events are numbers.
type (
	game   = gametick.Game[int, int]
	loop   = gametick.Loop[int, int]
	turn   = gametick.Turn[int, int]
	frame  = gametick.Frame[int]
	event  = gametick.Event[int]
	config = gametick.Config
	tick   = gametick.Tick
	task   = gametick.Task
	report = gametick.Report
	id     = gametick.CreatureID
)

var errBoom = errors.New("boom")

// A rig is a loop on fake time that keeps a record of what it is told. Set its
// hooks at any time.
type rig struct {
	*loop
	t     *testing.T
	spend func(time.Duration)
	now   func() time.Duration

	begin, publish func(tick)
	rollUp         func(tick, []event) []task
	render         func(frame)
	afterTick      func(report)
	onNotice       func() // in OnFault and OnRemove

	frames  []frame
	frameAt []time.Duration
	reports []report
	events  []event
	faults  []gametick.Fault
	removed []id
	log     []string
}

// newRig runs on a gameticktest.Clock. Snapshot n+1 comes out of game tick n.
func newRig(t *testing.T, cfg config) *rig {
	clk := &gameticktest.Clock{}
	cfg.Clock = clk
	return rigOn(t, cfg, clk.Spend, clk.Elapsed)
}

// newMockRig runs on the Mock as it is.
func newMockRig(t *testing.T, cfg config) *rig {
	mock := clock.NewMock()
	cfg.Clock = mock
	start := mock.Now()
	return rigOn(t, cfg, mock.Add, func() time.Duration { return mock.Since(start) })
}

// newSystemRig runs on the system clock, which is fake inside synctest.
func newSystemRig(t *testing.T, cfg config) *rig {
	start := time.Now()
	return rigOn(t, cfg, time.Sleep, func() time.Duration { return time.Since(start) })
}

func rigOn(t *testing.T, cfg config, spend func(time.Duration), now func() time.Duration) *rig {
	r := &rig{
		t: t, spend: spend, now: now,
		begin: func(tick) {}, publish: func(tick) {}, render: func(frame) {}, afterTick: func(report) {},
		rollUp: func(tick, []event) []task { return nil }, onNotice: func() {},
	}
	cfg.OnEngineTick = func(rep report) { r.reports = append(r.reports, rep); r.afterTick(rep) }
	cfg.OnFault = func(f gametick.Fault) { r.faults = append(r.faults, f); r.onNotice() }
	cfg.OnRemove = func(who id) { r.removed = append(r.removed, who); r.onNotice() }
	var err error
	r.loop, err = gametick.New(game{
		Begin: func(k tick) { r.begin(k) },
		RollUp: func(k tick, events []event) []task {
			r.events = append(r.events, events...)
			return r.rollUp(k, events)
		},
		Publish: func(k tick) int { r.publish(k); return int(k.Game) + 1 },
		Render:  func(f frame) { r.frames, r.frameAt = append(r.frames, f), append(r.frameAt, now()); r.render(f) },
	}, cfg)
	require.NoError(t, err)
	return r
}

// add adds a creature that does not fail.
func (r *rig) add(who id, act func(*turn)) {
	require.NoError(r.t, r.Add(who, func(t *turn) error { act(t); return nil }))
}

// addMany adds creatures 0 to n-1, which each take cost and emit their ID.
func (r *rig) addMany(n int, cost time.Duration) {
	for i := range n {
		r.add(id(i), func(t *turn) { r.spend(cost); t.Emit(i) })
	}
}

// everyTick makes RollUp return the given tasks.
func (r *rig) everyTick(tasks ...task) { r.rollUp = func(tick, []event) []task { return tasks } }

// steps returns a task of n steps that each take cost.
func (r *rig) steps(name string, n int, cost time.Duration) task {
	return gametick.Each(name, make([]struct{}, n), func(struct{}) error { r.spend(cost); return nil })
}

// note returns a task that logs its name.
func (r *rig) note(name string) task { return do(name, func() { r.log = append(r.log, name) }) }

func (r *rig) post(t task) { require.NoError(r.t, r.Post(t)) }

func (r *rig) gameTicks(n int) {
	for range n {
		require.NoError(r.t, r.GameTick())
	}
}

func (r *rig) engineTick() report {
	rep, err := r.EngineTick()
	require.NoError(r.t, err)
	return rep
}

// run drives n more game ticks with Run.
func (r *rig) run(n int64) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	after, until := r.afterTick, r.Stats().GameTicks+n
	r.afterTick = func(rep report) {
		if after(rep); rep.Phase == gametick.PhaseDone && r.Stats().GameTicks == until {
			cancel()
		}
	}
	require.Equal(r.t, context.Canceled, r.Run(ctx))
	r.afterTick = after
}

// start calls Run on another goroutine. The result cancels it and waits for it.
func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	return func() {
		cancel()
		require.Equal(r.t, context.Canceled, <-done)
	}
}

func do(name string, fn func()) task { return gametick.Do(name, func() error { fn(); return nil }) }

func fail(name string) task { return gametick.Do(name, func() error { return errBoom }) }

func pluck[T, V any](from []T, get func(T) V) []V {
	values := make([]V, len(from))
	for i, item := range from {
		values[i] = get(item)
	}
	return values
}

func turnsOf(r report) int          { return r.Turns }
func stepsOf(r report) int          { return r.Steps }
func engineOf(f frame) int          { return f.Tick.Engine }
func senderOf(e event) id           { return e.From }
func culpritOf(f gametick.Fault) id { return f.ID }

func upTo[N ~int | ~int64 | ~uint64](n N) []N {
	all := make([]N, n)
	for i := range all {
		all[i] = N(i)
	}
	return all
}
