package history

import (
	"cmp"
	"slices"
)

// MaxKeyframes is how many keyframes a match keeps in memory.
const MaxKeyframes = 64

// Reach returns by how many game ticks the oldest keyframe lies behind the match at most.
func Reach(interval int64) int64 { return 2 * MaxKeyframes * interval }

// A History is the part of a match that is in memory: the log from the oldest keyframe on,
// and in a replay as far as it has been read. A keyframe is a checkpoint along the log.
type History struct {
	first     int64 // records[0] is of this game tick.
	records   []*TickRecord
	keyframes []*Checkpoint // The oldest comes first.
}

// New returns an empty History that stands before a game tick.
func New(next int64) History { return History{first: next} }

// End returns the game tick after the last record.
func (h *History) End() int64 { return h.first + int64(len(h.records)) }

// At returns the record of a game tick, or nil.
func (h *History) At(game int64) *TickRecord {
	if game < h.first || game >= h.End() {
		return nil
	}
	return h.records[game-h.first]
}

// Add takes the record after the last one. Of one that it has, it notes what was accepted.
// After a gap it starts afresh.
func (h *History) Add(r *TickRecord) {
	switch had := h.At(r.Game); {
	case had != nil:
		had.Accepted = r.Accepted
	case r.Game == h.End():
		h.records = append(h.records, r)
	default:
		*h = History{first: r.Game, records: []*TickRecord{r}}
	}
}

// ForgetFrom drops a game tick and all that comes after it.
func (h *History) ForgetFrom(game int64) {
	h.records = slices.Delete(h.records, int(min(max(0, game-h.first), int64(len(h.records)))), len(h.records))
	h.keyframes = slices.DeleteFunc(h.keyframes, func(c *Checkpoint) bool { return c.Next > game })
}

// ForgetKeyframes drops them all.
func (h *History) ForgetKeyframes() { h.keyframes = nil }

// ForgetUnfinished drops the keyframes that are not whole.
func (h *History) ForgetUnfinished() {
	h.keyframes = slices.DeleteFunc(h.keyframes, func(c *Checkpoint) bool { return !c.Whole() })
}

// Trim drops what is not needed any more, given the next game tick and the interval of the keyframes.
// Keyframes also go by age, or the log would grow while the world cannot be copied.
func (h *History) Trim(next, interval int64) {
	for len(h.keyframes) > MaxKeyframes || len(h.keyframes) > 0 && next-h.keyframes[0].Next > Reach(interval) {
		h.keyframes = slices.Delete(h.keyframes, 0, 1)
	}
	if len(h.keyframes) > 0 {
		next = min(next, h.keyframes[0].Next)
	}
	if n := min(next, h.End()) - h.first; n > 0 {
		clear(h.records[:n])
		h.first, h.records = h.first+n, h.records[n:]
	}
}

func (h *History) find(next int64) (at int, found bool) {
	return slices.BinarySearchFunc(h.keyframes, next, func(c *Checkpoint, next int64) int { return cmp.Compare(c.Next, next) })
}

// Has reports whether a keyframe stands before the game tick next.
func (h *History) Has(next int64) bool {
	_, found := h.find(next)
	return found
}

// AddKeyframe adds a keyframe, unless there is one in its place.
func (h *History) AddKeyframe(c *Checkpoint) {
	if at, found := h.find(c.Next); !found {
		h.keyframes = slices.Insert(h.keyframes, at, c)
	}
}

// Nearest returns the last keyframe from which a game tick can be reached, or nil.
func (h *History) Nearest(game int64) *Checkpoint {
	if at, _ := h.find(game + 2); at > 0 {
		return h.keyframes[at-1]
	}
	return nil
}

// Oldest returns the first keyframe, or nil.
func (h *History) Oldest() *Checkpoint {
	if len(h.keyframes) == 0 {
		return nil
	}
	return h.keyframes[0]
}
