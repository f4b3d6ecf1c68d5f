package gametick

// A jump takes the loop to another game tick without waiting: a Reset or a FastForward.
// When it has arrived, the loop stands there as a new one does.
type jump struct {
	// These need the loop's lock.
	resets  int   // that have been asked for, and have not ended
	forward bool  // a FastForward is under way
	target  int64 // its last game tick

	arrived bool // the driver, to which this belongs, has yet to return for it
}

// FastForward plays up to the end of the given game tick without waiting, in a pause too.
// Frames go on. At the horizon it waits, and goes on when that moves. The loop then stands as
// after a Reset: frames show what was published last, and Poll, EngineTick and GameTick return.
//
// A later call replaces an earlier one, so a game tick that is past ends it, once the one in
// progress is finished. Reset and Close call it off. It is safe for concurrent use.
func (l *Loop[W, E]) FastForward(game int64) { l.core.FastForward(game) }

func (l *core) FastForward(game int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jump.forward, l.jump.target = true, game
	l.wakeOffGrid()
}

// hurried reports whether the next engine tick is to start without waiting, for a
// Reset or a FastForward. It needs l.mu.
func (l *core) hurried() bool {
	if l.inProgress() {
		return l.jump.forward || l.jump.resets > 0
	}
	return l.jump.forward && l.tick.Game < l.jump.target
}

// endFastForward ends a FastForward that has arrived, and reports whether there was one.
// It needs l.mu.
func (l *core) endFastForward() bool {
	if !l.jump.forward || l.hurried() || l.jump.resets > 0 {
		return false
	}
	l.jump.forward = false
	l.arrive()
	return true
}

// arrive makes the loop stand before its next game tick as a new loop does. It needs l.mu.
func (l *core) arrive() {
	l.game.settleFramesLocked()
	l.grid.Restart()
	l.jump.arrived = true
}

// reportArrival reports, once, that a jump has arrived and the tasks of Between behind it have run.
func (l *core) reportArrival(c call) bool {
	if !l.jump.arrived {
		return false
	}
	l.mu.Lock()
	over := !l.jump.forward && !l.offGrid.waiting()
	undrawn := l.beat == nil && l.standing()
	l.mu.Unlock()
	l.jump.arrived = !over
	if over && undrawn {
		l.drawFrame(c) // no engine tick is coming that would show it
	}
	return over
}
