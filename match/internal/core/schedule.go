package core

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

const maxScheduled = 1 << 20

// Options holds the options of a call of Schedule.
type Options struct {
	Every *int
	Key   *string
	For   []gametick.CreatureID
}

// timing returns nil if there are no options.
func (o Options) timing() (*format.Timing, error) {
	if o.Every == nil && o.Key == nil && o.For == nil {
		return nil, nil
	}
	t := &format.Timing{For: o.For}
	if o.Every != nil {
		t.Every = min(max(1, int64(*o.Every)), format.MaxEvery)
	}
	if o.Key != nil {
		t.Key = *o.Key
		if t.Key == "" || len(t.Key) > format.MaxKey || !utf8.ValidString(t.Key) {
			return nil, fmt.Errorf("match: the Key is %.40q; it must be from 1 to %d bytes of UTF-8", t.Key, format.MaxKey)
		}
	}
	return t, nil
}

// Schedule makes a value due in n game ticks.
func (m *Match) Schedule(n int, value history.Value, options Options) error {
	in, err := m.inputType.New(value)
	if err == nil {
		in.Timing, err = options.timing()
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changeScheduleLocked("Schedule", func() error {
		for _, id := range options.For {
			if !m.loop.Has(id) {
				return fmt.Errorf("match: Schedule with For(%d), and no creature has that ID", id)
			}
		}
		if replaces := in.Timing != nil && m.inputs.HasKey(in.Timing.Key); !replaces && m.inputs.Scheduled() >= maxScheduled {
			return gametick.ErrInboxFull
		}
		m.inputs.Schedule(n, in)
		return nil
	})
}

// Cancel drops the scheduled value with a key.
func (m *Match) Cancel(key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changeScheduleLocked("Cancel", func() error { m.inputs.Cancel(key); return nil })
}

// changeScheduleLocked calls change. It refuses instead if a replay would not repeat the user's call,
// which has the given name.
func (m *Match) changeScheduleLocked(name string, change func() error) error {
	if _, working := m.loop.MidTick(); m.tick != nil && working {
		return change()
	}
	err := m.refusalLocked(callScheduleFirst)
	if errors.Is(err, errOutside) {
		return fmt.Errorf("match: %s %w", name, err)
	}
	if err == nil {
		err = change()
	}
	if err == nil {
		m.changedFromOutsideLocked(name)
	}
	return err
}

// Compute schedules the value that work finds in spare time.
func (m *Match) Compute(n int, name string, work func(yield func() bool) history.Value) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changeScheduleLocked("Compute", func() error {
		if m.inputs.Scheduled() >= maxScheduled {
			return gametick.ErrInboxFull
		}
		m.startJobLocked(n, name, work)
		return nil
	})
}

func (m *Match) startJobLocked(n int, name string, work func(yield func() bool) history.Value) {
	job := m.inputs.StartJob(n)
	var cancel func()
	cancel = m.loop.Spread(n, gametick.Coroutine(name, func(yield func() bool) error {
		var found *history.Input
		var err error
		defer m.change(func() { // also after a panic
			cancel() // so that the loop holds only the unfinished jobs
			if m.mode.stage != closed {
				m.inputs.EndJob(job, found, err)
				m.recorder.JobEnded()
			}
		})
		if m.cfg.OnTaskError != nil { // OnTaskError gets the panic when the value is due, as for a Spread.
			defer func() {
				if p := recover(); p != nil {
					err = panicked(fmt.Sprintf("the job %q", name), p)
				}
			}()
		}
		if found, err = m.inputType.New(work(yield)); err != nil {
			err = fmt.Errorf("the value of %q: %w", name, err)
		}
		return nil
	}), nothing())
}

// updateJobsLocked tells the loop which jobs must go on even in a pause, because a checkpoint is
// waiting for their values.
func (m *Match) updateJobsLocked() {
	through := m.recorder.NeedsJobsThrough(m.mode.restarting || m.mode.stage != open)
	if m.mode.restarting {
		through = max(through, m.restarts.needsJobsThrough)
	}
	if through > math.MinInt64 || m.jobsThrough > math.MinInt64 {
		m.jobsThrough = through
		m.loop.FinishSpreads(m.inputs.TickAt(through))
	}
}
