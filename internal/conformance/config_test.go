package conformance_test

import (
	"encoding/json"
	"flag"
	"math"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestABadConfigIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]config{
		"Period is -1ns; it must be from 0 to 24h":      {Period: -1},
		"Period is 25h0m0s; it must be from 0 to 24h":   {Period: 25 * time.Hour},
		"EngineTicks is -1":                             {EngineTicks: -1},
		"EngineTicks is 10001; it must be from 0 to 1":  {EngineTicks: 10_001},
		"EngineTicks is 999ns; an engine tick must be":  {Period: 9990, EngineTicks: 10},
		"FirstTick is -1":                               {FirstTick: -1},
		"FirstTick is 9223372036854775807":              {FirstTick: math.MaxInt64},
		"MaxLag is -1ns; it must be 0 or more":          {MaxLag: -1},
		"Pacing is 3; it must be Eager, Classic or":     {Pacing: 3},
		"FrameInterval is -1ns":                         {FrameInterval: -1},
		"FrameInterval is 60ns; it must be 0, or 100µs": {FrameInterval: 60},
		"Pacing is -1":                                  {Pacing: -1},
		"Workers is -1":                                 {Workers: -1},
		"Workers is 1025":                               {Workers: 1025},
		"InboxSize is -1":                               {InboxSize: -1},
		"Clock is a nil *clock.Mock":                    {Clock: (*clock.Mock)(nil)},
		"Limits.Quantum is -1ns":                        {Limits: gametick.Limits{Quantum: -1}},
		"Limits.MaxDebt is -1ns":                        {Limits: gametick.Limits{MaxDebt: -1}},
		"Limits.Timeout is -1ns":                        {Limits: gametick.Limits{Timeout: -1}},
		"Limits.MaxEvents is -1":                        {Limits: gametick.Limits{MaxEvents: -1}},
	} {
		l, err := gametick.New(game{}, cfg)
		assert.Nil(t, l)
		assert.ErrorContains(t, err, "Config."+want)
	}
}

func TestEngineTicksFollowThePeriod(t *testing.T) {
	t.Parallel()
	for length, want := range map[time.Duration]int{0: 10, time.Microsecond: 1, 99 * ms: 1, time.Second: 20, 24 * time.Hour: 10_000} {
		r := newRig(t, config{Period: length})
		r.gameTicks(1)
		assert.Len(t, r.frames, want, "Period %v", length)
	}
}

func TestTheLargestValuesDoNotOverflow(t *testing.T) {
	t.Parallel()
	const most = math.MaxInt64
	r := newRig(t, config{
		MaxLag: most, InboxSize: math.MaxInt, Workers: 1024,
		Limits: gametick.Limits{Quantum: most, MaxDebt: most, Timeout: most, MaxEvents: math.MaxInt},
	})
	r.addMany(2, time.Hour)
	r.AfterTicks(math.MaxInt, r.note("never"))
	r.run(1)
	r.AfterTicks(math.MaxInt, r.note("never"))
	require.NoError(t, r.SetSpeed(math.SmallestNonzeroFloat64))
	r.run(1)
	require.NoError(t, r.SetSpeed(math.MaxFloat64))
	r.run(1)
	assert.Len(t, r.events, 6)
	assert.Empty(t, r.faults)
	assert.Empty(t, r.log)
	assert.IsNonDecreasing(t, r.frameAt)
}

func TestAnEmptyGameRuns(t *testing.T) {
	t.Parallel()
	l, err := gametick.New(game{Initial: 7}, config{Clock: clock.NewMock()})
	require.NoError(t, err)
	require.NoError(t, l.GameTick())
	require.NoError(t, l.GameTick())
	assert.Equal(t, 7, l.Latest())
	assert.Equal(t, 7, l.Frame().Cur)
}

func TestBadInputIsRefusedWhereItIsPassedIn(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(1, 0)
	err := r.Add(0, func(*turn) error { return errBoom })
	require.ErrorIs(t, err, gametick.ErrDuplicateID)
	require.EqualError(t, err, "gametick: duplicate creature ID: 0")
	require.EqualError(t, r.Add(5, nil), "gametick: creature 5 is nil")

	const zero = "gametick: zero Task; make one with Do, Each or Steps"
	require.EqualError(t, r.Post(task{}), zero)
	assert.PanicsWithError(t, zero, func() { r.AfterTicks(1, task{}) })
	assert.PanicsWithError(t, zero, func() { r.Background(task{}) })
	assert.PanicsWithValue(t, `gametick: Do("a") with a nil function`, func() { gametick.Do("a", nil) })
	assert.PanicsWithValue(t, `gametick: Each("b") with a nil function`, func() { gametick.Each("b", []int{}, nil) })
	assert.PanicsWithValue(t, `gametick: Steps("c") with a nil function`, func() { gametick.Steps("c", nil) })
	for _, x := range []float64{0, -1, math.NaN(), math.Inf(-1)} {
		require.ErrorContains(t, r.SetSpeed(x), "it must be above 0")
	}

	r.everyTick(r.note("before"), task{}, r.note("after"))
	require.EqualError(t, r.GameTick(), `gametick: task "RollUp[1]" at tick 0.0: `+zero)
	r.gameTicks(1)
	assert.Equal(t, []string{"before", "after"}, r.log)
	assert.Len(t, r.events, 1)
	assert.InDelta(t, 1, r.Speed(), 0)
}

func TestAPacingIsText(t *testing.T) {
	t.Parallel()
	var pacing gametick.Pacing
	flags := flag.NewFlagSet("game", flag.ContinueOnError)
	flags.TextVar(&pacing, "pacing", gametick.Eager, "")
	require.NoError(t, flags.Parse([]string{"-pacing", "Smooth"}))
	assert.Equal(t, "smooth", pacing.String())
	require.EqualError(t, pacing.UnmarshalText([]byte("fast\n")), `gametick: the pacing is "fast\n"; it must be eager, classic or smooth`)

	text, err := json.Marshal(pacings)
	require.NoError(t, err)
	assert.JSONEq(t, `["eager", "classic", "smooth"]`, string(text))
	for _, text := range []string{string(text), "[null, 1, 2]"} {
		var back []gametick.Pacing
		require.NoError(t, json.Unmarshal([]byte(text), &back))
		assert.Equal(t, pacings, back)
	}
	_, err = json.Marshal(gametick.Pacing(3))
	require.ErrorContains(t, err, "the pacing is 3")
	assert.Equal(t, "Pacing(3)", gametick.Pacing(3).String())
}

func TestATaskTellsItsNameAndAPanicItsError(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "grow", fail("grow").Name())
	require.ErrorIs(t, &gametick.PanicError{Value: errBoom}, errBoom)
	assert.NoError(t, (&gametick.PanicError{Value: "text"}).Unwrap())
}
