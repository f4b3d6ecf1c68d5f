package main

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

const (
	period     = 50 * time.Millisecond
	lateAfter  = period / 5 // a tick that starts further behind counts as late
	maxPlayers = 32
	maxJoining = 32 // joins that wait in a room's inbox; the rest wait their turn
	// Each player has a share of the inbox, so nobody can fill another's.
	inboxSize = maxPlayers*maxPending + maxJoining
)

var (
	board      = image.Rect(0, 0, 16, 16)
	directions = map[string]image.Point{"n": {0, -1}, "e": {1, 0}, "s": {0, 1}, "w": {-1, 0}}
)

// A room is a loop and a plain mutable world. Only the loop's goroutine touches
// the world, so it needs neither a lock nor snapshots.
type room struct {
	loop    *gametick.Loop[*room, struct{}]
	players []*player
	changed bool
	joining chan struct{} // has room for maxJoining
}

type player struct {
	*client
	name string
	at   image.Point
}

func newRoom(m *metrics) (*room, error) {
	r := &room{joining: make(chan struct{}, maxJoining)}
	var err error
	r.loop, err = gametick.New(
		gametick.Game[*room, struct{}]{Initial: r, Publish: r.publish},
		gametick.Config{Period: period, EngineTicks: 1, InboxSize: inboxSize, OnEngineTick: m.observe},
	)
	return r, err
}

// join seats c, unless the room or the name is taken.
func (r *room) join(c *client, name string) error {
	switch {
	case len(r.players) == maxPlayers:
		return errors.New("the room is full")
	case slices.ContainsFunc(r.players, func(p *player) bool { return p.name == name }):
		return errors.New("the name is taken")
	}
	c.player = &player{c, name, board.Max.Div(2)}
	r.players, r.changed = append(r.players, c.player), true
	return nil
}

func (r *room) move(p *player, step image.Point) error {
	if !p.at.Add(step).In(board) {
		return errors.New("there is a wall")
	}
	p.at, r.changed = p.at.Add(step), true
	return nil
}

// publish broadcasts the state if it has changed. It also clears away those who
// have left, because a post to say so could meet a full inbox.
func (r *room) publish(t gametick.Tick) *room {
	before := len(r.players)
	r.players = slices.DeleteFunc(r.players, func(p *player) bool { return p.gone.Load() })
	if r.changed || len(r.players) < before {
		state := fmt.Append(nil, "state ", t.Game)
		for _, p := range r.players {
			state = fmt.Appendf(state, " %s=%d,%d", p.name, p.at.X, p.at.Y)
		}
		line := string(state)
		for _, p := range r.players {
			p.send(line)
		}
	}
	r.changed = false
	return r
}
