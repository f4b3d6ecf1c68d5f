package match

import (
	"cmp"
	"fmt"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/history"
)

// A ScheduleOption is an option of [Match.Schedule]: [Every], [For] or [Key]. The zero value does nothing.
type ScheduleOption struct{ options core.Options }

// Every makes a scheduled value repeat. The value is due again n game ticks after each time, until it
// is cancelled or its creature is removed. An n below 1 counts as 1. Game.Apply gets a fresh copy of
// the value each time. An error of the task does not end the repeats.
func Every(n int) ScheduleOption { return ScheduleOption{core.Options{Every: &n}} }

// For ties a scheduled value to the creature that has this ID now. When Remove or a fault removes that
// creature, the value is dropped, and its task starts no further step. A value may be tied to several
// creatures. Schedule fails if no creature has the ID.
func For(id gametick.CreatureID) ScheduleOption {
	return ScheduleOption{core.Options{For: []gametick.CreatureID{id}}}
}

// Key names a scheduled value, so that [Match.Cancel] can drop the value. The new value replaces any
// value that is waiting under the same key. Schedule fails unless the key is from 1 to 1,024 bytes of
// UTF-8.
//
// A value counts as waiting until the first step of its task. After that step, a replacement or a
// Cancel only ends the value's repeats.
func Key(key string) ScheduleOption { return ScheduleOption{core.Options{Key: &key}} }

// Schedule sets a timer that survives a save and a crash. The value is applied n game ticks after the
// game tick that began last, ahead of the inputs that were sent for that later game tick. An n below 1
// counts as 1. Values that are due together are applied in the order in which they were set. A
// repeating value is set again at the start of each game tick in which it is due, so it comes before
// the values that the tasks of that game tick set.
//
// Call Schedule from inside the game, as in an input's task, and not from Render or a background task.
// You can also call it to set up a new game, before Record, Persist and the first game tick.
//
// Schedule fails from outside the game, because a replay would not repeat the call. It refuses a value
// that Send would refuse, and fails with gametick.ErrInboxFull if 1,048,576 values are scheduled.
//
// Other goroutines must use Send. While the game's code is running, the match cannot tell another
// goroutine's Schedule from the game's own. It accepts such a call, and replays and recoveries then
// lack the value.
func (m *Match[W, E, I]) Schedule(n int, value I, options ...ScheduleOption) error {
	return m.core.Schedule(n, &value, merged(options))
}

func merged(options []ScheduleOption) (all core.Options) {
	for _, o := range options {
		all = core.Options{Every: cmp.Or(o.options.Every, all.Every), Key: cmp.Or(o.options.Key, all.Key), For: append(all.For, o.options.For...)}
	}
	return all
}

// Cancel drops the value that was scheduled with this [Key]. An unknown key is no error. Call Cancel
// where you may call [Match.Schedule]; it fails anywhere else.
func (m *handle) Cancel(key string) error { return m.core.Cancel(key) }

// Compute schedules a value that takes a long time to find, such as a path. The function work runs in
// spare time, and its result is applied n game ticks later, as if it had been given to
// [Match.Schedule]. The name appears in statistics and errors. Call Compute where you may call
// Schedule.
//
// work must read only data that does not change. It should call yield often, and must return once yield
// returns false, as a [gametick.Coroutine] does. A save waits for work to end, and stores the value.
//
// If Schedule would refuse the value, a task fails with that error when the value is due. If
// Config.OnTaskError is set, a panic in work is reported in the same way. No save can be made until
// then, because the save would lack the error.
func (m *Match[W, E, I]) Compute(n int, name string, work func(yield func() bool) I) error {
	if work == nil {
		return fmt.Errorf("match: Compute(%q) with a nil function", name)
	}
	return m.core.Compute(n, name, func(yield func() bool) history.Value {
		value := work(yield)
		return &value
	})
}
