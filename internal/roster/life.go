package roster

import (
	"sync/atomic"

	"github.com/gametick/gametick/internal/store"
)

// A Life is the time for which one member has its ID. A nil Life is over.
type Life struct{ over atomic.Bool }

// Over reports whether the member has been removed, evicted or put out by Restart. It is safe for concurrent use.
func (l *Life) Over() bool { return l == nil || l.over.Load() }

// lives holds those that have been asked for, so other members cost nothing here.
type lives struct {
	byID         store.Map[uint64, *Life]
	ended, fixed store.Queue[*Life] // They have ended since Commit, and before it.
}

// Life returns that of the member that has an ID now, or nil. It is safe for concurrent use.
func (r *Roster) Life(id uint64) *Life {
	r.mu.Lock()
	defer r.mu.Unlock()
	life, known := r.lives.byID.Get(id)
	if !known && r.holderLocked(id) != nil {
		life = new(Life)
		r.lives.byID.Set(id, life)
	}
	return life
}

// endLifeLocked ends the life of an ID, if it is among the given ones.
func (r *Roster) endLifeLocked(id uint64, among *store.Map[uint64, *Life]) {
	if life, known := among.Get(id); known {
		life.over.Store(true)
		among.Delete(id)
		r.lives.ended.Push(life)
	}
}

// TakeEnded returns a Life that had ended by the last Commit, or nil. Take them all before the next one.
func (r *Roster) TakeEnded() *Life {
	if r.lives.fixed.Len() == 0 {
		r.lives.fixed.Shrink()
		return nil
	}
	return r.lives.fixed.Pop()
}
