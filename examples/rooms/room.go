package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

const (
	period     = 50 * time.Millisecond
	lateAfter  = period / 5 // a tick that starts further behind counts as late
	maxPlayers = 32
	maxJoining = 32 // joins that wait in a room's inbox; the rest wait their turn
	// Each player has a share of the inbox, so nobody can fill another's. A sign that has been read takes one more place.
	inboxSize = maxPlayers*(maxPending+1) + maxJoining

	// These are in game ticks.
	petStep, petLife = 10, 600
)

var (
	board      = image.Rect(0, 0, 16, 16)
	directions = map[string]image.Point{"n": {0, -1}, "e": {1, 0}, "s": {0, 1}, "w": {-1, 0}}
)

// A room is a loop and a plain mutable world. Only the loop's goroutine touches
// the world, so it needs neither a lock nor snapshots.
type room struct {
	loop    *gametick.Loop[*room, struct{}]
	signs   fs.FS
	players []*player
	lastPet gametick.CreatureID
	changed bool
	joining chan struct{} // has room for maxJoining
}

type player struct {
	*client
	name    string
	at      image.Point
	pet     *pet // nil if there is none
	reading bool // a sign is being looked up
}

type pet struct {
	id gametick.CreatureID
	at image.Point
}

// newRoom adds a room to m.
func newRoom(m *metrics, signs fs.FS, clock gametick.Clock) (_ *room, err error) {
	r := &room{signs: signs, joining: make(chan struct{}, maxJoining)}
	r.loop, err = gametick.New(gametick.Game[*room, struct{}]{Initial: r, Publish: r.publish}, gametick.Config{
		Period: period, EngineTicks: 1, InboxSize: inboxSize, Clock: clock,
		OnEngineTick: m.observe, OnSpan: m.profile.Loop(fmt.Sprint("room ", len(m.rooms))),
	})
	m.rooms = append(m.rooms, r)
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
	c.player = &player{client: c, name: name, at: board.Max.Div(2)}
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

// callPet makes a creature that lives on its timers. Removing it ends them.
func (r *room) callPet(p *player) error {
	if p.pet != nil {
		return errors.New("you have a pet already")
	}
	r.lastPet++
	pet := &pet{r.lastPet, p.at}
	if err := r.loop.Add(pet.id, func(t *gametick.Turn[*room, struct{}]) error { t.Sleep(math.MaxInt); return nil }); err != nil {
		return err
	}
	p.pet, r.changed = pet, true
	r.loop.Every(petStep, r.loop.For(pet.id, gametick.Do("pet wanders", func() error {
		pet.at = pet.at.Add(directions[string("nesw"[rand.IntN(4)])]).Mod(board)
		r.changed = true
		return nil
	})))
	r.loop.AfterTicks(petLife, r.loop.For(pet.id, gametick.Do("pet leaves", func() error { r.removePet(p); return nil })))
	return nil
}

func (r *room) removePet(p *player) {
	if p.pet != nil {
		r.loop.Remove(p.pet.id)
		p.pet, r.changed = nil, true
	}
}

// read looks a sign up on the disk, which the room must not wait for.
func (r *room) read(p *player) error {
	if p.reading {
		return errors.New("you are still reading")
	}
	p.reading = true
	name := fmt.Sprintf("%d,%d", p.at.X, p.at.Y)
	return r.loop.Go(func(context.Context) gametick.Task {
		text, err := fs.ReadFile(r.signs, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Printf("sign %s: %v", name, err)
		}
		return gametick.Do("show sign", func() error {
			p.reading = false
			p.send(fmt.Sprintf("sign %s %+.200q", name, bytes.TrimSpace(text)))
			return nil
		})
	})
}

// publish broadcasts the state if it has changed. It also clears away those who
// have left, because a post to say so could meet a full inbox.
func (r *room) publish(t gametick.Tick) *room {
	r.players = slices.DeleteFunc(r.players, func(p *player) bool {
		gone := p.gone.Load()
		if gone {
			r.removePet(p)
			r.changed = true
		}
		return gone
	})
	if r.changed {
		state := fmt.Append(nil, "state ", t.Game)
		for _, p := range r.players {
			state = fmt.Appendf(state, " %s=%d,%d", p.name, p.at.X, p.at.Y)
			if p.pet != nil {
				state = fmt.Appendf(state, " %s.pet=%d,%d", p.name, p.pet.at.X, p.pet.at.Y)
			}
		}
		line := string(state)
		for _, p := range r.players {
			p.send(line)
		}
	}
	r.changed = false
	return r
}
