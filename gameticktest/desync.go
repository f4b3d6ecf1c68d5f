package gameticktest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/match"
)

// A Desync is the error of [FindDesync] and [FindDesyncIn]. It describes the first place at which a
// game depends on more than its inputs.
type Desync struct {
	Tick int64 // the game tick

	// Task names the task that caused the difference. If Task is empty, the cause is the creature in
	// Creature. If Creature is nil too, the cause is a hook.
	Task     string
	Creature *gametick.CreatureID
	// Reason is a sentence that says which code did what.
	Reason string
	// Field is the path to the place in the world or the snapshot that differed, such as
	// ".Units[3].HP". Field is empty if no such place was found.
	Field string
}

// Error returns the game tick and the reason. It adds Field if Field names a field of a struct.
func (d *Desync) Error() string {
	text := fmt.Sprintf("gameticktest: game tick %d: %s", d.Tick, d.Reason)
	if strings.Contains(d.Field, ".") {
		text += ", at " + d.Field
	}
	return text
}

// An Attach prepares a game for [FindDesync], by changing game and cfg. Your build function calls it
// once, just before gametick.New or match.New.
//
// world is a pointer to the data that the game's tasks change. That data must not lead to the loop. If
// world is nil, FindDesync cannot name the task that causes a difference.
type Attach[W, E any] func(game *gametick.Game[W, E], cfg *gametick.Config, world any)

// Driven is a *gametick.Loop or a *match.Match.
type Driven interface {
	comparable
	driven
}

// FindDesync checks that a game depends only on its inputs. It plays the given number of game ticks
// twenty times on fake time, with different orders of turns, workers, pacings and stalls. It returns
// nil if all plays agree. Otherwise it returns a [*Desync] for the first game tick in which the plays
// differ, or in which the game changes a snapshot. For a match that has been recorded, [FindDesyncIn]
// finds more.
//
// FindDesync calls build for each play. build makes a fresh loop or match, with the same start and the
// same inputs each time, and calls its [Attach] argument just before gametick.New or match.New.
//
// Values are compared in depth, unexported fields included, or by the match's Codec if there is one. No
// turn is lost to debt, and the errors of tasks are ignored. If a Timeout is set, a turn that does not
// end is reported too. The work of Go gets up to a second between two game ticks, so that its task runs
// in the next game tick in every play.
func FindDesync[W, E any, L Driven](gameTicks int, build func(Attach[W, E]) (L, error)) error {
	if gameTicks < 1 || build == nil {
		return fmt.Errorf("gameticktest: FindDesync needs a build function and 1 game tick or more, not %d", gameTicks)
	}
	rules := new(matchRules[W])
	f := finder[W, E]{rules: rules, build: func(attach Attach[W, E], _ setting) (driven, error) {
		loop, err := build(attach)
		if loop == *new(L) {
			return nil, err
		}
		if m, isMatch := any(loop).(interface{ Codec() match.Codec[W] }); isMatch && m.Codec() != nil {
			rules.codec, rules.clones = m.Codec(), true
		}
		return loop, err
	}}
	err := f.findHang(gameTicks)
	if err == nil {
		f.want, err = f.play(settings[0], gameTicks, probe{})
	}
	if err != nil {
		return err
	}
	return f.find(min(gameTicks, len(f.want.ticks)))
}

type finder[W, E any] struct {
	build   func(Attach[W, E], setting) (driven, error)
	rules   *matchRules[W] // They are known once build has returned. A loop's are zero.
	replays bool           // The finder plays a recording.
	want    *trace         // the first play
}

// findHang comes first, since it can name the creature. The other plays have no Timeout to end a turn.
func (f finder[W, E]) findHang(gameTicks int) error {
	var hung *gametick.Fault
	for range 2 { // once may be a stall of the machine
		t, err := f.play(setting{workers: 1, timed: true}, gameTicks, probe{})
		if err != nil || t.timedOut == nil {
			return err
		}
		hung = t.timedOut
	}
	return &Desync{Tick: hung.Tick.Game, Creature: &hung.ID, Reason: fmt.Sprintf("creature %d ran until its Timeout", hung.ID)}
}

// find holds a play under each setting against the first.
func (f finder[W, E]) find(gameTicks int) error {
	var found error
	// With workers, a creature that changes its snapshot would be a data race.
	if at := slices.IndexFunc(f.want.ticks, func(t tickTrace) bool { return t.changedSnapshot }); at >= 0 {
		gameTicks = at
		found = f.blame(f.want.ticks[at].game, "changed the snapshot", settings[0], probe{tick: at, of: theSnapshot, markAt: 1})
		f.nameField(found, at, settings[0], at+1, func(a, b *trace) string {
			if a.snapshot == nil || a.mutable {
				return "" // tasks change this one too
			}
			return f.difference(a.snapshot, b.snapshotBefore)
		})
	}
	for _, s := range settings[1:] {
		got, err := f.play(s, gameTicks, probe{})
		if err != nil {
			return err
		}
		for at := range min(gameTicks, len(got.ticks)) {
			if desync := f.compare(at, &f.want.ticks[at], &got.ticks[at], s); desync != nil {
				found, gameTicks = desync, at
				f.nameField(found, at+1, s, at+1, f.differentField)
				break
			}
		}
	}
	return found
}

func (f finder[W, E]) differentField(a, b *trace) string {
	return cmp.Or(f.difference(a.world, b.world), f.difference(a.snapshot, b.snapshot))
}

func (f finder[W, E]) difference(a, b any) string {
	return deep.Difference(f.rules.asLoaded(a), f.rules.asLoaded(b))
}

// nameField plays the given numbers of game ticks under the first setting and under another, and
// looks at what they have left.
func (f finder[W, E]) nameField(found error, gameTicks int, other setting, otherTicks int, look func(a, b *trace) string) {
	var d *Desync
	other.poll = false // a Poll may play on
	for try := 0; try < 5 && errors.As(found, &d) && d.Field == ""; try++ {
		a, errA := f.play(settings[0], gameTicks, probe{})
		b, errB := f.play(other, otherTicks, probe{})
		if errA == nil && errB == nil {
			d.Field = look(a, b)
		}
	}
}

// compare goes through a game tick in the order of its phases.
func (f finder[W, E]) compare(at int, want, got *tickTrace, s setting) error {
	hook := func(reason string) error { return &Desync{Tick: want.game, Reason: reason} }
	faulted := inOnlyOne(want.faults, got.faults)
	switch {
	case want.held != got.held:
		return hook("the world was held in only one play")
	case want.afterBegin != got.afterBegin:
		return hook("the world differed after Begin")
	case !slices.Equal(want.events, got.events):
		id := firstDifferentSender(want.events, got.events)
		return &Desync{Tick: want.game, Creature: &id, Reason: fmt.Sprintf("creature %d emitted different events", id)}
	case len(faulted) > 0:
		return &Desync{Tick: want.game, Creature: &faulted[0], Reason: fmt.Sprintf("creature %d had a fault in only one play", faulted[0])}
	case want.afterRollUp != got.afterRollUp || !slices.Equal(want.tasks, got.tasks):
		return hook("RollUp, or a callback before it, did something different")
	case want.afterTasks != got.afterTasks:
		return f.findTask(at, want, s)
	case want.published != got.published:
		return hook("Publish returned a different snapshot")
	}
	return nil
}

// inOnlyOne returns, sorted, the IDs that are in a or b and not in both.
func inOnlyOne(a, b []gametick.CreatureID) []gametick.CreatureID {
	count := map[gametick.CreatureID]int{}
	for _, id := range a {
		count[id]++
	}
	for _, id := range b {
		count[id]--
	}
	maps.DeleteFunc(count, func(_ gametick.CreatureID, n int) bool { return n == 0 })
	return slices.Sorted(maps.Keys(count))
}

func firstDifferentSender(a, b []event) gametick.CreatureID {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	// If the senders differ there, one of them has more events than in the other play.
	count := func(events []event, of event) (n int) {
		for _, e := range events {
			if e.from == of.from {
				n++
			}
		}
		return n
	}
	if same == len(a) || same < len(b) && count(a, a[same]) == count(b, a[same]) {
		return b[same].from
	}
	return a[same].from
}

// findTask plays a game tick again under two settings, and looks at the world
// after every step. A fault that is random may need several tries to show.
func (f finder[W, E]) findTask(at int, want *tickTrace, other setting) error {
	const reason = "gave a different result"
	look := probe{tick: at, of: theWorld}
	for range 20 {
		a, errA := f.play(settings[0], at+1, look)
		b, errB := f.play(other, at+1, look)
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		same := 0
		for same < min(len(a.states), len(b.states)) && a.states[same] == b.states[same] {
			same++
		}
		if same == 0 || slices.Equal(a.states, b.states) {
			continue
		}
		// The next change may be another task's in each play. The earlier one is the cause.
		look.markAt = same
		var first *Desync
		for _, s := range []setting{settings[0], other} {
			var d *Desync
			if err := f.blame(want.game, reason, s, look); !errors.As(err, &d) {
				return err
			}
			if d.Task != "" && (first == nil || slices.Index(want.tasks, d.Task) < slices.Index(want.tasks, first.Task)) {
				first = d
			}
		}
		if first != nil {
			return first
		}
		look.markAt = 0
	}
	return &Desync{Tick: want.game, Reason: "a task " + reason + ", but not again"}
}

// blame plays with a probe that marks a change, and asks Stats who was marked.
func (f finder[W, E]) blame(game int64, what string, s setting, p probe) error {
	t, err := f.play(s, p.tick+1, p)
	switch {
	case err != nil:
		return err
	case t.stats.Costliest.CreatureTime >= mark:
		id := t.stats.Costliest.Creature
		return &Desync{Tick: game, Creature: &id, Reason: fmt.Sprintf("creature %d %s", id, what)}
	case t.stats.LongestStepTime >= mark:
		return &Desync{Tick: game, Task: t.stats.LongestStep, Reason: fmt.Sprintf("task %q %s", t.stats.LongestStep, what)}
	}
	return &Desync{Tick: game, Reason: "a hook or a callback " + what}
}
