package conformance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestAWarmGameTickAllocatesNothing(t *testing.T) {
	for _, pacing := range []gametick.Pacing{gametick.Eager, gametick.Classic, gametick.Smooth} {
		tasks := []task{gametick.Each("each", upTo(100), func(int) error { return nil })}
		post := do("post", func() {})
		l, err := gametick.New(game{
			Render:  func(frame) {},
			RollUp:  func(tick, []event) []task { return tasks },
			Publish: func(tick) int { return 1 },
		}, config{Pacing: pacing, Shuffle: 1, OnEngineTick: func(report) {}, Limits: gametick.Limits{Quantum: time.Hour, Timeout: time.Hour}})
		require.NoError(t, err)
		for who := range id(100) {
			require.NoError(t, l.Add(who, func(t *turn) error { t.Emit(1); return nil }))
		}
		l.Background(gametick.Steps("endless", func() (bool, error) { return true, nil }))
		assert.Zero(t, testing.AllocsPerRun(50, func() { _, _ = l.Post(post), l.GameTick() }))
		assert.EqualValues(t, 5100, l.Stats().Turns)
	}
}
