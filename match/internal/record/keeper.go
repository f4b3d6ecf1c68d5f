package record

import (
	"fmt"
	"time"

	"github.com/gametick/gametick/match/internal/folder"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

var errDiskHangs = fmt.Errorf("the disk has not answered within %v", maxWait)

// A Keeper keeps a match in a folder, as one recording after another. It is safe for concurrent use.
//
// The old file takes the log until the new one is safe. But once the new one has its checkpoint, it may
// replace the old at any moment, with only the log that it has by then. So from there on only the
// new file answers a Sync, and if that fails, none does until a further one is safe.
type Keeper struct {
	recorder *Recorder
	folder   *folder.Folder

	// The Recorder's lock guards the rest.
	newest    *File        // It is the last one that has got its checkpoint.
	coming    *File        // It is the last one that was begun, until that is safe or has failed.
	waiting   []chan error // These calls to Sync need a new file.
	tries     int          // the number of files that have been begun or missed
	failure   error        // No later try has become safe.
	failedTry int          // This is the last one that has failed.
	untold    error        // TakeFailure has yet to return it.
	obstacle  error
	closed    bool
}

// keptFile is the part of a File that only a Keeper's has. The File tells the Keeper what
// happens to it, by the methods from openedLocked to finishedLocked, and changes none of this itself.
type keptFile struct {
	keeper   *Keeper
	file     *folder.File
	try      int
	oldWorks bool         // The old file worked when this one was begun, so it is no failure if this one gets no checkpoint.
	safe     bool         // It has been synced once.
	syncs    []chan error // These calls to Sync wait for it.
	covered  int          // the number of Sync calls that the present batch answers
}

// NewKeeper returns a Keeper with no file yet. Its Close closes the folder.
func (r *Recorder) NewKeeper(f *folder.Folder) *Keeper {
	r.keeps.Store(true)
	return &Keeper{recorder: r, folder: f}
}

// A Status is what the match needs to know to begin a new file at the right time.
type Status struct {
	Busy     bool  // A new file is on its way.
	Needed   bool  // A new file must be begun now: the old one has ended, or it has failed and a Sync waits.
	Awaited  bool  // A Sync waits for a new file.
	Obstacle error // The last file that was tried got no checkpoint, for this reason. The old file may go on all the same.
	Failure  error // It is nil unless writing has failed, and no file has become safe since.
}

// Status returns the present one.
func (k *Keeper) Status() Status {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	needed := !k.worksLocked() && (k.failure == nil || len(k.waiting) > 0)
	return Status{Busy: k.coming != nil, Needed: needed, Awaited: len(k.waiting) > 0, Obstacle: k.obstacle, Failure: k.failure}
}

// TakeFailure returns the first error after a time in which all was well, once.
func (k *Keeper) TakeFailure() (err error) {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	err, k.untold = k.untold, nil
	return err
}

func (k *Keeper) worksLocked() bool {
	return k.failure == nil && k.newest != nil && k.newest.state == recording
}

// Blocked returns an error while the last file, which has been given up, still waits for the disk. No file
// should be begun then: each would wait behind that one, and hold its checkpoint in memory.
func (k *Keeper) Blocked() error {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	if f := k.newest; f != nil && f.state == over && !f.writeSince.IsZero() {
		return errDiskHangs
	}
	return nil
}

// Start begins a new file with a checkpoint. If the match has played on since, the file also gets
// those game ticks, and the inputs that came after the last of them.
func (k *Keeper) Start(c *history.Checkpoint, ticks []*history.TickRecord, rest []*history.Input) {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	f := k.beginLocked()
	if len(ticks)+len(rest) > 0 {
		f.pushLocked(0, func() {
			add := func(inputs []*history.Input) {
				for _, in := range inputs {
					f.encoder.Add(format.Line{Input: in.Line()})
				}
			}
			for _, tick := range ticks {
				add(tick.Accepted)
				f.encoder.Add(format.Line{Tick: tick.Line()})
			}
			add(rest)
		})
	}
	k.recorder.encodeLocked(encoding{checkpoint: c, files: []*File{f}})
}

func (k *Keeper) beginLocked() *File {
	k.tries++
	kept := &keptFile{keeper: k, file: k.folder.Create(), try: k.tries, oldWorks: k.worksLocked(), syncs: k.waiting}
	f := k.recorder.NewRecording(kept.file)
	f.kept, k.coming, k.waiting = kept, f, nil
	k.recorder.files = append(k.recorder.files, f)
	return f
}

// Miss takes the place of Start if there is no checkpoint. That is a failure unless the old file can go on.
func (k *Keeper) Miss(cause error) {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	k.missLocked(cause)
}

func (k *Keeper) missLocked(cause error) {
	k.obstacle = fmt.Errorf("%w: %w", ErrStopped, cause)
	if k.worksLocked() || k.coming != nil && k.coming.state == recording {
		return
	}
	k.tries++
	k.failLocked(k.tries, k.obstacle)
	k.waiting = answer(k.waiting, k.failure)
}

// GiveUp ends the files where they are. What happens from now on is not kept, for the given cause.
func (k *Keeper) GiveUp(cause error) {
	k.recorder.eachRecording(func(f *File) {
		if f.kept != nil {
			f.endLocked()
		}
	})
	k.Miss(cause)
}

func (k *Keeper) failLocked(try int, err error) {
	if k.failure == nil {
		k.untold = err
	}
	k.failure, k.failedTry = err, max(k.failedTry, try)
}

// Add logs inputs that only the kept files are to have.
func (k *Keeper) Add(inputs []*history.Input) {
	k.recorder.eachRecording(func(f *File) {
		if f.kept != nil {
			for _, in := range inputs {
				f.addInputLocked(in.Line())
			}
		}
	})
}

// Sync answers once the log so far is safe. After Close it tells whether all of it is.
func (k *Keeper) Sync() <-chan error {
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	k.waiting = append(k.waiting, make(chan error, 1))
	defer k.passOnLocked()
	return k.waiting[len(k.waiting)-1]
}

// passOnLocked gives the waiting calls to the file that can answer them, if there is one.
func (k *Keeper) passOnLocked() {
	switch f := k.newest; {
	case k.closed:
		k.waiting = answer(k.waiting, k.failure)
	case k.worksLocked() && len(k.waiting) > 0:
		f.kept.syncs, k.waiting = append(f.kept.syncs, k.waiting...), nil
		f.pushLocked(0, func() {}) // so that there is a batch
		f.wakeLocked(true)
	}
}

// answer gives each call its value, and returns an empty list.
func answer(calls []chan error, err error) []chan error {
	for _, call := range calls {
		call <- err
	}
	return nil
}

// openedLocked is told that f has got its checkpoint.
func (k *Keeper) openedLocked(f *File) { k.newest, k.obstacle = f, nil }

// batchBeganLocked reports whether f must sync that batch: its first, its last, and those that somebody waits for.
func (k *Keeper) batchBeganLocked(f *File) (sync bool) {
	f.kept.covered = len(f.kept.syncs)
	return f.kept.covered > 0 || !f.kept.safe || f.state == draining
}

// watch gives f up if its batch takes too long, also while no game tick ends. It counts in steps, so that
// a stop of the whole process is not taken for one of the disk. What it returns must be called after the batch.
func (k *Keeper) watch(f *File) (done func()) {
	ended := make(chan struct{})
	go func() {
		for range maxWait / maxGap {
			select {
			case <-ended:
				return
			case <-time.After(maxGap):
			}
		}
		f.Abandon(errDiskHangs)
		k.recorder.tell()
	}()
	return func() { close(ended) }
}

// syncedLocked is told that a batch of f is safe. It reports whether that is f's first.
func (k *Keeper) syncedLocked(f *File) (first bool) {
	answer(f.kept.syncs[:f.kept.covered], nil)
	f.kept.syncs, first, f.kept.safe = f.kept.syncs[f.kept.covered:], !f.kept.safe, true
	if !first || f != k.newest {
		return first
	}
	for _, old := range k.recorder.files {
		if old == f {
			break
		}
		if old.kept != nil {
			old.endLocked() // the folder drops what is left of it
		}
	}
	if f == k.coming {
		k.coming = nil
	}
	if f.kept.try > k.failedTry {
		k.failure = nil
	}
	k.passOnLocked()
	return true
}

// failedLocked is told that f has failed.
func (k *Keeper) failedLocked(f *File) {
	if f == k.coming {
		k.coming = nil
	}
	if !f.started {
		k.obstacle = f.err
	}
	if f == k.newest || !f.started && !f.kept.oldWorks {
		k.failLocked(f.kept.try, f.err)
	}
}

// finishedLocked is told that f is over.
func (k *Keeper) finishedLocked(f *File) { f.kept.syncs = answer(f.kept.syncs, f.err) }

// Close comes after the files are over. It unlocks the folder, and returns why the match is not all safe, or nil.
// If the disk hangs, Close gives up after ten seconds, and the lock stays for as long as a write may still happen.
func (k *Keeper) Close() error {
	unlocked := make(chan struct{})
	go func() {
		defer close(unlocked)
		_ = k.folder.Close() // the lock goes with its file even so
	}()
	select {
	case <-unlocked:
	case <-time.After(maxWait):
	}
	k.recorder.mu.Lock()
	defer k.recorder.mu.Unlock()
	k.closed = true
	k.passOnLocked()
	return k.failure
}
