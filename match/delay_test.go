package match_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/sweep"
	"github.com/gametick/gametick/match"
)

// A weather says how long a packet takes that is sent at some time.
type weather func(from, to int, at time.Duration, random *rand.Rand) time.Duration

// A beat is a game tick as one peer has begun it.
type beat struct {
	at    time.Duration
	delay int
}

// An online game is played at 20 Hz, with a Delay of 2 and a MaxDelay of 20. Each peer sends an order in each game tick.
type online struct {
	t         *testing.T
	start     time.Time
	peers     []*game
	beats     [][]beat
	sent      [][]int64
	connected [4]atomic.Bool
}

func newOnline(t *testing.T, count int, seed uint64, w weather, free ...int) *online {
	o := &online{t: t, start: time.Now(), beats: make([][]beat, count), sent: make([][]int64, count)}
	for self := range count {
		g := &game{}
		rules := g.rules()
		rules.SetWorld, rules.Begin = func(w world) { g.live = w }, func(tick gametick.Tick) {
			n := int64(len(o.sent[self]))
			if at, err := g.Send(order{N: n}); err == nil {
				o.sent[self], o.beats[self] = append(o.sent[self], n), append(o.beats[self], beat{time.Since(o.start), int(at - tick.Game - 1)})
			}
		}
		var err error
		g.testMatch, err = match.New(rules, gametick.Config{Period: 50 * ms, EngineTicks: 1})
		require.NoError(t, err)
		o.peers = append(o.peers, g)
		if slices.Contains(free, self) {
			continue
		}
		o.connected[self].Store(true)
		require.NoError(t, g.Lockstep(o.seat(self, count, seed, w)))
		for _, peer := range free {
			require.NoError(t, g.Drop(peer))
		}
	}
	return o
}

func (o *online) seat(self, count int, seed uint64, w weather) match.Peers {
	random := rand.New(rand.NewPCG(seed, uint64(self)))
	return match.Peers{Count: count, Self: self, Delay: 2, MaxDelay: 20, Broadcast: func(packet []byte) {
		for to, other := range o.peers {
			if to != self && o.connected[to].Load() {
				time.AfterFunc(w(self, to, time.Since(o.start), random), func() { assert.NoError(o.t, other.Receive(self, packet)) })
			}
		}
	}}
}

// run also checks that no order is lost, doubled or reordered.
func (o *online) run(d time.Duration) {
	ctx, stop := context.WithTimeout(o.t.Context(), d)
	defer stop()
	var all sync.WaitGroup
	for _, g := range o.peers {
		all.Go(func() { assert.ErrorIs(o.t, g.Run(ctx), context.DeadlineExceeded) })
	}
	all.Wait()
	time.Sleep(5 * time.Second)
	for from, sent := range o.sent {
		applied := numbers(slices.DeleteFunc(slices.Clone(o.peers[0].applied), func(in match.Input[order]) bool { return in.Peer != from }))
		require.Greater(o.t, len(applied), len(sent)-45)
		require.Equal(o.t, sent[:len(applied)], applied)
	}
}

// A stretch sums up the beats of the worst peer between two times.
type stretch struct {
	speed, uneven   float64
	lowest, highest int
	changes         int
}

func (o *online) between(from, to time.Duration) stretch {
	s := stretch{speed: 9, lowest: 1 << 30}
	for _, beats := range o.beats {
		ticks, uneven, changes := 0.0, 0.0, 0
		for i, b := range beats {
			if i == 0 || b.at < from || b.at >= to {
				continue
			}
			if ticks++; (b.at - beats[i-1].at - 50*ms).Abs() > 10*ms {
				uneven++
			}
			if b.delay != beats[i-1].delay {
				changes++
			}
			s.lowest, s.highest = min(s.lowest, b.delay), max(s.highest, b.delay)
		}
		s.speed, s.uneven, s.changes = min(s.speed, ticks/(20*(to-from).Seconds())), max(s.uneven, uneven/ticks), max(s.changes, changes)
	}
	return s
}

func jittered(d time.Duration, share float64, random *rand.Rand) time.Duration {
	return time.Duration(float64(d) * (1 + share*(2*random.Float64()-1)))
}

func TestTheDelayFollowsTheLink(t *testing.T) {
	const slows, mends = 10 * time.Second, 46 * time.Second
	for name, c := range map[string]struct {
		peers int
		slow  func(from, to int) bool
	}{
		"two":                     {2, func(int, int) bool { return true }},
		"four":                    {4, func(int, int) bool { return true }},
		"one player among four":   {4, func(from, to int) bool { return from == 3 || to == 3 }},
		"one pair among four":     {4, func(from, to int) bool { return from+to == 5 }},
		"one direction among two": {2, func(from, _ int) bool { return from == 1 }},
	} {
		t.Run(name, func(t *testing.T) {
			sweep.Seeds(t, 6, func(t *testing.T, seed uint64) {
				bubble(t, func(t *testing.T) {
					o := newOnline(t, c.peers, seed, func(from, to int, at time.Duration, random *rand.Rand) time.Duration {
						if at >= slows && at < mends && c.slow(from, to) {
							return jittered(400*ms, float64(seed%3)/20, random)
						}
						return jittered(30*ms, float64(seed%3)/20, random)
					})
					o.run(mends + 20*time.Second)
					before, slow, after := o.between(0, slows), o.between(slows+6*time.Second, mends), o.between(mends+15*time.Second, mends+20*time.Second)
					var back, down time.Duration
					for back = 0; o.between(slows+back, slows+back+2*time.Second).speed < 0.97; back += 100 * ms {
					}
					for down = 0; o.between(mends+down, mends+20*time.Second).highest > 2 && down < 19*time.Second; down += 100 * ms {
					}
					t.Logf("seed %d: back after %v, %+v, down after %v", seed, back, slow, down)
					assert.Equal(t, stretch{speed: before.speed, lowest: 2, highest: 2}, before)
					assert.LessOrEqual(t, back, 6*time.Second)
					assert.GreaterOrEqual(t, slow.speed, 0.98)
					assert.LessOrEqual(t, slow.uneven, 0.02)
					assert.LessOrEqual(t, slow.highest, 11)
					assert.Equal(t, 2, after.highest)
					assert.GreaterOrEqual(t, o.between(mends, mends+20*time.Second).speed, 0.97)
				})
			})
		})
	}
}

func TestTheDelayDoesNotSwingUnderJitter(t *testing.T) {
	for name, latency := range map[string]func(*rand.Rand) time.Duration{
		"20 to 120 ms":  func(r *rand.Rand) time.Duration { return jittered(70*ms, 5.0/7, r) },
		"95 to 105 ms":  func(r *rand.Rand) time.Duration { return jittered(100*ms, 0.05, r) },
		"100 to 300 ms": func(r *rand.Rand) time.Duration { return jittered(200*ms, 0.5, r) },
		"300 to 500 ms": func(r *rand.Rand) time.Duration { return jittered(400*ms, 0.25, r) },
		"a long tail":   func(r *rand.Rand) time.Duration { return 60*ms + time.Duration(r.ExpFloat64()*float64(30*ms)) },
		"one in 100 is late": func(r *rand.Rand) time.Duration {
			return 30*ms + 300*ms*time.Duration(r.IntN(100)/99)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sweep.Seeds(t, 4, func(t *testing.T, seed uint64) {
				bubble(t, func(t *testing.T) {
					o := newOnline(t, 2+2*int(seed%2), seed, func(_, _ int, _ time.Duration, r *rand.Rand) time.Duration { return latency(r) })
					o.run(70 * time.Second)
					s := o.between(10*time.Second, 70*time.Second)
					t.Logf("%+v", s)
					assert.LessOrEqual(t, s.changes, 2)
					if name != "one in 100 is late" { // each of those stalls the game
						assert.GreaterOrEqual(t, s.speed, 0.96)
					}
				})
			})
		})
	}
}

// A lost packet is sent again, and holds up those behind it, as over TCP.
func TestTheDelayLearnsToStayUpOnALinkThatLosesPackets(t *testing.T) {
	for _, percent := range []int{1, 5, 10} {
		t.Run(fmt.Sprint(percent), func(t *testing.T) {
			sweep.Seeds(t, 2, func(t *testing.T, seed uint64) {
				bubble(t, func(t *testing.T) {
					var due [2]time.Duration
					o := newOnline(t, 2, seed, func(from, _ int, at time.Duration, random *rand.Rand) time.Duration {
						due[from] = max(due[from], at+30*ms)
						if random.IntN(100) < percent {
							due[from] = max(due[from], at+250*ms)
						}
						return due[from] - at
					})
					o.run(5 * time.Minute)
					s := o.between(2*time.Minute, 5*time.Minute)
					t.Logf("%+v", s)
					assert.LessOrEqual(t, s.changes, 14, "two swings of three game ticks")
				})
			})
		})
	}
}

func TestTheDelayComesDownAgainAfterASecondSlowTime(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		o := newOnline(t, 2, 0, func(_, _ int, at time.Duration, _ *rand.Rand) time.Duration {
			return []time.Duration{400 * ms, 30 * ms}[at/(20*time.Second)%2]
		})
		o.run(80 * time.Second)
		assert.Equal(t, []int{9, 2}, []int{o.between(50*time.Second, time.Minute).lowest, o.between(75*time.Second, 80*time.Second).highest})
	})
}

func TestASlowPausedOrFrozenPeerDoesNotRaiseTheDelay(t *testing.T) {
	t.Parallel()
	const from, until = 5 * time.Second, 15 * time.Second
	for name, upset := range map[string]func(*game){
		"slow": func(g *game) { g.tamper = func(int64, *world) { time.Sleep(200 * ms) } },
		"paused": func(g *game) {
			for at := from; at < until; at += 2 * time.Second {
				time.AfterFunc(at, g.Pause)
				time.AfterFunc(at+1500*ms, g.Resume)
			}
		},
		"frozen": func(g *game) { time.AfterFunc(from, g.Pause); time.AfterFunc(until, g.Resume) },
	} {
		bubble(t, func(t *testing.T) {
			o := newOnline(t, 3, 0, func(_, to int, at time.Duration, _ *rand.Rand) time.Duration {
				if name == "frozen" && to == 1 && at > from-30*ms && at < until {
					return until - at + 30*ms // nobody reads its socket
				}
				return 30 * ms
			})
			upset(o.peers[1])
			o.run(20 * time.Second)
			assert.Equal(t, 2, o.between(0, 20*time.Second).highest, name)
		})
	}
}

func TestAJoinerStartsWithTheOthersDelay(t *testing.T) {
	t.Parallel()
	bubble(t, func(t *testing.T) {
		slow := func(int, int, time.Duration, *rand.Rand) time.Duration { return 400 * ms }
		o := newOnline(t, 3, 0, slow, 2)
		o.peers[2].Pause()
		time.AfterFunc(15*time.Second, func() {
			r, w := io.Pipe()
			o.peers[0].RecordSoon(w)
			joined := o.peers[2].Join(r, o.seat(2, 3, 0, slow))
			o.connected[2].Store(true)
			assert.NoError(t, errors.Join(<-joined, r.Close()))
			o.peers[2].Resume()
		})
		o.run(30 * time.Second)
		assert.Equal(t, 9, o.beats[2][0].delay)
		o.beats = o.beats[:2]
		assert.GreaterOrEqual(t, o.between(10*time.Second, 30*time.Second).speed, 0.98)
	})
}
