package gametick

import (
	"sync"
	"time"
)

// A lifecycle says who drives the loop, and how far it is closed.
type lifecycle struct {
	stage    stage
	driver   driver
	released sync.Cond // tells a waiting driver that a cancel function has finished
}

type stage int

const (
	running stage = iota
	refusingPosts
	refusingAll
	closed
)

type driver int

const (
	nobody driver = iota
	driving
	cancelling // a cancel function has taken the driver's place, to stop a coroutine
)

// tryDrive takes the driver's place, unless a driver has it. It needs the lock.
func (c *lifecycle) tryDrive() bool {
	for c.driver == cancelling {
		c.released.Wait()
	}
	if c.driver == driving {
		return false
	}
	c.driver = driving
	return true
}

func (l *Loop[W, E]) acquire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage == closed {
		return ErrClosed
	}
	if !l.lifecycle.tryDrive() {
		return ErrBusy
	}
	l.startBeat()
	return nil
}

func (l *Loop[W, E]) beginClose() (_ stage, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if acquired = l.lifecycle.tryDrive(); acquired {
		l.lifecycle.stage = max(l.lifecycle.stage, refusingPosts)
	}
	return l.lifecycle.stage, acquired
}

func (l *Loop[W, E]) setStage(s stage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lifecycle.stage = max(l.lifecycle.stage, s)
}

// release gives up the driver's place, after stopping cancelled coroutines until
// the given time.
func (l *Loop[W, E]) release(until time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer func() {
		l.lifecycle.driver = nobody
		l.lifecycle.released.Broadcast()
	}()
	l.freezeIfPaused()
	l.stopCancelled(until)
}
