package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

const (
	maxSpans = 2048 // A game tick with more keeps its longest.
	maxNames = 256  // Of the other spans, it holds the times of the maxNames costliest names.
)

// A gameTick is the spans of one.
type gameTick struct {
	loop      *loop
	logged    time.Duration // It had taken this long when it was last logged.
	number    int64
	took      time.Duration // See Config.Slow.
	published bool
	spans     []span
	folded    map[string]cost // These are the costs of the spans that were too short to keep.
}

type span struct {
	gametick.Span
	counted time.Duration // This much of it is a part of the game tick's time.
}

// A cost is what the spans of one name have taken together.
type cost struct {
	name   string
	took   time.Duration
	pieces int
}

// isOver reports whether s belongs to another game tick. After a Reset that may have the same number.
func (t *gameTick) isOver(s gametick.Span) bool {
	return len(t.spans) > 0 && (s.Tick.Game != t.number || t.published && s.Kind == gametick.SpanHook && s.Name == "Begin")
}

func (t *gameTick) add(s gametick.Span, slow time.Duration) {
	if len(t.spans) == maxSpans {
		t.fold()
	}
	isHook := s.Kind == gametick.SpanHook
	goesOnAnyway := s.Kind == gametick.SpanSpare || isHook && s.Name == "Render" || s.Kind == gametick.SpanLoop && t.published
	var counted time.Duration
	if !goesOnAnyway || s.Took/time.Duration(max(1, s.Pieces)) > slow {
		counted = s.Took
	} else if s.LongestStep > slow {
		counted, s.Pieces = s.LongestStep, 1
	}
	t.took += counted
	t.number, t.published = s.Tick.Game, t.published || isHook && s.Name == "Publish"
	t.spans = append(t.spans, span{s, counted})
}

// fold drops the shorter half of the spans, and keeps their costs.
func (t *gameTick) fold() {
	var lengths [maxSpans]time.Duration
	for i := range t.spans {
		lengths[i] = t.spans[i].Took
	}
	slices.Sort(lengths[:])
	median := lengths[maxSpans/2]
	shorter, _ := slices.BinarySearch(lengths[:], median)
	ties := maxSpans/2 - shorter // the number of spans of exactly the median's length that must go too
	if t.folded == nil {
		t.folded = map[string]cost{}
	}
	t.spans = slices.DeleteFunc(t.spans, func(s span) bool {
		if s.Took == median {
			ties--
		}
		goes := s.Took < median || s.Took == median && ties >= 0
		if goes && s.counted > 0 {
			addCost(t.folded, s)
		}
		return goes
	})
	if len(t.folded) > maxNames {
		for _, c := range byCost(t.folded)[maxNames:] {
			delete(t.folded, c.name)
		}
	}
}

func addCost(costs map[string]cost, s span) {
	name := label(s.Span)
	costs[name] = cost{name, costs[name].took + s.counted, costs[name].pieces + s.Pieces}
}

// byCost puts the costliest first.
func byCost(costs map[string]cost) []cost {
	return slices.SortedFunc(maps.Values(costs), func(a, b cost) int { return cmp.Or(cmp.Compare(b.took, a.took), cmp.Compare(a.name, b.name)) })
}

// label returns the name of a span for people.
func label(s gametick.Span) string {
	switch {
	case s.Kind == gametick.SpanLoop:
		return "(the loop)"
	case s.Name == "":
		return "(no name)"
	}
	return s.Name
}

// costs returns what the game tick's time went to, the costliest first.
func (t *gameTick) costs() []cost {
	costs := maps.Collect(maps.All(t.folded))
	for _, s := range t.spans {
		if s.counted > 0 {
			addCost(costs, s)
		}
	}
	return byCost(costs)
}

func (t *gameTick) start() time.Time { return t.spans[0].Start }
func (t *gameTick) end() time.Time   { return endOf(t.spans[len(t.spans)-1]) }

func endOf(s span) time.Time { return s.Start.Add(s.Took) }

func (t *gameTick) clone() *gameTick {
	c := *t
	c.spans, c.folded = slices.Clone(t.spans), maps.Clone(t.folded)
	return &c
}

// reset keeps the memory for the next game tick, unless this one needed little of it.
func (t *gameTick) reset() {
	spans := t.spans[:0]
	if cap(spans) > 4*len(t.spans)+64 {
		spans = nil
	}
	*t = gameTick{loop: t.loop, spans: spans}
}
