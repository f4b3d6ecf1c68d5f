//go:build !linux

package sleep

import "time"

// nap is the portable path. It is as exact as the platform's Go timer.
func nap(d time.Duration) { time.Sleep(d) }
