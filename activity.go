package gametick

import (
	"sync"
	"time"
)

// An activity tells other goroutines which of the game's code is running.
type activity struct {
	mu      sync.Mutex
	name    string
	since   time.Duration
	running bool
}

func (a *activity) start(name string, now time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.name, a.since, a.running = name, now, true
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.name, a.running = "", false
}

func (a *activity) get() (name string, since time.Duration, running bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.name, a.since, a.running
}

// call runs some of the game's code under a name, and returns how long it took.
func (e *env) call(name string, code func()) time.Duration {
	start := e.clock.Now()
	e.activity.start(name, start)
	defer e.activity.end()
	code()
	return e.clock.Now() - start
}
