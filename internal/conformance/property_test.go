package conformance_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// FuzzLoop makes random calls from every callback and from other goroutines,
// under every driver, and checks the loop against a model. Its seeds run as an
// ordinary test.
func FuzzLoop(f *testing.F) {
	for seed := range uint64(288) {
		f.Add(seed, uint8(seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, shape uint8) {
		synctest.Test(t, func(t *testing.T) { newChaos(t, seed, int(shape)).play() })
	})
}

// A span holds the game ticks that had started just before and just after a
// call. They differ only if another goroutine made it as a game tick began.
type span struct{ before, after int64 }

type life struct {
	id             id
	added, removed span
	turns          []int64
	faulted        bool
	sleeps         map[int64]int64 // by the game tick of the turn
	woken          []span
}

type ticket struct {
	delay     int64 // 0 for a post
	set       span
	ranIn     []int64
	cancel    func()
	cancelled bool
	repeats   bool  // It is from Every.
	owner     *life // It is nil unless the task is from For.
}

// chaos is a game that does everything at random, and the model that it is held to.
type chaos struct {
	closing bool
	*rig
	cfg   config
	calm  bool // it has neither controls nor other goroutines, so deadlines are plain to see
	first int64

	mu               sync.Mutex // held around each random call, never while time passes
	random           *rand.Rand
	driven           bool
	cancel           func()
	alive            map[id]*life
	lives            []*life
	tickets          []*ticket
	cancels          []func()
	inFlight         int // callbacks and turns
	emitted          map[id][]event
	game             int64
	phase            gametick.Phase
	ran              []int           // the tickets of this game tick
	steps            []int           // of RollUp's task: those still to come
	ages             map[int64]int64 // Each game tick has the number that it would have if held ones had none.
	blocking, landed int             // the numbers of accepted calls to Go, and of their tasks that have run
	spanEnd          time.Time
	spanned, spent   time.Duration // the total time of the spans, and of the callbacks
	failures         int           // step errors that no driver has returned yet
}

const never = math.MaxInt64

func newChaos(t *testing.T, seed uint64, shape int) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(seed, 1)), calm: shape/9%2 == 0, alive: map[id]*life{}, cancel: func() {}}
	c.cfg = config{
		Workers: []int{0, 1, 3}[shape%3], Pacing: gametick.Pacing(shape / 3 % 3), EngineTicks: []int{10, 10, 1, 4}[shape/18%4],
		Shuffle: seed % 2, FirstTick: int64(seed % 5), InboxSize: 6, Limits: gametick.Limits{MaxEvents: 3},
	}
	if seed%3 == 0 {
		c.cfg.Limits.Timeout = time.Hour
	}
	c.cfg.FrameInterval = []time.Duration{0, 30 * ms, 0, 170 * ms}[seed/2%4]
	if seed%5 < 2 {
		c.cfg.Owner = func(who id) uint64 { c.callback(); return uint64(who % 4) }
	}
	if seed%4 < 3 {
		c.cfg.OnSpan = c.checkSpan
	}
	c.rig, c.first, c.game, c.phase = newSystemRig(t, c.cfg), c.cfg.FirstTick, c.cfg.FirstTick-1, gametick.PhaseDone
	c.ages = map[int64]int64{c.game: c.game, never: never}
	c.render = func(frame) { c.callback() }
	c.afterTick = func(report) { c.callback() }
	c.onNotice = c.callback
	c.begin = func(k tick) {
		c.game, c.emitted, c.ran = c.game+1, map[id][]event{}, nil
		if c.ages[c.game] = c.ages[c.game-1]; !c.Held() {
			c.ages[c.game]++
		}
		c.work(k, gametick.PhaseDone, gametick.PhaseCreatures)
	}
	c.rollUp = c.checkEvents
	c.publish = func(k tick) {
		assert.Empty(t, c.steps)
		c.work(k, gametick.PhaseTasks, gametick.PhaseDone)
	}
	return c
}

func (c *chaos) roll(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.IntN(n)
}

func (c *chaos) cost() time.Duration {
	if c.roll(60) == 0 {
		return time.Duration(c.roll(3000)) * ms
	}
	return time.Duration(c.roll(4)*c.roll(6)) * ms
}

// callback is any code on the driving goroutine.
func (c *chaos) callback() {
	c.inFlight++ // unlocked, so that the race detector sees an overlap with a turn too
	assert.Equal(c.t, 1, c.inFlight)
	if c.roll(3) == 0 {
		c.meddle(true)
	}
	cost := c.cost()
	time.Sleep(cost)
	c.spent += cost
	c.inFlight--
}

func (c *chaos) checkSpan(s gametick.Span) {
	assert.Zero(c.t, c.inFlight)
	assert.False(c.t, s.Start.Before(c.spanEnd), "%+v overlaps the span before it", s)
	c.spanEnd = s.Start.Add(s.Took)
	if s.Kind != gametick.SpanTurns {
		c.spanned += s.Took
	}
	assert.NotEqual(c.t, gametick.SpanLoop, s.Kind, "the loop's own work takes no fake time")
}

// work is a hook or a step, which takes the game tick from one phase to another.
func (c *chaos) work(k tick, from, to gametick.Phase) {
	c.starts(k, from)
	c.phase = to
	c.callback()
}

func (c *chaos) starts(k tick, phase gametick.Phase) {
	assert.Equal(c.t, []any{c.game, phase}, []any{k.Game, c.phase})
	if all := c.cfg.EngineTicks; c.calm && k.Engine < all-1 {
		assert.Less(c.t, c.Frame().Alpha, float64(k.Engine+1)/float64(all), "work starts past the deadline of %v", k)
	}
}

func (c *chaos) step() error {
	c.work(c.Frame().Tick, gametick.PhaseTasks, gametick.PhaseTasks)
	if c.roll(15) > 0 {
		return nil
	}
	c.failures++
	return errBoom
}

func (c *chaos) checkEvents(k tick, events []event) []task {
	got := map[id][]event{}
	for _, e := range events {
		got[e.From] = append(got[e.From], e)
	}
	assert.Equal(c.t, c.emitted, got)
	if senders := slices.Compact(pluck(events, senderOf)); assert.Len(c.t, senders, len(got)) && c.cfg.Shuffle == 0 {
		assert.True(c.t, slices.IsSorted(senders))
	}
	c.work(k, gametick.PhaseCreatures, gametick.PhaseTasks)
	c.steps = upTo(c.roll(12))
	return []task{gametick.Each("steps", c.steps, func(n int) error {
		assert.Equal(c.t, c.steps[0], n)
		c.steps, c.ran = c.steps[1:], append(c.ran, math.MaxInt)
		return c.step()
	})}
}

func (c *chaos) creature(me *life) gametick.Creature[int, int] {
	return func(t *turn) error {
		c.starts(t.Tick(), gametick.PhaseCreatures)
		assert.Zero(c.t, c.inFlight)
		if c.game > c.first {
			assert.EqualValues(c.t, c.game, t.World())
		}
		if c.roll(6) == 0 {
			c.meddle(true)
		}
		time.Sleep(c.cost())
		fate, events := c.roll(60), c.roll(4)
		c.mu.Lock()
		defer c.mu.Unlock()
		me.turns, me.faulted = append(me.turns, c.game), fate < 3
		if fate > 50 {
			me.sleeps[c.game] = int64(fate - 50)
			t.Sleep(fate - 50)
		}
		if fate == 0 {
			events = 4
		}
		for n := range events {
			if t.Emit(n); !me.faulted {
				c.emitted[me.id] = append(c.emitted[me.id], event{From: me.id, Value: n})
			}
		}
		switch fate {
		case 1:
			panic(errBoom)
		case 2:
			return errBoom
		}
		return nil
	}
}

// during makes a call, and tells which game tick had started last.
func (c *chaos) during(call func()) span {
	started := func() int64 {
		if f := c.Frame(); f.Tick.Game > c.first || c.driven {
			return f.Tick.Game
		}
		return c.first - 1
	}
	before := started()
	call()
	return span{before, started()}
}

// meddle makes one random call.
func (c *chaos) meddle(inside bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	who, kinds := id(c.random.IntN(30)), 20
	if c.calm {
		kinds = 15
	}
	switch kind := c.random.IntN(kinds); kind {
	case 0, 1, 2:
		c.addCreature(who)
	case 3:
		if when, me := c.during(func() { c.Wake(who) }), c.alive[who]; me != nil {
			me.woken = append(me.woken, when)
		}
	case 4:
		if when, me := c.during(func() { c.Remove(who) }), c.alive[who]; me != nil {
			me.removed = when
			delete(c.alive, who)
		}
	case 5, 6, 7:
		c.addTicket(int64(kind-5) * c.random.Int64N(3))
	case 8:
		if n := c.random.IntN(5); n < len(c.tickets) && c.tickets[len(c.tickets)-1-n].delay > 0 {
			k := c.tickets[len(c.tickets)-1-n]
			k.cancel()
			k.cancelled = true
		}
	case 9:
		if c.cancels = append(c.cancels, c.Background(c.background())); len(c.cancels) > 2 {
			c.cancels[0]()
			c.cancels = c.cancels[1:]
		}
	case 10:
		c.cancel()
	case 11:
		assert.LessOrEqual(c.t, c.Stats().Inbox, c.cfg.InboxSize+c.blocking)
	case 12:
		if inside {
			assert.Equal(c.t, gametick.ErrBusy, c.GameTick())
		}
	case 13:
		c.Hold(c.random.IntN(3) == 0)
	case 14:
		c.startBlocking()
	case 15:
		c.Pause()
	case 16, 17:
		c.Resume()
	case 18:
		c.Step()
	case 19:
		assert.NoError(c.t, c.SetSpeed([]float64{0.5, 1, 1, 7, math.Inf(1)}[c.random.IntN(5)]))
	}
}

// startBlocking calls Go with work that makes a Call, which it may give up on. It needs c.mu.
func (c *chaos) startBlocking() {
	patience, fails := time.Duration(c.random.IntN(1500))*ms, c.random.IntN(2) == 0
	inQueue := func() { c.work(c.Frame().Tick, gametick.PhaseTasks, gametick.PhaseTasks) }
	err := c.Go(func(ctx context.Context) task {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		ran := false
		err := c.Call(ctx, gametick.Do("call", func() error {
			ran = true
			if inQueue(); fails {
				return errBoom
			}
			return nil
		}))
		return do("landed", func() {
			assert.Equal(c.t, ran, err == nil || errors.Is(err, errBoom), "Call has returned %v", err)
			if c.landed++; !c.closing || c.phase != gametick.PhaseDone { // those of Close's second wait have no game tick
				inQueue()
			}
		})
	})
	if err == nil {
		c.blocking++
	}
}

// background returns a task of either kind that changes nothing. It needs c.mu.
func (c *chaos) background() task {
	if c.random.IntN(2) == 0 {
		return gametick.Steps("steps", func() (bool, error) { c.callback(); return c.roll(10) > 0, nil })
	}
	return c.coroutine(new(bool))
}

// coroutine takes some steps, and sets done unless it is stopped.
func (c *chaos) coroutine(done *bool) task {
	return gametick.Coroutine("coroutine", func(yield func() bool) error {
		for c.callback(); c.roll(6) > 0; c.callback() {
			if !yield() {
				return nil
			}
		}
		*done = true
		return nil
	})
}

func (c *chaos) addCreature(who id) {
	me := &life{id: who, removed: span{never, never}, sleeps: map[int64]int64{}}
	var err error
	me.added = c.during(func() { err = c.Add(who, c.creature(me)) })
	switch old := c.alive[who]; {
	case err == nil:
		assert.True(c.t, old == nil || old.faulted)
		c.alive[who], c.lives = me, append(c.lives, me)
	case !errors.Is(err, gametick.ErrClosed):
		assert.ErrorIs(c.t, err, gametick.ErrDuplicateID)
		assert.NotNil(c.t, old)
	}
}

func (c *chaos) addTicket(delay int64) {
	k, serial := &ticket{delay: delay}, len(c.tickets)
	if delay > 0 {
		serial += 1 << 20 // timers come after posts
	}
	spread, worked := delay > 0 && c.random.IntN(2) == 0, false
	job := gametick.Do("ticket", func() error {
		assert.Equal(c.t, spread, worked)
		if k.ranIn = append(k.ranIn, c.game); len(k.ranIn) == 1 {
			c.ran = append(c.ran, serial)
		}
		assert.False(c.t, k.owner != nil && (k.owner.faulted || c.calm && k.owner.removed.after != never), "its creature is gone")
		assert.True(c.t, slices.IsSorted(c.ran))
		assert.False(c.t, c.calm && k.cancelled)
		return c.step()
	})
	k.repeats = delay > 0 && !spread && c.random.IntN(8) == 0
	if k.owner = c.alive[id(c.random.IntN(60))]; k.owner != nil {
		job = c.For(k.owner.id, job)
	}
	var err error
	k.set = c.during(func() {
		if k.repeats {
			k.cancel = c.Every(int(delay), job)
		} else if spread {
			k.cancel = c.Spread(int(delay), c.coroutine(&worked), job)
		} else if delay > 0 {
			k.cancel = c.AfterTicks(int(delay), job)
		} else {
			err = c.Post(job)
		}
	})
	if err == nil {
		c.tickets = append(c.tickets, k)
	}
}

// taskErrors counts the step errors in what a driver returned.
func taskErrors(err error) (n int) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			n += taskErrors(err)
		}
	} else if errors.Is(err, errBoom) {
		n = 1
	}
	return n
}

func (c *chaos) drive() (err error) {
	switch c.roll(5) {
	case 0:
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Duration(c.roll(1500))*ms)
		defer cancel()
		c.mu.Lock()
		c.cancel = cancel
		c.mu.Unlock()
		if err = c.Run(ctx); ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			assert.Equal(c.t, gametick.PhaseDone, c.phase)
		}
		return err
	case 1:
		if err = c.GameTick(); err == nil {
			assert.Equal(c.t, gametick.PhaseDone, c.phase)
		}
		return err
	case 2:
		_, err = c.EngineTick()
		return err
	}
	return c.Poll(time.Duration(c.roll(60)) * ms)
}

func (c *chaos) play() {
	for range 25 {
		c.meddle(false)
	}
	c.Resume()
	c.mu.Lock()
	c.driven = true
	c.mu.Unlock()
	_, err := c.EngineTick()
	c.failures -= taskErrors(err)

	ctx, quit := context.WithCancel(c.t.Context())
	var others sync.WaitGroup
	for n := 0; n < 2 && !c.calm; n++ {
		others.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(1+c.roll(8)) * 25 * ms) {
				c.meddle(false)
			}
		})
	}
	for range 25 {
		err := c.drive()
		require.Equal(c.t, c.failures, taskErrors(err))
		c.failures = 0
		time.Sleep(c.cost())
	}
	c.closing = true
	err = c.Close()
	require.Equal(c.t, c.failures, taskErrors(err))
	quit()
	others.Wait()
	c.audit()
}

// nextTurn returns the game ticks between which the turn after one must fall.
func (me *life) nextTurn(after int64) (earliest, latest int64) {
	earliest = after + 1 + me.sleeps[after]
	latest = earliest
	for _, woken := range me.woken {
		if woken.after >= after {
			earliest = min(earliest, max(after, woken.before)+1)
		}
		if woken.before >= after {
			latest = min(latest, woken.after+1)
		}
	}
	return earliest, latest
}

func (c *chaos) aged(s span) span { return span{c.ages[s.before], c.ages[s.after]} }

// countByAge leaves the held game ticks out of a life.
func (c *chaos) countByAge(me *life) {
	sleeps := map[int64]int64{}
	for i, game := range me.turns {
		require.Greater(c.t, c.ages[game], c.ages[game-1], "a turn in a held game tick")
		me.turns[i], sleeps[c.ages[game]] = c.ages[game], me.sleeps[game]
	}
	me.added, me.removed, me.woken, me.sleeps = c.aged(me.added), c.aged(me.removed), pluck(me.woken, c.aged), sleeps
}

// audit checks the whole game, once it is closed.
func (c *chaos) audit() {
	t := c.t
	require.Equal(t, gametick.PhaseDone, c.phase)
	require.Equal(t, c.blocking, c.landed)
	if c.cfg.OnSpan != nil {
		require.Equal(t, c.spent, c.spanned, "the spans cover all of the game's code")
	}
	turns, faults, age := 0, []id{}, c.ages[c.game]
	for _, me := range c.lives {
		c.countByAge(me)
		if turns += len(me.turns); me.faulted {
			faults = append(faults, me.id)
		}
		if len(me.turns) == 0 {
			require.GreaterOrEqual(t, me.added.after, min(me.removed.before, age), "creature %d had no turn", me.id)
			continue
		}
		first, last := me.turns[0], me.turns[len(me.turns)-1]
		for i, game := range me.turns[1:] {
			earliest, latest := me.nextTurn(me.turns[i])
			require.True(t, earliest <= game && game <= latest, "%+v", me)
		}
		_, missing := me.nextTurn(last)
		require.True(t, me.added.before < first && first <= me.added.after+1, "%+v", me)
		require.True(t, last <= me.removed.after && (me.faulted || missing > min(me.removed.before, age)), "%+v", me)
	}
	require.ElementsMatch(t, faults, pluck(c.faults, culpritOf))
	require.ElementsMatch(t, pluck(c.lives, func(me *life) id { return me.id }), c.removed)

	for _, k := range c.tickets {
		set, last := k.set, c.game
		if k.delay > 0 {
			set, last, k.ranIn = c.aged(set), age, pluck(k.ranIn, func(game int64) int64 { return c.ages[game] })
		}
		for _, ran := range k.ranIn {
			from := ran - max(1, k.delay)
			require.True(t, set.before <= from && from <= set.after, "%+v", k)
			set = span{ran, ran}
		}
		orphaned := k.owner != nil && (k.owner.faulted || k.owner.removed.after != never)
		if len(k.ranIn) == 0 || k.repeats {
			require.True(t, orphaned || k.delay > 0 && (k.cancelled || set.after+k.delay > last), "%+v has not run", k)
		} else {
			require.Len(t, k.ranIn, 1)
		}
	}

	// Every engine tick is reported or skipped, once, and phases never go back.
	all := int64(c.cfg.EngineTicks)
	at, phase := c.first*all-1, gametick.PhaseBegin
	for _, r := range c.reports {
		at += 1 + int64(r.Skipped)
		require.Equal(t, tick{Game: at / all, Engine: int(at % all)}, r.Tick)
		require.GreaterOrEqual(t, r.Phase, phase)
		require.GreaterOrEqual(t, min(r.Late, r.Lost, r.RenderTime, r.WorkTime), time.Duration(0))
		if phase = r.Phase; at%all == all-1 {
			require.Equal(t, gametick.PhaseDone, phase)
			phase = gametick.PhaseBegin
		}
	}
	require.Equal(t, (c.game+1)*all-1, at)
	s := c.Stats()
	require.Equal(t, []int64{c.game + 1 - c.first, int64(len(c.frames)), int64(turns), int64(len(faults))}, []int64{s.GameTicks, s.Frames, s.Turns, s.Faults})
}
