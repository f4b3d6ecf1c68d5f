package manual_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/match"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A Bank adds up deposits. One of 13 is fatal.
type (
	Bank    struct{ Cents int }
	Deposit struct{ Cents int }
)

type banking struct {
	*match.Match[Bank, Action, Deposit]
	bank  Bank
	named int // the number of peers that have differed from this one
}

func (g *banking) rules() match.Game[Bank, Action, Deposit] {
	return match.Game[Bank, Action, Deposit]{
		Game: gametick.Game[Bank, Action]{Publish: func(gametick.Tick) Bank { return g.bank }},
		Apply: func(in match.Input[Deposit]) gametick.Task {
			return gametick.Do("deposit", func() error {
				if in.Value.Cents == 13 {
					panic("unlucky")
				}
				g.bank.Cents += in.Value.Cents
				return nil
			})
		},
		SetWorld: func(b Bank) { g.bank = b }, Keyframes: 10, Version: "2",
	}
}

func newBank(cfg gametick.Config) *banking {
	g := &banking{}
	g.Match = must(match.New(g.rules(), cfg))
	return g
}

func autosave(m *banking, path string, tell func(error)) {
	for err := error(nil); !errors.Is(err, gametick.ErrClosed); {
		time.Sleep(time.Minute) // first, so that a new game does not replace the last save at once
		err = <-m.SaveFile(path)
		tell(err)
	}
}

func TestAnAutosaveGoesOnInAPause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "autosave")
	synctest.Test(t, func(t *testing.T) {
		g, results := newBank(gametick.Config{}), make(chan error, 9)
		go autosave(g, path, func(err error) { results <- err })
		check(g.SendAt(100, Deposit{5}))
		time.AfterFunc(55*time.Second, g.Pause)
		time.AfterFunc(59*time.Second, func() { assert.NoFileExists(t, path) })
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
		defer cancel()
		require.ErrorIs(t, g.Run(ctx), context.DeadlineExceeded)
		require.NoError(t, errors.Join(<-results, <-results, g.Close()))
		time.Sleep(2 * time.Minute)
	})
	assert.Equal(t, Bank{5}, must(match.Open[Bank](bytes.NewReader(must(os.ReadFile(path))))).Snapshot)
}

type Stock struct{ Goods map[string]int }

func TestOneMutableWorldCanBeRewound(t *testing.T) {
	world := &Stock{map[string]int{}}
	m := must(match.New(match.Game[*Stock, Action, int]{
		Game: gametick.Game[*Stock, Action]{
			Initial: world,
			Begin:   func(gametick.Tick) { world.Goods["ore"]++ },
			Publish: func(gametick.Tick) *Stock { return world },
		},
		SetWorld: func(w *Stock) { world = w }, // Initial at first, and later a clone

		Apply: func(match.Input[int]) gametick.Task { return gametick.Task{} }, Keyframes: 5,
	}, gametick.Config{}))
	for range 20 {
		check(m.GameTick())
	}
	for _, tick := range []int64{12, 11, 3} {
		arrived := m.GoTo(tick)
		require.NoError(t, errors.Join(m.GameTick(), <-arrived))
		assert.EqualValues(t, tick+1, m.Latest().Goods["ore"])
	}
}

// unchanging returns a game whose world stays as it is.
func unchanging[I, W any](world W) match.Game[W, Action, I] {
	return match.Game[W, Action, I]{
		Game:     gametick.Game[W, Action]{Initial: world, Publish: func(gametick.Tick) W { return world }},
		Apply:    func(match.Input[I]) gametick.Task { return gametick.Task{} },
		SetWorld: func(w W) { world = w },
	}
}

type Terrain struct{ Cost map[image.Point]float64 }

type plainTerrain Terrain // without the methods

func (t Terrain) MarshalText() ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(plainTerrain(t))
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

func (t *Terrain) UnmarshalText(text []byte) error {
	packed := base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))
	return gob.NewDecoder(packed).Decode((*plainTerrain)(t))
}

func TestATypeCanMarshalWhatJSONCannot(t *testing.T) {
	game := unchanging[int](Terrain{map[image.Point]float64{{1, 2}: math.Inf(1), {3, 4}: 1, {5, 6}: 2}})
	m, file := must(match.New(game, gametick.Config{})), new(bytes.Buffer)
	require.NoError(t, errors.Join(m.Record(file), m.GameTick(), m.GameTick(), m.Close()))
	m = must(match.Replay(must(match.Open[Terrain](file)), game, gametick.Config{}))
	require.NoError(t, errors.Join(m.GameTick(), m.GameTick()))
	assert.Equal(t, game.Initial, m.Latest())
}

type Land struct{ Cost map[image.Point]float64 }

type gobCodec struct{}

func (gobCodec) Marshal(l Land) ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(l)
	return packed.Bytes(), err
}

func (gobCodec) Unmarshal(data []byte) (l Land, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&l)
	return l, err
}

// Not a hash of the bytes, since gob writes a map in any order.
func (gobCodec) Checksum(l Land) uint64 { return landGraph.Checksum(l) }

var landGraph = graph.New[Land]()

func TestGobIsACodec(t *testing.T) {
	game := unchanging[int](Land{map[image.Point]float64{{1, 2}: math.Inf(1), {3, 4}: 1, {5, 6}: 2}})
	game.Codec = gobCodec{}
	m, file := must(match.New(game, gametick.Config{})), new(bytes.Buffer)
	require.NoError(t, errors.Join(m.Record(file), m.GameTick(), m.GameTick(), m.Close()))
	m = must(match.Replay(must(match.OpenWith(file, game.Codec)), game, gametick.Config{}))
	require.NoError(t, errors.Join(m.GameTick(), m.GameTick()))
	assert.Equal(t, game.Initial, m.Latest())
}

// Version 1 counted in dollars.
func (d *Deposit) UnmarshalJSON(data []byte) error {
	var either struct{ Cents, Dollars int }
	err := json.Unmarshal(data, &either)
	d.Cents = either.Cents + 100*either.Dollars
	return err
}

func TestTheSaveOfAnOlderVersionOpens(t *testing.T) {
	type oldDeposit struct{ Dollars int }
	game := unchanging[oldDeposit](Bank{7})
	game.Version = "1"
	old := must(match.New(game, gametick.Config{}))
	file := new(bytes.Buffer)
	require.NoError(t, errors.Join(old.Schedule(1, oldDeposit{1}), old.SendAt(0, oldDeposit{2}), old.Save(file)))

	g := &banking{}
	rules := g.rules()
	rules.Version = "2"
	rules.Migrate = func(version string, bank Bank) (Bank, error) {
		if version != "1" {
			return bank, fmt.Errorf("version %q is unknown", version) // it may be a newer one
		}
		bank.Cents *= 100
		return bank, nil
	}
	g.Match = must(match.Load(must(match.Open[Bank](file)), rules, gametick.Config{}))
	check(g.GameTick())
	assert.Equal(t, Bank{1000}, g.Latest())
}

func (g *banking) resume(recording io.Reader, cfg gametick.Config) (err error) {
	g.Match = must(match.Replay(must(match.Open[Bank](recording)), g.rules(), cfg))
	g.GoTo(math.MaxInt64) // by the last keyframe
	for err == nil {
		err = g.GameTick()
	}
	if !errors.Is(err, match.ErrCut) && !errors.Is(err, match.ErrEnd) {
		return err
	}
	return g.GoLive()
}

func TestAServerResumesWhereverItWasKilled(t *testing.T) {
	g, file := newBank(gametick.Config{}), new(bytes.Buffer)
	check(g.Record(file))
	for range 25 {
		check(errors.Join(g.SendAt(50, Deposit{1}), g.GameTick()))
	}
	check(g.Close())
	for size := bytes.IndexByte(file.Bytes(), '\n'); size <= file.Len(); size += 7 {
		text, resumed := file.Bytes()[:size], &banking{}
		require.NoError(t, resumed.resume(bytes.NewReader(text), gametick.Config{}))
		accepted := bytes.Count(text[:bytes.LastIndex(text, []byte(`"}`))], []byte(`{"input"`))
		require.Len(t, resumed.Waiting(), accepted, "cut at byte %d", size)
	}
}

func TestAPlayersCrashHappensAgain(t *testing.T) {
	g, file := newBank(gametick.Config{}), new(bytes.Buffer)
	check(errors.Join(g.Record(file), g.SendAt(0, Deposit{5}), g.GameTick(), g.SendAt(1, Deposit{13})))
	require.Panics(t, func() { _ = g.GameTick() })

	g = &banking{}
	require.NoError(t, g.resume(bytes.NewReader(file.Bytes()), gametick.Config{}))
	assert.Equal(t, []match.Input[Deposit]{{Tick: 1, Value: Deposit{13}}}, g.Waiting())
	assert.PanicsWithValue(t, "unlucky", func() { _ = g.GameTick() })
}

func TestASpectatorFollowsALiveMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, g, cfg := newBank(gametick.Config{}), &banking{}, gametick.Config{}
		check(host.SendAt(30, Deposit{5}))
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_ = host.Run(ctx)
			check(host.Close())
		}()
		time.Sleep(10 * time.Second)
		fromHost, toSpectator := io.Pipe()

		ended := host.RecordSoon(toSpectator)
		g.Match = must(match.Replay(must(match.Open[Bank](fromHost)), g.rules(), cfg))

		require.ErrorIs(t, g.Run(t.Context()), match.ErrEnd)
		require.NoError(t, <-ended)
		assert.Equal(t, Bank{5}, g.Latest())
	})
}

func TestEachPeerSavesTheGameTickThatDiffers(t *testing.T) {
	peers := []*banking{{}, {}}
	for self, g := range peers {
		rules := g.rules()
		rules.Begin = func(t gametick.Tick) {
			if t.Game >= 14 {
				g.bank.Cents += 5 + self // the peers differ here
			}
		}
		g.Match = must(match.New(rules, gametick.Config{}))
		check(g.Lockstep(match.Peers{Count: 2, Self: self, Delay: 2, Broadcast: func(p []byte) { check(peers[1-self].Receive(self, p)) }}))
	}
	var errs [2]error
	for errs[0] == nil {
		errs = [2]error{peers[0].GameTick(), peers[1].GameTick()}
	}
	for self, g := range peers {
		var desync *match.DesyncError
		require.ErrorAs(t, errs[self], &desync)
		file := new(bytes.Buffer)

		g.Pause()
		went, saved := g.GoTo(desync.Tick), g.SaveSoon(file)
		err := errors.Join(g.Close(), <-went, <-saved)

		require.NoError(t, err)
		assert.Equal(t, Bank{5 + self}, must(match.Open[Bank](file)).Snapshot)
	}
}
