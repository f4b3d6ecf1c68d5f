package sim

import "time"

// Budget returns Poll's budget, given how long the last frame took in all. It is a share, so
// that a machine that draws slowly does not starve the game as well.
func Budget(lastFrame time.Duration) time.Duration {
	return min(max(lastFrame/2, 4*time.Millisecond), 50*time.Millisecond)
}
