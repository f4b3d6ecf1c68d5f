// Package link carries a lockstep match over websockets, with the host as the relay. It knows no game.
//
// A connection starts with a request and the host's answer, both JSON. A spectator then gets a
// recording. A player gets the others' packets and departures, and sends its own packets. The host
// says whose a packet is, so nobody can send as another. To join, a player also watches for a moment.
//
// Nothing is encrypted, and the host takes no web page that it has not served. A player whose connection breaks comes
// back by itself, with a secret that keeps its seat. Closing the window or the page frees the seat.
package link

import (
	"io"
	"time"

	"github.com/gametick/gametick/match"
)

// Path is where a host takes connections.
const Path = "/link"

// The limits of a connection.
const (
	// DropAfter is the silence after which a connection counts as broken.
	DropAfter = 5 * time.Second
	// KeepSeat is how long the seat of a player whose connection has broken waits for it.
	KeepSeat = 10 * time.Minute
	// MaxMessage is in bytes. A longer one ends the connection.
	MaxMessage = 8 << 20
	// MaxSpectators and MaxConnections are a host's. Further ones are refused.
	MaxSpectators, MaxConnections = 20, 64

	maxRequest = 256 // bytes
	// These limit the messages, and their bytes, that may wait for one connection. One more message ends the connection.
	maxQueued, maxQueuedBytes = 4096, 4 * MaxMessage
	maxSockets                = 4 * MaxConnections // with those that load the page, or have not asked yet
)

// A Match is what a link needs of a match.Match.
type Match interface {
	Lockstep(match.Peers) error
	Join(io.Reader, match.Peers) <-chan error
	Receive(from int, packet []byte) error
	Drop(peer int) error
	RecordSoon(io.Writer) <-chan error
}

type request struct {
	Token string // a player's secret, which gets it its seat back
	Watch bool
}

type answer struct {
	Refusal                      string
	Count, Self, Delay, MaxDelay int
}
