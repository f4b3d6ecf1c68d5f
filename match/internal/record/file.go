package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// ErrStopped is wrapped by the error of every recording that fails.
var ErrStopped = errors.New("match: the recording has stopped")

// These say how far a writer may fall behind.
const (
	maxWait    = 10 * time.Second
	maxBacklog = 64 << 20 // bytes, roughly

	// A longer time between two game ticks counts as this much, since it may be a pause or a
	// stop of the whole process, in which the writer was not slow.
	maxGap = time.Second
)

// After a write, game ticks gather until one of these two limits is reached. That keeps
// the cost of a fast game down. Inputs do not wait.
const (
	gatherTime  = 10 * time.Millisecond
	gatherBytes = 16 << 10
)

// A file's state only ever rises.
type state int

const (
	recording state = iota // It takes the log.
	ending                 // It waits for the keyframes that it is owed.
	draining               // Its queue is complete: that has the End line, or the file has failed.
	over                   // It has been answered.
)

// A File is a recording or a save. It has a goroutine only while there is something to write.
type File struct {
	recorder *Recorder
	w        io.Writer
	isSave   bool
	answer   chan error
	hurry    chan struct{}
	encoder  *format.Encoder // It belongs to the goroutine.
	kept     *keptFile       // It is nil unless the file is a Keeper's.
	primary  *primaryFile    // It is nil unless the file is from NewPrimary.
	path     string          // It is empty unless the file is from NewSaveFile.

	// The Recorder's lock guards the rest.
	state    state
	err      error
	started  bool // Its first checkpoint has been queued.
	hasTicks bool

	queue     []func()                     // Each adds something to the encoder.
	backlog   int                          // the bytes of the log in the queue
	keyframes int                          // the bytes of keyframes in the queue
	owed      map[*history.Checkpoint]bool // These keyframes are marked, and not queued yet.

	writing    bool      // It has a goroutine.
	writeSince time.Time // The batch that is being written began then. It is zero if there is none.
	lastTick   time.Time
	waited     time.Duration // the time for which game ticks have seen that batch being written
}

// NewSave returns a file that calls w.Write once.
func (r *Recorder) NewSave(w io.Writer) *File {
	f := r.NewRecording(w)
	f.isSave = true
	return f
}

// NewSaveFile returns a save that replaces the file at path, after all earlier ones of its kind are over.
func (r *Recorder) NewSaveFile(path string) *File {
	f := r.NewSave(nil)
	f.w, f.path = replacer{f}, path
	return f
}

// NewRecording returns a file that takes the log once it is started or attached.
func (r *Recorder) NewRecording(w io.Writer) *File {
	return &File{recorder: r, w: w, answer: make(chan error, 1), hurry: make(chan struct{}, 1), owed: map[*history.Checkpoint]bool{}}
}

// IsSave reports whether the file is from NewSave.
func (f *File) IsSave() bool { return f.isSave }

// Answer gets one value when the file is over: nil if it is whole.
func (f *File) Answer() <-chan error { return f.answer }

// UnreadFailure reports whether the file is over. If it has failed, and Answer still holds that error, it returns the error.
func (f *File) UnreadFailure() (isOver bool, _ error) {
	f.recorder.mu.Lock()
	defer f.recorder.mu.Unlock()
	if len(f.answer) == 0 {
		return f.state == over, nil
	}
	return true, f.err
}

// Abandon makes the file fail at once, and writes no more of it.
func (f *File) Abandon(cause error) {
	f.recorder.mu.Lock()
	defer f.recorder.mu.Unlock()
	f.abandonLocked(cause)
}

// takesLogLocked reports whether inputs and game ticks go into the file.
func (f *File) takesLogLocked() bool {
	return f.state == recording && (f.primary == nil || !f.primary.suspended)
}

// startLocked puts the first checkpoint in front of the log that has gathered.
func (f *File) startLocked(text *history.Text, err error) {
	if err == nil && !f.isSave {
		err = text.NoLog
	}
	if err != nil {
		f.abandonLocked(err)
	}
	if f.state == over {
		return
	}
	open := format.NewRecording
	if f.isSave {
		open = format.NewSave
	}
	f.openLocked(func() {
		if f.encoder == nil || f.encoder.CutBack(format.Place{}, f.shorten) == nil { // it has one if it begins anew
			f.encoder = open(guarded{f}, f.recorder.rules, text.Checkpoint)
		}
	})
}

func (f *File) openLocked(makeEncoder func()) {
	f.started, f.queue = true, slices.Insert(f.queue, 0, makeEncoder)
	if f.kept != nil {
		f.kept.keeper.openedLocked(f)
	}
	f.wakeLocked(true)
}

func (f *File) addInputLocked(l *format.Input) {
	f.pushLocked(50+len(l.Value), func() { f.encoder.Add(format.Line{Input: l}) })
	f.wakeLocked(true)
}

func (f *File) addTickLocked(l *format.Tick) {
	now := time.Now()
	if !f.writeSince.IsZero() {
		f.waited += min(now.Sub(f.lastTick), now.Sub(f.writeSince), maxGap)
	}
	f.lastTick = now
	if f.backlog > maxBacklog || f.waited > maxWait {
		f.abandonLocked(fmt.Errorf("its writer is too slow, and lacks game tick %d and some before it", l.Game))
		return
	}
	f.hasTicks = true
	if f.primary != nil {
		f.primary.next = l.Game + 1
	}
	f.pushLocked(100+8*(len(l.Lost)+len(l.TimedOut)), func() {
		f.encoder.Add(format.Line{Tick: l})
		f.primary.noteEndOfTick(f.encoder.Place())
	})
	f.wakeLocked(f.backlog > gatherBytes)
}

func (f *File) addMarkLocked(at *history.State) {
	f.pushLocked(100, func() { f.encoder.Add(format.Line{Mark: at.Debts()}) })
	f.wakeLocked(false)
}

// addKeyframeLocked takes a keyframe that is owed. Its text is nil if it could not be encoded. A writer that is
// far behind goes without.
func (f *File) addKeyframeLocked(c *history.Checkpoint, text *history.Text) {
	if !f.owed[c] { // a rewind has cut its mark off
		return
	}
	delete(f.owed, c)
	if text != nil && f.state < draining && f.keyframes < maxBacklog {
		f.keyframes += text.Size()
		f.pushLocked(0, func() { f.encoder.AddKeyframe(text.Checkpoint) })
	}
	f.wakeLocked(f.state > recording)
}

func (f *File) pushLocked(size int, encode func()) {
	f.queue, f.backlog = append(f.queue, encode), f.backlog+size
}

// endAtLocked is endLocked. Unless at is nil, the match stands there, and the file tells its debts.
func (f *File) endAtLocked(at *history.State) {
	if at != nil && f.recorder.rules.Quantum > 0 && f.hasTicks && f.takesLogLocked() {
		f.addMarkLocked(at)
	}
	f.endLocked()
}

// endLocked makes the file whole, once it has the keyframes that it is owed.
func (f *File) endLocked() {
	f.state = max(f.state, ending)
	f.wakeLocked(true)
}

// stopLocked ends the file where it is, once what is queued has been written.
func (f *File) stopLocked(cause error) {
	f.failLocked(cause)
	if !f.writing {
		f.finishLocked()
	}
	f.wakeLocked(true)
}

func (f *File) abandonLocked(cause error) {
	f.failLocked(cause)
	f.finishLocked()
}

func (f *File) failLocked(cause error) {
	switch {
	case f.err != nil || f.state == over:
	case !f.isSave:
		if f.err = fmt.Errorf("%w: %w", ErrStopped, cause); f.kept != nil {
			f.kept.keeper.failedLocked(f)
		}
	case f.started:
		f.err = fmt.Errorf("match: the save cannot be written: %w", cause)
	default:
		f.err = cause
	}
	f.state = max(f.state, draining)
}

func (f *File) finishLocked() {
	if f.state == over {
		return
	}
	f.state, f.queue = over, nil
	if f.answer <- f.err; f.kept != nil {
		f.kept.keeper.finishedLocked(f)
	}
	r := f.recorder
	if at := slices.Index(r.files, f); at >= 0 {
		r.files = slices.Concat(r.files[:at], r.files[at+1:]) // a copy, since the caller may be ranging over them
	}
	r.changed.Broadcast()
}

// enforceLimitLocked abandons a file whose batch has taken too long since Close began. It returns
// when to look again, which is no later than wake.
func (f *File) enforceLimitLocked(began, wake time.Time) time.Time {
	if f.writeSince.IsZero() {
		return wake
	}
	left := maxWait - min(time.Since(began), time.Since(f.writeSince))
	if left <= 0 {
		f.abandonLocked(fmt.Errorf("its writer has not finished within %v", maxWait))
	} else if left < time.Until(wake) {
		return time.Now().Add(left)
	}
	return wake
}

// wakeLocked sees to it that the queue gets written.
func (f *File) wakeLocked(hurry bool) {
	if f.state == ending && len(f.owed) == 0 {
		f.state = draining
		f.pushLocked(0, func() { f.encoder.Add(format.Line{End: &struct{}{}}) })
	}
	if f.started && !f.writing && len(f.queue) > 0 {
		f.writing = true
		go f.write()
	} else if hurry && f.writing {
		select {
		case f.hurry <- struct{}{}:
		default:
		}
	}
}

// write is the goroutine. It ends when there is nothing to write.
func (f *File) write() {
	for batch, sync := f.takeBatch(); batch != nil; batch, sync = f.takeBatch() {
		for _, encode := range batch {
			encode()
		}
		gather, news := f.endBatch(sync, f.flush(sync))
		if news {
			f.recorder.tell()
		}
		if gather {
			select {
			case <-f.hurry:
			case <-time.After(gatherTime):
			}
		}
	}
}

func (f *File) flush(sync bool) error {
	if f.kept != nil {
		defer f.kept.keeper.watch(f)()
	}
	if err := f.encoder.Flush(); err != nil || !sync {
		return err
	}
	return guarded{f}.Sync()
}

// takeBatch empties the queue. If that is empty already, the goroutine must end.
func (f *File) takeBatch() (batch []func(), sync bool) {
	f.recorder.mu.Lock()
	defer f.recorder.mu.Unlock()
	defer f.recorder.changed.Broadcast()
	if f.started { // it is not while it waits to begin anew
		batch, f.queue, f.backlog, f.keyframes = f.queue, nil, 0, 0
	}
	if batch == nil {
		f.writing = false
		if f.state == draining && (f.started || f.err != nil) {
			f.finishLocked()
		}
		return nil, false
	}
	f.writeSince = time.Now()
	return batch, f.kept != nil && f.kept.keeper.batchBeganLocked(f)
}

// endBatch reports whether more of the log may gather, and whether the match must be told.
func (f *File) endBatch(synced bool, err error) (gather, news bool) {
	f.recorder.mu.Lock()
	defer f.recorder.mu.Unlock()
	f.writeSince, f.waited = time.Time{}, 0
	if err != nil {
		f.abandonLocked(err)
	} else if synced && f.state != over {
		news = f.kept.keeper.syncedLocked(f)
	}
	return f.state == recording, news || err != nil
}
