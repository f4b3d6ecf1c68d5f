// Package cycle checks the transitions of a state that goes round in a fixed order.
package cycle

import "fmt"

// Step returns next, which must follow from in the cycle 0, 1, …, last, 0.
// Anything else is a bug in the caller, and panics.
func Step[P ~int](from, next, last P) P {
	if next != (from+1)%(last+1) {
		panic(fmt.Sprintf("gametick: illegal transition from phase %v to %v", from, next))
	}
	return next
}
