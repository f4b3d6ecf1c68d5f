package core

import (
	"cmp"
	"reflect"

	"github.com/gametick/gametick/match/internal/history"
)

// freezePicture stores the present frame, which is drawn until the seek lands. The stored frame has
// clones of the snapshots, because the seek may change the originals.
func (r *request) freezePicture(from start) error {
	m := r.m
	if m.picture != nil || from.checkpoint == nil && m.inputs.Next() > from.target {
		return nil // an earlier GoTo has frozen the picture already, or the match is not going to move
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

// replaceByClone clones the first snapshot, and writes the clone through each of the given pointers.
func (m *Match) replaceByClone(snapshots ...history.Snapshot) error {
	var s history.State
	s.Snapshot = snapshots[0]
	err := m.clone(&s)
	for _, snapshot := range snapshots {
		reflect.ValueOf(snapshot).Elem().Set(reflect.ValueOf(s.Snapshot).Elem())
	}
	return err
}

// sameMemory reports whether two snapshots are the same pointer or the same map.
func sameMemory(a, b history.Snapshot) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	return (x.Kind() == reflect.Pointer || x.Kind() == reflect.Map) && !x.IsNil() && x.Pointer() == y.Pointer()
}

// Picture returns the frozen frame that is drawn instead of the loop's frame during a GoTo, or nil.
func (m *Match) Picture() Picture {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.picture
}
