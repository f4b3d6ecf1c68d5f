package profile

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// The picture shortens the time in which no game tick of it was running to this.
const gap = 10 * time.Millisecond

// An event is one of Chrome's Trace Event Format. Its times are microseconds.
type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    int64          `json:"ts"`
	Length   int64          `json:"dur,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

// WriteTo writes the 20 slowest game ticks in Chrome's Trace Event format, which speedscope and
// Perfetto open. Each loop has a track, in which game ticks, engine ticks and spans are nested. The
// game ticks appear in order, and the idle time between them is shortened. A game tick that had over
// 2,048 spans shows only its longest spans.
func (p *Profiler) WriteTo(w io.Writer) (int64, error) {
	ticks := p.slowestSoFar()
	slices.SortStableFunc(ticks, func(a, b *gameTick) int { return a.start().Compare(b.start()) })
	events, tracks := []event{}, map[*loop]int{}
	var origin, busyUntil time.Time
	for i, t := range ticks {
		if i == 0 {
			origin, busyUntil = t.start(), t.start()
		}
		origin = origin.Add(max(0, t.start().Sub(busyUntil)-gap))
		if t.end().After(busyUntil) {
			busyUntil = t.end()
		}
		if tracks[t.loop] == 0 {
			tracks[t.loop] = len(tracks) + 1
			events = append(events, event{Phase: "M", Name: "thread_name", Process: 1, Thread: len(tracks), Args: map[string]any{"name": t.loop.name}})
		}
		events = t.appendEvents(events, tracks[t.loop], origin)
	}
	text, err := json.Marshal(map[string]any{"traceEvents": events, "displayTimeUnit": "ms"})
	if err != nil {
		return 0, err
	}
	n, err := w.Write(append(text, '\n'))
	return int64(n), err
}

// appendEvents puts each event before those that it contains. They have no args, because speedscope
// takes those for a part of the name, and would not add up the times of one task.
func (t *gameTick) appendEvents(events []event, track int, origin time.Time) []event {
	add := func(name, category string, from, to time.Time) {
		// Both ends are rounded alike, so that nesting holds.
		if start, end := from.Sub(origin).Microseconds(), to.Sub(origin).Microseconds(); end > start {
			events = append(events, event{"X", name, category, 1, track, start, end - start, nil})
		}
	}
	add(fmt.Sprintf("game tick %d at %s: %v", t.number, t.start().Format(time.TimeOnly), round(t.took)), "game tick", t.start(), t.end())
	for rest := t.spans; len(rest) > 0; {
		engine, n := rest[0].Tick.Engine, 1
		for n < len(rest) && rest[n].Tick.Engine == engine {
			n++
		}
		add(fmt.Sprint("engine tick ", engine), "engine tick", rest[0].Start, endOf(rest[n-1]))
		for _, s := range rest[:n] {
			add(label(s.Span), s.Kind.String(), s.Start, endOf(s))
		}
		rest = rest[n:]
	}
	return events
}

// ServeHTTP sends what WriteTo writes, as a file to download.
func (p *Profiler) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", `attachment; filename="ticks.json"`)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = p.WriteTo(w) // the client has gone
}
