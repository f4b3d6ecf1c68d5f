package match

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/sleep"
)

// Beyond these, a recording goes without keyframes until the encoder has caught up.
const (
	maxOwedKeyframes = 1 << 16
	maxOwedBytes     = 256 << 20
)

// outputs are the files that a match is writing, and the checkpoints on their way to them.
type outputs[W, I any] struct {
	files      []*recorder // that are not over
	primary    *recorder   // the last one of Record
	unreported error       // the failure of that, until a driver has returned it
	final      *gametick.State[W]

	unfinished []unfinished[W, I]
	wantsJobs  bool     // the loop has been told to finish some
	encodings  []func() // the first is running
	lastSize   int      // of a checkpoint's text
}

// An unfinished is a checkpoint that waits for its jobs.
type unfinished[W, I any] struct {
	*checkpoint[W, I]
	urgent bool // its jobs go on in a pause
	then   func(*checkpointText, error)
}

func (m *Match[W, E, I]) newRecorder(w io.Writer) *recorder {
	return &recorder{mu: &m.mu, w: w, changed: m.update, hurry: make(chan struct{}, 1)}
}

// active returns the recordings that take the log.
func (o *outputs[W, I]) active() []*recorder {
	ending := func(r *recorder) bool { return r.ending }
	if !slices.ContainsFunc(o.files, ending) {
		return o.files
	}
	return slices.DeleteFunc(slices.Clone(o.files), ending)
}

func (o *outputs[W, I]) haveGameTicks() bool {
	return slices.ContainsFunc(o.active(), func(r *recorder) bool { return r.ticks > 0 })
}

// recording needs m.mu.
func (m *Match[W, E, I]) recording() bool { return len(m.outputs.active()) > 0 }

// stopRecordings needs m.mu.
func (m *Match[W, E, I]) stopRecordings(cause error) {
	for _, r := range m.outputs.active() {
		r.stop(cause)
	}
}

// endRecordings makes them whole. The loop stands at s, unless that is nil. It needs m.mu.
func (m *Match[W, E, I]) endRecordings(s *gametick.State[W]) {
	for _, r := range m.outputs.active() {
		if s != nil && s.Next == m.inputs.open && m.rules.Quantum > 0 && r.ticks > 0 {
			r.addMark(func() *markLine { return markOf(s) })
		}
		r.end()
	}
}

// recordKeyframe marks its place in each recording. The checkpoint itself follows when it is
// whole and encoded, so that the log does not wait for it. It needs m.mu.
func (m *Match[W, E, I]) recordKeyframe(cp *checkpoint[W, I]) {
	o := &m.outputs
	files := slices.DeleteFunc(slices.Clone(o.active()), func(r *recorder) bool { return r.ticks == 0 })
	owed := len(o.unfinished) + len(o.encodings)
	if len(files) == 0 || owed >= maxOwedKeyframes || o.lastSize > maxOwedBytes/max(1, owed) {
		return
	}
	for _, r := range files {
		r.owed++
		r.addMark(func() *markLine { return markOf(&cp.State) })
	}
	m.encodeSoon(cp, false, func(text *checkpointText, _ error) {
		for _, r := range files {
			r.addKeyframe(text)
		}
	})
}

// encodeSoon encodes a checkpoint on another goroutine once it is whole, and then calls
// then under m.mu, which it needs. Checkpoints are encoded one at a time, in their order.
func (m *Match[W, E, I]) encodeSoon(cp *checkpoint[W, I], urgent bool, then func(*checkpointText, error)) {
	o := &m.outputs
	cp.whenWhole = func() {
		cp.whenWhole = nil
		o.unfinished = slices.DeleteFunc(o.unfinished, func(u unfinished[W, I]) bool { return u.checkpoint == cp })
		o.encodings = append(o.encodings, func() {
			text, err := encodeBeside(cp)
			m.change(func() {
				then(text, err)
				if text != nil {
					o.lastSize = text.size()
				}
			})
		})
		if len(o.encodings) == 1 {
			go m.runEncodings()
		}
	}
	if cp.unfinished == 0 {
		cp.whenWhole()
	} else {
		o.unfinished = append(o.unfinished, unfinished[W, I]{cp, urgent, then})
	}
}

func (m *Match[W, E, I]) runEncodings() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for o := &m.outputs; len(o.encodings) > 0; o.encodings[0], o.encodings = nil, o.encodings[1:] {
		encode := o.encodings[0]
		m.mu.Unlock()
		encode()
		m.mu.Lock()
	}
	m.update()
}

// encodeBeside encodes beside a running game. Nobody could recover a marshaler's panic there.
func encodeBeside[W, I any](cp *checkpoint[W, I]) (text *checkpointText, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("match: the snapshot cannot be stored: its code panicked: %v", p)
		}
	}()
	var yielder sleep.Yielder
	yielder.YieldNow() // on one core, the driver has yet to finish its call
	return cp.encode(yielder.Yield)
}

// updateOutputs drops the files that are over, and tells the loop which jobs are waited
// for. It needs m.mu.
func (m *Match[W, E, I]) updateOutputs() {
	o := &m.outputs
	for _, r := range o.files {
		if r.answer == nil && r.err != nil && !r.reported {
			r.reported, o.unreported = true, r.err
		}
	}
	if over := func(r *recorder) bool { return r.over }; slices.ContainsFunc(o.files, over) {
		o.files = slices.DeleteFunc(slices.Clone(o.files), over)
	}
	through := int64(math.MinInt64)
	if m.requests.restarting {
		through = m.requests.needsJobsThrough
	}
	for _, u := range o.unfinished {
		if u.urgent || m.requests.restarting || m.closing > 0 {
			through = max(through, u.lastDue)
		}
	}
	if wanted := through > math.MinInt64; wanted || o.wantsJobs {
		o.wantsJobs = wanted
		m.FinishSpreads(through)
	}
}

// closeOutputs ends every file, and waits for the writers. It needs m.mu.
func (m *Match[W, E, I]) closeOutputs() error {
	o := &m.outputs
	for _, u := range o.unfinished { // the loop was closed before the match
		u.then(nil, gametick.ErrClosed)
	}
	m.endRecordings(o.final)
	o.unfinished, o.final = nil, nil
	for m.update(); !m.await(func() bool { return len(o.files) == 0 }); m.update() {
		for _, r := range o.files {
			if !r.writeSince.IsZero() && time.Since(r.writeSince) >= maxWait {
				r.abandon(fmt.Errorf("its writer has not finished within %v", maxWait))
			}
		}
	}
	primary := o.primary
	o.primary = nil
	if primary == nil {
		return nil
	}
	return primary.err
}

// flush waits for the log to be written, since a panic may be about to end the process.
func (m *Match[W, E, I]) flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.await(func() bool {
		return !slices.ContainsFunc(m.outputs.files, func(r *recorder) bool { return r.writing && !r.over || !r.started && len(m.outputs.encodings) > 0 })
	})
}
