package grid

import "time"

// alpha follows the grid, or in slow motion heads for 1 at the game tick's
// expected end. Its times are progress: 0 at the start of the game tick's first
// window and 1 at the end of its last, so a pause needs no care here.
type alpha struct {
	value, at float64 // what was last given out, and when
	end       float64 // 1 or later
	slow      bool
	lingers   bool // the next game tick waits for it
}

const (
	// maxPace is how many times its normal pace Alpha may go to catch up.
	maxPace = 2
	// slack is how far short of 1 Alpha may be when the next game tick starts.
	slack = 0.025
)

// startAlpha begins a game tick. If the one before it ran over, Alpha reached 1
// only that much later. This one then starts from 0 there, and not with a jump.
func startAlpha(overran float64) alpha {
	return alpha{at: max(0, overran), end: 1, slow: overran > 0}
}

// rescale follows a change of speed. From now on, progress is factor times as fast.
func (a *alpha) rescale(now, factor float64) {
	if a.slow {
		a.at, a.end = now, max(1, now+(a.end-a.at)*factor)
	}
}

// Alpha returns how far the game tick has come, from 0 to 1. It never falls
// within a game tick.
func (g *Grid) Alpha(now time.Duration) float64 {
	a, progress := &g.alpha, g.progress(now)
	switch {
	case !g.started:
	case !a.slow:
		a.value, a.at = max(a.value, min(1, progress)), progress
	case progress > a.at && progress >= a.end:
		a.value, a.at = 1, progress
	case progress > a.at:
		// The line starts at the value last seen, not at where the last estimate would
		// have led by now. So an estimate that was too early costs no motion.
		a.value, a.at = a.value+(1-a.value)*(progress-a.at)/(a.end-a.at), progress
	}
	return a.value
}

// ExpectEnd says that the game tick's work needs the further time left. If its end is then
// past its last window, Alpha slows so as to reach 1 only then.
func (g *Grid) ExpectEnd(now, left time.Duration) {
	a := &g.alpha
	a.end = max(1, g.progress(now)+float64(left)/g.length)
	if a.slow {
		a.end = max(a.end, a.at+(1-a.value)/maxPace)
	}
	a.slow = a.slow || a.end > 1
}

// Linger makes the next game tick wait until Alpha has all but reached 1.
func (g *Grid) Linger() { g.alpha.lingers = true }

// lingersUntil returns when that will be, or else the start of the game tick.
func (g *Grid) lingersUntil() time.Duration {
	a := &g.alpha
	if !a.lingers || !a.slow || a.value >= 1-slack {
		return g.start
	}
	return g.start + time.Duration(g.length*(a.end-(a.end-a.at)*slack/(1-a.value)))
}

func (g *Grid) progress(now time.Duration) float64 { return float64(g.present(now)-g.start) / g.length }
