package core

import (
	"cmp"
	"reflect"

	"github.com/gametick/gametick/match/internal/history"
)

// freezePicture keeps the present frame until the seek lands, with clones of the snapshots that the seek may change.
func (r *request) freezePicture(from start) error {
	m := r.m
	if m.picture != nil || from.checkpoint == nil && m.inputs.Next() > from.target {
		return nil // the GoTo that this one replaces has kept it, or nothing is going to move
	}
	var picture Picture
	err := r.call("Game.Clone", func() (err error) {
		var prev, cur history.Snapshot
		picture, prev, cur = m.loop.Frame()
		if sameMemory(prev, cur) {
			return m.replaceByClone(cur, prev)
		}
		return cmp.Or(m.replaceByClone(cur), m.replaceByClone(prev))
	})
	if err == nil {
		m.picture = picture
	}
	return err
}

// replaceByClone clones the first snapshot, and stores the clone where each of the snapshots points.
func (m *Match) replaceByClone(snapshots ...history.Snapshot) error {
	var s history.State
	s.Snapshot = snapshots[0]
	err := m.clone(&s)
	for _, snapshot := range snapshots {
		reflect.ValueOf(snapshot).Elem().Set(reflect.ValueOf(s.Snapshot).Elem())
	}
	return err
}

// sameMemory reports whether two snapshots are one pointer or map.
func sameMemory(a, b history.Snapshot) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	return (x.Kind() == reflect.Pointer || x.Kind() == reflect.Map) && !x.IsNil() && x.Pointer() == y.Pointer()
}

// Picture returns what is to be drawn in place of the loop's frame, or nil.
func (m *Match) Picture() Picture {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.picture
}
