package core

import (
	"errors"
	"reflect"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

var errInPlace = errors.New("match: the world changes in place, so the keyframes have changed with it; set Game.Clone")

// inPlace is the first snapshot that Publish has returned twice, in a game without Clone, and its checksum then.
type inPlace struct {
	snapshot history.Snapshot
	sum      format.Checksum
}

// sameMemory reports whether two snapshots are one pointer or map.
func sameMemory(a, b history.Snapshot) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	return (x.Kind() == reflect.Pointer || x.Kind() == reflect.Map) && !x.IsNil() && x.Pointer() == y.Pointer()
}

// watchForChangeInPlace is called with the snapshot that is about to be published.
func (m *Match) watchForChangeInPlace(snapshot history.Snapshot) {
	kind := m.game.Snapshot.Kind()
	if kind != reflect.Pointer && kind != reflect.Map || m.game.Clone != nil || !m.keepsHistory() || m.inPlace.snapshot != nil {
		return
	}
	if sameMemory(snapshot, m.loop.Latest()) {
		sum, _ := m.checksum(&m.summer, snapshot) // without one, a change cannot be told
		m.inPlace = inPlace{snapshot, sum}
	}
}

// hasChangedInPlace is called between two game ticks.
func (m *Match) hasChangedInPlace() bool {
	if m.inPlace.snapshot == nil || !sameMemory(m.inPlace.snapshot, m.loop.Latest()) {
		return false
	}
	sum, _ := m.checksum(&m.summer, m.inPlace.snapshot)
	return sum != m.inPlace.sum
}
