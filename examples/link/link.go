// Package link carries a lockstep match over websockets, with the host as the relay.
//
// A connection starts with a request and the host's answer, both JSON. A spectator then gets a
// recording. A player gets the others' packets and departures, and sends its own packets. The host
// says whose a packet is, so nobody can send as another. To join, a player also watches for a moment.
package link

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/coder/websocket"

	"github.com/gametick/gametick/match"
)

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

	maxRequest = 256  // bytes
	maxQueued  = 1024 // messages for one connection; one more ends it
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
	Refusal            string
	Count, Self, Delay int
}

// The first byte of a player's message. From the host, the second byte is a peer's number.
const (
	heartbeat = 'h'
	packet    = 'p'
	departure = 'd'
)

// A wire is a player's connection, at either end.
type wire struct {
	conn   *websocket.Conn
	ctx    context.Context
	cut    context.CancelCauseFunc
	outbox chan []byte

	streams int // recordings that the host is sending to this player; it needs the host's lock
}

func newWire(ctx context.Context, conn *websocket.Conn) *wire {
	w := &wire{conn: conn, outbox: make(chan []byte, maxQueued)}
	w.ctx, w.cut = context.WithCancelCause(ctx)
	conn.SetReadLimit(MaxMessage)
	return w
}

// send never waits.
func (w *wire) send(message []byte) {
	select {
	case w.outbox <- message:
	default:
		w.cut(errors.New("it has fallen too far behind"))
	}
}

// run writes what is sent and hands on what arrives, until the connection ends. It returns why.
func (w *wire) run(receive func(message []byte) error) error {
	written := make(chan struct{})
	go func() { defer close(written); w.cut(w.write()) }()
	for w.ctx.Err() == nil {
		silence := time.AfterFunc(DropAfter, func() { w.cut(errors.New("it has gone silent")) })
		_, message, err := w.conn.Read(w.ctx)
		silence.Stop()
		if err == nil && len(message) > 0 && message[0] != heartbeat {
			err = receive(message)
		}
		if err != nil {
			w.cut(err)
		}
	}
	<-written
	return context.Cause(w.ctx)
}

func (w *wire) write() error {
	for beats := time.Tick(DropAfter / 5); ; {
		message := []byte{heartbeat}
		select {
		case <-w.ctx.Done():
			return nil
		case message = <-w.outbox:
		case <-beats:
		}
		if err := w.conn.Write(w.ctx, websocket.MessageBinary, message); err != nil {
			return err
		}
	}
}
