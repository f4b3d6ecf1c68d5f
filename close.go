package gametick

import (
	"context"
	"errors"

	"github.com/gametick/gametick/internal/grid"
)

// finish drains the game tick in progress at once, and returns its step errors.
func (l *Loop[W, E]) finish() (errs []error) {
	for l.inProgress() {
		if l.current.open && !l.draining() {
			l.endEngineTick()
		}
		if _, err := l.engineTick(call{context.Background(), forcedDrain, grid.Never}); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Close refuses further posts, finishes the game tick in progress as a cancelled
// Run does, runs one more if posts are waiting, drops timers and spare-time work,
// and removes every creature. At the horizon the posts run without a game tick.
// Close returns the step errors that it met. Cancel Run and wait for it first.
//
// A loop that nobody drives holds no goroutine but those of unfinished coroutines,
// so without them Close is optional. Calling it again returns nil, and gives
// OnRemove the timed-out turns that have returned since.
func (l *Loop[W, E]) Close() error {
	if stage, acquired := l.beginClose(); !acquired {
		if stage == closed {
			return nil
		}
		return ErrBusy
	}
	defer l.release(grid.Never)
	errs := l.finish()
	if l.Stats().Inbox > 0 {
		_, err := l.engineTick(call{context.Background(), forcedDrain, grid.Never})
		errs = append(append(errs, err), l.finish()...)
	}
	errs = append(errs, l.sched.runPosts(l.tick, l.takePosts())...)

	l.setStage(refusingAll)
	defer l.setStage(closed)
	l.dropScheduled()
	l.sched.close()
	return errors.Join(errs...)
}
