package gameticktest

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
)

// A setting is one way to play a game that should make no difference to it.
type setting struct {
	workers int
	pacing  gametick.Pacing
	stall   time.Duration // the most that passes at a reading of the clock
	poll    bool          // so that spare time is used
	// Unless this is 0, the turns go in another order, and the game is told of them in its own.
	// That shows what creatures share without waiting for workers to race for it.
	shuffle uint64
	timed   bool // the game's Timeout holds
}

var settings = []setting{
	{},
	// Each order swaps a given pair of creatures with a chance of one half.
	{shuffle: 1}, {shuffle: 2}, {shuffle: 3}, {shuffle: 4}, {shuffle: 5}, {shuffle: 6}, {shuffle: 7},
	{shuffle: 8}, {shuffle: 9}, {shuffle: 10}, {shuffle: 11}, {shuffle: 12}, {shuffle: 13}, {shuffle: 14},
	{pacing: gametick.Classic, stall: time.Millisecond, poll: true},
	{stall: 40 * time.Millisecond},
	{workers: 1, pacing: gametick.Smooth, stall: 50 * time.Microsecond, poll: true},
	{workers: 2, pacing: gametick.Classic, stall: 5 * time.Millisecond},
	{workers: 4, pacing: gametick.Smooth, stall: 300 * time.Millisecond},
}

// A trace is what one play has shown, as hashes.
type trace struct {
	summer       deep.Summer
	sumsAsStored bool                  // whether to fill in tickTrace.stored
	inTurnsOf    atomic.Pointer[int64] // the game tick, between Begin and RollUp

	loop        driven
	endlessWork int // the number of calls to Go that the finder no longer waits for
	ticks       []tickTrace
	states      []uint64 // that the probe has seen, each different from the one before
	stats       gametick.Stats

	faults   []gametick.CreatureID // of the game tick in progress
	timedOut *gametick.Fault
	ended    error // why a replay went no further

	// As the play has left them.
	world, snapshot, snapshotBefore any
	mutable                         bool // The game publishes its one world, and may change that in tasks.
}

type tickTrace struct {
	game                                int64
	afterBegin, afterRollUp, afterTasks uint64 // the world
	events                              []event
	faults                              []gametick.CreatureID
	tasks                               []string
	published                           uint64
	stored                              uint64 // what a save keeps of that snapshot
	changedSnapshot, held               bool
}

type event struct {
	from  gametick.CreatureID
	value uint64
}

// A driven is a loop or a match.
type driven interface {
	Poll(time.Duration) error
	EngineTick() (gametick.Report, error)
	Stats() gametick.Stats
	Held() bool
	Close() error
}

// play builds the game and traces the given number of game ticks, or as many as a replay has.
func (f finder[W, E]) play(s setting, gameTicks int, p probe) (*trace, error) {
	t, attached := &trace{sumsAsStored: f.replays && s == settings[0]}, false
	clock := &probingClock{random: rand.New(rand.NewPCG(1, uint64(s.stall))), stall: s.stall, markAt: p.markAt}
	var timeout time.Duration
	loop, err := f.build(func(game *gametick.Game[W, E], cfg *gametick.Config, world any) {
		attached, timeout = true, cfg.Limits.Timeout
		cfg.Workers, cfg.Pacing, cfg.Clock, cfg.Precise = s.workers, s.pacing, clock, false
		cfg.Verdicts = func(int64) ([]gametick.Verdict, bool) { return nil, !s.timed }
		faults := traceFaults(cfg, t, s)
		f.traceHooks(game, world, t, clock, p)
		onEngineTick := cfg.OnEngineTick
		cfg.OnEngineTick = func(r gametick.Report) {
			if onEngineTick != nil {
				onEngineTick(r)
			}
			if r.Phase == gametick.PhaseDone {
				f.awaitGo(t)
			}
		}
		if s.shuffle != 0 {
			cfg.Shuffle = s.shuffle
			f.restoreOrder(game, t, faults)
		}
	}, s)
	if err != nil {
		return nil, err
	}
	if !attached || loop == nil {
		return nil, errors.New("gameticktest: build must call its Attach, and return the loop")
	}
	defer func() {
		if plain, is := loop.(*gametick.Loop[W, E]); is && t.endlessWork > 0 {
			_ = plain.Reset(gametick.State[W]{}, nil) // It ends the context of that work, for which Close would wait.
		}
		_ = loop.Close()
	}()
	t.loop, t.mutable = loop, t.mutable || f.rules.clones
	f.awaitGo(t)
	drive := func() error { return f.drive(loop, t, s, gameTicks) }
	switch {
	case s.timed && timeout == 0: // there is no hang to look for
	case s.timed || timeout == 0:
		err = drive()
	default:
		err = giveUpOnHang(timeout, t, clock, drive)
	}
	if err != nil {
		return nil, err
	}
	t.states = clock.states
	return t, nil
}

// awaitGo lets the work of Go end between two game ticks, so that its task comes in the same one in
// every play. Work that takes over a second is taken to be endless, and not waited for again in this play.
func (f finder[W, E]) awaitGo(t *trace) {
	loop, isPlain := t.loop.(*gametick.Loop[W, E])
	if !isPlain { // a match has no Go
		return
	}
	running := func() int {
		s, ok := loop.State(nil)
		if !ok || s.Posts == 0 {
			return 0
		}
		return s.Posts - loop.Stats().Inbox
	}
	for end := time.Now().Add(time.Second); running() > t.endlessWork; time.Sleep(100 * time.Microsecond) {
		if time.Now().After(end) {
			t.endlessWork = running()
		}
	}
}

func (f finder[W, E]) drive(loop driven, t *trace, s setting, gameTicks int) error {
	for t.stats.GameTicks < int64(gameTicks) && t.timedOut == nil {
		if s.poll {
			_ = loop.Poll(20 * time.Millisecond) // EngineTick below returns any error that lasts
		}
		_, err := loop.EngineTick()
		t.stats = loop.Stats()
		switch {
		case err == nil || errors.As(err, new(*gametick.TaskError)):
		case !f.replays || !endsReplay(err):
			return err
		case t.stats.GameTicks >= int64(len(t.ticks)):
			t.ended = err
			return nil
		}
	}
	return nil
}

// heldFaults are those of a shuffled play that OnFault has yet to be told of.
type heldFaults struct {
	faults  []gametick.Fault
	onFault func(gametick.Fault)
}

func traceFaults(cfg *gametick.Config, t *trace, s setting) *heldFaults {
	held := &heldFaults{onFault: cfg.OnFault}
	cfg.OnFault = func(fault gametick.Fault) {
		if s.timed && errors.Is(fault.Err, gametick.ErrTimeout) && t.timedOut == nil {
			t.timedOut = &fault
		}
		t.faults = append(t.faults, fault.ID)
		switch {
		case held.onFault == nil:
		case s.shuffle != 0:
			held.faults = append(held.faults, fault)
		default:
			held.onFault(fault)
		}
	}
	return held
}

// restoreOrder gives a shuffled play its faults and events in the order of the first play.
func (f finder[W, E]) restoreOrder(game *gametick.Game[W, E], t *trace, held *heldFaults) {
	rollUp := game.RollUp
	game.RollUp = func(tick gametick.Tick, events []gametick.Event[E]) []gametick.Task {
		want := f.want.ticks[min(len(t.ticks), len(f.want.ticks)-1)]
		var senders []gametick.CreatureID
		for _, e := range want.events {
			senders = append(senders, e.from)
		}
		sortAs(events, senders, func(e gametick.Event[E]) gametick.CreatureID { return e.From })
		sortAs(held.faults, want.faults, func(fault gametick.Fault) gametick.CreatureID { return fault.ID })
		for _, fault := range held.faults {
			held.onFault(fault)
		}
		held.faults = nil
		return rollUp(tick, events)
	}
}

func sortAs[T any](values []T, order []gametick.CreatureID, idOf func(T) gametick.CreatureID) {
	place := map[gametick.CreatureID]int{}
	for i, id := range order {
		place[id] = i
	}
	slices.SortStableFunc(values, func(a, b T) int { return cmp.Compare(place[idOf(a)], place[idOf(b)]) })
}

// isTheWorld reports whether a snapshot is a pointer, and world is that or the variable that holds it.
func isTheWorld[W any](snapshot W, world any) bool {
	held, is := snapshotIn[W](world)
	return is && reflect.ValueOf(snapshot).Kind() == reflect.Pointer && any(held) == any(snapshot)
}

// traceHooks wraps a game's hooks so that they fill in t.
func (f finder[W, E]) traceHooks(game *gametick.Game[W, E], world any, t *trace, clock *probingClock, p probe) {
	own, snapshot := *game, game.Initial
	t.world, t.snapshot, t.mutable = world, snapshot, isTheWorld(snapshot, world)
	hash := func(v any) uint64 {
		if snapshot, is := f.rules.forCodec(v); is {
			return f.rules.codec.Checksum(snapshot)
		}
		return t.summer.SumAll(v)
	}
	var now tickTrace
	var atBegin uint64
	probing := func(of target) bool { return p.of == of && p.tick == len(t.ticks) }

	game.Begin = func(tick gametick.Tick) {
		atBegin = hash(snapshot)
		if probing(theSnapshot) {
			clock.watch(func() uint64 { return hash(snapshot) })
		}
		if own.Begin != nil {
			own.Begin(tick)
		}
		if t.mutable {
			atBegin = hash(snapshot)
		}
		now = tickTrace{game: tick.Game, afterBegin: hash(world), held: t.loop.Held()}
		t.inTurnsOf.Store(&tick.Game)
	}
	game.RollUp = func(tick gametick.Tick, events []gametick.Event[E]) (tasks []gametick.Task) {
		t.inTurnsOf.Store(nil)
		now.changedSnapshot = hash(snapshot) != atBegin
		for _, e := range events {
			now.events = append(now.events, event{e.From, hash(e.Value)})
		}
		if own.RollUp != nil {
			tasks = own.RollUp(tick, events)
		}
		for _, task := range tasks {
			now.tasks = append(now.tasks, task.Name())
		}
		now.afterRollUp = hash(world)
		if probing(theWorld) {
			clock.watch(func() uint64 { return hash(world) })
		}
		return tasks
	}
	game.Publish = func(tick gametick.Tick) W {
		clock.watch(nil)
		now.afterTasks = hash(world)
		old := snapshot
		if own.Publish != nil {
			snapshot = own.Publish(tick)
		}
		now.changedSnapshot = now.changedSnapshot || !t.mutable && hash(old) != atBegin
		now.published, now.faults = hash(snapshot), t.faults
		switch {
		case !t.sumsAsStored:
		case f.rules.codec != nil:
			now.stored = now.published
		default:
			now.stored, _ = t.summer.Sum("snapshot", &snapshot) // a save would refuse it, and say why
		}
		t.snapshotBefore, t.snapshot, t.faults = old, snapshot, nil
		t.ticks = append(t.ticks, now)
		return snapshot
	}
}
