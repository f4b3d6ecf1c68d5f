package record_test

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

var errClosed = errors.New("closed")

func capture(p *history.Pending, snapshot string) *history.Checkpoint {
	var s history.State
	s.Next, s.Snapshot = p.Next(), &snapshot
	return p.Capture(s, func() {})
}

func kinds(file *bytes.Buffer) string {
	return regexp.MustCompile(`\{"(\w+)".*\n`).ReplaceAllString(file.String(), "$1 ")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestTheLogDoesNotWaitForAKeyframeButTheEndDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, p := record.New(format.Rules{}, history.Types{}, nil), history.NewPending(0)
		var file bytes.Buffer
		f := r.NewRecording(&file)
		r.Start([]*record.File{f}, capture(&p, ""), nil)
		r.AddTick(&history.TickRecord{Game: 0})
		job := p.StartJob(5)
		r.AddKeyframe(capture(&p, ""))
		r.AddTick(&history.TickRecord{Game: 1})
		r.End(nil)
		r.Flush()
		assert.Equal(t, "format tick mark tick ", kinds(&file))
		assert.False(t, r.Recording())
		assert.Empty(t, f.Answer())
		assert.EqualValues(t, 4, r.NeedsJobsThrough(true))
		assert.Negative(t, r.NeedsJobsThrough(false), "a keyframe can wait for the game")

		p.EndJob(job, nil, nil)
		r.JobEnded()
		require.NoError(t, <-f.Answer())
		assert.Equal(t, "format tick mark tick checkpoint end ", kinds(&file))
	})
}

func TestAWriterGetsNoCallAfterItsFileIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, p := record.New(format.Rules{}, history.Types{}, func() {}), history.NewPending(0)
		var writes atomic.Int32
		f := r.NewRecording(writerFunc(func(b []byte) (int, error) { writes.Add(1); time.Sleep(time.Minute); return len(b), nil }))
		r.Start([]*record.File{f}, capture(&p, strings.Repeat("x", 1<<20)), nil)
		r.End(nil)
		start := time.Now()
		r.Close(errClosed)
		assert.Equal(t, 10*time.Second, time.Since(start))
		assert.ErrorIs(t, <-f.Answer(), record.ErrStopped)
		time.Sleep(time.Hour)
		assert.EqualValues(t, 1, writes.Load())
	})
}

func TestCloseFailsASaveWhoseJobsWillNeverEnd(t *testing.T) {
	r, p := record.New(format.Rules{}, history.Types{}, nil), history.NewPending(0)
	p.StartJob(5)
	f := r.NewSave(io.Discard)
	r.Start([]*record.File{f}, capture(&p, ""), nil)
	r.Close(errClosed)
	assert.Equal(t, errClosed, <-f.Answer())
}
