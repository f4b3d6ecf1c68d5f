package match

import (
	"cmp"
	"io"
	"reflect"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/reshuffle"
	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

// ErrMidTick is returned by Save, Record and GoLive while a game tick is in progress, which is from the
// game tick's start to the end of its Publish. They also return it during a Reload or a GoTo. SaveFile,
// SaveSoon and RecordSoon work at any moment.
var ErrMidTick = core.ErrMidTick

// ErrRecording is wrapped by the error that says that a recording, or the file of a kept match, has
// stopped. These are the causes:
//
//   - The writer has failed, or has fallen too far behind.
//   - A snapshot has no checksum.
//   - The game was changed from outside, without an input.
//   - The recording of [Match.Record] cannot follow a rewind or a Reload.
//
// One driver call returns the error for the recording of Record, and Close returns it again. The game
// can go on without a recording, or after another call of Record. What has been written can be
// replayed.
//
// In a kept match, one driver call returns the error too, and the match tries to begin a new file by
// itself.
var ErrRecording = record.ErrStopped

// A Codec stores snapshots in place of encoding/json, in saves, keyframes and joins. Package graph has
// a Codec for nearly any Go value. A Codec's methods must be safe for concurrent use.
//
// Checksum must give the same result on every machine. It must also give the same result for a snapshot
// and for what Unmarshal makes of that snapshot's bytes. The match refuses a save that comes back with
// another checksum, and a save of more than 48 MiB.
//
// If a Codec also has a method Clone(W) W and Game.Clone is nil, the match copies snapshots with that
// method.
type Codec[W any] interface {
	Marshal(W) ([]byte, error)
	Unmarshal([]byte) (W, error)
	Checksum(W) uint64
}

// A File is a recording or a save whose start [Open] has read. Give the File to [Load], [Replay] or
// [Match.Reload]. A File can be used only once.
type File[W any] struct {
	// Snapshot is the snapshot from which the match starts.
	Snapshot W
	// Version is the Game.Version that wrote the file.
	Version string

	opened *history.File
}

// Open reads the start of a recording or a save. W is the game's snapshot type. If the game has a
// Game.Codec, use [OpenWith].
//
// An error names the line that is wrong. A stored field that W does not have is an error, because the
// field's value would be lost.
//
// The rest of the file is read later, as it is needed, and possibly on other goroutines. So r must stay
// open until Load has returned, until Reload has answered, or until the replay is closed.
func Open[W any](r io.Reader) (*File[W], error) { return OpenWith[W](r, nil) }

// OpenWith is [Open] for a game with a [Codec]. It also reads the JSON saves that the game made before
// it had a Codec.
func OpenWith[W any](r io.Reader, c Codec[W]) (*File[W], error) {
	r, shuffle := reshuffle.Unwrap(r)
	opened, err := history.Open(r, history.Types{Snapshot: reflect.TypeFor[W](), Codec: untypedCodec(c)})
	if err != nil {
		return nil, err
	}
	opened.Shuffle = cmp.Or(shuffle, opened.Shuffle)
	f := &File[W]{Snapshot: snapshotOf[W](opened.Snapshot), Version: opened.GameVersion(), opened: opened}
	opened.Snapshot = nil // f.Snapshot takes its place
	return f, nil
}

// Load returns a new match that goes on from a save. To load a save into a match that is running, use
// [Match.Reload].
//
// The save supplies Game.Initial, Config.FirstTick, Config.Shuffle and the creatures. Everything else
// in game and cfg should be as it was when the save was made.
//
// Load fails if Game.SetWorld is nil, or if the save has creatures and Game.Creature is nil. A save of
// another Version goes through Game.Migrate, or is refused.
func Load[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	return build(game, func(g core.Game) (*core.Match, error) { return core.Load(f.untyped(), g, cfg) })
}

// Reload puts a save into the running match, as a quick-load key does. It may be called at any moment.
// A driver does the work, and the channel then gets one error or nil. The rest of the file is read on
// another goroutine, so the file's reader must stay open until then.
//
// The old creatures get Config.OnRemove, the match calls Game.SetWorld and Game.Creature, and frames
// show the save at once. The driver goes on running, and the speed and a pause stay as they are.
//
// If the file cannot be loaded, nothing changes. In lockstep, Reload is refused until the lockstep has
// stopped or every other peer has been dropped. Reload then ends the lockstep.
//
// Reload turns a replay into a live match. It ends all recordings, and each is complete up to that
// point. For the recording of [Match.Record], one driver call and Close then return [ErrRecording].
func (m *Match[W, E, I]) Reload(f *File[W]) <-chan error { return m.core.Reload(f.untyped()) }

// SaveSoon writes a save to w. To save to a file, use [Match.SaveFile]. SaveSoon may be called at any
// moment, and changes neither the game nor its pace. The channel gets one error or nil when the save is
// over.
//
// The save holds all that [Load] or [Match.Reload] needs: the snapshot, the next game tick's number,
// the scheduled and waiting inputs, and the creatures with their owners, debts and sleep.
//
// A driver takes the checkpoint as soon as no game tick is in progress, and Close takes it at the
// latest. The save then waits for the values of the jobs of Compute. If the match is paused, the game
// tick in progress and those jobs go on for the save. Another goroutine encodes the checkpoint, and
// calls w.Write once.
//
// If anything would be lost, nothing is written and the error says what: the snapshot would not come
// back equal, for example, or has over 64 MiB of JSON. If the save fails and nobody has read its
// channel, Close returns the error too.
func (m *handle) SaveSoon(w io.Writer) <-chan error { return m.core.SaveSoon(w) }

// SaveFile saves the match to the file at path, at any moment, as [Match.SaveSoon] describes. The
// channel gets nil once the save would survive a power cut, or else an error.
//
// SaveFile replaces an old file in one step or not at all, so a failure or a crash leaves the old save
// whole. If two saves to one path overlap, the file ends up with the later save.
//
// The file's folder must exist. SaveFile follows symbolic links, and keeps the old file's permissions.
// On Windows, a file that is read-only or that another program has open cannot be replaced, and
// SaveFile fails after trying for two seconds.
func (m *handle) SaveFile(path string) <-chan error { return m.core.SaveFile(path) }

// RecordSoon starts a recording of a match that is already running. The recording starts with the
// checkpoint that [Match.SaveSoon] would take, and goes on as [Match.Record] describes. Any number of
// these recordings may run at once, for example one for each spectator.
//
// The channel gets one value when the recording ends, which is nil if the recording is complete. A
// rewind, a Reload and Close end the recording without an error. If the recording fails, the other
// recordings and the drivers go on.
//
// If the recording has failed because w was too slow, the last call of w.Write may still be running
// after the channel has its value. So if w must not be used later, as with an http.ResponseWriter,
// record to an io.Pipe and copy from the pipe.
func (m *handle) RecordSoon(w io.Writer) <-chan error { return m.core.RecordSoon(w) }

// Save writes a save to w, and returns when the save is written. It encodes and writes on the caller's
// goroutine, so it suits tests and games that can wait. Other games use [Match.SaveFile] or
// [Match.SaveSoon].
//
// Save fails with [ErrMidTick] while a game tick is in progress. It also fails while a job of Compute
// has not ended, and for the same reasons as SaveSoon.
func (m *handle) Save(w io.Writer) error { return m.core.Save(w) }

// Record starts a recording, which [Replay] can play. Call Record before the first game tick to record
// a match from its start. For a match that is running, use [Match.RecordSoon].
//
// The recording starts with a save. After that it has each input as the input is accepted, and the
// verdicts and the checksum of each game tick. Another goroutine does the writing, within 10 ms of each
// game tick's Publish. Close ends the recording, and does not close w.
//
// Record fails where [Match.Save] would, and while an earlier recording of Record is running. If w
// fails later, or falls 10 seconds or 64 MiB behind, the recording stops, and one driver call returns
// [ErrRecording].
//
// If w can seek and truncate, as an *os.File can, a rewind cuts the recording back and the recording
// goes on. The recording then holds the game as it finally went. A rewind to before the recording's
// start begins the recording anew. With any other writer, a rewind ends the recording with
// ErrRecording, and the recording is complete up to that point. A Reload or a Join does the same with
// any writer.
func (m *handle) Record(w io.Writer) error { return m.core.Record(w) }
