package match_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A realm is a random game that has everything at once: shared pointers, owners that
// change, debts, sleep, births and deaths, timers and jobs.
type realm struct {
	Tick   int64
	Hash   uint64
	Units  []*knight
	Target *knight // one of the Units
	LastID gametick.CreatureID
	Deeds  map[int][]uint64 `json:",omitempty"` // those that are noted, by peer
}

type knight struct {
	ID   gametick.CreatureID
	HP   int
	Lord uint64
}

type deed struct {
	N     uint64
	Noted bool  `json:",omitempty"`
	Fails bool  `json:",omitempty"`
	Hold  *bool `json:",omitempty"`
}

func (r *realm) clone() *realm {
	c := *r
	c.Units, c.Deeds = nil, maps.Clone(r.Deeds)
	for _, u := range r.Units {
		copied := *u
		if c.Units = append(c.Units, &copied); u == r.Target {
			c.Target = &copied
		}
	}
	return &c
}

func (r *realm) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

func (r *realm) roll(n int) int {
	r.Hash = rand.NewPCG(r.Hash, 1).Uint64()
	return int(r.Hash % uint64(n))
}

type (
	realmMatch = match.Match[*realm, uint64, deed]
	realmRules = match.Game[*realm, uint64, deed]
)

// A kingdom plays a realm. It is made for a synctest bubble, where sleeping is its cost.
type kingdom struct {
	*realmMatch
	t       testing.TB
	seed    uint64
	live    *realm
	mutable bool          // it publishes its one world
	old     bool          // it plays the rules of the samples of versions 2 and 3, which have no keys and no repeats
	cost    time.Duration // of a turn, and of a job's step
	adjust  func(*realmRules, *gametick.Config)

	onPublish func(*realm)
	code      map[gametick.CreatureID]int // handed out, less removed
	faults    int
	published int
	frames    []time.Time
}

const realmPeriod = 100 * ms

func (k *kingdom) setUp(first *realm) (realmRules, gametick.Config) {
	k.code = map[gametick.CreatureID]int{}
	rules := realmRules{
		Game: gametick.Game[*realm, uint64]{
			Initial: first,
			RollUp: func(_ gametick.Tick, events []gametick.Event[uint64]) []gametick.Task {
				return []gametick.Task{gametick.Each("mix", events, k.mix), gametick.Do("fate", k.fate)}
			},
			Publish: k.publish,
			Render:  func(gametick.Frame[*realm]) { k.frames = append(k.frames, time.Now()) },
		},
		Apply: func(in match.Input[deed]) gametick.Task {
			return gametick.Do("deed", func() error {
				if in.Value.Hold != nil {
					k.Hold(*in.Value.Hold)
				}
				if !k.old && in.Value.N%5 == 0 { // This may drop a later value of the same game tick.
					assert.NoError(k.t, k.Cancel(strconv.Itoa(int(in.Value.N%3))))
				}
				if k.live.Hash = k.live.Hash*31 + in.Value.N + uint64(in.Peer); in.Value.Noted {
					deeds := map[int][]uint64{}
					maps.Copy(deeds, k.live.Deeds)
					deeds[in.Peer], k.live.Deeds = append(slices.Clip(deeds[in.Peer]), in.Value.N), deeds
				}
				return map[bool]error{true: errNoFunds}[in.Value.Fails]
			})
		},
		Creature:  k.creature,
		SetWorld:  func(r *realm) { k.live = r.clone() },
		Keyframes: 10,
	}
	if k.mutable {
		rules.SetWorld, rules.Clone = func(r *realm) { k.live = r }, (*realm).clone
	}
	cfg := gametick.Config{
		Period: realmPeriod, Pacing: gametick.Smooth, Shuffle: 5, Limits: gametick.Limits{Quantum: 2 * ms},
		Owner: func(id gametick.CreatureID) uint64 {
			return k.live.Units[slices.IndexFunc(k.live.Units, func(u *knight) bool { return u.ID == id })].Lord
		},
		OnFault: func(gametick.Fault) {
			if k.Live() || !k.Seeking() {
				k.faults++
			}
		},
		OnRemove: func(id gametick.CreatureID) { k.code[id]-- },
	}
	if k.adjust != nil {
		k.adjust(&rules, &cfg)
	}
	return rules, cfg
}

// start makes a new match of six knights.
func (k *kingdom) start(t testing.TB, seed uint64) *kingdom {
	k.t, k.seed = t, seed
	first := &realm{Tick: -1, Hash: seed}
	for range 6 {
		first.LastID++
		first.Units = append(first.Units, &knight{ID: first.LastID, HP: 100, Lord: uint64(first.roll(5))})
	}
	first.Target = first.Units[2]
	var err error
	k.realmMatch, err = match.New(k.setUp(first))
	require.NoError(t, err)
	for _, u := range first.Units {
		require.NoError(t, k.Add(u.ID, k.creature(u.ID)))
	}
	return k
}

type realmOpener func(*match.File[*realm], realmRules, gametick.Config) (*realmMatch, error)

func (k *kingdom) open(t testing.TB, r io.Reader, open realmOpener) *kingdom {
	k.t = t
	f, err := match.Open[*realm](r)
	require.NoError(t, err)
	rules, cfg := k.setUp(nil)
	k.realmMatch, err = open(f, rules, cfg)
	require.NoError(t, err)
	return k
}

func openRealm(t testing.TB, text []byte) *match.File[*realm] {
	f, err := match.Open[*realm](bytes.NewReader(text))
	require.NoError(t, err)
	return f
}

func (k *kingdom) spend() {
	if k.cost > 0 {
		time.Sleep(k.cost)
	}
}

func (k *kingdom) creature(id gametick.CreatureID) gametick.Creature[*realm, uint64] {
	k.code[id]++
	return func(t *gametick.Turn[*realm, uint64]) error {
		k.spend()
		n := rand.NewPCG(t.World().Hash, uint64(id)).Uint64()
		t.Charge(time.Duration(n%7) * ms)
		if t.Emit(n + uint64(t.Missed()) + uint64(t.Left())); n%5 == 0 {
			t.Sleep(int(n % 9))
		}
		return nil
	}
}

func (k *kingdom) mix(e gametick.Event[uint64]) error {
	k.live.Hash = k.live.Hash*131 + e.Value + uint64(e.From)
	k.live.Target.HP--
	return nil
}

func (k *kingdom) fate() error {
	w := k.live
	at := w.roll(len(w.Units))
	switch u := w.Units[at]; w.roll(7) {
	case 0:
		w.LastID++
		w.Units = append(w.Units, &knight{ID: w.LastID, Lord: uint64(w.roll(5))})
		if err := k.Add(w.LastID, k.creature(w.LastID)); err != nil {
			return err
		}
	case 1:
		if u != w.Target {
			w.Units = slices.Delete(w.Units, at, at+1)
			k.Remove(u.ID)
		}
	case 2:
		u.Lord = uint64(w.roll(5))
	case 3:
		w.Target = u
	case 4:
		k.Wake(u.ID)
	case 5:
		if err := k.Schedule(w.roll(12), deed{N: w.Hash}); err != nil {
			return err
		}
	}
	if err := k.setTimer(); err != nil {
		return err
	}
	n, steps := w.Hash, 1+w.roll(30)
	return k.Compute(2+w.roll(6), "quest", func(yield func() bool) deed {
		for i := 0; i < steps && yield(); i++ {
			k.spend()
			n = n*7 + 1
		}
		return deed{N: n}
	})
}

// setTimer schedules a deed that may repeat, belong to a knight, or replace another.
func (k *kingdom) setTimer() error {
	if k.old {
		return nil
	}
	w := k.live
	every, key, knight := match.Every(1+w.roll(5)), match.Key(strconv.Itoa(w.roll(3))), match.For(w.Units[w.roll(len(w.Units))].ID)
	options := [][]match.ScheduleOption{{key}, {knight}, {key, every}, {every, knight, key}, {every, knight}}
	return k.Schedule(w.roll(5), deed{N: w.Hash}, options[w.roll(len(options))]...)
}

func (k *kingdom) publish(t gametick.Tick) *realm {
	k.live.Tick = t.Game
	if k.published++; k.onPublish != nil {
		k.onPublish(k.live)
	}
	if k.mutable {
		return k.live
	}
	return k.live.clone()
}

func (k *kingdom) play(gameTicks int) {
	for range gameTicks {
		require.NoError(k.t, k.GameTick())
	}
}

const (
	hostFrame  = time.Second / 60
	hostBudget = 4 * ms
)

// frame is one frame of a host at 60 Hz. It returns how long the Poll took.
func (k *kingdom) frame() (took time.Duration, err error) {
	start := time.Now()
	err = k.Poll(hostBudget)
	took = time.Since(start)
	time.Sleep(hostFrame - took)
	synctest.Wait()
	return took, err
}

// host runs the host for the time d, and holds each Poll to its budget and one piece.
func (k *kingdom) host(d time.Duration) {
	for range d / hostFrame {
		took, err := k.frame()
		if err != match.ErrEnd { //nolint:errorlint // it is returned as it is
			require.NoError(k.t, err)
		}
		require.LessOrEqual(k.t, took, hostBudget+k.cost)
	}
}

// await runs the host until a channel has its value.
func (k *kingdom) await(answer <-chan error) error {
	for range 10_000 {
		if synctest.Wait(); len(answer) > 0 {
			return <-answer
		}
		took, _ := k.frame()
		require.LessOrEqual(k.t, took, hostBudget+k.cost)
	}
	require.FailNow(k.t, "there is no answer")
	return nil
}

func (k *kingdom) close() {
	require.NoError(k.t, k.Close())
	for id, count := range k.code {
		assert.Zero(k.t, count, "OnRemove for creature %d", id)
	}
}

func (k *kingdom) ledger() gametick.Ledger {
	ledger, err := k.Ledger()
	require.NoError(k.t, err)
	return ledger
}

// A chronicle is a game that was played with nothing done to it.
type chronicle struct {
	seed      uint64
	old       bool
	worlds    map[int64]string
	ledgers   map[int64]gametick.Ledger
	recording []byte
}

// From this seed on, a game is held in game ticks 10 to 21 of every 30.
const withHolds = 1000

// halfWithHolds gives half of the seeds a game with holds.
func halfWithHolds(seed uint64) uint64 { return seed + seed/4%2*withHolds }

// sendAll sends a deed for every third game tick, ahead of time.
func (k *kingdom) sendAll() *kingdom {
	for tick := int64(0); tick < 300; tick += 3 {
		d := deed{N: uint64(tick)}
		if on := tick%30 == 9; k.seed >= withHolds && (on || tick%30 == 21) {
			d.Hold = &on
		}
		require.NoError(k.t, k.SendAt(tick, d))
	}
	return k
}

func plainGame(t testing.TB, seed uint64, gameTicks int) chronicle {
	return new(kingdom).chronicle(t, seed, gameTicks)
}

func (k *kingdom) chronicle(t testing.TB, seed uint64, gameTicks int) chronicle {
	k.start(t, seed).sendAll()
	c := chronicle{seed, k.old, map[int64]string{-1: k.Latest().String()}, map[int64]gametick.Ledger{-1: k.ledger()}, nil}
	var file bytes.Buffer
	require.NoError(t, k.Record(&file))
	for tick := range int64(gameTicks) {
		k.play(1)
		synctest.Wait() // for the encoder, so that a checkpoint's place in the file does not depend on the machine
		c.worlds[tick], c.ledgers[tick] = k.Latest().String(), k.ledger()
	}
	k.close()
	c.recording = file.Bytes()
	return c
}

// follower returns a kingdom that holds every world that it publishes against the chronicle.
func (c chronicle) follower(t testing.TB) *kingdom {
	return &kingdom{old: c.old, onPublish: func(r *realm) {
		if want, played := c.worlds[r.Tick]; played && !t.Failed() {
			assert.Equal(t, want, r.String(), "seed %d", c.seed)
		}
	}}
}

// shows checks that the match and its frames stand after a game tick.
func (c chronicle) shows(k *kingdom, tick int64) {
	k.t.Helper()
	f := k.Frame()
	require.Equal(k.t, []string{c.worlds[tick], c.worlds[tick], c.worlds[tick]}, []string{k.Latest().String(), f.Prev.String(), f.Cur.String()})
}

func bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(t)
		time.Sleep(time.Second) // for the recorders' goroutines
	})
}
