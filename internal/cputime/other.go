//go:build !unix && !windows

package cputime

import "time"

// Process returns 0, since the platform does not tell.
func Process() time.Duration { return 0 }

// Thread returns 0, since the platform does not tell.
func Thread() time.Duration { return 0 }
