package gametick

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/cputime"
	"github.com/gametick/gametick/internal/merge"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/watchdog"
)

// A pool works through a game tick's lineup, on the driving goroutine or on
// workers. Their goroutines last for one call to run, so between calls it holds
// none but those of turns that were left behind.
type pool[W, E any] struct {
	cfg      *Config
	rules    roster.Rules
	learn    bool // what turns cost, for Smooth
	clock    *timeline
	gate     *pace.Gate
	watchdog *watchdog.Watchdog // nil without a Timeout
	system   func() time.Duration
	workers  []*worker[W, E]

	// Of this game tick.
	lineup   []*roster.Member[Turn[W, E]]
	imposed  map[CreatureID]Verdict // nil unless the verdicts are imposed
	prepared int                    // places
	costs    lineupCosts
	tally    turnTally

	// Of this call to run.
	tick     Tick
	world    W
	end      int
	isolated bool // the one turn is a suspect's
	running  sync.WaitGroup

	mu         sync.Mutex
	outcomes   []outcome   // the driver's between calls to run, in lineup order
	returned   []uint64    // the IDs of turns that were left behind
	mustReport atomic.Bool // the outcomes should be dealt with before any further turn

	_    [64]byte     // every turn writes next, and reads the rest
	next atomic.Int64 // the first place that nobody has claimed
	_    [64]byte
}

// An outcome is a turn that the driver has to act on.
type outcome struct {
	place int
	fault Fault // without an Err if there is none to report

	lost, timedOut, leftBehind, suspect bool
}

// A turnTally sums up turns.
type turnTally struct {
	count     int
	costliest CreatureID
	longest   time.Duration
	expected  time.Duration // of them all, by Smooth
	stalled   time.Duration
	slept     bool
}

// lineupCosts sum up what Smooth expects of a lineup.
type lineupCosts struct {
	known   time.Duration
	unknown int           // creatures
	guess   time.Duration // for each of those
}

func (c *lineupCosts) of(cost pace.Cost) time.Duration {
	if cost == 0 {
		return c.guess
	}
	return cost.Duration()
}

func (p *pool[W, E]) init(cfg *Config, clock *timeline, gate *pace.Gate, learn bool) {
	p.cfg, p.rules, p.clock, p.gate, p.learn = cfg, cfg.Limits.rules(), clock, gate, learn
	if cfg.Limits.Timeout == 0 {
		return
	}
	clocks := watchdog.Clocks{Now: clock.Now, ProcessCPU: cputime.Process, ThreadCPU: cputime.Thread}
	if clock.injected != nil {
		origin := time.Now()
		p.system = func() time.Duration { return time.Since(origin) }
		clocks.Now = p.system
	}
	p.watchdog = watchdog.New(cfg.Limits.Timeout, ErrTimeout, clocks)
}

// systemTime returns the time on the system clock, given the time on the game's.
func (p *pool[W, E]) systemTime(now time.Duration) time.Duration {
	if p.system != nil {
		return p.system()
	}
	return now
}

func (p *pool[W, E]) start() {
	p.lineup, p.imposed, p.prepared, p.costs, p.tally = nil, nil, 0, lineupCosts{}, turnTally{}
	p.next.Store(0)
}

// setLineup takes a game tick's lineup, and asks whether verdicts are imposed on it.
func (p *pool[W, E]) setLineup(lineup []*roster.Member[Turn[W, E]], game int64) {
	p.lineup = lineup
	if p.cfg.Verdicts == nil {
		return
	}
	if verdicts, impose := p.cfg.Verdicts(game); impose {
		p.imposed = make(map[CreatureID]Verdict, len(verdicts))
		for _, v := range verdicts {
			p.imposed[v.ID] = v
		}
	}
}

// prepare goes through a batch of the lineup before the first turn, and reports
// whether it is through. It settles the owners' debts, so that who loses a turn
// does not depend on the order of the turns, and adds up the costs for Smooth.
func (p *pool[W, E]) prepare(game int64) (done bool) {
	if p.cfg.Owner == nil && !p.learn {
		return true
	}
	batch := p.lineup[p.prepared:min(len(p.lineup), p.prepared+4*batchSize)]
	for _, m := range batch {
		if m.Owner != nil {
			m.Owner.Open(p.rules, game)
		}
		if p.costs.known += pace.Cost(m.Cost).Duration(); m.Cost == 0 {
			p.costs.unknown++
		}
	}
	p.prepared += len(batch)
	p.costs.guess = max(time.Microsecond, p.costs.known/time.Duration(max(1, p.prepared-p.costs.unknown)))
	return p.prepared == len(p.lineup)
}

// done returns how many places of the lineup have had their turn.
func (p *pool[W, E]) done() int { return int(p.next.Load()) }

func (p *pool[W, E]) nextCost() time.Duration {
	if p.done() == len(p.lineup) {
		return 0
	}
	return pace.Cost(p.lineup[p.done()].Cost).Duration()
}

func (p *pool[W, E]) expectedLeft() time.Duration {
	return max(0, p.costs.known+p.costs.guess*time.Duration(p.costs.unknown)-p.tally.expected)
}

func (p *pool[W, E]) watching() bool { return p.watchdog != nil && p.imposed == nil }

// run gives turns up to place end, for as long as the gate admits them. It also
// stops for outcomes: without workers after one, and with them after a batch.
func (p *pool[W, E]) run(tick Tick, world W, end int) {
	p.tick, p.world, p.end = tick, world, end
	p.isolated = p.watching() && p.lineup[p.done()].Suspect
	if p.isolated {
		p.end = p.done() + 1
	}
	n := min(max(1, p.cfg.Workers), p.end-p.done())
	for len(p.workers) < n {
		p.workers = append(p.workers, newWorker(p))
	}
	defer p.collect(p.workers[:n]) // also when a creature ends the driving goroutine
	if p.watching() {
		p.watchdog.Start()
		defer func() { p.tally.stalled += p.watchdog.Stop() }()
	}
	if p.cfg.Workers == 0 {
		p.workers[0].workInPlace()
		return
	}
	p.running.Add(n)
	for _, w := range p.workers[:n] {
		go w.work(w.turn)
	}
	p.running.Wait()
}

// collect takes over what the workers have done.
func (p *pool[W, E]) collect(workers []*worker[W, E]) {
	var none W
	for _, w := range workers {
		p.tally.count += w.tally.count
		p.tally.expected += w.tally.expected
		p.tally.slept = p.tally.slept || w.tally.slept
		if w.tally.longest > p.tally.longest {
			p.tally.costliest, p.tally.longest = w.tally.costliest, w.tally.longest
		}
		w.tally, w.turn.world = turnTally{}, none
	}
	p.world = none
	p.mustReport.Store(false)
	slices.SortFunc(p.outcomes, func(a, b outcome) int { return cmp.Compare(a.place, b.place) })
}

// finish hands the game tick's events over.
func (p *pool[W, E]) finish(to *merge.Merger[Event[E]]) {
	for _, w := range p.workers {
		w.turn.events = nil
		to.Add(&w.events)
	}
}

func (p *pool[W, E]) addOutcome(o outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcomes = append(p.outcomes, o)
	if p.cfg.Workers == 0 || len(p.outcomes) >= batchSize {
		p.mustReport.Store(true)
	}
}

func (p *pool[W, E]) takeOutcome() (o outcome) {
	o, p.outcomes[0] = p.outcomes[0], o
	p.outcomes = p.outcomes[1:]
	return o
}

func (p *pool[W, E]) noteReturn(id CreatureID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.returned = append(p.returned, uint64(id))
}

// takeReturned passes on the turns left behind that have since returned.
func (p *pool[W, E]) takeReturned(to *store.Queue[uint64]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range p.returned {
		to.Push(id)
	}
	p.returned = nil
}

func (p *pool[W, E]) close() { p.workers, p.lineup, p.watchdog = nil, nil, nil }
