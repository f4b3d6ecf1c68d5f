package match

import (
	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// A driver returns one of these errors at the end of a replay. A replay can also end with a
// [*DesyncError], or with an error that names a damaged line.
var (
	// ErrEnd says that the whole recording has been played.
	ErrEnd = history.ErrEnd
	// ErrCut is wrapped, with the line's number, when a file stops before its end, as after a crash.
	// Every complete game tick before that line has been played. [Match.Waiting] returns the inputs
	// that were accepted and not applied.
	ErrCut = format.ErrCut
)

// Replay returns a match that plays a recording. Drive it like any other match. The replay has the same
// worlds, lost turns and timeouts as the recorded game, with any workers, pacing and speed. It does not
// wait for the timeouts.
//
// The recording supplies Game.Initial, Config.FirstTick, Config.Shuffle and the creatures. The game's
// rules, Config.Owner and Config.Limits must be as they were. Replay fails if it can tell that they are
// not, and if Game.SetWorld is nil.
//
// At the end of the recording, the drivers return [ErrEnd] or [ErrCut]. They return a [*DesyncError]
// after the first game tick whose checksum differs from the recording's.
//
// A spectator can replay a recording that is still being written. Run and Poll start no game tick while
// the reader's Read is waiting, as it does for a pipe or a connection. A file that is still growing
// returns io.EOF instead, which ends the replay. So wrap such a file in a reader that waits at the
// file's end.
func Replay[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	return build(game, func(g core.Game) (*core.Match, error) { return core.Replay(f.untyped(), g, cfg) })
}

// GoLive lets a match play on with its own inputs. It has three uses:
//
//   - It ends a replay at the present game tick, also after the replay has stopped. The inputs that
//     had been accepted by then are still applied.
//   - It accepts the recovered world after [Match.Persist] has returned a [*DesyncError]. GoLive then
//     copies the old file to a name that the match never removes, and does the rest of Persist. If
//     that fails, GoLive can be called again.
//   - After a failed Join has left the match standing still, it lets the match play on alone.
//
// GoLive also lifts the horizon of SetHorizon. It does nothing else to a match that is live. It fails
// with [ErrMidTick] while a game tick is in progress.
//
// A Run that has already met the end of the recording still returns, and you can call Run again.
// Creatures' debts are exact if the replay ends at a keyframe, or at the end of a complete recording.
// Elsewhere they may be lower than in the recorded game.
func (m *handle) GoLive() (err error) { return m.core.GoLive() }

// GoTo seeks in a replay, or rewinds a live match. Afterwards, Latest and the frames show the snapshot
// that the given game tick published. A game tick outside [Match.Span] means the nearer end of the
// span. A driver does the work, also in a pause, and the channel then gets one error or nil.
//
// GoTo goes to the nearest checkpoint and plays the log from there. Meanwhile, frames go on showing
// what they showed before the GoTo, but Latest moves. The hooks, tasks and Config.OnFault run again,
// with [Match.Live] false, and their calls to Pause and Resume are ignored.
//
// A rewind forgets the inputs that were accepted after the given game tick. [Match.Record] says what a
// rewind does to a recording.
//
// GoTo fails:
//
//   - if Game.SetWorld is nil;
//   - if it has to go back in a live match whose Game.Keyframes is 0;
//   - if it has to go back beyond the keyframes in memory, in a replay whose reader cannot seek, such
//     as a gzip reader;
//   - in lockstep, until the lockstep has stopped or every other peer has been dropped;
//   - if a checkpoint or the log is damaged. The error then names the line, and the match stays where
//     it was.
//
// A second GoTo cancels the first if the first has not arrived, and no save, Reload or Join was asked
// for between the two. The first GoTo's error then wraps context.Canceled.
func (m *handle) GoTo(tick int64) <-chan error { return m.core.GoTo(tick) }

// Seeking reports whether a GoTo has not arrived yet, a Join is catching up, or Persist is recovering.
// Game ticks rush by at those times. To have sound in replays but not in seeks, play a sound only while
// Seeking is false. For other effects, use [Match.Live].
func (m *handle) Seeking() bool { return m.core.Seeking() }

// Span returns the first and the last game tick that GoTo can go to, as for a seek bar. In a replay,
// last grows as more of the file is read. first may be the game tick before the match's start, which
// stands for the snapshot that the match began with.
func (m *handle) Span() (first, last int64) { return m.core.Span() }
