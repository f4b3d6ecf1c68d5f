package match_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

func TestAConnectionWhoseErrorWrapsEOFIsCut(t *testing.T) {
	_, text := recorded(t, 5)
	for _, cut := range []int{len(text) - 60, bytes.LastIndex(text, []byte(`{"end"`))} {
		broken := io.MultiReader(bytes.NewReader(text[:cut]), iotest.ErrReader(fmt.Errorf("failed to read frame header: %w", io.EOF)))
		g, err := openGame(broken, match.Replay, gametick.Config{})
		require.NoError(t, err)
		assert.ErrorIs(t, g.playOut(), match.ErrCut)
	}
}

// A tail waits at the end of a file for it to grow, and has the file's Seek.
type tail struct {
	*bytes.Reader
	gone <-chan struct{}
}

func (t tail) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if err != nil {
		<-t.gone
	}
	return n, err
}

func TestAReaderThatWaitsAtTheEndAndCanSeekStallsNoReplay(t *testing.T) {
	s, file := newShop(t, nil), new(bytes.Buffer)
	require.NoError(t, s.Record(file))
	play(t, s, 10_000)
	require.NoError(t, s.Close())
	growing := file.Bytes()[:bytes.LastIndex(file.Bytes(), []byte(`{"end"`))]
	for _, seeks := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			f, err := match.Open[world](tail{bytes.NewReader(growing), ctx.Done()})
			require.NoError(t, err)
			m, err := match.Replay(f, stillLifeOf(new(world)), gametick.Config{Period: ms, EngineTicks: 1})
			require.NoError(t, err)
			if seeks {
				arrived := m.GoTo(math.MaxInt64)
				time.AfterFunc(time.Second, func() { assert.Len(t, arrived, 1) })
			}
			time.AfterFunc(59*time.Second, func() { assert.EqualValues(t, 9999, m.LatestTick()) })
			err = m.Run(ctx)
			assert.True(t, errors.Is(err, context.DeadlineExceeded) || errors.Is(err, match.ErrCut), "%v", err)
			require.NoError(t, m.Close())
		})
	}
}
