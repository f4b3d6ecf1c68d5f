package match

import (
	"github.com/gametick/gametick"
)

// This file has the methods that a Match shares with a gametick.Loop, other than the drivers.

// controls are the methods of the loop that a Match passes on.
type controls interface {
	Wake(gametick.CreatureID)
	Held() bool
	Pause()
	Resume()
	Step()
	Paused() bool
	SetSpeed(float64) error
	Speed() float64
	For(gametick.CreatureID, gametick.Task) gametick.Task
	Background(gametick.Task) (cancel func())
	LatestTick() int64
	MidTick() (started, working bool)
	Ledger() (gametick.Ledger, error)
}

// Add adds a creature from the next game tick on, as [gametick.Loop.Add] does. Call Add to set up a new
// game, or from inside the game, as in an input's task.
//
// From outside the game, Add fails once Record, Persist or a replay has begun, or once a lockstep has
// played a game tick. A replay or a peer would lack the creature.
//
// Other goroutines must use Send, and let the input's task call Add. While a hook or a task is running,
// the match cannot tell another goroutine's Add from the game's own. It accepts such a call, and a
// desync follows.
func (m *Match[W, E, I]) Add(id gametick.CreatureID, c gametick.Creature[W, E]) error {
	return m.core.Add(func() error { return m.loop.Add(id, m.metered(c)) })
}

// Remove removes a creature from the next game tick on, as [gametick.Loop.Remove] does. Call Remove
// from inside the game, as in an input's task.
//
// The log cannot hold a call from outside the game. So such a call stops the recordings with
// [ErrRecording], and GoTo cannot go back to before the call. If a GoTo or a Reload has been asked for,
// a call from outside takes effect after that GoTo or Reload.
func (m *handle) Remove(id gametick.CreatureID) { m.core.Remove(id) }

// Wake gives a sleeping creature a turn in the next game tick, as [gametick.Loop.Wake] does. Call Wake
// from inside the game, as in an input's task. From outside the game, Wake stops the recordings with
// [ErrRecording], as [Match.Remove] describes.
func (m *handle) Wake(id gametick.CreatureID) {
	m.core.TrackChange("Wake", func() { m.controls.Wake(id) })
}

// Hold stops or restarts the creatures and timers while inputs go on, as [gametick.Loop.Hold] does.
// Call Hold in an input's task, so that saves, recordings and peers all agree on the hold. From outside
// the game, Hold stops the recordings with [ErrRecording], as [Match.Remove] describes.
//
// A held game tick applies the inputs that were sent. The delays of Schedule and Compute do not count
// held game ticks. SendAt names a game tick by its number, so a hold does not put its input off.
func (m *handle) Hold(on bool) { m.core.Hold(on) }

// Held reports whether the game tick in progress is held. Between two game ticks, it reports on the
// next one.
func (m *handle) Held() bool { return m.controls.Held() }

// Pause stops this match's game ticks until Resume, as [gametick.Loop.Pause] does. No file or peer
// learns of the pause. To stop the world for every peer and spectator, use [Match.Hold].
//
// While a seek, a recovery or a Join plays game ticks again, the match ignores calls to Pause, Resume
// and Step from the game's hooks and tasks, except for those from Render.
func (m *handle) Pause() { m.core.ChangePause(m.controls.Pause) }

// Resume ends a pause, as [gametick.Loop.Resume] does.
func (m *handle) Resume() { m.core.ChangePause(m.controls.Resume) }

// Step lets a paused match finish one more game tick, as [gametick.Loop.Step] does.
func (m *handle) Step() { m.core.ChangePause(m.controls.Step) }

// Paused reports whether the match is paused.
func (m *handle) Paused() bool { return m.controls.Paused() }

// SetSpeed makes game ticks come x times as fast, as [gametick.Loop.SetSpeed] does. No file or peer
// learns of the speed.
func (m *handle) SetSpeed(x float64) error { return m.controls.SetSpeed(x) }

// Speed returns the speed that SetSpeed has set.
func (m *handle) Speed() float64 { return m.controls.Speed() }

// For ties a task to a creature, as [gametick.Loop.For] does. Use it for the tasks that Apply and
// RollUp return, and for background tasks. To tie a scheduled value to a creature, use the option
// [For].
func (m *handle) For(id gametick.CreatureID, t gametick.Task) gametick.Task {
	return m.controls.For(id, t)
}

// Background runs a task in spare time, as [gametick.Loop.Background] does. A background task must not
// change the world. No save holds the task, and it goes on through a Reload or a GoTo.
func (m *handle) Background(t gametick.Task) (cancel func()) { return m.controls.Background(t) }

// Frame returns the two snapshots to draw and how to blend them, as [gametick.Loop.Frame] does. During
// a GoTo, Frame returns a clone of the frame from before the GoTo.
func (m *Match[W, E, I]) Frame() gametick.Frame[W] {
	if frozen := m.core.Picture(); frozen != nil {
		return *frozen.(*gametick.Frame[W])
	}
	return m.pictureOr(m.loop.Frame()) // a GoTo may have begun to move meanwhile
}

// Latest returns the snapshot that Publish returned last, without copying it. If the world changes in
// place, only the driving goroutine may read that snapshot, and other goroutines ask with [Match.Call].
func (m *Match[W, E, I]) Latest() W { return m.loop.Latest() }

// LatestTick returns the number of the game tick that published [Match.Latest].
func (m *handle) LatestTick() int64 { return m.controls.LatestTick() }

// MidTick reports whether a game tick is in progress, as [gametick.Loop.MidTick] does.
func (m *handle) MidTick() (started, working bool) { return m.controls.MidTick() }

// Ledger returns the debt, time used and sleep of each creature and owner, as [gametick.Loop.Ledger]
// does.
func (m *handle) Ledger() (gametick.Ledger, error) { return m.controls.Ledger() }

// SetHorizon sets the last game tick that may start, as [gametick.Loop.SetHorizon] does. GoTo ignores
// the horizon.
func (m *handle) SetHorizon(game int64) { m.core.SetHorizon(game) }

// Stats returns the loop's statistics, as [gametick.Loop.Stats] does. Stats.Inbox also counts the
// inputs of [Match.Waiting]. While the match takes a checksum, Stats.Running is "Checksum", and
// Config.OnSpan gets a Span of that name.
func (m *handle) Stats() gametick.Stats { return m.core.Stats() }
