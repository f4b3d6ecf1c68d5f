package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/pace"
)

const creatures, tasks, done = 1, 3, 5 // phases

// at is a moment of engine tick 0 under Run, with no FrameInterval.
func at(now time.Duration) *pace.Moment {
	return &pace.Moment{Now: now, Deadline: 50 * ms, End: 500 * ms, Period: 500 * ms, Window: 50 * ms, NextFrame: pace.Never, BudgetEnd: pace.Never}
}

// after returns a Pacer that has seen game ticks whose tasks took the given times,
// and has started the next.
func after(cfg pace.Config, loads ...time.Duration) *pace.Pacer {
	cfg.EngineTicks = 10
	p := pace.New(cfg)
	for _, d := range loads {
		p.Forecast.StartGameTick(false)
		p.Forecast.EndGameTick(pace.Load{Period: 500 * ms, MaxLag: 50 * ms, Work: pace.Phases{tasks: d}})
	}
	p.Forecast.StartGameTick(false)
	return &p
}

func timeLeft(p *pace.Pacer) time.Duration {
	left, _ := p.TimeLeft(at(0))
	return left
}

func TestWhatBecomesOfAPieceThatWouldPassTheNextFrame(t *testing.T) {
	for name, c := range map[string]struct {
		cfg    pace.Config
		load   time.Duration
		action pace.Action
		until  time.Duration
	}{
		"Eager":               {pace.Config{}, 100 * ms, pace.Start, 0},
		"Classic":             {pace.Config{Mode: pace.Classic}, 100 * ms, pace.EndEngineTick, 0},
		"time to spare":       {pace.Config{Mode: pace.Smooth}, 100 * ms, pace.EndEngineTick, 0},
		"none to spare":       {pace.Config{Mode: pace.Smooth}, 499 * ms, pace.Start, 0},
		"a beat, time":        {pace.Config{Mode: pace.Smooth, FrameInterval: 45 * ms}, 100 * ms, pace.Wait, 45 * ms},
		"a beat, and no time": {pace.Config{Mode: pace.Smooth, FrameInterval: 45 * ms}, 499 * ms, pace.DrawFrame, 0},
	} {
		m := at(40 * ms)
		if c.cfg.FrameInterval > 0 {
			m.NextFrame = c.cfg.FrameInterval
		}
		action, until := after(c.cfg, c.load).Decide(m, 20*ms)
		assert.Equal(t, []any{c.action, c.until}, []any{action, until}, name)
	}
}

func TestALoadIsExpectedAgainOnceItHasRepeated(t *testing.T) {
	const low, high = 100 * ms, 900 * ms
	for _, c := range []struct {
		loads []time.Duration
		next  time.Duration
	}{
		{[]time.Duration{low, low, high}, low},
		{[]time.Duration{low, low, high, low, low}, low},
		{[]time.Duration{low, high, high}, high},
		{[]time.Duration{low, high, low, high, low}, high},
		{[]time.Duration{low, low, high, low, low, high, low, low}, high},
		{[]time.Duration{low, low, high, low, low, high, low, low, high}, low},
	} {
		assert.Equal(t, c.next, timeLeft(after(pace.Config{Mode: pace.Smooth}, c.loads...)), "after %v", c.loads)
	}
}

func TestPiecesThatWaitGoAtThePaceOfThoseDone(t *testing.T) {
	type ran struct {
		work pace.Work
		took time.Duration
	}
	for name, c := range map[string]struct {
		waiting pace.Work
		ran     []ran
		left    time.Duration
	}{
		"known":          {pace.Work{Expected: 300 * ms}, nil, 300 * ms},
		"slower":         {pace.Work{Expected: 300 * ms}, []ran{{pace.Work{Expected: 10 * ms}, 30 * ms}}, 870 * ms},
		"new":            {pace.Work{New: 100}, []ran{{pace.Work{New: 10}, 20 * ms}}, 180 * ms},
		"new, and known": {pace.Work{Expected: 50 * ms, New: 100}, []ran{{pace.Work{New: 10}, 20 * ms}}, 230 * ms},
		"one slow piece": {pace.Work{New: 121}, []ran{{pace.Work{New: 20}, 20 * ms}, {pace.Work{New: 1}, 300 * ms}}, 100 * ms},
	} {
		p := after(pace.Config{Mode: pace.Smooth})
		p.Forecast.Waiting(pace.Turns, c.waiting)
		p.Forecast.Reached(creatures, &pace.Phases{})
		for _, r := range c.ran {
			p.Forecast.Ran(pace.Turns, pace.Batch{Work: r.work}, r.took)
		}
		assert.Equal(t, c.left, timeLeft(p), name)
	}
}

func TestATaskOfUnknownLengthIsForecastFromHowLongItHasRun(t *testing.T) {
	p := after(pace.Config{Mode: pace.Smooth})
	booking := p.Forecast.Queue("search", 1)
	p.Forecast.Reached(tasks, &pace.Phases{})
	for _, want := range []time.Duration{125 * ms, 250 * ms} {
		p.Forecast.StepsRan(&booking, 0, 100*ms, 1)
		assert.Equal(t, want, timeLeft(p))
	}
	p.Forecast.StepsRan(&booking, 0, ms, 0)
	assert.Zero(t, timeLeft(p))
}

func TestWhichStepsMayStartInSpareTime(t *testing.T) {
	for name, c := range map[string]struct {
		mode pace.Mode
		step pace.SpareStep
		want pace.Action
	}{
		"Eager takes any":     {pace.Eager, pace.SpareStep{Cost: 20 * ms}, pace.Start},
		"it fits":             {pace.Smooth, pace.SpareStep{Cost: 10 * ms}, pace.Start},
		"it does not":         {pace.Smooth, pace.SpareStep{Cost: 20 * ms, Starved: true}, pace.Wait},
		"it never will":       {pace.Smooth, pace.SpareStep{Cost: 60 * ms, Starved: true}, pace.Start},
		"it has had its step": {pace.Smooth, pace.SpareStep{Cost: 60 * ms}, pace.Wait},
		"an early Spread":     {pace.Smooth, pace.SpareStep{Cost: 20 * ms, Spread: true}, pace.Wait},
		"an urgent Spread":    {pace.Smooth, pace.SpareStep{Cost: 20 * ms, Spread: true, Urgent: true}, pace.Start},
	} {
		p := after(pace.Config{Mode: c.mode})
		p.Forecast.Reached(done, &pace.Phases{})
		action, _ := p.Spare(at(40*ms), 50*ms, c.step)
		assert.Equal(t, c.want, action, name)
	}
}
