// Package profile answers the question "why was that game tick slow?" It logs each slow game tick with
// the names of its costliest tasks, and holds the slowest game ticks as a timeline:
//
//	p := profile.New(profile.Config{Slow: 50 * time.Millisecond})
//	cfg.OnSpan = p.Loop("zone 1") // before gametick.New, for each loop
//	http.Handle("/debug/ticks", p)
//
// Open the file that the handler serves in speedscope or Perfetto. A Profiler's memory is bounded, and
// a Profiler is cheap enough to leave on.
package profile

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

const (
	maxTicks   = 20  // the number of slow game ticks that a Profiler holds
	maxWatched = 256 // the number of loops that Flush can reach
)

// Config says what a Profiler logs, and where. The zero Config is ready to use.
type Config struct {
	// Slow is the time above which a game tick is logged. 0 or less means 50 ms.
	//
	// A game tick's time is the time of its hooks, turns and tasks, plus the time of the tasks of
	// Between that follow it. Frames and spare-time work go on however little the game does, so a frame
	// or a step in spare time counts only if it alone takes longer than Slow.
	Slow time.Duration
	// Logger gets a warning for each slow game tick, as soon as that game tick has published. If the
	// work after Publish also takes longer than Slow, a second warning has the total. nil means
	// slog.Default().
	//
	// After ten warnings in a row, Logger gets only one warning in ten seconds, plus a warning for any
	// game tick that is twice as slow as the logged ones. Each warning says how many warnings were
	// skipped.
	Logger *slog.Logger
}

// A Profiler watches any number of loops. Make a Profiler with [New]. It is safe for concurrent use.
type Profiler struct {
	cfg   Config
	floor atomic.Int64 // A game tick must take longer than this to be among the slowest.

	mu      sync.Mutex         // It is taken after a loop's lock.
	slowest []*gameTick        // The slowest comes first. They no longer change.
	watched map[*loop]struct{} // These have a slow game tick that has not ended.
	limiter limiter
}

// A loop gathers the spans of one game tick at a time.
type loop struct {
	name string
	mu   sync.Mutex
	tick gameTick
}

// New returns a Profiler that has no loops yet.
func New(cfg Config) *Profiler {
	if cfg.Slow <= 0 {
		cfg.Slow = 50 * time.Millisecond
	}
	return &Profiler{cfg: cfg, watched: map[*loop]struct{}{}}
}

// Loop returns the function to use as Config.OnSpan for one loop or match. The name appears in that
// loop's log lines, and on its track in the timeline.
func (p *Profiler) Loop(name string) func(gametick.Span) {
	l := &loop{name: name}
	l.tick.loop = l
	return func(s gametick.Span) {
		for _, slow := range p.add(l, s) {
			p.log(slow)
		}
	}
}

// add returns the game ticks that are to be logged now. Any game tick may be the loop's last, so a slow one does not wait for the next.
func (p *Profiler) add(l *loop, s gametick.Span) (slow []*gameTick) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tick.isOver(s) {
		slow = p.endLocked(l)
	}
	wasSlow := l.tick.took > p.cfg.Slow
	l.tick.add(s, p.cfg.Slow)
	if !wasSlow && l.tick.took > p.cfg.Slow {
		p.watch(l)
	}
	if l.tick.published && l.tick.logged == 0 && l.tick.took > p.cfg.Slow {
		l.tick.logged = l.tick.took
		slow = append(slow, l.tick.clone())
	}
	return slow
}

// endLocked ends a loop's game tick, and returns it if it is to be logged. It needs the loop's lock.
func (p *Profiler) endLocked(l *loop) (slow []*gameTick) {
	defer l.tick.reset()
	isSlow := l.tick.took > p.cfg.Slow
	if !isSlow && int64(l.tick.took) <= p.floor.Load() {
		return nil
	}
	t := l.tick.clone()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watched, l)
	at, _ := slices.BinarySearchFunc(p.slowest, t, func(a, b *gameTick) int { return cmp.Or(cmp.Compare(b.took, a.took), -1) })
	p.slowest = slices.Insert(p.slowest, at, t)
	if len(p.slowest) > maxTicks {
		p.slowest = slices.Delete(p.slowest, maxTicks, maxTicks+1)
		p.floor.Store(int64(p.slowest[maxTicks-1].took))
	}
	if t.took-t.logged > p.cfg.Slow {
		return []*gameTick{t}
	}
	return nil
}

// watch lets Flush find a loop's game tick. Loops that stop with no Flush would pile up, so there is a limit.
func (p *Profiler) watch(l *loop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for other := range p.watched {
		if len(p.watched) < maxWatched {
			break
		}
		delete(p.watched, other)
	}
	p.watched[l] = struct{}{}
}

// Flush ends each loop's unfinished game tick, and logs that game tick if it is slow. You need Flush
// only to see a game tick that never published, because of a panic or a hang.
func (p *Profiler) Flush() {
	for _, l := range p.watchedLoops() {
		l.mu.Lock()
		var ended []*gameTick
		if l.tick.took > p.cfg.Slow {
			ended = p.endLocked(l)
		}
		l.mu.Unlock()
		for _, slow := range ended {
			p.log(slow)
		}
	}
}

func (p *Profiler) watchedLoops() []*loop {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.watched))
}

// slowestSoFar includes the slow game ticks that have not ended.
func (p *Profiler) slowestSoFar() []*gameTick {
	p.mu.Lock()
	ticks := slices.Clone(p.slowest)
	p.mu.Unlock()
	for _, l := range p.watchedLoops() {
		l.mu.Lock()
		if l.tick.took > p.cfg.Slow {
			ticks = append(ticks, l.tick.clone())
		}
		l.mu.Unlock()
	}
	slices.SortStableFunc(ticks, func(a, b *gameTick) int { return cmp.Compare(b.took, a.took) })
	return ticks[:min(len(ticks), maxTicks)]
}
