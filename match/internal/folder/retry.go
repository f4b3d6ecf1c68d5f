package folder

import "time"

// A virus scanner on Windows opens each new file for a moment, and nobody can rename the file or write to it
// meanwhile. The go command waits for retryFor too. The longest pause is short, so that a Sync is not held up for longer than needed.
const (
	retryFor     = 2 * time.Second
	longestPause = 50 * time.Millisecond
)

// retry calls try again while its error is transient, for up to retryFor.
func retry(try func() error) error { return retryUpTo(retryFor, try) }

func retryUpTo(limit time.Duration, try func() error) error {
	end := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := try()
		if !isTransient(err) || !time.Now().Before(end) {
			return err
		}
		time.Sleep(pause)
	}
}
