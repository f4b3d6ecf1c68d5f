// Package record writes a match's saves and recordings. The match tells a Recorder what happens,
// and never waits for that: checkpoints are encoded, and files written, on other goroutines.
package record

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/sleep"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// While the encoder's queue has over maxOwedBytes, recordings get no keyframes, until the encoder has caught up.
const maxOwedBytes = 256 << 20

// A Recorder has the files of one match. It is safe for concurrent use. The methods that take or
// look at checkpoints must not run concurrently with the end of a job.
type Recorder struct {
	rules  format.Rules
	types  history.Types
	tell   func()
	warned sync.Once
	keeps  atomic.Bool // It has a Keeper.

	mu         sync.Mutex
	changed    sync.Cond  // A write has started or ended, a file is over, or the encoder is idle.
	files      []*File    // These are not over.
	unfinished []encoding // Their checkpoints wait for jobs.
	encodings  []encoding // The first one is running.
	lastSize   int        // the size of the last checkpoint's text, in bytes
}

// An encoding is a checkpoint on its way to some files.
type encoding struct {
	checkpoint *history.Checkpoint
	files      []*File
	isKeyframe bool // Otherwise the files start with it.
	start      int  // For a primary recording, this is its number among the starts.
}

func (e encoding) deliverLocked(text *history.Text, err error) {
	for _, f := range e.files {
		if e.isKeyframe {
			f.addKeyframeLocked(e.checkpoint, text)
		} else if f.primary == nil || f.primary.starts == e.start {
			f.startLocked(text, err)
		}
	}
}

// New returns a Recorder with no files. It calls tell, with no lock held, when a writer has returned
// an error, and when a Keeper's new file has become safe or cannot start.
func New(rules format.Rules, types history.Types, tell func()) *Recorder {
	r := &Recorder{rules: rules, types: types, tell: tell}
	r.changed.L = &r.mu
	return r
}

// Start lets files begin with a checkpoint, once that is whole. Recordings take the log from now on.
// Saves get the further inputs instead, and end.
func (r *Recorder) Start(files []*File, c *history.Checkpoint, further []*history.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = append(r.files, files...)
	for _, f := range files {
		if f.isSave {
			for _, in := range further {
				f.addInputLocked(in.Line())
			}
			f.endLocked()
		}
	}
	r.encodeLocked(encoding{checkpoint: c, files: files})
}

// eachRecording calls do, with the lock held, for each file that takes the log.
func (r *Recorder) eachRecording(do func(*File)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.files {
		if f.takesLogLocked() {
			do(f)
		}
	}
}

func (r *Recorder) anyFile(is func(*File) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.files, is)
}

// Recording reports whether any file takes the log.
func (r *Recorder) Recording() bool {
	return r.anyFile((*File).takesLogLocked)
}

// NeedsEverySum reports whether any file takes the log that is not a Keeper's.
func (r *Recorder) NeedsEverySum() bool {
	return r.anyFile(func(f *File) bool { return f.takesLogLocked() && f.kept == nil })
}

// TakesKeyframes reports whether AddKeyframe has any file to add one to.
func (r *Recorder) TakesKeyframes() bool { return r.anyFile((*File).takesKeyframesLocked) }

func (f *File) takesKeyframesLocked() bool { return f.takesLogLocked() && f.hasTicks && f.kept == nil }

// Behind reports whether work is piling up for the Recorder's goroutines.
func (r *Recorder) Behind() bool {
	return r.anyFile(func(f *File) bool { return f.backlog > gatherBytes || len(r.encodings) > 1 })
}

// AddInput logs an input that has been accepted.
func (r *Recorder) AddInput(in *history.Input) {
	r.eachRecording(func(f *File) { f.addInputLocked(in.Line()) })
}

// AddTick logs a game tick.
func (r *Recorder) AddTick(record *history.TickRecord) {
	r.eachRecording(func(f *File) { f.addTickLocked(record.Line()) })
}

// AddKeyframe marks a checkpoint's place in each recording. The checkpoint itself follows when it
// is whole and encoded, so that the log does not wait for it.
func (r *Recorder) AddKeyframe(c *history.Checkpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	owed := len(r.unfinished) + len(r.encodings)
	if owed >= format.MaxOwedKeyframes || r.lastSize > maxOwedBytes/max(1, owed) {
		return
	}
	e := encoding{checkpoint: c, isKeyframe: true}
	for _, f := range r.files {
		if f.takesKeyframesLocked() {
			f.owed[c] = true
			f.addMarkLocked(&c.State)
			e.files = append(e.files, f)
		}
	}
	if e.files != nil {
		r.encodeLocked(e)
		r.limitUnfinishedLocked()
	}
}

// limitUnfinishedLocked gives up the oldest keyframe that waits for a job, if there are more than
// the match keeps anyway. Its mark then stands alone.
func (r *Recorder) limitUnfinishedLocked() {
	keyframes := 0
	for i, e := range slices.Backward(r.unfinished) {
		if e.isKeyframe {
			keyframes++
		}
		if keyframes > history.MaxKeyframes {
			e.deliverLocked(nil, nil)
			r.unfinished = slices.Delete(r.unfinished, i, i+1)
			return
		}
	}
}

// End makes the recordings whole. Unless at is nil, the match stands there, and they tell its debts.
func (r *Recorder) End(at *history.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.files {
		if f.state == recording {
			f.endAtLocked(at)
		}
	}
}

// Stop ends the recordings where they are, as failed.
func (r *Recorder) Stop(cause error) { r.eachRecording(func(f *File) { f.stopLocked(cause) }) }

// JobEnded starts to encode the checkpoints that have become whole.
func (r *Recorder) JobEnded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unfinished = slices.DeleteFunc(r.unfinished, r.encodeIfWholeLocked)
}

// NeedsJobsThrough returns the last age at which a job is due that a file's first checkpoint
// waits for, or math.MinInt64. With keyframes, theirs count too.
func (r *Recorder) NeedsJobsThrough(keyframes bool) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	through := int64(math.MinInt64)
	for _, e := range r.unfinished {
		if keyframes || !e.isKeyframe {
			through = max(through, e.checkpoint.NeedsJobsThrough())
		}
	}
	return through
}

func (r *Recorder) encodeLocked(e encoding) {
	if !r.encodeIfWholeLocked(e) {
		r.unfinished = append(r.unfinished, e)
	}
}

func (r *Recorder) encodeIfWholeLocked(e encoding) (whole bool) {
	if !e.checkpoint.Whole() {
		return false
	}
	r.encodings = append(r.encodings, e)
	if len(r.encodings) == 1 {
		go r.runEncodings()
	}
	return true
}

// runEncodings encodes one checkpoint at a time, in their order.
func (r *Recorder) runEncodings() {
	var yielder sleep.Yielder
	yielder.YieldNow() // on one core, the driver has yet to finish its call
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.encodings) > 0 {
		e := r.encodings[0]
		r.mu.Unlock()
		text, err := r.encode(e.checkpoint, yielder.Yield)
		if e.isKeyframe {
			text = r.asKeyframe(text, err, e.checkpoint.Next)
		}
		kept := e.files[0].kept
		if kept != nil && err == nil {
			err = text.NoLog
		}
		if kept != nil && kept.oldWorks && err != nil {
			r.WarnOfNoCheckpoint(e.checkpoint.Next, err)
		}
		r.mu.Lock()
		e.deliverLocked(text, err)
		if text != nil {
			r.lastSize = text.Size()
		}
		if kept != nil && err != nil {
			r.mu.Unlock()
			r.tell()
			r.mu.Lock()
		}
		r.encodings[0], r.encodings = encoding{}, r.encodings[1:]
	}
	r.changed.Broadcast()
}

// encode turns a marshaler's panic into an error, because nobody could recover it on this goroutine.
func (r *Recorder) encode(c *history.Checkpoint, rest func()) (text *history.Text, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("match: the snapshot cannot be stored: its code panicked: %v", p)
		}
	}()
	return c.Encode(r.types, rest)
}

// asKeyframe returns nil if a recording cannot have the text as a keyframe.
func (r *Recorder) asKeyframe(text *history.Text, err error, next int64) *history.Text {
	switch {
	case err != nil:
	case text.NoLog != nil:
		err = text.NoLog
	case !text.FitsLine():
		err = fmt.Errorf("the snapshot is too large for a line of %d bytes", format.MaxLine)
	default:
		return text
	}
	r.WarnOfNoCheckpoint(next, err)
	return nil
}

// WarnOfNoCheckpoint logs that there is none before a game tick, once in a match. It must be called with no lock held.
func (r *Recorder) WarnOfNoCheckpoint(next int64, cause error) {
	effect := "seeks in recordings take longer"
	if r.keeps.Load() {
		effect += ", the kept file grows, and Close leaves no save"
	}
	r.warned.Do(func() {
		slog.Warn("match: a keyframe is missing, so "+effect+"; this is logged once", "tick", next, "err", cause)
	})
}

// Flush waits for the log to be written, up to ten seconds.
func (r *Recorder) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	busy := func(f *File) bool { return f.writing || !f.started && len(r.encodings) > 0 }
	for end := time.Now().Add(maxWait); slices.ContainsFunc(r.files, busy) && time.Now().Before(end); {
		r.waitLocked(end)
	}
}

// Close waits until the files that have been ended are written, up to ten seconds for one batch
// of writes. Files whose first checkpoint is not whole fail with cause.
func (r *Recorder) Close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.unfinished {
		e.deliverLocked(nil, cause)
	}
	r.unfinished = nil
	for began := time.Now(); len(r.files) > 0; {
		wake := time.Now().Add(maxWait)
		for _, f := range r.files {
			wake = f.enforceLimitLocked(began, wake)
		}
		if len(r.files) > 0 {
			r.waitLocked(wake)
		}
	}
}

// waitLocked returns after a change, and at the given time at the latest.
func (r *Recorder) waitLocked(until time.Time) {
	timer := time.AfterFunc(time.Until(until), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.changed.Broadcast()
	})
	defer timer.Stop()
	r.changed.Wait()
}
