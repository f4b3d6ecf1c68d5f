package pace

import "time"

// The phases of a game tick, with the numbers of the public Phase.
const (
	begin = iota
	creatures
	rollUp
	tasks
	publish
	done
)

// A Forecast estimates the rest of a game tick's work. Its methods do nothing on a
// nil Forecast.
type Forecast struct {
	past          past
	names         CostTable
	hooks         [done]Cost
	spreadWasLate bool

	// Of this game tick.
	phase        int
	spent        Phases
	turns, tasks gauge
	queued       time.Duration // the most that the queued tasks may take
	unknown      int           // tasks that are queued under a new name
	head         *Ticket       // the task that has had steps and is not over
}

// Work is an amount of pieces.
type Work struct {
	Expected time.Duration // of those that have been seen before
}

// Add counts a piece.
func (w *Work) Add(c Cost) { w.Expected += max(c, 1).Duration() }

type gauge struct {
	waiting Work
	trend   Trend
}

// StartGameTick forgets the last game tick's work.
func (f *Forecast) StartGameTick() {
	if f != nil {
		f.names.NextGameTick()
		f.phase, f.spent, f.turns, f.tasks, f.queued, f.unknown = begin, Phases{}, gauge{}, gauge{}, 0, 0
	}
}

// EndGameTick learns from a game tick.
func (f *Forecast) EndGameTick(l Load) {
	if f != nil {
		f.past.record(l)
	}
}

// Forget frees what has been learned of the tasks.
func (f *Forecast) Forget() {
	if f != nil {
		f.names = CostTable{}
	}
}

// Reached notes the phase that comes next, and the time that each has had so far.
func (f *Forecast) Reached(phase int, spent *Phases) {
	if f != nil {
		f.phase, f.spent = phase, *spent
	}
}

// HookRan notes what a phase's hook took.
func (f *Forecast) HookRan(phase int, took time.Duration) {
	if f != nil {
		f.hooks[phase] = f.hooks[phase].After(took)
	}
}

// HookCost returns what a phase's hook is expected to take.
func (f *Forecast) HookCost(phase int) time.Duration {
	if f == nil {
		return 0
	}
	return f.hooks[phase].Duration()
}

// SpreadWasLate notes that a Spread had work left when it fell due.
func (f *Forecast) SpreadWasLate() {
	if f != nil {
		f.spreadWasLate = true
	}
}

// LinedUp notes the turns of the game tick.
func (f *Forecast) LinedUp(all Work) {
	if f != nil {
		f.turns.waiting = all
	}
}

// TurnsRan notes turns that have taken so long together.
func (f *Forecast) TurnsRan(w Work, took time.Duration) {
	if f != nil {
		f.turns.waiting.Expected -= w.Expected
		f.turns.trend.Add(w.Expected, took)
	}
}

// A Ticket is a queued task's share of the forecast.
type Ticket struct {
	Costs         *StepCosts // nil without a Forecast
	likely, worst time.Duration
	took          time.Duration
	done, left    int
}

// Queue notes a task of so many units: the steps of an Each, or else 1.
func (f *Forecast) Queue(name string, units int) Ticket {
	if f == nil || units == 0 {
		return Ticket{}
	}
	t := Ticket{Costs: f.names.Get(name)}
	t.likely, t.worst = t.Costs.queue(units)
	f.tasks.waiting.Expected += t.likely
	f.queued += t.worst
	if t.likely == 0 {
		f.unknown++
	}
	return t
}

// StepsRan notes steps of a task, which has so many units done and left.
func (f *Forecast) StepsRan(t *Ticket, expected, took time.Duration, done, left int) {
	if f != nil && t.Costs != nil {
		f.tasks.trend.Add(expected, took)
		f.tasks.waiting.Expected -= expected
		t.likely, t.took, t.done, t.left, f.head = t.likely-expected, t.took+took, done, left, t
	}
}

// Unqueue notes that a task is over.
func (f *Forecast) Unqueue(t *Ticket) {
	if f == nil || t.Costs == nil {
		return
	}
	f.tasks.waiting.Expected -= t.likely
	f.queued -= t.worst
	if t.Costs.likelyUnit == 0 {
		f.unknown--
	}
	*t, f.head = Ticket{}, nil
}

// likely estimates the work that is left, to steer Alpha: from what is queued where
// that is known, and otherwise from the game ticks before.
func (f *Forecast) likely(*Moment) time.Duration {
	if f.phase == done {
		return 0
	}
	left := f.past.likely
	left[f.phase] = max(0, left[f.phase]-f.spent[f.phase])
	if f.phase == creatures {
		left[creatures] = f.turns.trend.Scale(max(0, f.turns.waiting.Expected))
	}
	queued := f.tasks.trend.Scale(f.tasks.waiting.Expected)
	if t := f.head; t != nil && t.likely <= 0 {
		queued = f.tasks.trend.Scale(f.tasks.waiting.Expected - t.likely)
		if t.done > 0 {
			queued += Duration(float64(t.took) / float64(t.done) * float64(t.left))
		} else {
			queued += t.Costs.Next().Duration() - t.likely/3
		}
	}
	if f.phase == tasks || queued > left[tasks] {
		left[tasks] = queued
	}
	return left.Sum(f.phase)
}

// worst estimates the most work that may be left. It decides whether there is time
// to spare, where too low a figure loses game time.
func (f *Forecast) worst(m *Moment) time.Duration {
	if f.phase == done {
		return m.Background.Expected
	}
	work, hook := f.past.worst()
	work -= f.spent.Sum(0)
	queued := f.queued
	if f.head != nil {
		queued -= min(f.head.took, f.head.worst)
	}
	switch {
	case f.phase == publish:
		work = min(work, hook)
	case f.phase != tasks:
	case f.head != nil && f.head.done == 0 && f.head.took > f.head.worst:
		work = Unbounded
	case f.unknown == 0:
		work = min(work, queued+hook)
	}
	return max(work, f.likely(m)) + m.Background.Expected
}

// A Trend is how the pieces of a phase compare with what was expected of them.
type Trend struct{ all, recent, open sample }

type sample struct{ expected, took time.Duration }

func (s sample) ratio() float64 { return float64(s.took) / float64(s.expected) }

// trendSpan is how much work counts as recent.
const trendSpan = 20 * time.Millisecond

// Add notes some pieces that have run.
func (t *Trend) Add(expected, took time.Duration) {
	t.all = sample{t.all.expected + expected, t.all.took + took}
	t.open = sample{t.open.expected + expected, t.open.took + took}
	if t.open.took >= trendSpan {
		t.recent, t.open = t.open, sample{}
	}
}

// Scale corrects what is expected of the pieces that are left. A rise must show
// both in all pieces and in the recent ones, so that one slow piece is no trend.
func (t *Trend) Scale(expected time.Duration) time.Duration {
	ratio := 1.0
	if t.all.expected > 0 {
		ratio = t.all.ratio()
	}
	if t.recent.expected > 0 {
		ratio = min(ratio, t.recent.ratio())
	}
	return Duration(ratio * float64(expected))
}
