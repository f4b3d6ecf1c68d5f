// Package profile answers "why was that game tick slow?" It logs each slow one with its costliest
// names, and keeps the slowest as a picture:
//
//	p := profile.New(profile.Config{Slow: 50 * time.Millisecond})
//	cfg.OnSpan = p.Loop("zone 1") // before gametick.New, for each loop
//	http.Handle("/debug/ticks", p)
//
// Open what that serves in speedscope or Perfetto. A Profiler's memory is bounded, and it is
// cheap enough to leave on.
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

// Config is how a Profiler logs. The zero value is ready.
type Config struct {
	// Slow is the time above which a game tick is logged. 0 or less means 50 ms.
	//
	// A game tick's time is that of its hooks, turns and tasks, and of the tasks of Between after it. Frames and
	// spare time go on whatever the game does, so a frame or a step in spare time counts only if it
	// takes longer than Slow by itself.
	Slow time.Duration
	// Logger gets a warning for each slow game tick, as soon as that has published. If the work after its
	// Publish takes longer than Slow too, a second warning has the total. nil means slog.Default().
	//
	// After ten in a row it gets one in ten seconds, and any that is twice as slow as those. Each
	// says how many were skipped.
	Logger *slog.Logger
}

// A Profiler takes the Spans of any number of loops. Make one with [New]. It is safe for concurrent use.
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

// Loop returns the Config.OnSpan for one loop. The name stands in its log lines and on its track.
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

// Flush ends the slow game ticks that no later one has ended yet, and logs what has not been logged of
// them. It is of use only for a game tick that a panic or a hang has kept from publishing.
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
