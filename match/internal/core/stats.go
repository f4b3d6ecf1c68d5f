package core

import (
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// The checksum runs inside the loop's Publish, so only the match can give that time a name of its own.
const sumName = "Checksum"

// A sumSpan is the time of the last checksum.
type sumSpan struct {
	running atomic.Bool
	taken   bool // OnSpan has not been given this span yet.
	took    time.Duration
}

func (m *Match) sumStarted() (start time.Time) {
	m.sumSpan.running.Store(true)
	if m.cfg.OnSpan != nil {
		start = m.now()
	}
	return start
}

func (m *Match) sumEnded(start time.Time) {
	m.sumSpan.running.Store(false)
	if m.cfg.OnSpan != nil {
		m.sumSpan.taken, m.sumSpan.took = true, m.now().Sub(start)
	}
}

// onSpan splits the span of Publish into Publish itself and the checksum. The loop gives that span
// before the next game tick starts, so sumSpan still describes it.
func (m *Match) onSpan(s gametick.Span) {
	if s.Kind == gametick.SpanHook && s.Name == "Publish" && m.sumSpan.taken {
		m.sumSpan.taken = false
		publish := s
		s.Name, s.Took = sumName, min(max(0, m.sumSpan.took), s.Took)
		publish.Took -= s.Took
		s.Start = s.Start.Add(publish.Took)
		m.cfg.OnSpan(publish)
	}
	m.cfg.OnSpan(s)
}

// Stats returns the loop's Stats, corrected for the waiting inputs and for a checksum that is running.
func (m *Match) Stats() gametick.Stats {
	s := m.loop.Stats()
	if s.Running == "Publish" && m.sumSpan.running.Load() {
		s.Running = sumName
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Inbox += m.waitingLocked()
	return s
}
