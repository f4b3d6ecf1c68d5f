package gametick

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gametick/gametick/internal/roster"
)

// A Game holds the functions that the loop calls, which are called hooks. W is the type of the game's
// snapshots of the world, and E is the type of the events that its creatures emit. A game without
// creatures uses struct{} for E. Every field is optional.
//
// The hooks run on the driving goroutine, one at a time. The loop does not recover a panic in a hook.
// That hook counts as having run, and the next driver call goes on after it.
type Game[W, E any] struct {
	// Initial is the first snapshot.
	Initial W
	// Begin runs once in each game tick, before the first creature's turn.
	Begin func(Tick)
	// RollUp runs once in each game tick, after the last creature's turn, even if there are no events.
	// It returns the tasks that change the world, which run after the game tick's posts and timers.
	//
	// The events are in creature order, and each creature's events are in the order in which they were
	// emitted. The loop never uses the slice again, so a timer or a snapshot may hold on to it.
	RollUp func(Tick, []Event[E]) []Task
	// Publish runs after the last task, and returns the snapshot for the next game tick. If Publish is
	// nil, the snapshot stays the same.
	Publish func(Tick) W
	// Render draws a frame. It runs at the start of each engine tick, or once in each
	// [Config.FrameInterval] if that is set.
	Render func(Frame[W])
}

// Config holds the settings of a loop. The zero Config gives game ticks of 500 ms, each cut into ten
// engine ticks of 50 ms, on the system clock.
type Config struct {
	// ── Time ──
	//
	// Period is the length of a game tick, up to 24 hours. 0 means 500 ms.
	Period time.Duration
	// EngineTicks is the number of engine ticks in a game tick, up to 10,000. An engine tick must be at
	// least 1 µs long. 0 means Period / 50 ms, and at least 1. With 1, the loop is a plain fixed-step
	// loop, which suits a server.
	EngineTicks int
	// FirstTick is the number of the first game tick. Set it to go on from a saved game.
	FirstTick int64
	// MaxLag is how late a game tick may start without the game losing time. 0 means 50 ms. Up to
	// MaxLag, the following game ticks come sooner until the game has caught up. A game tick that
	// starts later than MaxLag gives up its lateness, and [Report.Lost] says how much that was.
	//
	// With EngineTicks 1, the loop gives up only whole Periods, as a time.Ticker does. So loops that
	// were started at different moments of a Period stay apart.
	//
	// If the world must keep time while a browser tab is hidden, set MaxLag to the longest gap that the
	// game should make up. That alone does not make up for a computer's sleep, during which Go's
	// monotonic clock stops on Linux and macOS. docs/scheduling.md has a Clock for that.
	MaxLag time.Duration

	// ── Frames and pacing ──
	//
	// FrameInterval is the time between two calls of Render, from 100 µs to 24 hours. 0 means that
	// Render is called at the start of each engine tick, and so not during a long drain.
	//
	// With a FrameInterval, a frame that is due is drawn before the next turn, step or hook. That holds
	// in the drain, at any speed, and in a pause. Missed frames are dropped. However slow Render is,
	// waiting work gets at least a quarter of the time.
	FrameInterval time.Duration
	// Pacing says how a game tick's work is spread over its engine ticks. The default is Eager.
	Pacing Pacing
	// SnapToHost evens out the game ticks of a program that calls Poll at about the game's rate, or at
	// a multiple or a fraction of that rate. Without it, jitter gives some calls two game ticks and
	// other calls none. With it, game ticks come at an even number of calls, and may start up to two
	// calls off their exact time. Only a real difference in rate adds or drops a game tick, so the game
	// does not drift.
	SnapToHost bool
	// Precise makes Run wake within microseconds of the right time on Linux, and costs a little more
	// CPU. On other systems Run has only Go's timer to sleep on, and may still wake some hundred
	// microseconds late. Without Precise, and with a core to spare, Run wakes within about a
	// millisecond. Precise has no effect on fake time or on wasm.
	Precise bool

	// ── Creatures ──
	//
	// Workers is the number of goroutines that run creatures, up to 1,024. With 0, creatures run on the
	// driving goroutine.
	Workers int
	// Limits protect the game from creatures that are slow, or that never return.
	Limits Limits
	// Owner lets several creatures share one Quantum and one debt, so that a player gains no time by
	// adding creatures. It returns the owner of a creature. If Owner is nil, each creature has its own
	// Quantum and debt.
	//
	// The loop calls Owner once for each creature, on the driving goroutine, before that creature's
	// first turn. An owner's debt is settled once in each game tick. The debt remains after the owner's
	// creatures have left, until it is repaid.
	//
	// With a Timeout too, an owner's time in one game tick is limited to the Timeout or to ten times
	// MaxDebt, whichever is longer. Beyond that limit, the owner's other creatures lose their turns in
	// that game tick.
	Owner func(CreatureID) uint64
	// Shuffle is a seed that gives the creatures a new order in each game tick. A seed gives the same
	// orders in every release. With 0, creatures take their turns by rising ID.
	Shuffle uint64

	// ── Posts and the clock ──
	//
	// InboxSize is the number of tasks from Post and Call that may be waiting. 0 means 4,096.
	InboxSize int
	// Clock is where the loop gets the time. nil means the system clock. Tests set a fake Clock.
	Clock Clock

	// ── Callbacks ──
	//
	// OnEngineTick is called after each engine tick. Like the other callbacks below, it runs on the
	// driving goroutine and may be nil.
	OnEngineTick func(Report)
	// OnFault is called when a creature is removed for a fault, or begins to lose turns to debt. If
	// OnFault is nil, faults go to log/slog.
	OnFault func(Fault)
	// OnTaskError is called for each error and each panic of the game's tasks, and the driver then goes
	// on. A server should set it. If OnTaskError is nil, the driver returns a task's error, and a
	// task's panic leaves the driver.
	//
	// For a panic, TaskError.Err wraps a [*PanicError]. The errors and panics of a task from
	// [Loop.Call] go to the caller instead. A panic in a hook always leaves the driver. OnTaskError may
	// change the world, unless the task is a background task.
	OnTaskError func(*TaskError)
	// OnRemove is called once for each creature that was added, after the creature has left and its
	// last turn has returned. Free the creature's resources here. To write a leaving player to a
	// database, OnRemove may call [Loop.Go], also during Close.
	OnRemove func(CreatureID)
	// OnSpan is called for each [Span] of the driver's time, in order. Package profile turns spans into
	// log lines and pictures. OnSpan gets every Span before the driver waits or returns, and at the end
	// of the Span's engine tick at the latest.
	OnSpan func(Span)

	// ── For package match; most games never need these ──
	//
	// OnVerdict is called for each turn that is lost to debt or that times out, in creature order and
	// before RollUp. Package match records those turns with it.
	OnVerdict func(Verdict)
	// Verdicts is called in each game tick, before Begin. Package match replays a recording with it.
	//
	// If impose is true, the loop applies the returned verdicts in that game tick, and makes none of
	// its own. It does not start a turn whose verdict is a timeout. Only what turns pass to Charge then
	// adds to debt.
	Verdicts func(game int64) (verdicts []Verdict, impose bool)
}

// Limits protect the game from creature code that is slow, never returns or emits too much. By default
// only MaxEvents applies. docs/creatures.md says how to choose the values.
type Limits struct {
	// Quantum is the fair time for one turn. The time that a turn takes beyond Quantum is added to the
	// creature's debt, up to ten times MaxDebt. The part of Quantum that a turn does not use pays debt
	// off. 0 means that creatures have no debt.
	Quantum time.Duration
	// MaxDebt is the largest debt with which a creature still gets its turn. A creature with more debt
	// loses turns, and each lost turn repays one Quantum. 0 means ten times Quantum. Without a Quantum,
	// MaxDebt has no effect.
	MaxDebt time.Duration
	// Timeout is the longest time that a turn may take, on the system clock. A creature whose turn
	// reaches Timeout is removed. With Workers, the loop does not wait for that turn to return. 0 means
	// no limit.
	Timeout time.Duration
	// MaxEvents is the number of events that one turn may emit. A creature that emits more is removed.
	// 0 means 65,536.
	MaxEvents int
}

func (l Limits) rules() roster.Rules {
	rules := roster.Rules{Quantum: l.Quantum, MaxDebt: l.MaxDebt, DebtCap: tenfold(l.MaxDebt)}
	if l.Quantum > 0 && l.Timeout > 0 {
		rules.OwnerCap = max(l.Timeout, rules.DebtCap)
	}
	return rules
}

const (
	defaultWindow    = 50 * time.Millisecond
	minFrameInterval = 100 * time.Microsecond
	maxPeriod        = 24 * time.Hour
	maxEngineTicks   = 10_000
	maxWorkers       = 1024
	// These two limits leave room in an int64 to count further game ticks and to add durations up.
	maxFirstTick = 1 << 62
	maxDuration  = 1 << 61
)

// withDefaults checks c, and fills in what it leaves at zero.
func (c Config) withDefaults() (Config, error) {
	err := errors.Join(
		within("Period", c.Period, maxPeriod),
		within("EngineTicks", c.EngineTicks, maxEngineTicks),
		within("FirstTick", c.FirstTick, maxFirstTick),
		notNegative("MaxLag", c.MaxLag),
		within("FrameInterval", c.FrameInterval, maxPeriod),
		within("Workers", c.Workers, maxWorkers),
		notNegative("InboxSize", c.InboxSize),
		notNegative("Limits.Quantum", c.Limits.Quantum),
		notNegative("Limits.MaxDebt", c.Limits.MaxDebt),
		notNegative("Limits.Timeout", c.Limits.Timeout),
		notNegative("Limits.MaxEvents", c.Limits.MaxEvents),
	)
	if !c.Pacing.valid() {
		err = errors.Join(err, fmt.Errorf("gametick: Config.Pacing is %d; it must be Eager, Classic or Smooth", c.Pacing))
	}
	if v := reflect.ValueOf(c.Clock); v.Kind() == reflect.Pointer && v.IsNil() {
		err = errors.Join(err, fmt.Errorf("gametick: Config.Clock is a nil %T; it must be a working Clock, or unset", c.Clock))
	}
	if c.FrameInterval > 0 && c.FrameInterval < minFrameInterval {
		err = errors.Join(err, fmt.Errorf("gametick: Config.FrameInterval is %v; it must be 0, or %v or more", c.FrameInterval, minFrameInterval))
	}
	if err != nil {
		return c, err
	}

	c.Period = cmp.Or(c.Period, 10*defaultWindow)
	c.EngineTicks = cmp.Or(c.EngineTicks, int(min(c.Period/defaultWindow, maxEngineTicks)), 1)
	c.MaxLag = cmp.Or(c.MaxLag, defaultWindow)
	c.InboxSize = cmp.Or(c.InboxSize, 4096)
	c.Limits.MaxDebt = cmp.Or(c.Limits.MaxDebt, tenfold(c.Limits.Quantum))
	c.Limits.MaxEvents = cmp.Or(c.Limits.MaxEvents, 65_536)
	if c.OnFault == nil {
		c.OnFault = logFault
	}
	if window := c.Period / time.Duration(c.EngineTicks); window < time.Microsecond {
		return c, fmt.Errorf("gametick: Config.Period / Config.EngineTicks is %v; an engine tick must be at least 1µs", window)
	}
	return c, nil
}

func within[N ~int | ~int64](field string, value, limit N) error {
	if value < 0 || value > limit {
		return fmt.Errorf("gametick: Config.%s is %v; it must be from 0 to %v", field, value, limit)
	}
	return nil
}

func notNegative[N ~int | ~int64](field string, value N) error {
	if value < 0 {
		return fmt.Errorf("gametick: Config.%s is %v; it must be 0 or more", field, value)
	}
	return nil
}

func tenfold(d time.Duration) time.Duration { return 10 * min(d, maxDuration/10) }

// Pacing says how a game tick's work is spread over its engine ticks. The pacing never changes the
// order of the work, or its result. As text, for flag.TextVar and JSON, a Pacing is "eager", "classic"
// or "smooth".
type Pacing int

const (
	// Eager works until each engine tick's deadline, so results come as soon as possible. It suits
	// servers.
	Eager Pacing = iota
	// Classic gives each engine tick in the first half of a game tick an equal share of the creatures,
	// and each engine tick in the second half an equal share of the tasks.
	Classic
	// Smooth suits games that people watch. It learns what creatures and tasks cost. If the game tick
	// has time to spare, Smooth holds back a turn or a step that would make a frame late or overrun
	// Poll's budget.
	//
	// When a game tick is going to end late, Frame.Alpha slows down so that motion does not stop. If
	// Alpha has slowed too much, it catches up at twice its normal pace before the next game tick
	// starts.
	//
	// With a FrameInterval and no time to spare, Smooth draws the frame early instead of holding work
	// back. Without a FrameInterval, lasting overload stretches all engine ticks equally, up to ten
	// times. [Report.Lost] includes the added time.
	Smooth
)

var pacingNames = [...]string{"eager", "classic", "smooth"}

func (p Pacing) valid() bool { return p >= Eager && p <= Smooth }

// String returns the pacing's name in lower case.
func (p Pacing) String() string {
	if !p.valid() {
		return fmt.Sprintf("Pacing(%d)", int(p))
	}
	return pacingNames[p]
}

// MarshalText returns the pacing's name.
func (p Pacing) MarshalText() ([]byte, error) {
	if !p.valid() {
		return nil, fmt.Errorf("gametick: the pacing is %d; it must be Eager, Classic or Smooth", int(p))
	}
	return []byte(p.String()), nil
}

// UnmarshalText takes a pacing's name in any case, or its number.
func (p *Pacing) UnmarshalText(text []byte) error {
	at := slices.Index(pacingNames[:], strings.ToLower(string(text)))
	if at < 0 {
		at = slices.Index([]string{"0", "1", "2"}, string(text))
	}
	if at < 0 {
		return fmt.Errorf("gametick: the pacing is %.40q; it must be eager, classic or smooth", text)
	}
	*p = Pacing(at)
	return nil
}

// UnmarshalJSON takes a name or a number, so a file that holds the number still opens.
func (p *Pacing) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return p.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
