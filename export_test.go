package gametick

// Transition reaches the assertion that no use of the API can trip.
var Transition = Phase.to
