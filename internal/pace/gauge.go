package pace

import "time"

// Work is an amount of pieces.
type Work struct {
	Expected time.Duration // of those whose cost is known
	New      int           // how many others there are
}

// Add counts a piece.
func (w *Work) Add(c Cost) {
	w.Expected += c.Duration()
	if c == 0 {
		w.New++
	}
}

// Plus returns the sum of w and n times other.
func (w Work) Plus(other Work, n int) Work {
	return Work{w.Expected + other.Expected*time.Duration(n), w.New + other.New*n}
}

// A Batch is pieces that have run.
type Batch struct {
	Work
	Took, NewTook time.Duration // by them all, and by the new ones
}

// Add counts a piece that was expected to take c.
func (b *Batch) Add(c Cost, took time.Duration) {
	b.Work.Add(c)
	b.Took += took
	if c == 0 {
		b.NewTook += took
	}
}

// Include adds another batch.
func (b *Batch) Include(other Batch) {
	*b = Batch{b.Plus(other.Work, 1), b.Took + other.Took, b.NewTook + other.NewTook}
}

// A gauge follows one kind of work through a game tick. It forecasts the pieces
// that wait from the pace of those that have run.
type gauge struct {
	waiting      Work
	known, fresh trend   // by expected time, and by the number of new pieces
	newShare     float64 // of the last batch's time
}

// ran notes a batch, and the time that passed for it. That is less than it took if
// workers shared it, and more if it brought other work with it.
func (g *gauge) ran(b Batch, passed time.Duration) {
	switch {
	case b.Work == Work{}: // the last batch brought this time with it
	case b.Expected == 0:
		g.newShare = 1
	default:
		g.newShare = float64(b.NewTook) / float64(max(1, b.Took))
	}
	byNew := Duration(g.newShare * float64(passed))
	g.known.add(sample{float64(b.Expected), passed - byNew})
	g.fresh.add(sample{float64(b.New), byNew})
}

func (g *gauge) left() time.Duration {
	return Duration(g.known.pace(1)*float64(max(0, g.waiting.Expected)) + g.fresh.pace(0)*float64(max(0, g.waiting.New)))
}

// A trend is the time that pieces have lately taken, for their size.
type trend struct{ earlier, recent, open sample }

type sample struct {
	size float64
	took time.Duration
}

func (s sample) plus(other sample) sample { return sample{s.size + other.size, s.took + other.took} }

// sampleLength is how much work makes a sample.
const sampleLength = 20 * time.Millisecond

func (t *trend) add(s sample) {
	t.open = t.open.plus(s)
	if t.open.took >= sampleLength && t.open.size > 0 {
		t.earlier, t.recent, t.open = t.recent, t.open, sample{}
	}
}

// pace returns the time for a size of 1, or otherwise if no piece has run. A rise
// must show in two samples running, so that one slow piece is no trend.
func (t *trend) pace(otherwise float64) float64 {
	last := t.recent.plus(t.open)
	if last.size == 0 {
		return otherwise
	}
	pace := float64(last.took) / last.size
	if t.earlier.size > 0 {
		pace = min(pace, float64(t.earlier.took)/t.earlier.size)
	}
	return pace
}
