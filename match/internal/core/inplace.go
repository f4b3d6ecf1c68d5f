package core

import (
	"errors"
	"reflect"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

var errInPlace = errors.New("match: the world changes in place, so the keyframes have changed with it; set Game.Clone")

// inPlace is what is known of a game without Clone, since it last started from a checkpoint.
type inPlace struct {
	ruledOut bool             // It has published a new snapshot, so a change can only be one to a cache.
	snapshot history.Snapshot // Until then, this is the one that it has published every time.
	sum      format.Checksum  // It had this checksum the first time.
}

// sameMemory reports whether two snapshots are one pointer or map.
func sameMemory(a, b history.Snapshot) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	return (x.Kind() == reflect.Pointer || x.Kind() == reflect.Map) && !x.IsNil() && x.Pointer() == y.Pointer()
}

// watchForChangeInPlace is called with the snapshot that is about to be published.
func (m *Match) watchForChangeInPlace(snapshot history.Snapshot) {
	switch {
	case m.game.Clone != nil || !m.keepsHistory() || m.inPlace.ruledOut:
	case !sameMemory(snapshot, m.loop.Latest()):
		m.inPlace = inPlace{ruledOut: true}
	case m.inPlace.snapshot == nil:
		sum, _ := m.checksum(&m.summer, snapshot) // without one, a change cannot be told
		m.inPlace = inPlace{snapshot: snapshot, sum: sum}
	}
}

// hasChangedInPlace is called between two game ticks.
func (m *Match) hasChangedInPlace() bool {
	if m.inPlace.snapshot == nil {
		return false
	}
	sum, _ := m.checksum(&m.summer, m.inPlace.snapshot)
	return sum != m.inPlace.sum
}
