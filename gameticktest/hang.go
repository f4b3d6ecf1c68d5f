package gameticktest

import (
	"runtime"
	"time"
)

// A turn hangs if it is found running at looksAtAHang looks in a row. A stall of the machine counts as one look.
const looksAtAHang = 20

// giveUpOnHang calls drive on a goroutine of its own, and leaves that behind if a turn takes twice the
// timeout and a second more. With imposed verdicts, nothing else would end such a turn.
func giveUpOnHang(timeout time.Duration, t *trace, clock *probingClock, drive func() error) error {
	ended := make(chan func() error, 1)
	go func() {
		result := func() error { runtime.Goexit(); return nil } // the game has called t.Fatal, say
		defer func() {
			if p := recover(); p != nil {
				result = func() error { panic(p) }
			}
			ended <- result
		}()
		err := drive()
		result = func() error { return err }
	}()
	looks := time.NewTicker(timeout/(looksAtAHang/2) + time.Second/looksAtAHang)
	defer looks.Stop()
	for still, reads := 0, int64(0); ; {
		select {
		case result := <-ended:
			return result()
		case <-looks.C:
		}
		game, now := t.inTurnsOf.Load(), clock.reads.Load() // the loop reads the clock after each turn
		if game == nil || now != reads {
			still, reads = 0, now
			continue
		}
		still++
		if still == looksAtAHang {
			return &Desync{Tick: *game, Reason: "a turn ran far past its Timeout"}
		}
	}
}
