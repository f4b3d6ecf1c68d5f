package profile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

const (
	namesInALine = 12

	// The log gets up to burst lines in a row, and then one line in every interval.
	burst    = 10
	interval = 10 * time.Second
)

// A limiter keeps lasting overload from flooding the log. It goes by the time of the spans.
type limiter struct {
	owed    time.Duration // Each line adds an interval to this, and time pays it off.
	last    time.Time
	worst   time.Duration // No game tick that was logged since nothing was owed took longer.
	skipped int
}

// admit reports whether a game tick is to be logged, and how many were not since the last one.
func (l *limiter) admit(now time.Time, took time.Duration) (skipped int, ok bool) {
	if now.After(l.last) {
		l.owed, l.last = l.owed-min(l.owed, now.Sub(l.last)), now
	}
	if l.owed == 0 {
		l.worst = 0
	}
	if l.owed > (burst-1)*interval && took < 2*l.worst {
		l.skipped++
		return 0, false
	}
	skipped, l.skipped = l.skipped, 0
	l.owed, l.worst = min(l.owed+interval, burst*interval), max(l.worst, took)
	return skipped, true
}

// log keeps the names in attributes, which slog quotes.
func (p *Profiler) log(t *gameTick) {
	p.mu.Lock()
	skipped, ok := p.limiter.admit(t.end(), t.took)
	p.mu.Unlock()
	if !ok {
		return
	}
	attrs := []slog.Attr{slog.String("loop", t.loop.name), slog.Int64("tick", t.number), slog.Duration("took", round(t.took)), slog.String("costliest", t.summary())}
	if skipped > 0 {
		attrs = append(attrs, slog.Int("skipped", skipped))
	}
	cmp.Or(p.cfg.Logger, slog.Default()).LogAttrs(context.Background(), slog.LevelWarn, "gametick: slow game tick", attrs...)
}

// summary names what took a hundredth of the game tick's time or more, as in "path 90ms x3, creatures 8ms x200".
func (t *gameTick) summary() string {
	var parts []string
	rest := t.took
	for _, c := range t.costs() {
		if len(parts) == namesInALine || len(parts) > 0 && c.took < t.took/100 {
			break
		}
		part := fmt.Sprintf("%.80s %v", c.name, round(c.took))
		if c.pieces > 1 {
			part += fmt.Sprint(" x", c.pieces)
		}
		parts, rest = append(parts, part), rest-c.took
	}
	if rest > 0 && rest >= t.took/100 {
		parts = append(parts, fmt.Sprint("(the rest) ", round(rest)))
	}
	return strings.Join(parts, ", ")
}

func round(d time.Duration) time.Duration {
	if d < time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(100 * time.Microsecond)
}
