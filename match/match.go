package match

import (
	"context"
	"fmt"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/core"
)

// A Game is a gametick.Game that also takes inputs. W is the type of its snapshots, E the type of its
// creatures' events, and I the type of its inputs. A game without creatures uses struct{} for E.
//
// Publish and Apply are required, and nearly every game needs SetWorld. The other fields are optional.
//
// The world may change in place, in whole or in part, because the match makes its own copy of each
// snapshot that it stores.
type Game[W, E, I any] struct {
	gametick.Game[W, E]

	// Apply turns an input into the task that carries the input out. Apply is required.
	//
	// The tasks of a game tick's inputs run before the tasks that RollUp returns. Apply may be called
	// before the earlier inputs' tasks have run, so read the world in the task, and not in Apply
	// itself.
	Apply func(Input[I]) gametick.Task
	// Creature returns the function of the creature with the given ID. A checkpoint holds no code, so
	// the match calls Creature once for each creature when it starts from a checkpoint. The calls come
	// after SetWorld, and by rising ID if the checkpoint is from a file. Creature is required if the
	// checkpoint has a creature.
	Creature func(gametick.CreatureID) gametick.Creature[W, E]
	// Presence lets a game in lockstep learn who is playing. It returns the input that means "this peer
	// now plays", or "this peer no longer plays". Presence must depend only on its arguments. If
	// Presence is nil, the game is not told.
	//
	// Every peer applies that input in the same game tick, with Input.Peer set to -1. A peer's own
	// inputs all come between its arrival and its departure. When a lockstep starts, the game gets one
	// such input for each peer number in order, also for the numbers that nobody uses. Those inputs
	// come in the first game tick that Send can reach.
	//
	// Inputs that were waiting in a save are applied whoever plays now, because they belong to the
	// lockstep that sent them. No departure is announced when a lockstep ends, or when its save is
	// loaded for one player.
	Presence func(peer int, plays bool) I
	// Checksum returns a hash of a snapshot, by which the match notices that a replay, a recovery or a
	// peer has come out differently. Set it only if the default is too slow for your world.
	//
	// If Checksum is nil, the match uses the Codec's checksum. Without a Codec, the match walks the
	// whole snapshot, unexported fields included. For a type that has an Equal method, the walk counts
	// only what JSON stores.
	//
	// The checksum is taken after every Publish while the match is recorded, replayed or played in
	// lockstep. If the match is only kept, the checksum is taken after each game tick that has an input
	// from Send or Call, and once a second besides.
	Checksum func(W) uint64
	// Codec stores snapshots. If Codec is nil, snapshots are stored as JSON. Inputs are always stored
	// as JSON.
	Codec Codec[W]

	// SetWorld makes a snapshot the game's world: it assigns the snapshot to the variable that your
	// tasks change. The game may keep the snapshot and change it in place.
	//
	// The match calls SetWorld whenever it starts from a snapshot. New calls it with Initial. Load,
	// Replay, Reload, GoTo, Join and Persist fail if SetWorld is nil.
	SetWorld func(W)
	// Clone returns a deep copy of a snapshot. The match calls Clone between two game ticks, for each
	// save, keyframe and seek. Most games leave Clone nil. A large game whose snapshots never change
	// can save time with a Clone that returns its argument.
	//
	// If Clone is nil, the match uses the Codec's Clone method if there is one, and otherwise the
	// Codec's Marshal and Unmarshal. Without a Codec, the match copies plain data directly, and copies
	// a type that marshals itself through that type's marshaler. If such a copy fails, the save or the
	// GoTo returns the error. If the copy was for a keyframe, one driver call returns the error.
	Clone func(W) W
	// Version names the version of your game's rules and data. A recording or a peer with another
	// Version is refused, unless one of the two Versions is empty. A save or a kept folder with another
	// Version goes through Migrate.
	Version string
	// Migrate converts the snapshot of a save or a kept folder that another Version has written. Its
	// first argument is that other Version, which may be empty, or newer than this one. If Migrate is
	// nil, a file of another Version is refused, unless one of the two Versions is empty.
	//
	// If Migrate returns an error, then Load, Reload or Persist returns that error, and nothing has
	// changed.
	//
	// Upgrade a kept folder only after the old Version has closed it. After a crash, Migrate gets the
	// folder's last checkpoint, and the inputs after that checkpoint are played by the new rules. If
	// the result differs, [Match.Persist] returns a [*DesyncError]. Then close the match, and let the
	// old Version open and close the folder first.
	//
	// The snapshot is decoded into W before Migrate gets it, and a stored field that W lacks is an
	// error. So to change a field's type, add a field with a new name. To remove a field, tag it
	// `json:",omitzero"` and let Migrate set it to zero. You can delete the field once no stored file
	// has it. With package graph, the field must stay in W.
	//
	// Migrate can change only the snapshot. To give an old world a new creature or timer, use an input,
	// as [Match.Persist] describes. Inputs are not migrated, and Replay and Join never call Migrate.
	Migrate func(version string, snapshot W) (W, error)
	// Keyframes lets [Match.GoTo] rewind. It is the number of game ticks between the checkpoints that
	// the match holds in memory. The match holds the last 64, so a rewind reaches about 64 times
	// Keyframes game ticks back. With 0 there are no such checkpoints, and a live match cannot go back.
	Keyframes int
	// FileKeyframes is the number of game ticks between the checkpoints in a recording, and the number
	// of game ticks in each file of a kept folder. 0 means the value of Keyframes. If both are 0, a
	// recording has only its first checkpoint, and each file of a kept folder has 1,000 game ticks.
	FileKeyframes int
	// MaxInput is the largest size of an input's JSON, in bytes, up to 32 MiB. 0 means 8 KiB.
	MaxInput int
}

// A Match is a game loop whose inputs are values, so that it can be saved, recorded and played in
// lockstep. Make a Match with [New], [Load] or [Replay].
//
// The drivers are Run, Poll, EngineTick, GameTick and Close, as for a [gametick.Loop], and only one
// driver runs at a time. The drivers also return the errors that stop a replay, a lockstep or a
// recording. Persist runs as a driver too. All other methods are safe for concurrent use, but once the
// game has started, call Add, Remove, Wake, Hold, Schedule, Cancel and Compute only from inside the
// game. The package comment says which code is inside.
//
// SaveFile, SaveSoon, RecordSoon, Reload, GoTo and Join never wait. Each returns a channel that later
// gets one error or nil. A driver does their work, so that work waits while no driver runs. A hook or a
// task that waited for the channel would hang the game.
type Match[W, E, I any] struct {
	handle
	loop  *gametick.Loop[W, E]
	codec Codec[W]
}

// Codec returns Game.Codec. Package gameticktest uses it to compare worlds as the game does.
func (m *Match[W, E, I]) Codec() Codec[W] { return m.codec }

// A handle has the methods of a Match that need no type parameters, so that Go compiles them only once.
type handle struct {
	core       *core.Match
	controls   controls
	hasQuantum bool
}

// A DesyncError says that a game tick's snapshot has another checksum than it has in the recording, in
// the kept folder or on a peer. The match then plays no further game tick. gameticktest.FindDesync
// looks for the cause.
//
// The error that says that another peer has dropped this peer also wraps a DesyncError.
type DesyncError struct {
	Tick int64 // the first game tick that differs
	Peer int   // the peer whose checksum differs, or -1 in a replay or a recovery
}

// Error names the game tick, and the peer if there is one.
func (e *DesyncError) Error() string {
	if e.Peer < 0 {
		return fmt.Sprintf("match: game tick %d differs from the recording", e.Tick)
	}
	return fmt.Sprintf("match: game tick %d differs from that of peer %d", e.Tick, e.Peer)
}

// New returns a match for a new game. No game tick runs until you call a driver. If game or cfg is not
// valid, the error names the field.
func New[W, E, I any](game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	return build(game, func(g core.Game) (*core.Match, error) { return core.New(g, &game.Initial, cfg) })
}

// Run plays game ticks in real time until ctx ends, as [gametick.Loop.Run] does. It returns the
// context's cause after a clean stop. Call [Match.Close] afterwards.
//
// Like the loop's Run, it returns early with the error of a task, unless Config.OnTaskError is set. It
// also returns early, with the reason, when a replay or a lockstep can go no further, when a recording
// or the kept folder cannot be written ([ErrRecording]), and when a keyframe could not be made. You can
// call Run again after any of these errors, except for the end of a replay or a lockstep.
//
// Before a panic leaves Run or any other driver, the driver waits for the log to be written.
func (m *handle) Run(ctx context.Context) (err error) { return m.core.Run(ctx) }

// Poll does the work that is due, for up to budget, as [gametick.Loop.Poll] does. Call it in each frame
// of an engine that owns the main loop. It can also return the errors that [Match.Run] describes.
func (m *handle) Poll(budget time.Duration) error { return m.core.Poll(budget) }

// EngineTick runs one engine tick at once, as [gametick.Loop.EngineTick] does. It can also return the
// errors that [Match.Run] describes. In a replay, EngineTick waits until the next game tick has been
// read.
func (m *handle) EngineTick() (report gametick.Report, err error) { return m.core.EngineTick() }

// GameTick runs one game tick at once, as [gametick.Loop.GameTick] does. Use it in tests. It can also
// return the errors that [Match.Run] describes.
//
// In a replay, GameTick waits until the next game tick has been read. The call that plays a recording's
// last game tick returns nil, and the call after that returns [ErrEnd].
//
// After a GoTo, or after a Reload from memory or a disk, one call of GameTick does the whole seek or
// load, and plays no further game tick.
func (m *handle) GameTick() error { return m.core.GameTick() }

// Close ends the match, and finishes its files. Call Close when Run has returned. Close does this, in
// order:
//
//   - It does what SaveFile, SaveSoon, Reload and GoTo have asked for. If a Reload or a GoTo is still
//     waiting for its io.Reader after ten seconds, that call gets gametick.ErrClosed.
//   - It closes the loop, as [gametick.Loop.Close] does.
//   - It ends the recordings, and waits up to ten seconds for each write.
//   - In a kept match, it leaves a save in the folder and unlocks the folder.
//
// Close returns [ErrRecording] if the recording of Record is not complete, or if a kept match is not
// completely on disk. Close also returns the error of a failed save whose channel nobody has read.
//
// Inputs that have not been applied stay in [Match.Waiting], and are in the recordings and the kept
// folder. A save, a Reload, a GoTo or a Join holds a goroutine until it has answered, so close any
// match that may have one under way.
func (m *handle) Close() error { return m.core.Close() }

// Live reports whether the game tick in progress is being played for the first time. Live is false in a
// replay, during a GoTo, while a Join catches up, and while [Match.Persist] recovers. Its value does
// not change during a game tick.
//
// Tasks run again in all of those cases. So a task should play a sound, send a message or write to a
// database only if Live is true.
//
// After a crash, a game tick that had not been synced is played again with Live true. So an effect that
// must happen only once, or that a crash must not undo, belongs after [Match.Call] or [Match.Sync] has
// returned.
func (m *handle) Live() bool { return m.core.Live() }

// Verdicts returns the lost turns and timeouts that a replay imposes on the game tick in progress. It
// returns nil in a live match. Few games need it.
//
// A replay does not start a turn that timed out in the recording. If that timeout also stopped other
// creatures, for example by killing a process that they share, call Verdicts in Begin, and stop those
// creatures as well.
func (m *handle) Verdicts() []gametick.Verdict { return m.core.Verdicts() }
