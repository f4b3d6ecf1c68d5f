package grid

import "time"

// alpha follows the grid, or in slow motion heads for 1 at the game tick's
// expected end. Its times are progress: 0 at the start of the game tick's first
// window and 1 at the end of its last, so a pause needs no care here.
type alpha struct {
	value, at float64 // what was last given out, and when
	end       float64 // 1 or later
	slow      bool
}

// startAlpha begins a game tick. If the one before it ran over by so much, Alpha
// reached 1 only then, so this one starts from 0 there and not with a jump.
func startAlpha(overran float64) alpha {
	return alpha{at: max(0, overran), end: 1, slow: overran > 0}
}

// rescale follows a change of speed, which makes time count for factor times the progress.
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

// ExpectEnd says that the game tick's work needs so much more time. If that is
// past its last window, Alpha slows so as to reach 1 only then.
func (g *Grid) ExpectEnd(now, left time.Duration) {
	g.alpha.end = max(1, g.progress(now)+float64(left)/g.length)
	g.alpha.slow = g.alpha.slow || g.alpha.end > 1
}

func (g *Grid) progress(now time.Duration) float64 { return float64(g.present(now)-g.start) / g.length }
