package lockstep_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// These tests go through the hardest cases step by step, with a Delay of 1.

// A node is a peer and what it has sent, by the game tick that it was beginning.
type node struct {
	*lockstep.Peer
	t    *testing.T
	next int64
	sum  format.Checksum
	sent map[int64]*lockstep.Delivery
}

func configOf(self int) lockstep.Config {
	return lockstep.Config{Settings: lockstep.Settings{Input: reflect.TypeFor[int](), InboxSize: 9, MaxInput: 9}, Count: 3, Self: self, Delay: 1}
}

func founder(t *testing.T, self int, vacant ...int) *node {
	n := &node{Peer: lockstep.Found(configOf(self), lockstep.Start{}, 0), t: t, sent: map[int64]*lockstep.Delivery{}}
	for _, peer := range vacant {
		require.NoError(t, n.Drop(peer))
	}
	return n
}

// joiner has replayed the game ticks before next, from the start.
func joiner(t *testing.T, self int, joinID uint64, next int64) *node {
	n := &node{Peer: lockstep.Join(configOf(self), joinID, nil), t: t, next: next, sent: map[int64]*lockstep.Delivery{}}
	n.StartReplaying()
	for game := range next {
		n.End(game, 0)
	}
	return n
}

// play plays a game tick, and sends its packet to the others.
func (n *node) play(others ...*node) {
	n.t.Helper()
	require.GreaterOrEqual(n.t, n.Horizon(), n.next, "peer %d has to wait", n.Self())
	_, packets := n.Begin(time.Time{}, time.Second)
	for _, packet := range packets {
		cfg := configOf(0)
		d, err := cfg.Decode(n.Self(), packet.Encode(), time.Time{})
		require.NoError(n.t, err)
		n.sent[n.next] = d
		for _, other := range others {
			require.NoError(n.t, other.Receive(d))
		}
	}
	n.End(n.next, n.sum)
	n.next++
}

// playInTurn lets each of two play whenever it can, for a while.
func playInTurn(a, b *node) {
	for range 20 {
		if a.Horizon() >= a.next {
			a.play(b)
		}
		a, b = b, a
	}
}

func (n *node) hear(from *node, first, last int64) {
	for game := first; game <= last; game++ {
		require.NoError(n.t, n.Receive(from.sent[game]))
	}
}

// hostAndGuest returns a host that has just sent its vote for a guest, as it began game tick 4.
func hostAndGuest(t *testing.T) (host, guest *node) {
	host, guest = founder(t, 0, 1, 2), joiner(t, 1, 7, 4)
	for range 4 {
		host.play(guest)
	}
	require.True(t, guest.SwitchToPackets(4))
	guest.play(host)
	host.play(guest)
	return host, guest
}

func TestAGuestThatJoinsAgainDoesNotWaitForItsOwnEarlierAdmission(t *testing.T) {
	host, _ := hostAndGuest(t)
	require.NoError(t, host.Drop(1))
	again := joiner(t, 1, 8, 4)
	again.hear(host, 3, 4)
	require.True(t, again.SwitchToPackets(4))
	playInTurn(host, again)
	assert.Equal(t, lockstep.Playing, again.State())
}

func TestAJoinerGoesOnByThePacketsOfAPeerThatHasLeftToTheOneThatItAdmitted(t *testing.T) {
	host, guest := hostAndGuest(t)
	late := joiner(t, 2, 8, 4)
	late.hear(host, 3, 4)
	require.NoError(t, late.Drop(0))
	require.NoError(t, guest.Drop(0))
	require.True(t, late.SwitchToPackets(4))
	playInTurn(guest, late)
	require.NoError(t, late.JoinErr())
	assert.Equal(t, lockstep.Playing, late.State())
}

func TestAJoinFailsOnceThePacketsOfThoseWhoHaveLeftAreUsedUp(t *testing.T) {
	host, guest := founder(t, 0, 1, 2), joiner(t, 1, 7, 4)
	for range 4 {
		host.play(guest)
	}
	require.True(t, guest.SwitchToPackets(4))
	require.NoError(t, guest.Drop(0))
	guest.play()
	assert.ErrorContains(t, guest.JoinErr(), "no peer is left")
}

func TestAJoinerTakesNoPacketPastADesync(t *testing.T) {
	right, wrong := founder(t, 0, 2), founder(t, 1, 2)
	for game := range 6 {
		if game == 3 {
			wrong.sum = 1
		}
		right.play(wrong)
		wrong.play(right)
	}
	require.Equal(t, &lockstep.Dispute{Peer: 1, Tick: 3}, right.Dispute())
	require.NoError(t, right.Drop(1))

	// Both have sent a packet for game tick 6, and that of the wrong one does not count.
	late := joiner(t, 2, 7, 6)
	late.hear(right, 5, 5)
	late.hear(wrong, 5, 5)
	require.NoError(t, late.Drop(1))
	assert.False(t, late.SwitchToPackets(6))
	right.play(late)
	late.End(6, 0)
	assert.True(t, late.SwitchToPackets(7))
}
