// Package coroutine runs a function that can be suspended in the middle.
//
// It hands over through channels. iter.Pull would be faster, but it ends the
// process when it is resumed from a goroutine that is locked to another thread
// than the one that made it, and game engines do lock threads.
package coroutine

import "runtime/debug"

// A Coroutine is a function on a goroutine of its own, which runs only during a
// call to Resume. It is not safe for concurrent use.
type Coroutine struct {
	resume  chan struct{}
	results chan Result
	goOn    func() bool // nil once it is stopped or has ended
}

// A Result tells why Resume returned.
type Result struct {
	Suspended bool
	Err       error  // what the function returned
	Panic     any    // what it panicked with; nil for runtime.Goexit
	Stack     []byte // nil unless it panicked or called runtime.Goexit
}

// New returns a coroutine that has not started. It must be resumed.
func New(fn func(yield func() bool) error) *Coroutine {
	c := &Coroutine{resume: make(chan struct{}), results: make(chan Result)}
	go func() {
		var result Result
		returned := false
		defer func() {
			if !returned {
				result = Result{Panic: recover(), Stack: debug.Stack()}
			}
			c.goOn = nil
			c.results <- result
		}()
		<-c.resume
		result.Err = fn(c.yield)
		returned = true
	}()
	return c
}

// Resume runs the function until it ends, or yields when goOn is false. So a
// yield that need not stop costs no switch of goroutines. A nil goOn stops
// the function: every yield returns false, and Resume waits for its end.
func (c *Coroutine) Resume(goOn func() bool) Result {
	c.goOn = goOn
	c.resume <- struct{}{}
	return <-c.results
}

func (c *Coroutine) yield() bool {
	if c.goOn != nil && !c.goOn() {
		c.results <- Result{Suspended: true}
		<-c.resume
	}
	return c.goOn != nil
}
