package gametick

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/grid"
)

// A Span is a stretch of the driving goroutine's time, as [Config.OnSpan] gets it. Spans never overlap,
// and together they cover all of the game's code. Consecutive turns, steps or calls of one kind and
// name in one engine tick make one Span.
type Span struct {
	Tick   Tick // the engine tick that had started last when the Span began
	Kind   SpanKind
	Name   string // the name that Stats.Running would give, or "" for the loop's own work
	Start  time.Time
	Took   time.Duration
	Pieces int // the number of calls, turns or steps in the Span
	// LongestStep is the time of the longest step in a SpanSpare, and 0 for other kinds. Spare time is
	// meant to be used up, so a long SpanSpare does not delay the game, but a long step in it does.
	LongestStep time.Duration
}

// A SpanKind says what the time of a Span was spent on.
type SpanKind int

// These are the kinds of Span. Every game tick has a Span for Begin, RollUp and Publish, even if those
// hooks are nil.
const (
	SpanHook    SpanKind = iota // a function of Game or Config, Render included
	SpanTurns                   // the creatures, on workers too
	SpanTask                    // a task in the game tick's queue
	SpanSpare                   // a Spread's work or a background task, in spare time
	SpanBetween                 // a task between two game ticks
	SpanLoop                    // the loop's own work, if it takes at least 50 µs
)

var spanKindNames = [...]string{"hook", "turns", "task", "spare", "between", "loop"}

// String returns the kind's name in lower case, without "Span".
func (k SpanKind) String() string {
	if k < SpanHook || k > SpanLoop {
		return fmt.Sprintf("SpanKind(%d)", int(k))
	}
	return spanKindNames[k]
}

const (
	minLoopSpan = 50 * time.Microsecond
	spanBatch   = 64
)

// A spanLog collects spans. It gives them to OnSpan only between two pieces, so that no piece is
// charged with the time that OnSpan takes. Only the driver uses the spanLog, and its methods do nothing
// on a nil spanLog.
type spanLog struct {
	onSpan   func(Span)
	clock    *steadyClock
	activity *activity
	tick     *Tick

	spans   []loggedSpan
	given   int           // The number of spans that OnSpan has been given.
	covered time.Duration // The end of the last span, or Never while the driver waits.
	depth   int           // The number of nested pieces that are running. Only the outermost gets a Span.
	pieces  int           // The number of pieces in the running call.
}

type loggedSpan struct {
	tick        Tick
	kind        SpanKind
	name        string
	start, end  time.Duration
	pieces      int
	longestStep time.Duration
}

func newSpanLog(onSpan func(Span), clock *steadyClock, a *activity, tick *Tick) *spanLog {
	if onSpan == nil {
		return nil
	}
	return &spanLog{onSpan: onSpan, clock: clock, activity: a, tick: tick, spans: make([]loggedSpan, 0, spanBatch+8), covered: grid.Never}
}

// end logs the piece that env.enter has started.
func (g *spanLog) end(kind SpanKind, name string, start, end time.Duration, pieces int, longestStep time.Duration) {
	if g == nil {
		return
	}
	g.depth--
	if kind != SpanSpare {
		longestStep = 0
	}
	if g.depth == 0 && (pieces > 0 || end > start) {
		g.coverUpTo(start)
		g.add(loggedSpan{*g.tick, kind, name, start, end, pieces, longestStep})
	}
}

// countPieces sets the number of pieces for a call that has more than one, such as a run of turns.
func (g *spanLog) countPieces(n int) {
	if g != nil {
		g.pieces = n
	}
}

// coverUpTo logs the time since the last span as the loop's own work, if it is long enough.
func (g *spanLog) coverUpTo(now time.Duration) {
	if g.covered <= now-minLoopSpan {
		g.add(loggedSpan{*g.tick, SpanLoop, "", g.covered, now, 1, 0})
	}
}

func (g *spanLog) add(s loggedSpan) {
	g.covered = s.end
	if len(g.spans) > g.given {
		last := &g.spans[len(g.spans)-1]
		if last.kind == s.kind && last.name == s.name && last.tick == s.tick && s.start-last.end < minLoopSpan {
			last.end, last.pieces, last.longestStep = s.end, last.pieces+s.pieces, max(last.longestStep, s.longestStep)
			return
		}
	}
	g.spans = append(g.spans, s)
}

// makeRoom is called before each piece, and gives the spans to OnSpan if the log is full. It reports
// whether it has called OnSpan, in which case the caller's reading of the clock is out of date.
func (g *spanLog) makeRoom() bool {
	if g == nil || len(g.spans) < spanBatch || g.depth > 0 {
		return false
	}
	g.give(1) // the next piece may continue the last span
	return true
}

// flush gives all spans to OnSpan.
func (g *spanLog) flush() {
	if g != nil {
		g.give(0)
	}
}

func (g *spanLog) pending() bool { return len(g.spans) > 0 }

// give calls OnSpan for each span, except for the last keep spans.
func (g *spanLog) give(keep int) {
	now := g.clock.Now()
	g.coverUpTo(now)
	g.activity.start("OnSpan", now)
	defer g.activity.end()
	for g.given < len(g.spans)-keep {
		s := &g.spans[g.given]
		g.given++ // first, in case OnSpan panics
		g.onSpan(Span{s.tick, s.kind, s.name, g.clock.origin.Add(s.start), s.end - s.start, s.pieces, s.longestStep})
	}
	g.spans, g.given = slices.Delete(g.spans, 0, g.given), 0
	g.covered = g.clock.Now() // OnSpan itself is in no Span
}

// pause is called before the driver waits or returns, and resume is called when the driver goes on.
func (g *spanLog) pause() {
	if g != nil {
		defer func() { g.covered = grid.Never }()
		g.give(0)
	}
}

func (g *spanLog) resume() {
	if g != nil {
		g.covered = g.clock.Now()
	}
}

// An activity tells other goroutines which of the game's code is running.
type activity struct {
	mu      sync.Mutex
	name    string
	since   time.Duration
	running bool
}

func (a *activity) start(name string, now time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.name, a.since, a.running = name, now, true
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.name, a.running = "", false
}

func (a *activity) get() (name string, since time.Duration, running bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.name, a.since, a.running
}

// enter starts a piece of the game's code.
func (e *env) enter(name string, now time.Duration) {
	e.activity.start(name, now)
	if e.spans != nil {
		e.spans.depth++
		e.spans.pieces = 1
	}
}

// leave ends a piece, for a caller that does not read the clock itself.
func (e *env) leave(kind SpanKind, name string, start time.Duration) {
	e.activity.end()
	if e.spans != nil {
		e.spans.end(kind, name, start, e.clock.Now(), e.spans.pieces, 0)
	}
}

// call runs some of the game's code under a name, and returns the time that the code took.
func (e *env) call(kind SpanKind, name string, code func()) time.Duration {
	e.spans.makeRoom()
	start := e.clock.Now()
	e.enter(name, start)
	defer e.leave(kind, name, start)
	code()
	return e.clock.Now() - start
}
