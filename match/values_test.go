package match_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math/big"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/match"
)

type plainMatch[W any] = match.Match[W, int, json.RawMessage]

// rulesFor publishes *world, after step if that is not nil.
func rulesFor[W any](world *W, step func()) match.Game[W, int, json.RawMessage] {
	return match.Game[W, int, json.RawMessage]{
		Game: gametick.Game[W, int]{Initial: *world, Publish: func(gametick.Tick) W {
			if step != nil {
				step()
			}
			return *world
		}},
		Apply: func(match.Input[json.RawMessage]) gametick.Task {
			return gametick.Do("input", func() error { return nil })
		},
		SetWorld: func(w W) { *world = w },
	}
}

func started[W any](t *testing.T, rules match.Game[W, int, json.RawMessage], gameTicks int, file io.Writer) *plainMatch[W] {
	m, err := match.New(rules, gametick.Config{Clock: &gameticktest.Clock{}})
	require.NoError(t, err)
	if file != nil {
		require.NoError(t, m.Record(file))
	}
	for range gameTicks {
		require.NoError(t, m.GameTick())
	}
	return m
}

func replayed[W any](file []byte, rules match.Game[W, int, json.RawMessage]) (m *plainMatch[W], err error) {
	f, err := match.OpenWith(bytes.NewReader(file), rules.Codec)
	if err == nil {
		m, err = match.Replay(f, rules, gametick.Config{Clock: &gameticktest.Clock{}})
	}
	for err == nil {
		err = m.GameTick()
	}
	return m, err
}

type slot int

func (s slot) MarshalText() ([]byte, error) { return []byte([]string{"head", "hand"}[s]), nil }

func (s *slot) UnmarshalText(text []byte) error {
	*s = slot(slices.Index([]string{"head", "hand"}, string(text)))
	return nil
}

type item struct{ Name string }

// A hero has what version 2 summed up or linked in another way. testdata/v2-values.jsonl has one.
type hero struct {
	Age   int
	Born  time.Time
	Gold  *big.Int
	Bag   []*item
	Worn  map[slot]*item
	Extra *unsteady `json:",omitempty"`
}

func TestTheSampleOfVersion2KeepsItsChecksumsAndLinks(t *testing.T) {
	file, err := os.ReadFile("testdata/v2-values.jsonl")
	require.NoError(t, err)
	var h *hero
	_, err = replayed(file, rulesFor(&h, func() { h.Age++ }))
	require.ErrorIs(t, err, match.ErrEnd)
	assert.Equal(t, 3, h.Age)
	assert.Same(t, h.Bag[1], h.Worn[1])
}

// An unsteady is equal to its loaded copy, and yet that has other bytes.
type unsteady struct{ loaded bool }

func (unsteady) Equal(unsteady) bool            { return true }
func (u unsteady) MarshalJSON() ([]byte, error) { return json.Marshal(u.loaded) }
func (u *unsteady) UnmarshalJSON([]byte) error  { u.loaded = true; return nil }

func TestRecordRefusesAValueThatWouldSumDifferentlyOnceLoaded(t *testing.T) {
	h := &hero{Extra: &unsteady{}}
	rules := rulesFor(&h, nil)
	m := started(t, rules, 0, nil)
	const want = "snapshot.Extra, a match_test.unsteady, would have another checksum"
	assert.ErrorContains(t, m.Record(io.Discard), want)
	recorded, saved := m.RecordSoon(io.Discard), m.SaveSoon(io.Discard)
	require.NoError(t, m.Close())
	assert.ErrorContains(t, <-recorded, want)
	assert.NoError(t, <-saved, "a save has no checksum")

	rules.Checksum = func(h *hero) uint64 { return uint64(h.Age) }
	require.NoError(t, started(t, rules, 1, io.Discard).Close())
}

func TestRawJSONInAnInputIsTheSameForEveryPlay(t *testing.T) {
	h, file := &hero{}, new(bytes.Buffer)
	var applied []string
	rules := rulesFor(&h, nil)
	rules.Apply = func(in match.Input[json.RawMessage]) gametick.Task {
		return gametick.Do("input", func() error { applied = append(applied, string(in.Value)); return nil })
	}
	m := started(t, rules, 0, file)
	for _, raw := range []json.RawMessage{nil, []byte(`"gg <3"`), []byte(`{"x": 1}`)} {
		_, err := m.Send(raw)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(m.GameTick(), m.Close()))
	_, err := replayed(file.Bytes(), rules)
	require.ErrorIs(t, err, match.ErrEnd)
	want := []string{"null", `"gg \u003c3"`, `{"x":1}`}
	assert.Equal(t, slices.Concat(want, want), applied)
}

// A chain is as deep as it is long. It also has what only a Codec can store.
type chain struct {
	Next *chain `json:",omitempty"`
	age  int
}

func chainOf(length int) (c *chain) {
	for range length {
		c = &chain{Next: c}
	}
	return c
}

func TestWhatSaveAcceptsIsNotTooDeepForOpen(t *testing.T) {
	c, file := chainOf(9_998), new(bytes.Buffer)
	require.NoError(t, started(t, rulesFor(&c, nil), 0, nil).Save(file))
	_, err := match.Open[*chain](file)
	require.NoError(t, err)
	for _, length := range []int{9_999, 500_000} {
		c = chainOf(length)
		assert.Regexp(t, "more than 9998 levels deep.* graph", started(t, rulesFor(&c, nil), 0, nil).Save(io.Discard))
	}
}

func TestAMissingKeyframeIsLoggedOnceWithItsCause(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	for cause, spoil := range map[string]func(*plainMatch[*chain], **chain){
		"snapshot.age, which is unexported": func(_ *plainMatch[*chain], c **chain) { *c = &chain{age: 1} },
		"more than 9998 levels deep":        func(_ *plainMatch[*chain], c **chain) { *c = chainOf(10_000) },
	} {
		var log lockedBuffer
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		c := &chain{}
		var m *plainMatch[*chain]
		rules := rulesFor(&c, func() {
			if m != nil && m.LatestTick() == 20 {
				spoil(m, &c)
			}
		})
		rules.Keyframes, rules.Clone = 5, func(c *chain) *chain { return c }
		m = started(t, rules, 0, io.Discard)
		for range 60 {
			require.NoError(t, m.GameTick())
		}
		require.NoError(t, m.Close())
		assert.Equal(t, 1, bytes.Count(log.bytes(), []byte("a keyframe is missing")), cause)
		assert.Contains(t, string(log.bytes()), cause)
	}
}

func TestAWorldThatChangesInPlaceIsRewoundWithNoClone(t *testing.T) {
	c := &chain{}
	rules := rulesFor(&c, func() { c.age++ })
	rules.Keyframes = 10
	m := started(t, rules, 100, nil)
	arrived := m.GoTo(54)
	require.NoError(t, errors.Join(m.Close(), <-arrived))
	assert.Equal(t, []int64{54, 55}, []int64{m.LatestTick(), int64(c.age)})
}

func TestACacheInASnapshotIsNotTakenForAChangeInPlace(t *testing.T) {
	c, published := &chain{}, 0
	rules := rulesFor(&c, func() {
		if published++; published == 1 {
			c = chainOf(2)
		}
	})
	rules.Keyframes = 10
	m := started(t, rules, 30, nil)
	c.age++ // as a Draw would
	arrived := m.GoTo(14)
	assert.NoError(t, errors.Join(m.Close(), <-arrived))
}

func TestASeekKeepsThePictureUntilItShowsItsGoal(t *testing.T) {
	clock, c := &gameticktest.Clock{}, &chain{}
	rules, rendered, polled, latest := rulesFor(&c, func() { c.age++; clock.Spend(ms) }), []int{}, []int{}, map[int]bool{}
	rules.Keyframes, rules.Clone = 50, graph.New[*chain]().Clone
	rules.Render = func(f gametick.Frame[*chain]) { rendered = append(rendered, f.Prev.age, f.Cur.age) }
	m, err := match.New(rules, gametick.Config{Clock: clock, Period: 10 * ms, EngineTicks: 1})
	require.NoError(t, err)
	for range 240 {
		require.NoError(t, m.GameTick())
	}
	m.Pause()
	rendered = nil
	for _, goal := range []int64{235, 231, 187} { // a rewind key is held
		for arrived := m.GoTo(goal); len(arrived) == 0; clock.Spend(16 * ms) {
			require.NoError(t, m.Poll(4*ms))
			polled, latest[m.Latest().age] = append(polled, m.Frame().Cur.age), true
		}
		assert.Equal(t, goal, m.LatestTick())
	}
	require.NoError(t, m.Poll(4*ms))
	assert.Equal(t, []int{240, 236, 232, 188}, slices.Compact(polled))
	assert.Equal(t, []int{240, 236, 232, 188}, slices.Compact(rendered))
	assert.Greater(t, len(latest), 10, "Latest still moves")
}
