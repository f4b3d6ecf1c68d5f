package format_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/format"
)

func checkpoint(t *testing.T, game int64, snapshotSize, creatures int) *format.Checkpoint {
	c := &format.Checkpoint{}
	for id := range creatures {
		c.Add(&format.Line{Creature: &format.Account{ID: uint64(id)}})
	}
	require.NoError(t, c.SetHead(format.Head{Game: game, Creatures: creatures, Snapshot: json.RawMessage(`"` + strings.Repeat("x", snapshotSize) + `"`)}))
	return c
}

// record adds game ticks, with a keyframe before every tenth that comes two game ticks after its mark.
func record(t *testing.T, e *format.Encoder, gameTicks int64, snapshotSize, creatures int) {
	for game := range gameTicks {
		switch {
		case game > 0 && game%10 == 0:
			e.Add(format.Line{Mark: &format.Mark{Game: game}})
		case game > 2 && game%10 == 2:
			e.AddKeyframe(checkpoint(t, game-2, snapshotSize, creatures))
		}
		e.Add(format.Line{Tick: &format.Tick{Game: game}})
	}
	e.Add(format.Line{End: &struct{}{}})
	require.NoError(t, e.Flush())
}

type writes [][]byte

func (w *writes) Write(p []byte) (int, error) { *w = append(*w, bytes.Clone(p)); return len(p), nil }

func TestARecordingWritesInPiecesWhatASaveWritesAtOnce(t *testing.T) {
	var once, pieces writes
	start := checkpoint(t, 0, 100_000, 3000)
	record(t, format.NewSave(&once, format.Rules{}, start), 25, 100_000, 3000)
	record(t, format.NewRecording(&pieces, format.Rules{}, start), 25, 100_000, 3000)
	require.Len(t, once, 1)
	assert.Greater(t, len(pieces), 4)
	assert.True(t, bytes.Equal(once[0], bytes.Join(pieces, nil)))
}

func TestALineOverTheLimitWritesNothing(t *testing.T) {
	var w writes
	assert.ErrorContains(t, format.NewSave(&w, format.Rules{}, checkpoint(t, 0, format.MaxLine-20, 0)).Flush(), "over the limit")
	assert.Empty(t, w)
}

func TestAnIndexFindsTheLastKeyframeBeforeAnyGameTick(t *testing.T) {
	const gameTicks = 25_005 // more keyframes than an Index keeps
	var file bytes.Buffer
	record(t, format.NewRecording(&file, format.Rules{}, checkpoint(t, 0, 0, 0)), gameTicks, 0, 1)
	d := format.NewDecoder(bytes.NewReader(file.Bytes()))
	_, err := d.Next()
	require.NoError(t, err)
	index, always := format.NewIndex(d, 0), func() bool { return true }
	for range 2 { // before Build, and after
		for target, want := range map[int64]int64{9: 10, 18: 10, 12_345: 12_340, math.MaxInt32: 25_000} {
			route, err := index.Find(target, -1, always)
			require.NoError(t, err)
			assert.Equal(t, min(target, gameTicks-1), route.Target)
			head, err := route.Checkpoint.Next()
			require.NoError(t, err)
			mark, err := route.Log.NextOfLog()
			require.NoError(t, err)
			assert.Equal(t, []int64{want, want, want}, []int64{route.Next, head.Checkpoint.Game, mark.Mark.Game})
		}
		index.Build(always)
	}
	first, last := index.Span()
	assert.Equal(t, []int64{-1, gameTicks - 1}, []int64{first, last})
	route, err := index.Find(18, 15, always)
	require.NoError(t, err)
	assert.Nil(t, route.Checkpoint, "the caller is nearer")
}
