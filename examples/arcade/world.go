package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
)

// This file is the game itself, and knows nothing of gametick.

const width, height = 480, 360

// Keys are those that the player holds down.
type Keys struct{ Left, Right, Fire bool }

// A World is changed in place, sixty times a second.
type World struct {
	keys        Keys
	player      *ship
	guestKeys   Keys
	guest       *ship // It is nil unless a second player plays.
	entities    []entity
	dice        *rand.Rand
	frame       int
	score, best int
	sounds      []*sound // The last Update has made these.
}

type entity interface {
	update(*World)
	core() *body
}

type body struct {
	x, y, dx, dy, radius float64
	look                 *ebiten.Image
	dead                 bool
}

func (b *body) core() *body { return b }

func (b *body) move() {
	b.x, b.y = b.x+b.dx, b.y+b.dy
	b.dead = b.dead || b.y < -40 || b.y > height+40
}

// touches converts its products, so that no CPU fuses them with the sum and rounds differently.
func (b *body) touches(other *body) bool {
	dx, dy, reach := b.x-other.x, b.y-other.y, b.radius+other.radius
	return !b.dead && !other.dead && float64(dx*dx)+float64(dy*dy) < reach*reach
}

func newWorld(seed uint64) *World {
	w := &World{dice: rand.New(rand.NewPCG(seed, 0))}
	w.restart()
	return w
}

func (w *World) restart() {
	w.entities, w.score = nil, 0
	if w.player = w.launch(width / 2); w.guest != nil {
		w.guest = w.launch(width * 3 / 4)
	}
}

func (w *World) launch(x float64) *ship {
	s := &ship{body: body{x: x, y: height - 40, radius: 8, look: images["ship"]}, lives: 3}
	w.entities = append(w.entities, s)
	return s
}

// An Input is a player's keys, or else says whether a player plays.
type Input struct {
	Keys
	Seat *Seat `json:",omitzero"`
}

// A Seat is 0 for the host, who is always there, and 1 for the guest.
type Seat struct {
	Player int
	Plays  bool
}

// Apply takes an input from a player.
func (w *World) Apply(player int, in Input) {
	switch {
	case in.Seat != nil:
		if in.Seat.Player == 1 && player != 1 {
			w.seatGuest(in.Seat.Plays)
		}
	case player == 0:
		w.keys = in.Keys
	default:
		w.guestKeys = in.Keys
	}
}

func (w *World) seatGuest(plays bool) {
	if w.guest != nil {
		w.guest.dead = true
	}
	w.guest, w.guestKeys = nil, Keys{}
	if plays {
		w.guest = w.launch(width * 3 / 4)
	}
}

// Update plays one frame.
func (w *World) Update() {
	w.frame++
	w.sounds = nil
	if w.frame%max(12, 40-w.score/50) == 0 {
		w.spawn()
	}
	for _, e := range w.entities {
		e.update(w)
	}
	w.entities = slices.DeleteFunc(w.entities, func(e entity) bool { return e.core().dead })
	w.best = max(w.best, w.score)
	if over := func(s *ship) bool { return s == nil || s.dead && w.frame-s.hitAt > 180 }; over(w.player) && over(w.guest) {
		w.restart()
	}
}

func (w *World) spawn() {
	start := body{x: float64(w.dice.IntN(width)), y: -20, dy: 1 + float64(w.dice.IntN(8))/4, radius: 12, look: images["rock"]}
	if w.dice.IntN(4) > 0 {
		w.entities = append(w.entities, &rock{start})
		return
	}
	start.radius, start.look = 8, images["hunter"]
	w.entities = append(w.entities, &hunter{start, &w.player.body})
}

func (w *World) explode(b *body) {
	b.dead = true
	w.sounds = append(w.sounds, sounds["boom"])
	for range 10 {
		dx, dy := float64(w.dice.IntN(33)-16)/8, float64(w.dice.IntN(33)-16)/8
		w.entities = append(w.entities, &spark{body{x: b.x, y: b.y, dx: dx, dy: dy, look: images["spark"]}, 10 + w.dice.IntN(20)})
	}
}

// enemy returns the first one that b touches, or nil.
func (w *World) enemy(b *body) *body {
	for _, e := range w.entities {
		switch e.(type) {
		case *rock, *hunter:
			if b.touches(e.core()) {
				return e.core()
			}
		}
	}
	return nil
}

type ship struct {
	body
	lives, reload, hitAt int
}

func (s *ship) update(w *World) {
	keys := w.keys
	if s != w.player {
		keys = w.guestKeys
	}
	if keys.Left {
		s.x = max(10, s.x-4)
	}
	if keys.Right {
		s.x = min(width-10, s.x+4)
	}
	if s.reload--; keys.Fire && s.reload <= 0 {
		s.reload = 12
		w.entities = append(w.entities, &shot{body{x: s.x, y: s.y - 10, dy: -7, radius: 3, look: images["shot"]}})
		w.sounds = append(w.sounds, sounds["shot"])
	}
	if enemy := w.enemy(&s.body); enemy != nil {
		w.explode(enemy)
		s.lives, s.hitAt = s.lives-1, w.frame
		if s.lives == 0 {
			w.explode(&s.body)
		}
	}
}

type shot struct{ body }

func (s *shot) update(w *World) {
	s.move()
	if enemy := w.enemy(&s.body); enemy != nil {
		s.dead = true
		w.score += 10
		w.explode(enemy)
	}
}

type rock struct{ body }

func (r *rock) update(*World) { r.move() }

// A hunter steers towards its prey.
type hunter struct {
	body
	prey *body
}

func (h *hunter) update(*World) {
	if !h.prey.dead {
		h.dx = max(-2, min(2, h.dx+math.Copysign(0.0625, h.prey.x-h.x)))
	}
	h.move()
}

type spark struct {
	body
	life int
}

func (s *spark) update(*World) {
	s.move()
	s.life--
	s.dead = s.life == 0
}
