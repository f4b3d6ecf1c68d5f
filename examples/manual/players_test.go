package manual_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A table is banks in lockstep, on one goroutine.
type table struct {
	peers  []*banking
	recent [][][]byte // Each peer keeps these of the packets that peer 0 has sent.
	cut    func(from, to int) bool
}

func newTable(count int, adjust func(self int, g *banking, rules *match.Game[Bank, Action, Deposit])) *table {
	b := &table{recent: make([][][]byte, count), cut: func(int, int) bool { return false }}
	for self := range count {
		g := &banking{}
		rules := g.rules()
		adjust(self, g, &rules)
		g.Match, b.peers = must(match.New(rules, gametick.Config{})), append(b.peers, g)
		check(g.Lockstep(b.seat(self, count)))
	}
	return b
}

func (b *table) seat(self, count int) match.Peers {
	return match.Peers{Count: count, Self: self, Delay: 2, Broadcast: func(packet []byte) {
		for to, other := range b.peers {
			if to != self && !b.cut(self, to) {
				if check(other.Receive(self, packet)); self == 0 {
					b.recent[to] = append(b.recent[to], packet)
				}
			}
		}
	}}
}

func (b *table) play(gameTicks int, peers ...int) {
	for range gameTicks {
		for _, self := range peers {
			check(b.peers[self].GameTick())
		}
	}
}

// join drives everybody until a peer has joined by the recording of another.
func (b *table) join(self, by int) {
	r, w := io.Pipe()
	b.peers[by].RecordSoon(w)
	joined := b.peers[self].Join(r, b.seat(self, len(b.peers)))
	for b.cut = func(int, int) bool { return false }; len(joined) == 0; time.Sleep(20 * time.Millisecond) {
		for _, g := range b.peers {
			_ = g.GameTick() // it may be at its horizon
		}
	}
	check(errors.Join(<-joined, r.Close()))
}

func (b *table) close() {
	for _, g := range b.peers {
		check(g.Close())
	}
	time.Sleep(time.Second)
}

func TestThoseWhoStayExchangeThePacketsOfOneWhoHasGone(t *testing.T) {
	b := newTable(3, func(int, *banking, *match.Game[Bank, Action, Deposit]) {})
	b.play(5, 0, 1, 2)
	must(b.peers[0].Send(Deposit{5}))
	b.cut = func(from, to int) bool { return to == 0 || from == 0 && to == 2 }
	b.play(1, 0)
	for _, g := range b.peers[1:] {
		gone, everybodysRecent := 0, slices.Concat(b.recent...)

		for _, packet := range everybodysRecent {
			check(g.Receive(gone, packet)) // one that it has had is ignored
		}
		check(g.Drop(gone))
	}
	b.play(10, 1, 2)
	assert.Equal(t, []Bank{{5}, {5}}, []Bank{b.peers[1].Latest(), b.peers[2].Latest()})
}

// outvoted drops each peer that a driver names, and reports whether this one should Join instead of going on.
func (g *banking) outvoted(err error, players int) bool {
	var desync *match.DesyncError
	if errors.As(err, &desync) {
		check(g.Drop(desync.Peer))
		g.named++
	}
	return 2*g.named > players
}

func TestTheOneThatDiffersFromMostJoinsAndTheOthersGoOn(t *testing.T) {
	for odd := range 2 {
		synctest.Test(t, func(t *testing.T) {
			b := newTable(4, func(self int, g *banking, rules *match.Game[Bank, Action, Deposit]) {
				rules.Begin = func(t gametick.Tick) {
					if self == odd && t.Game == 5 {
						g.bank.Cents++
					}
				}
			})
			defer b.close()
			var lost []int
			b.cut = func(from, to int) bool {
				return (from == odd || to == odd) && len(lost) > 0
			}
			for range 20 {
				for self, g := range b.peers {
					if !slices.Contains(lost, self) && g.outvoted(g.GameTick(), 4) {
						lost = append(lost, self)
					}
				}
			}
			require.Equal(t, []int{odd}, lost)
			b.join(odd, 3)
			assert.Equal(t, Bank{}, b.peers[odd].Latest())
		})
	}
}

func TestASpeedThatIsPartOfTheWorldReachesAJoiner(t *testing.T) {
	type Race struct{ Speed float64 }
	synctest.Test(t, func(t *testing.T) {
		var peers [2]*match.Match[Race, Action, float64]
		for self := range peers {
			var world Race
			var m *match.Match[Race, Action, float64]
			m = must(match.New(match.Game[Race, Action, float64]{
				Game: gametick.Game[Race, Action]{
					Initial: Race{1},
					Begin:   func(gametick.Tick) { check(m.SetSpeed(world.Speed)) },
					Publish: func(gametick.Tick) Race { return world },
				},
				Apply: func(in match.Input[float64]) gametick.Task {
					return gametick.Do("speed", func() error { world.Speed = in.Value; return nil })
				},
				SetWorld: func(r Race) { world = r },
			}, gametick.Config{}))
			peers[self] = m
		}
		host, guest, connected := peers[0], peers[1], false
		check(host.Lockstep(match.Peers{Count: 2, Delay: 1, Broadcast: func(p []byte) {
			if connected {
				check(guest.Receive(0, p))
			}
		}}))
		check(errors.Join(host.Drop(1), host.SendAt(1, 2), host.GameTick(), host.GameTick()))
		r, w := io.Pipe()
		host.RecordSoon(w)
		joined := guest.Join(r, match.Peers{Count: 2, Self: 1, Delay: 1, Broadcast: func(p []byte) { check(host.Receive(1, p)) }})
		for connected = true; len(joined) == 0; time.Sleep(20 * time.Millisecond) {
			_, _ = host.GameTick(), guest.GameTick() // either may be at its horizon
		}
		require.NoError(t, errors.Join(<-joined, r.Close(), host.Close(), guest.Close()))
		assert.InDelta(t, 2, guest.Speed(), 0)
		time.Sleep(time.Second)
	})
}
