// Package conformance tests gametick through its public API, with one file for
// each guarantee. It has no code of its own.
package conformance
