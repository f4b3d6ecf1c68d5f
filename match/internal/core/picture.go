package core

import (
	"reflect"

	"github.com/gametick/gametick/match/internal/history"
)

// keepPicture keeps the present frame until the seek lands. It also refuses a way back that is spoiled.
func (r *request) keepPicture(from start) (err error) {
	m := r.m
	if m.picture != nil || from.checkpoint == nil && m.inputs.Next() > from.target {
		return nil // the GoTo that this one replaces has kept it, or nothing is going to move
	}
	var picture Picture
	if panicked := r.call("Game.Clone", func() {
		if from.checkpoint != nil && from.log == nil && m.hasChangedInPlace() {
			err = errInPlace
			return
		}
		picture = m.takePicture()
	}); panicked != nil {
		return panicked
	}
	m.picture = picture
	return err
}

// takePicture returns the present frame, with clones of what the seek may change.
func (m *Match) takePicture() Picture {
	picture, prev, cur := m.loop.Frame()
	set := func(to, from history.Snapshot) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }
	oneWorld := sameMemory(prev, cur)
	set(cur, m.clone(cur))
	if oneWorld {
		set(prev, cur)
	} else {
		set(prev, m.clone(prev))
	}
	return picture
}

// Picture returns what is to be drawn in place of the loop's frame, or nil.
func (m *Match) Picture() Picture {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.picture
}
