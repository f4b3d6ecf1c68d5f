package match_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/match"
)

// ringRules has a world that JSON cannot hold: it leads back to itself, and has an unexported field.
func ringRules() (match.Game[*chain, int, json.RawMessage], *graph.Codec[*chain]) {
	c, codec := &chain{}, graph.New[*chain]()
	c.Next = c
	rules := rulesFor(&c, func() { c.Next.age++ })
	rules.Codec, rules.Clone, rules.Keyframes = codec, codec.Clone, 10
	return rules, codec
}

func TestACodecServesSavesRecordingsKeyframesAndReloads(t *testing.T) {
	rules, codec := ringRules()
	recording, save := new(bytes.Buffer), new(bytes.Buffer)
	m := started(t, rules, 45, recording)
	require.NoError(t, errors.Join(m.Save(save), m.Close()))
	assert.Contains(t, recording.String(), fmt.Sprintf(`"game":44,"sum":"%016x"`, codec.Checksum(m.Latest())))

	_, err := match.Open[*chain](bytes.NewReader(save.Bytes()))
	assert.ErrorContains(t, err, "OpenWith")
	m, err = replayed(recording.Bytes(), rules)
	require.ErrorIs(t, err, match.ErrEnd)
	assert.Equal(t, 45, m.Latest().age)

	f, err := match.OpenWith(bytes.NewReader(recording.Bytes()), codec)
	require.NoError(t, err)
	m, err = match.Replay(f, rules, gametick.Config{})
	require.NoError(t, err)
	arrived := m.GoTo(32)
	require.NoError(t, errors.Join(m.GameTick(), <-arrived))
	assert.Equal(t, 33, m.Latest().age)
	assert.EqualValues(t, 3, m.Stats().GameTicks, "it has come by the file's keyframe")

	f, err = match.OpenWith(save, codec)
	require.NoError(t, err)
	loaded := m.Reload(f)
	require.NoError(t, errors.Join(m.GameTick(), <-loaded, m.GameTick(), m.Close()))
	assert.Equal(t, 46, m.Latest().age)
	assert.Same(t, m.Latest(), m.Latest().Next)
}

func TestTheSampleWithACodecOpensWhole(t *testing.T) {
	rules, _ := ringRules()
	file, err := os.ReadFile("testdata/v3-codec.jsonl")
	require.NoError(t, err)
	m, err := replayed(file, rules)
	require.ErrorIs(t, err, match.ErrEnd)
	assert.Equal(t, 12, m.Latest().Next.age)
}

func TestAGameThatGainsACodecKeepsItsSavesButNotItsRecordingsOrPeers(t *testing.T) {
	with, codec := ringRules()
	c := chainOf(2)
	without, recording, save := rulesFor(&c, nil), new(bytes.Buffer), new(bytes.Buffer)
	old := started(t, without, 1, recording)
	require.NoError(t, errors.Join(old.Save(save), old.Close()))

	f, err := match.OpenWith(save, codec)
	require.NoError(t, err)
	m, err := match.Load(f, with, gametick.Config{})
	require.NoError(t, err)
	assert.Equal(t, chainOf(2), m.Latest())
	_, err = replayed(recording.Bytes(), with)
	assert.ErrorContains(t, err, "has Game.Codec unset, and this game has it set")

	a, b := started(t, with, 0, nil), started(t, without, 0, nil)
	var refusal error
	require.NoError(t, b.Lockstep(match.Peers{Count: 2, Self: 1, Delay: 1, Broadcast: func([]byte) {}}))
	require.NoError(t, a.Lockstep(match.Peers{Count: 2, Delay: 1, Broadcast: func(p []byte) { refusal = cmp.Or(refusal, b.Receive(0, p)) }}))
	require.NoError(t, a.GameTick())
	assert.ErrorContains(t, refusal, "has Game.Codec set, and this game has it unset")
}

// A faultyCodec changes what passes through a sound one.
type faultyCodec struct {
	match.Codec[*chain]
	unmarshal func(*chain) error
	padding   int
}

func (c faultyCodec) Marshal(w *chain) ([]byte, error) {
	data, err := c.Codec.Marshal(w)
	return append(data, make([]byte, c.padding)...), err
}

func (c faultyCodec) Unmarshal(data []byte) (*chain, error) {
	w, err := c.Codec.Unmarshal(data)
	return w, errors.Join(err, c.unmarshal(w))
}

func TestASaveThatItsCodecSpoilsIsRefusedByName(t *testing.T) {
	rules, sound := ringRules()
	for want, codec := range map[string]faultyCodec{
		"another Checksum":          {sound, func(w *chain) error { w.age = 0; return nil }, 0},
		"its own bytes: out of ink": {sound, func(*chain) error { return errors.New("out of ink") }, 0},
		"and the limit is 50331648": {sound, nil, 48 << 20},
	} {
		rules.Codec = codec
		file := new(bytes.Buffer)
		assert.Regexp(t, "Game.Codec, a match_test.faultyCodec: .*"+want, started(t, rules, 1, nil).Save(file))
		assert.Zero(t, file.Len())
	}
}

func TestGameChecksumWinsOverTheCodecs(t *testing.T) {
	rules, _ := ringRules()
	rules.Checksum = func(*chain) uint64 { return 0xabc }
	file := new(bytes.Buffer)
	require.NoError(t, started(t, rules, 1, file).Close())
	assert.Contains(t, file.String(), `"sum":"0000000000000abc"`)
}

func TestAPeerJoinsByTheCodec(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var peers [2]*plainMatch[*chain]
		settings := func(self int) match.Peers {
			return match.Peers{Count: 2, Self: self, Delay: 2, Broadcast: func(p []byte) { assert.NoError(t, peers[1-self].Receive(self, p)) }}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var running sync.WaitGroup
		for self := range peers {
			rules, _ := ringRules()
			var err error
			peers[self], err = match.New(rules, gametick.Config{})
			require.NoError(t, err)
		}
		host, guest := peers[0], peers[1]
		joining := false
		alone := settings(0)
		alone.Broadcast = func(p []byte) {
			if joining {
				settings(0).Broadcast(p)
			}
		}
		require.NoError(t, errors.Join(host.Lockstep(alone), host.Drop(1)))
		for range 25 {
			require.NoError(t, host.GameTick())
		}
		r, w := io.Pipe()
		joined := guest.Join(r, settings(1))
		joining = true
		host.RecordSoon(w)
		for _, m := range peers {
			running.Go(func() { assert.ErrorIs(t, m.Run(ctx), context.DeadlineExceeded) })
		}
		require.NoError(t, errors.Join(<-joined, r.Close()))
		running.Wait()
		assert.Greater(t, guest.LatestTick(), int64(100))
		assert.EqualValues(t, guest.LatestTick()+1, guest.Latest().Next.age)
		require.NoError(t, errors.Join(host.Close(), guest.Close()))
	})
}
