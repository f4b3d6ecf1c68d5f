package gametick

import (
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/watchdog"
)

// A worker runs turns one after another, and enforces the Limits on each turn.
//
// The watchdog may give up on the worker's goroutine at any moment of a turn. A new goroutine then
// carries on with the same worker and a new Turn. So from the start of a turn until it has the
// watchdog's result, a goroutine must touch nothing but its own Turn.
type worker struct {
	pool  *pool
	turn  *turnState
	place int // The place in the lineup of the last turn.
	tally turnTally
	typed typedWorker
}

func newWorker(p *pool) *worker {
	w := &worker{pool: p, typed: p.game.newWorker()}
	w.renewTurn()
	return w
}

func (w *worker) renewTurn() {
	p := w.pool
	w.turn = w.typed.newTurn()
	w.turn.clock, w.turn.maxEvents, w.turn.allowance = p.clock, p.cfg.Limits.MaxEvents, p.rules.Allowance(0, 1)
	switch {
	case p.watchdog == nil:
	case p.cfg.Workers == 0:
		w.turn.slot = p.watchdog.NewSlot(nil)
	default:
		w.turn.slot = p.watchdog.NewSlot(w.leaveBehind)
	}
}

// workInPlace takes turns on the driving goroutine.
func (w *worker) workInPlace() {
	w.place = w.pool.done() - 1
	defer func() {
		w.typed.commit(w.place)
		w.pool.next.Store(int64(w.place + 1))
	}()
	w.takeTurns(w.turn)
}

// work takes turns on a goroutine of its own.
func (w *worker) work(t *turnState) {
	finished := false
	defer func() {
		switch {
		case t.leftBehind:
			w.pool.noteReturn(t.id)
		case finished:
			w.pool.running.Done()
		default: // a creature called runtime.Goexit
			go w.work(t)
		}
	}()
	for !finished && !t.leftBehind {
		finished = w.takeTurns(t)
	}
}

// takeTurns takes turns until the worker has to stop. All those turns share one deferred call, which
// recovers a creature's panic. takeTurns returns false after such a panic.
func (w *worker) takeTurns(t *turnState) (finished bool) {
	p := w.pool
	defer func() {
		if t.running {
			t.running = false
			w.afterTurn(t, &PanicError{recover(), debug.Stack()}, p.clock.Now())
		}
	}()
	w.typed.showWorld()
	t.tick, t.watched, t.start = p.tick, p.watching() && (p.cfg.Limits.Timeout > 0 || p.isolated), p.clock.Now()
	mayBePlain := p.cfg.Workers == 0 && !t.watched && p.imposed == nil
	ready := p.end // the members before this place need no prefetch
	if p.scattered && p.cfg.Workers == 0 {
		ready = 0
	}
	for {
		if next := w.place + 1; next >= ready && ready < p.end {
			ready = min(p.end, next+64)
			roster.Prefetch(p.lineup[next:ready])
			t.start = p.clock.Now()
		}
		if mayBePlain && !p.mustReport.Load() {
			w.takePlainTurns(t, ready)
		}
		if p.mustReport.Load() || !w.takeTurn(t) {
			return true
		}
	}
}

// takeTurn takes the next turn of any kind, and reports whether to go on.
func (w *worker) takeTurn(t *turnState) bool {
	p, place := w.pool, w.place+1
	shared := p.cfg.Workers > 0
	if shared {
		place = p.done()
	}
	if place >= p.end {
		return false
	}
	m := p.lineup[place]
	if !p.gate.Admits(t.start, pace.Cost(atomic.LoadInt32(&m.Cost)).Duration()) || m.Suspect && p.watching() && !p.isolated {
		return false
	}
	// Workers claim one place at a time, so the claimed places are always the first places of the
	// lineup.
	if shared && !p.next.CompareAndSwap(int64(place), int64(place+1)) {
		return true
	}
	if t.bufferIsFull() {
		w.nextBuffer(t)
	}
	w.place, t.id, t.mark = place, CreatureID(m.ID), t.buffered
	code, plain := m.Code, isPlain(m) && p.imposed == nil
	if !plain && !w.beforeTurn(t, m) {
		return true
	}
	if t.watched {
		t.slot.Begin(p.systemTime(t.start), p.isolated)
	}

	t.running = true
	err := t.run(code)
	t.running = false
	now := p.clock.Now()

	if !plain || err != nil || t.requests.used || now-t.start >= p.longTurn || t.watched && !t.slot.EndInTime(p.systemTime(now)) {
		w.afterTurn(t, err, now)
		return !t.leftBehind
	}
	took := w.count(t, now)
	m.Charge(p.rules, took)
	if p.forecast != nil {
		w.learn(m, took)
	}
	if shared && t.buffered > t.mark {
		w.typed.commit(place)
	}
	return true
}

// takePlainTurns is a faster form of takeTurn for the usual case. That is a turn on the driving
// goroutine that has no watchdog, owner, debt or verdict, and that is expected to end before the gate
// closes. takePlainTurns returns at the first other turn, or at the place end.
func (w *worker) takePlainTurns(t *turnState, end int) {
	p := w.pool
	for _, m := range p.lineup[w.place+1 : end] {
		if !isPlain(m) || t.bufferIsFull() || !p.gate.Open(t.start+pace.Cost(m.Cost).Duration()) {
			return
		}
		w.place++
		t.id, t.mark, t.running = CreatureID(m.ID), t.buffered, true
		err := t.run(m.Code)
		t.running = false
		now := p.clock.Now()
		if err != nil || t.requests.used || now-t.start >= p.longTurn {
			w.afterTurn(t, err, now)
			return
		}
		took := w.count(t, now)
		m.ChargePlain(&p.rules, took)
		if p.forecast != nil {
			w.learn(m, took)
		}
	}
}

// isPlain reports whether a creature has no owner, no debt and no lost turn, and is not suspected of stalling the process.
func isPlain(m *roster.Member) bool {
	return m.Debt == 0 && m.Missed == 0 && m.Owner == nil && !m.Suspect
}

// nextBuffer makes room for more events. No creature is charged for the time that this takes.
func (w *worker) nextBuffer(t *turnState) {
	w.typed.commit(w.place)
	w.typed.nextBuffer()
	t.start = w.pool.clock.Now()
}

// beforeTurn reports whether a creature gets its turn. If so, it sets what the Turn's Missed and Left
// return.
func (w *worker) beforeTurn(t *turnState, m *roster.Member) bool {
	p := w.pool
	debt, sharers := m.Debt, 1
	if m.Owner != nil {
		debt, sharers = m.Owner.Debt, m.Owner.Awake
	}
	verdict, judged := Verdict{}, debt > p.rules.MaxDebt || m.Owner != nil && m.Owner.OverCap(p.rules)
	if p.imposed != nil {
		verdict, judged = p.imposed[t.id]
	}
	if judged {
		w.skipTurn(t, m, verdict.TimedOut)
		return false
	}
	t.missed, t.allowance = int(m.Missed), p.rules.Allowance(debt, sharers)
	return true
}

// learn corrects what the forecast expects of a creature.
func (w *worker) learn(m *roster.Member, took time.Duration) {
	cost := pace.Cost(m.Cost)
	w.tally.unreported.Add(cost, took)
	if now := cost.After(took); now != cost { // a store would take the cache line from other workers
		atomic.StoreInt32(&m.Cost, int32(now))
	}
}

// skipTurn records a turn that does not run, because it is lost to debt or because an imposed verdict
// says that it times out.
func (w *worker) skipTurn(t *turnState, m *roster.Member, timedOut bool) {
	p := w.pool
	t.start = p.clock.Now()
	w.tally.unreported.Add(pace.Cost(m.Cost), 0)
	if timedOut {
		w.tally.count++
		w.timeOut(outcome{}, 0)
		return
	}
	m.LoseTurn(p.rules)
	o := outcome{lost: true}
	if m.Missed == 1 {
		o.fault.Err = ErrInDebt
	}
	if m.Missed == 1 || p.cfg.OnVerdict != nil {
		w.queueOutcome(o)
	}
}

// afterTurn records a turn's time, events and requests, or its fault.
func (w *worker) afterTurn(t *turnState, err error, now time.Duration) {
	p := w.pool
	var watched watchdog.Result
	if t.watched {
		watched = t.slot.End(p.systemTime(now))
	} else if now-t.start >= p.longTurn && p.watching() { // Without a Timeout, it is enough to tell the watchdog of a long turn afterwards.
		t.slot.Begin(t.start, false)
		watched = t.slot.End(now)
	}
	t.leftBehind = watched.LeftBehind
	if t.leftBehind {
		return
	}
	if now-t.start >= watched.Stalled { // otherwise the game's clock did not see the stall
		t.start += watched.Stalled
	}
	m, took, asked := p.lineup[w.place], w.count(t, now), t.requests
	t.requests, t.missed, t.allowance = turnRequests{}, 0, p.rules.Allowance(0, 1)
	if p.forecast != nil {
		w.learn(m, took)
	}
	if asked.flooded {
		err = because(ErrTooManyEvents, err)
	}
	o := outcome{fault: Fault{Err: err, Removed: err != nil}, suspect: watched.Suspect}
	if err != nil || watched.TimedOut {
		w.typed.dropEventsFrom(t.mark)
	}
	if watched.TimedOut {
		w.timeOut(o, took)
		return
	}

	m.Owner.Took(p.rules, took)
	switch {
	case asked.metered:
		m.Charge(p.rules, asked.charged)
	case p.imposed != nil: // a replay's timings say nothing about the game that was recorded
		m.ChargeOnly(p.rules, took, 0)
	default:
		m.Charge(p.rules, took)
	}
	if asked.sleep > 0 {
		m.Sleep(p.age, int64(asked.sleep))
		w.tally.slept = true
	}
	if p.cfg.Workers > 0 {
		w.typed.commit(w.place)
	}
	if err != nil || o.suspect {
		w.queueOutcome(o)
	}
}

// timeOut removes the creature of the last turn. The creature's owner is charged exactly the Timeout,
// so that a replay reaches the same debt.
func (w *worker) timeOut(o outcome, took time.Duration) {
	m, rules, timeout := w.pool.lineup[w.place], w.pool.rules, w.pool.cfg.Limits.Timeout
	m.Owner.Took(rules, max(took, timeout))
	m.Charge(rules, timeout)
	o.timedOut, o.fault.Removed, o.fault.Err = true, true, because(ErrTimeout, o.fault.Err)
	w.queueOutcome(o)
}

// leaveBehind gives up on a turn that has not returned, and lets the worker go on with a new goroutine.
// The watchdog calls leaveBehind.
func (w *worker) leaveBehind() {
	w.tally.add(w.turn.id, w.pool.clock.Now()-w.turn.start)
	w.timeOut(outcome{leftBehind: true}, 0)
	w.typed.detach()
	w.renewTurn()
	go w.work(w.turn)
}

func (w *worker) queueOutcome(o outcome) {
	o.place, o.fault.ID, o.fault.Tick = w.place, CreatureID(w.pool.lineup[w.place].ID), w.pool.tick
	w.pool.addOutcome(o)
}

// count ends a turn at now, which is also the start of the next turn. It returns the time that the turn
// took.
func (w *worker) count(t *turnState, now time.Duration) (took time.Duration) {
	took, t.start = now-t.start, now
	w.tally.add(t.id, took)
	return took
}
