package match_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/match"
)

var twoPeers = match.Peers{Count: 2, Self: 1, Delay: 2, Broadcast: func([]byte) {}}

// A slowDisk calls wait before each read, and gives one line at most.
type slowDisk struct {
	text []byte
	wait func()
}

func (d *slowDisk) ReadAt(p []byte, at int64) (int, error) {
	d.wait()
	rest := d.text[at:]
	return copy(p, rest[:bytes.IndexByte(rest, '\n')+1]), nil
}

// file returns a reader that the match takes for a file on a disk.
func (d *slowDisk) file() io.ReadSeeker { return io.NewSectionReader(d, 0, int64(len(d.text))) }

// saveAt returns the save of a new game with the given number of inputs waiting.
func saveAt(t *testing.T, gameTicks, waiting int) []byte {
	g := rewindable(t, nil, gametick.Config{})
	g.play(t, gameTicks)
	for range waiting {
		g.send(t, order{N: 1})
	}
	var save bytes.Buffer
	require.NoError(t, errors.Join(g.Save(&save), g.Close()))
	return save.Bytes()
}

func openWorld(t testing.TB, r io.Reader) *match.File[world] {
	f, err := match.Open[world](r)
	require.NoError(t, err)
	return f
}

func TestCloseGivesAStalledReaderUpAfterTenSeconds(t *testing.T) {
	t.Parallel()
	for name, hide := range map[string]func(io.ReadSeeker) io.Reader{
		"a disk":                 func(r io.ReadSeeker) io.Reader { return r },
		"a stream that can seek": func(r io.ReadSeeker) io.Reader { return struct{ io.ReadSeeker }{r} },
	} {
		for _, seeks := range []bool{false, true} {
			bubble(t, func(t *testing.T) {
				var stalls atomic.Bool
				disk := &slowDisk{plainGame(t, 1, 500).recording, func() {
					if stalls.Load() {
						<-t.Context().Done()
					}
				}}
				var k *kingdom
				var answer <-chan error
				if seeks {
					k = new(kingdom).open(t, hide(disk.file()), match.Replay)
					synctest.Wait()
					stalls.Store(true)
					answer = k.GoTo(math.MaxInt64)
					k.GoTo(450)
				} else {
					k = new(kingdom).start(t, 1)
					f, err := match.Open[*realm](hide(disk.file()))
					require.NoError(t, err)
					stalls.Store(true)
					answer = k.Reload(f)
				}
				saved, start := k.SaveSoon(io.Discard), time.Now()
				k.close()
				assert.LessOrEqual(t, time.Since(start), 10*time.Second, name)
				assert.Len(t, answer, 1, name)
				assert.NoError(t, <-saved, name)
				assert.False(t, k.Seeking(), name)
			})
		}
	}
}

func TestASaveEndsAtItsEndLineThoughTheConnectionStaysOpen(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		save := saveAt(t, 7, 0)
		connection := func() *match.File[world] {
			silent, w := io.Pipe()
			t.Cleanup(func() { _ = w.Close() })
			return openWorld(t, io.MultiReader(bytes.NewReader(save), silent))
		}
		g := rewindable(t, nil, gametick.Config{})
		loaded, saved := g.Reload(connection()), g.SaveSoon(io.Discard)
		synctest.Wait()
		g.play(t, 1)
		require.NoError(t, errors.Join(<-loaded, <-saved, g.Close()))
		assert.Equal(t, 7, g.Latest().Events)
		_, err := match.Load(connection(), g.rules(), gametick.Config{})
		assert.NoError(t, err)
	})
}

func TestABusyCloseChangesNothing(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		g := rewindable(t, nil, gametick.Config{})
		silent, w := io.Pipe()
		joined := g.Join(silent, twoPeers)
		g.tamper = func(int64, *world) { assert.Equal(t, gametick.ErrBusy, g.Close()) }
		require.NoError(t, g.GameTick())
		g.tamper = nil
		assert.Empty(t, joined)
		require.NoError(t, w.Close())
		assert.ErrorIs(t, <-joined, match.ErrCut)
		went := g.GoTo(-1)
		require.NoError(t, errors.Join(g.GameTick(), <-went, g.Close()))
	})
}

func TestSendIsTooLateFromTheCallThatMovesTheMatch(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*game) <-chan error{
		"GoTo":   func(g *game) <-chan error { return g.GoTo(2) },
		"Reload": func(g *game) <-chan error { return g.Reload(openWorld(t, bytes.NewReader(saveAt(t, 3, 0)))) },
		"Join":   func(g *game) <-chan error { return g.Join(strings.NewReader("hello\n"), twoPeers) },
	} {
		g := rewindable(t, nil, gametick.Config{})
		g.play(t, 8)
		g.SaveSoon(io.Discard) // the move waits behind this
		answer := move(g)
		_, err := g.Send(order{})
		assert.ErrorIs(t, err, match.ErrTooLate, name)
		assert.ErrorIs(t, g.SendAt(20, order{}), match.ErrTooLate, name)
		g.play(t, 1)
		assert.Equal(t, name == "Join", <-answer != nil, name)
		g.send(t, order{N: 5})
		g.play(t, 1)
		assert.Equal(t, []int64{5}, numbers(g.applied), name)
		require.NoError(t, g.Close())
	}
}

func TestAfterAJoinThatFailsGoLivePlaysOn(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		// One has taken the recording's world, and the other has left a lockstep.
		_, recording := recorded(t, 4)
		for text, g := range map[string]*game{string(recording): rewindable(t, nil, gametick.Config{}), "hello\n": seatAll(t, 2, 2, nil, gametick.Config{}).peers[1]} {
			joined := g.Join(strings.NewReader(text), twoPeers)
			for len(joined) == 0 {
				synctest.Wait()
				_ = g.GameTick() // it is at the horizon
			}
			require.Error(t, <-joined)
			require.ErrorIs(t, g.playOut(), gametick.ErrHorizon)
			require.NoError(t, g.GoLive())
			g.applied = nil
			g.send(t, order{N: 99})
			g.play(t, 10)
			assert.Contains(t, numbers(g.applied), int64(99))
			require.NoError(t, g.Close())
		}
	})
}

func TestTheLastPeerOfALockstepMayReloadOrRewind(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*game) <-chan error{
		"Reload": func(g *game) <-chan error { return g.Reload(openWorld(t, bytes.NewReader(saveAt(t, 3, 0)))) },
		"GoTo":   func(g *game) <-chan error { return g.GoTo(2) },
	} {
		b := seatAll(t, 3, 2, nil, gametick.Config{})
		g := b.peers[0]
		b.play(t, 8, 0, 1, 2)
		require.NoError(t, g.Drop(1))
		assert.ErrorContains(t, <-move(g), "until it has stopped", name)
		require.NoError(t, g.Drop(2))
		answer, packets := move(g), len(b.sent[0])
		require.NoError(t, errors.Join(g.GameTick(), <-answer), name)
		assert.EqualValues(t, 3, g.send(t, order{}), "%s: there is no Delay any more", name)
		g.play(t, 5)
		assert.Len(t, b.sent[0], packets, name)
	}
}

func TestAPanicInTheGamesCodeFailsAReloadAndChangesNothing(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"SetWorld", "Clone", "Creature"} {
		g, armed := &game{}, false
		trip := func(name string) {
			if armed && name == where {
				armed = false
				panic(name)
			}
		}
		rules := g.rules()
		rules.SetWorld = func(w world) { g.live = world{}; trip("SetWorld"); g.live = w }
		rules.Clone = func(w world) world { trip("Clone"); return w }
		rules.Creature = func(gametick.CreatureID) gametick.Creature[world, int64] { trip("Creature"); return g.creature }
		var err error
		g.testMatch, err = match.New(rules, g.config(gametick.Config{}))
		require.NoError(t, errors.Join(err, g.Add(1, g.creature)))
		g.play(t, 5)

		armed = true
		answer := g.Reload(openWorld(t, bytes.NewReader(saveAt(t, 2, 0))))
		assert.PanicsWithValue(t, where, func() { _ = g.GameTick() })
		for len(answer) == 0 || len(g.worlds) < 9 {
			g.play(t, 1)
		}
		assert.ErrorContains(t, <-answer, "Game."+where)
		plain := rewindable(t, nil, gametick.Config{})
		plain.play(t, 9)
		assert.Equal(t, plain.worlds, g.worlds, where)
	}
}

func TestAMatchOffersNothingThatWouldGoBehindItsLog(t *testing.T) {
	t.Parallel()
	m := reflect.TypeFor[*testMatch]()
	for _, name := range strings.Fields("Post Go AfterTicks Every Spread Between State Reset Restore FastForward FinishSpreads Nudge") {
		_, ofLoop := reflect.TypeFor[*gametick.Loop[world, int64]]().MethodByName(name)
		_, ofMatch := m.MethodByName(name)
		assert.Equal(t, []bool{true, false}, []bool{ofLoop, ofMatch}, name)
	}
	assert.False(t, slices.ContainsFunc(reflect.VisibleFields(m.Elem()), reflect.StructField.IsExported))
}

func TestPollWaitsForNoDiskWhileTheGamesOwnClockRuns(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		plain := plainGame(t, 1, 40)
		k := plain.follower(t)
		k.adjust = func(_ *realmRules, cfg *gametick.Config) { cfg.Clock = driftingClock{time.Now(), 1} }
		disk := &slowDisk{plain.recording, func() { time.Sleep(50 * ms) }}
		k.open(t, disk.file(), match.Replay)
		for went := k.GoTo(30); len(went) == 0 || k.Latest().Tick < 39; time.Sleep(hostFrame) {
			start := time.Now()
			if err := k.Poll(ms); err != nil {
				require.ErrorIs(t, err, match.ErrEnd)
			}
			k.Span()
			require.Less(t, time.Since(start), ms/10)
		}
		k.close()
	})
}

func TestAReplayFromASlowDiskIsExactOnAClockThatStandsStill(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		g, file := recorded(t, 20)
		clk := &gameticktest.Clock{}
		r, err := openGame((&slowDisk{file, func() { time.Sleep(50 * ms) }}).file(), match.Replay, gametick.Config{Clock: clk})
		require.NoError(t, err)
		for tick := range 19 {
			require.NoError(t, r.Poll(ms))
			require.Equal(t, g.worlds[:tick+1], r.worlds)
			for range 9 {
				clk.Spend(50 * ms)
				require.NoError(t, r.Poll(ms))
			}
			clk.Spend(50 * ms)
		}
		require.NoError(t, r.Close())
	})
}

func TestASeekNeverLandsInARecordingThatWasAppendedToACutOne(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		first, second := plainGame(t, 1, 60), plainGame(t, 2, 60)
		at := bytes.Index(first.recording, []byte(`{"tick":{"game":25,`))
		for _, cut := range []int{at, at + 10} {
			k := first.follower(t).open(t, bytes.NewReader(slices.Concat(first.recording[:cut], second.recording)), match.Replay)
			k.Pause()
			assert.Equal(t, []int64{-1, 24}, span(k))
			k.goTo(49)
			first.shows(k, 24)
			assert.ErrorContains(t, k.GameTick(), "the line is damaged")
			k.close()
		}
	})
}

func TestASeekInAFileThatEndsInsideAKeyframeGoesByTheOneBefore(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		plain := plainGame(t, 5, 100)
		at := bytes.Index(plain.recording, []byte(`{"checkpoint":{"game":50,`))
		nextLine := at + bytes.IndexByte(plain.recording[at:], '\n') + 1
		for _, cut := range []int{at + 60, nextLine, nextLine + 4, nextLine + 20} {
			k := plain.follower(t).open(t, bytes.NewReader(plain.recording[:cut]), match.Replay)
			k.Pause()
			assert.Equal(t, 10, k.goTo(49))
			plain.shows(k, 49)
			k.close()
		}
	})
}

func TestARewindNeedsNoChecksum(t *testing.T) {
	t.Parallel()
	type far struct {
		Tick     int64
		Distance float64
	}
	m, err := match.New(match.Game[far, int, int]{
		Game:     gametick.Game[far, int]{Publish: func(t gametick.Tick) far { return far{t.Game, math.Inf(1)} }},
		Apply:    func(match.Input[int]) gametick.Task { return gametick.Task{} },
		SetWorld: func(far) {}, Keyframes: 50,
	}, gametick.Config{})
	require.NoError(t, err)
	for range 100 {
		require.NoError(t, m.GameTick())
	}
	went := m.GoTo(95)
	require.NoError(t, errors.Join(m.GameTick(), <-went))
	assert.EqualValues(t, 95, m.Latest().Tick)
}

func TestALongJobKeepsNoMoreThan64KeyframesInMemory(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var clones []weak.Pointer[realm]
		var m *realmMatch
		start := gametick.Do("start", func() error { return m.Compute(1200, "long", func(func() bool) deed { return deed{} }) })
		m, err := match.New(realmRules{
			Game:     gametick.Game[*realm, uint64]{Initial: &realm{}, Publish: func(gametick.Tick) *realm { return &realm{} }},
			Apply:    func(match.Input[deed]) gametick.Task { return start },
			SetWorld: func(*realm) {}, Keyframes: 2,
			Clone: func(r *realm) *realm { c := r.clone(); clones = append(clones, weak.Make(c)); return c },
		}, gametick.Config{EngineTicks: 1})
		require.NoError(t, err)
		var file bytes.Buffer
		require.NoError(t, errors.Join(m.Record(&file), m.SendAt(0, deed{})))
		for range 1100 {
			require.NoError(t, m.GameTick())
		}
		time.Sleep(time.Second)
		runtime.GC()
		assert.Len(t, slices.DeleteFunc(clones, func(p weak.Pointer[realm]) bool { return p.Value() == nil }), 64)
		require.NoError(t, m.Close())
		assert.Equal(t, 64, strings.Count(file.String(), `{"checkpoint":`))
	})
}

func TestSlowSpectatorsShareTheirCheckpoints(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const spectators, size = 200, 1 << 20
		rules := stillLife(strings.Repeat("x", size), strings.Repeat("y", size))
		rules.Keyframes = 2
		m, err := match.New(rules, gametick.Config{})
		require.NoError(t, err)
		var ends []<-chan error
		var written atomic.Int64
		for range spectators {
			ends = append(ends, m.RecordSoon(writerFunc(func(p []byte) (int, error) {
				time.Sleep(time.Second)
				written.Add(int64(len(p)))
				return len(p), nil
			})))
		}
		before := heap()
		for range 8 {
			require.NoError(t, m.GameTick())
			time.Sleep(700 * ms)
			require.Less(t, heap()-before, int64(spectators*size/5))
		}
		require.NoError(t, m.Close())
		for _, end := range ends {
			require.NoError(t, <-end)
		}
		assert.Greater(t, written.Load(), int64(5*spectators*size))
	})
}

// The collector and the runtime's preemption would let the writer run too, but only after thousands of game ticks.
func TestADriverThatNeverWaitsLetsTheRecordingBeWritten(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	m := counting(t, gametick.Config{EngineTicks: 1}, func(*match.Game[int, int, int]) {})
	var written atomic.Int64
	require.NoError(t, m.Record(writerFunc(func(p []byte) (int, error) {
		written.Add(int64(bytes.Count(p, []byte("\n"))))
		return len(p), nil
	})))
	var behind []int64
	for tick := range int64(20_000) {
		require.NoError(t, m.GameTick())
		behind = append(behind, tick-written.Load())
	}
	require.NoError(t, m.Close())
	slices.Sort(behind)
	assert.Less(t, behind[len(behind)/2], int64(500))
}

func TestAPacketTakesAsManyInputsAsItHasRoomFor(t *testing.T) {
	t.Parallel()
	rules := worldless[int](ignore[string])
	rules.MaxInput = 4 << 20
	m, err := match.New(rules, gametick.Config{InboxSize: 1 << 20})
	require.NoError(t, errors.Join(err, m.Lockstep(twoPeers)))
	for i := range 60_000 {
		require.NoError(t, m.SendAt(2, fmt.Sprint(i)))
	}
	if testing.Short() {
		return
	}
	big, sent := strings.Repeat("x", 4<<20-2), 0
	for ; m.SendAt(2, big) == nil; sent++ {
	}
	assert.Equal(t, 15, sent)
	assert.ErrorIs(t, m.SendAt(2, big), gametick.ErrInboxFull)
	assert.NoError(t, m.SendAt(3, big))
}

func TestAReplayThatWaitsForItsDiskOnAClockThatStandsStillCanBeReloadedOrClosed(t *testing.T) {
	t.Parallel()
	for _, closes := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			played, file := rewindable(t, nil, gametick.Config{}), new(bytes.Buffer)
			require.NoError(t, played.Record(file))
			played.play(t, 30)
			require.NoError(t, played.Close())

			var stalls atomic.Bool
			disk := &slowDisk{file.Bytes(), func() {
				select { // time stands still once the test is over
				case <-time.After(30 * ms):
				case <-t.Context().Done():
				}
				if stalls.Load() {
					<-t.Context().Done()
				}
			}}
			g, save := &game{}, saveAt(t, 2, 0)
			rules := g.rules()
			rules.SetWorld = func(w world) { g.live = w }
			var err error
			g.testMatch, err = match.Replay(openWorld(t, disk.file()), rules, g.config(gametick.Config{}))
			require.NoError(t, err)
			var answer <-chan error
			if closes {
				g.tamper = func(tick int64, _ *world) { stalls.Store(tick >= 20) }
				answer = g.GoTo(23)
				require.NoError(t, g.Close())
				assert.Equal(t, gametick.ErrClosed, <-answer)
				return
			}
			g.tamper = func(tick int64, _ *world) {
				if tick == 4 { // a keyframe's mark comes next
					g.tamper, answer = nil, g.Reload(openWorld(t, bytes.NewReader(save)))
					synctest.Wait()
				}
			}
			g.play(t, 8)
			require.NoError(t, errors.Join(<-answer, g.Close()))
		})
	}
}

func TestARecordingThatFailsAfterTheNextHasBegunIsStillReported(t *testing.T) {
	t.Parallel()
	for _, driver := range []func(*game) error{(*game).GameTick, (*game).Close} {
		bubble(t, func(t *testing.T) {
			g := rewindable(t, nil, gametick.Config{})
			require.NoError(t, g.Record(writerFunc(func([]byte) (int, error) { time.Sleep(time.Second); return 0, errDiskFull })))
			g.play(t, 3)
			went := g.GoTo(0)
			require.ErrorContains(t, g.GameTick(), "the match was rewound")
			require.NoError(t, errors.Join(<-went, g.Record(io.Discard)))
			time.Sleep(time.Minute)
			assert.ErrorIs(t, driver(g), errDiskFull)
			assert.NoError(t, g.Close())
		})
	}
}

func TestAnInputThatIsSentAgainIsTheOneThatWasSentWhateverApplyDidToIt(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		var peers [2]*match.Match[int, int, []int]
		var sums [2]int
		cut := false
		seat := func(self int) match.Peers {
			return match.Peers{Count: 2, Self: self, Delay: 2, Broadcast: func(packet []byte) {
				if !cut {
					require.NoError(t, peers[1-self].Receive(self, packet))
				}
			}}
		}
		for self := range peers {
			var err error
			peers[self], err = match.New(match.Game[int, int, []int]{
				Game:     gametick.Game[int, int]{Publish: func(gametick.Tick) int { return sums[self] }},
				SetWorld: func(sum int) { sums[self] = sum },
				Apply: func(in match.Input[[]int]) gametick.Task {
					return gametick.Do("double", func() error { in.Value[0] *= 2; sums[self] += in.Value[0]; return nil })
				},
			}, gametick.Config{})
			require.NoError(t, errors.Join(err, peers[self].Lockstep(seat(self))))
		}
		host, guest := peers[0], peers[1]
		require.NoError(t, errors.Join(host.GameTick(), guest.SendAt(2, []int{1})))
		cut = true
		require.NoError(t, errors.Join(guest.GameTick(), guest.GameTick(), guest.GameTick(), host.Drop(1)))
		require.Equal(t, 2, guest.Latest(), "only the guest has applied it")

		r, w := io.Pipe()
		host.RecordSoon(w)
		joined := guest.Join(r, seat(1))
		cut = false
		for range 40 {
			_ = host.GameTick() // either may be at its horizon
			time.Sleep(20 * ms)
			_ = guest.GameTick()
		}
		require.NoError(t, errors.Join(<-joined, r.Close(), host.Close(), guest.Close()))
		assert.Equal(t, [2]int{2, 2}, sums)
	})
}
