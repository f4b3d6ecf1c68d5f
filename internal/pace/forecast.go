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

// A Kind of work is made of pieces that can be counted.
type Kind int

// The kinds.
const (
	Changes Kind = iota // creatures that join, leave or wake
	Notices             // of faults and removals
	Turns
	units // of tasks: the steps of an Each, or a whole task of another kind
	Background
	kinds
)

const (
	// Work of unknown length is expected to go on for this many times as long as it
	// has run. Less would bring Alpha close to 1 too soon, and more would make it lag.
	goesOn = 1.25
	// A forecast is trusted up to this many periods beyond the time already spent. A
	// few slow pieces in front of very many quick ones would otherwise stop Alpha.
	trustedPeriods = 10
)

// A Forecast estimates the rest of a game tick's work. Pieces that are queued are
// forecast from the pace of those done so far, a task of unknown length from how
// long it has run, and all else from the pattern of earlier game ticks.
//
// Its methods do nothing on a nil Forecast.
type Forecast struct {
	past          past
	names         CostTable
	hooks         [done]Cost
	spreadWasLate bool
	surprised     bool // the last game tick was not as the pattern said
	// Until this game tick a phase goes by the pattern, which has proved better than
	// the pace of its first pieces.
	byPatternUntil [done]int

	progress
}

// progress is what a Forecast knows of the game tick in progress.
type progress struct {
	phase   int
	spent   Phases
	gauges  [kinds]gauge
	linedUp bool
	held    bool
	offBy   [done]float64 // how far the gauges were from the pattern, times how long

	worstQueued time.Duration // the most that the queued tasks of known names may take
	head        *Booking      // of the task that has had steps and is not over
}

// StartGameTick forgets the last game tick's work. A held one says nothing about the load after
// the release, so it neither teaches the Forecast nor lets it forget.
func (f *Forecast) StartGameTick(held bool) {
	if f != nil {
		f.names.NextGameTick(held)
		f.progress = progress{held: held}
	}
}

// EndGameTick learns from a game tick.
func (f *Forecast) EndGameTick(l Load) {
	if f == nil || f.held {
		return
	}
	predicted := &f.past.pattern.next
	f.surprised = !l.Work.like(predicted, l.Period)
	for phase, took := range l.Work {
		if alike(took, predicted[phase], l.Period) && f.offBy[phase] > float64(took)*float64(took)/4 {
			f.byPatternUntil[phase] = f.past.gameTicks + epoch
		}
	}
	f.past.record(l)
}

// Forget frees what has been learned of the tasks.
func (f *Forecast) Forget() {
	if f != nil {
		f.names = CostTable{}
	}
}

// Reached notes the phase that comes next, and the time that each has had so far.
func (f *Forecast) Reached(phase int, spent *Phases) {
	if f == nil {
		return
	}
	before := f.spent
	f.phase, f.spent = phase, *spent
	if f.allQueued(phase) {
		f.offBy[phase] += float64((f.counted(phase) - f.usual(phase)).Abs()) * float64(spent[phase]-before[phase])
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

// Waiting notes all the work of a kind that is left.
func (f *Forecast) Waiting(kind Kind, w Work) {
	if f != nil {
		f.gauges[kind].waiting = w
		f.linedUp = f.linedUp || kind == Turns
	}
}

// Ran notes a batch of the work that was waiting, and the time that passed for it.
func (f *Forecast) Ran(kind Kind, b Batch, passed time.Duration) {
	if f != nil {
		g := &f.gauges[kind]
		g.waiting = g.waiting.Plus(b.Work, -1)
		g.ran(b, passed)
	}
}

// likely estimates the work that is left, to steer Alpha.
func (f *Forecast) likely(m *Moment) time.Duration {
	f.gauges[Background].waiting = m.Background
	left, usualLeft := f.gauges[Background].left(), m.Background.Expected
	for phase := f.phase; phase < done; phase++ {
		usual := f.usual(phase)
		usualLeft += usual
		switch {
		case usual > 0 && f.past.gameTicks < f.byPatternUntil[phase]:
			left += usual
		case f.allQueued(phase):
			left += f.counted(phase)
		default:
			left += max(usual, f.counted(phase))
		}
	}
	return min(left, max(usualLeft, trustedPeriods*m.Period+f.spent.Sum(0)))
}

// usual returns what is left of a phase if it follows the pattern.
func (f *Forecast) usual(phase int) time.Duration {
	if f.held {
		return 0
	}
	return max(0, f.past.pattern.next[phase]-f.spent[phase])
}

// allQueued reports whether every piece of a phase is known to the gauges.
func (f *Forecast) allQueued(phase int) bool {
	return phase == creatures && f.linedUp || phase == tasks && f.phase == tasks
}

// counted returns what the gauges expect of the rest of a phase.
func (f *Forecast) counted(phase int) (left time.Duration) {
	switch phase {
	case begin:
		left = f.gauges[Changes].left()
	case creatures:
		left = f.gauges[Turns].left()
	case tasks:
		left = f.gauges[units].left() + f.head.overtime()
	}
	if phase == f.phase {
		left += f.gauges[Notices].left()
	}
	return left
}

// worst estimates the most work that may be left. It decides whether there is time
// to spare, where too low a figure loses game time.
func (f *Forecast) worst(m *Moment) time.Duration {
	left, hook := f.past.worst()
	left -= f.spent.Sum(0)
	switch {
	case f.phase == done:
		left = 0
	case f.phase == publish:
		left = min(left, hook)
	case f.phase != tasks:
	case f.head.longerThanEver():
		left = Unbounded
	case f.gauges[units].waiting.New == 0:
		left = min(left, f.worstQueued+hook)
	}
	return max(left+m.Background.Expected, f.likely(m))
}
