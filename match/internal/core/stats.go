package core

import (
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// The checksum runs inside the loop's Publish, so the match has to name it.
const sumName = "Checksum"

// A sumSpan is the time of the last checksum.
type sumSpan struct {
	running atomic.Bool
	taken   bool // OnSpan has yet to be told of it.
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

// onSpan cuts the checksum off the end of Publish. The loop gives that span before the next game tick starts.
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

// Stats is the loop's, with the inputs that wait and the checksum.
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
