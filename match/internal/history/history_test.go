package history_test

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

func input(t *testing.T, value int, tick int64, peer int) *history.Input {
	in, err := history.NewInputType(reflect.TypeOf(value), 100).New(&value)
	require.NoError(t, err)
	in.Tick, in.Peer = tick, peer
	return in
}

func values(inputs []*history.Input) (all []int) {
	for _, in := range inputs {
		all = append(all, *in.Value.(*int))
	}
	return all
}

func stateAt(next int64) (s history.State) {
	s.Next, s.Snapshot = next, new(string)
	return s
}

func TestScheduledInputsComeFirstAndThenEachPeersInOrder(t *testing.T) {
	p := history.NewPending(5)
	p.ReplaceWaiting([]*history.Input{input(t, 3, 5, 1)})
	p.Accept(input(t, 2, 5, 0))
	p.Accept(input(t, 4, 5, 1))
	p.Accept(input(t, 5, 6, 0))
	p.Schedule(0, input(t, 1, 0, 0))
	assert.Equal(t, []int{3}, values(p.WaitingAtTickEnd()))
	assert.Equal(t, []int{1, 2, 3, 4}, values(p.Take(5, false)))
	assert.Equal(t, []int{2, 4, 5}, values(p.TakeRecent()))
	assert.Equal(t, []int{5}, values(p.Waiting()))
	assert.Equal(t, 1, p.Own())
}

func TestACheckpointIsWholeOnceItsJobsHaveEndedAndComesBackFromAFile(t *testing.T) {
	p, state := history.NewPending(5), stateAt(5)
	state.Creatures = []gametick.CreatureState{{ID: 1, Account: gametick.Account{Sleep: 2}}}
	first, second := p.StartJob(2), p.StartJob(4)
	c := p.Capture(state, func() {})
	c.Waiting = []*history.Input{input(t, 7, 9, 0)}
	p.StartJob(9) // this one is not the checkpoint's
	p.EndJob(second, input(t, 2, 0, 0), nil)
	assert.EqualValues(t, 8, c.NeedsJobsThrough())
	p.EndJob(first, input(t, 1, 0, 0), nil)
	assert.EqualValues(t, int64(math.MinInt64), c.NeedsJobsThrough())

	text, err := c.Encode(history.Types{}, func() {})
	require.NoError(t, err)
	var save bytes.Buffer
	e := format.NewSave(&save, format.Rules{}, text.Checkpoint)
	e.Add(format.Line{End: &struct{}{}})
	require.NoError(t, e.Flush())
	f, err := history.Open(&save, history.Types{Snapshot: reflect.TypeFor[string]()})
	require.NoError(t, err)
	back, err := f.ReadSave(reflect.TypeFor[int]())
	require.NoError(t, err)
	assert.Equal(t, state, back.State)
	assert.Equal(t, []int{1, 2}, values(back.Scheduled.All()))
	assert.Equal(t, []int{7}, values(back.Waiting))
}

func TestAHistoryKeepsTheLogFromItsOldestKeyframeOn(t *testing.T) {
	h := history.New(0)
	for game := range int64(1000) {
		if game%10 == 0 {
			h.AddKeyframe(&history.Checkpoint{State: stateAt(game)})
		}
		h.Add(&history.TickRecord{Game: game})
		h.Trim(game+1, 10)
	}
	assert.EqualValues(t, 360, h.Oldest().Next)
	assert.Nil(t, h.At(359))
	assert.NotNil(t, h.At(360))
	assert.EqualValues(t, 500, h.Nearest(499).Next)
	assert.Nil(t, h.Nearest(358))

	h.ForgetFrom(495)
	assert.EqualValues(t, 495, h.End())
	assert.EqualValues(t, 490, h.Nearest(499).Next)
}
