package gametick

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/cputime"
	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/watchdog"
)

// A pool gives the creatures their turns, on the driving goroutine or on workers. The lineup is the
// game tick's list of creatures that are awake, in order, and a place is an index into the lineup.
//
// The workers' goroutines last for one call of run. So between calls the pool holds no goroutine,
// except those of turns that were left behind: turns that have timed out and have not returned.
type pool struct {
	env
	game     typedGame
	rules    roster.Rules
	watchdog *watchdog.Watchdog // nil without a Timeout, unless there is a Quantum on the system clock
	longTurn time.Duration      // Without a Timeout, the watchdog hears only of turns that are at least this long.
	system   func() time.Duration
	workers  []*worker

	// These fields last for one game tick.
	lineup    []*roster.Member
	scattered bool                   // Neighbours in the lineup may lie far apart in memory.
	imposed   map[CreatureID]Verdict // nil unless Config.Verdicts imposes verdicts
	opened    int                    // The number of places whose owners openAccounts has settled.
	weighed   int                    // The number of places whose costs weigh has added to work.
	work      pace.Work
	tally     turnTally

	// These fields last for one call of run.
	tick     Tick
	age      int64 // See worldTime.
	end      int
	isolated bool // The only turn is that of a creature suspected of stalling the process.
	running  sync.WaitGroup

	mu         sync.Mutex
	outcomes   []outcome   // Between calls of run, the outcomes are in lineup order and only the driver uses them.
	returned   []uint64    // The creatures whose turns were left behind, and have now returned.
	mustReport atomic.Bool // The driver should handle the outcomes before any further turn starts.

	_    [64]byte     // This padding gives next its own cache line: every turn writes next, and only reads the rest.
	next atomic.Int64 // The first place that no worker has claimed.
	_    [64]byte
}

// An outcome is a turn that the driver has to act on.
type outcome struct {
	place int
	fault Fault // fault.Err is nil if there is no fault to report.

	lost, timedOut, leftBehind, suspect bool
}

// A turnTally sums up turns.
type turnTally struct {
	count      int
	costliest  CreatureID
	longest    time.Duration
	unreported pace.Batch // The turns that have not been reported to the forecast yet.
	stalled    time.Duration
	slept      bool
}

func (p *pool) init(e env, game typedGame) {
	cfg, clock := e.cfg, e.clock
	p.env, p.game, p.rules = e, game, cfg.Limits.rules()
	p.longTurn = grid.Never
	timeout := cmp.Or(cfg.Limits.Timeout, grid.Never)
	harmful := timeout
	if cfg.Limits.Quantum > 0 {
		harmful = min(harmful, cfg.Limits.MaxDebt)
	}
	if timeout == grid.Never && (cfg.Limits.Quantum == 0 || clock.injected != nil || !watchdog.SeesStalls) {
		return
	}
	clocks := watchdog.Clocks{Now: clock.Now, ProcessCPU: cputime.Process, ThreadCPU: cputime.Thread}
	if clock.injected != nil {
		origin := time.Now()
		p.system = func() time.Duration { return time.Since(origin) }
		clocks.Now = p.system
	}
	p.watchdog = watchdog.New(timeout, harmful, ErrTimeout, clocks)
	if cfg.Limits.Timeout == 0 {
		p.longTurn = p.watchdog.MinStall()
	}
}

// systemTime returns the time on the system clock, given the time on the game's.
func (p *pool) systemTime(now time.Duration) time.Duration {
	if p.system != nil {
		return p.system()
	}
	return now
}

func (p *pool) start() {
	p.lineup, p.imposed, p.opened, p.weighed, p.work, p.tally = nil, nil, 0, 0, pace.Work{}, turnTally{}
	p.next.Store(0)
}

// setLineup takes a game tick's lineup, and calls Config.Verdicts.
func (p *pool) setLineup(lineup []*roster.Member, scattered bool, game int64) {
	p.lineup, p.scattered = lineup, scattered
	if p.cfg.Verdicts == nil {
		return
	}
	var verdicts []Verdict
	var impose bool
	p.call(SpanHook, "Verdicts", func() { verdicts, impose = p.cfg.Verdicts(game) })
	if impose {
		p.imposed = make(map[CreatureID]Verdict, len(verdicts))
		for _, v := range verdicts {
			p.imposed[v.ID] = v
		}
	}
}

// weigh adds up the expected costs of one batch of the lineup, for the forecast. It reports whether it
// has reached the end of the lineup.
func (p *pool) weigh() (done bool) {
	if p.forecast == nil {
		return true
	}
	for _, m := range p.nextBatch(&p.weighed) {
		p.work.Add(pace.Cost(m.Cost))
	}
	if p.weighed < len(p.lineup) {
		return false
	}
	p.forecast.Waiting(pace.Turns, p.work)
	return true
}

// openAccounts settles the owners' debts for one batch of the lineup, and reports whether it has
// reached the end of the lineup. All debts are settled before the first turn, so that the order of the
// turns does not decide who loses a turn.
func (p *pool) openAccounts(age int64) (done bool) {
	if p.cfg.Owner == nil {
		return true
	}
	for _, m := range p.nextBatch(&p.opened) {
		if m.Owner != nil {
			m.Owner.Open(p.rules, age)
		}
	}
	return p.opened == len(p.lineup)
}

// nextBatch returns the places from *at on, and moves *at past them.
func (p *pool) nextBatch(at *int) []*roster.Member {
	from := *at
	*at = min(len(p.lineup), from+4*batchSize)
	return p.lineup[from:*at]
}

// done returns how many places of the lineup have had their turn.
func (p *pool) done() int { return int(p.next.Load()) }

func (p *pool) nextCost() time.Duration {
	if p.done() == len(p.lineup) {
		return 0
	}
	return pace.Cost(p.lineup[p.done()].Cost).Duration()
}

func (p *pool) watching() bool { return p.watchdog != nil && p.imposed == nil }

// run gives turns up to the place end, for as long as the gate admits them. It also stops so that the
// driver can handle outcomes: after one outcome without workers, and after a batch of outcomes with
// workers.
func (p *pool) run(tick Tick, age int64, end int) {
	p.tick, p.age, p.end = tick, age, end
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

// collect adds the workers' tallies to the pool's tally.
func (p *pool) collect(workers []*worker) {
	for _, w := range workers {
		p.tally.count += w.tally.count
		p.tally.unreported.Include(w.tally.unreported)
		p.tally.slept = p.tally.slept || w.tally.slept
		if w.tally.longest > p.tally.longest {
			p.tally.costliest, p.tally.longest = w.tally.costliest, w.tally.longest
		}
		w.tally = turnTally{}
		w.typed.forgetWorld()
	}
	p.mustReport.Store(false)
	slices.SortFunc(p.outcomes, func(a, b outcome) int { return cmp.Compare(a.place, b.place) })
}

// finish hands the workers' events over to be merged.
func (p *pool) finish() {
	for _, w := range p.workers {
		w.typed.handOverEvents()
	}
}

func (p *pool) addOutcome(o outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcomes = append(p.outcomes, o)
	if p.cfg.Workers == 0 || len(p.outcomes) >= batchSize {
		p.mustReport.Store(true)
	}
}

func (p *pool) takeOutcome() (o outcome) {
	o, p.outcomes[0] = p.outcomes[0], o
	p.outcomes = p.outcomes[1:]
	return o
}

func (p *pool) noteReturn(id CreatureID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.returned = append(p.returned, uint64(id))
}

// takeReturned moves to the queue the creatures whose turns were left behind and have since returned.
func (p *pool) takeReturned(to *store.Queue[uint64]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range p.returned {
		to.Push(id)
	}
	p.returned = nil
}

func (p *pool) close() { p.workers, p.lineup, p.watchdog = nil, nil, nil }

func (t *turnTally) add(id CreatureID, took time.Duration) {
	t.count++
	if took > t.longest {
		t.costliest, t.longest = id, took
	}
}
