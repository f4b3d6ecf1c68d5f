package match

import (
	"io"

	"github.com/gametick/gametick/match/internal/core"
)

// Peers describes the players of a lockstep, for [Match.Lockstep] and [Match.Join].
type Peers struct {
	// Count is the largest number of peers, up to 256. Self is the number of this peer, from 0 to
	// Count-1.
	Count, Self int
	// Delay is the number of game ticks that an input waits before it is applied, from 1 to 1,024. The
	// delay starts at Delay and never falls below it. The game keeps its speed as long as packets
	// arrive within the delay.
	Delay int
	// Broadcast hands a packet to your transport, which must pass the packet to every other peer's
	// [Match.Receive]. Every packet must arrive. Packets may arrive in any order, and more than once.
	//
	// Broadcast is called on the driving goroutine, so it must not block. It is called once in each
	// game tick, twice in a game tick in which the delay rises, and not at all in a game tick in which
	// the delay falls.
	Broadcast func(packet []byte)
	// MaxDelay is the longest delay, up to 1,024 game ticks. 0 means 64, or Delay if Delay is larger.
	// Make MaxDelay equal to Delay for a fixed delay.
	//
	// Between Delay and MaxDelay, each peer's delay follows the time that packets take. The delay rises
	// within seconds, and falls slowly. One player's slow link raises everybody's delay, and a single
	// late packet still stalls the game.
	MaxDelay int
}

// Lockstep starts online play. From now on, each game tick waits until the inputs of every peer have
// arrived. The inputs are applied by peer number, and each peer's inputs in the order in which they
// were sent. A peer that is ahead of another peer slows down by up to 6% until the two are level.
//
// All peers must call Lockstep on the same game, which is either new or loaded from the same save. All
// must do so before any peer calls Send or a driver. To leave a number free for a player who will
// [Match.Join] later, each peer calls [Match.Drop] for that number.
//
// Lockstep fails after Send, in a replay, and once you have driven a game tick since New, Load, Reload
// or Persist. It also fails if Limits.Timeout is set, because the peers would not agree on which turns
// time out. For the same reason, a turn that does not call Charge adds nothing to a creature's debt.
//
// The peers compare checksums. If two checksums differ, the drivers return a [*DesyncError] between
// Delay+1 and MaxDelay+2 game ticks later. So play that many further game ticks before you trust the
// result of a game.
func (m *handle) Lockstep(p Peers) error { return m.core.Lockstep(core.Peers(p)) }

// Join makes this match a peer of a lockstep that is already running. Use Join for a new player, and
// for a player who comes back. The other peers must have dropped whoever had the number p.Self.
//
// Any peer calls [Match.RecordSoon], and your transport brings that recording to r. This match plays
// the recording until it has caught up, and frames go on meanwhile. The other peers do not wait for
// this peer until then. From the call of Join on, run a driver, pass every peer's packets to Receive,
// and pass every departure to Drop. No packet or departure may be missing after the first one.
//
// The channel gets nil once this peer is playing and Send works. You can then close r. Whatever the
// match was doing before ends as it does for [Match.Reload], so Join needs Game.SetWorld.
//
// If the channel gets an error, Join can be called again. Until then, or until GoLive, the match stands
// still if it has left a lockstep or has taken over the recording's world. Otherwise the match goes on
// as before. The other peers call Drop for a joining peer that leaves, as for any peer.
//
// If this peer sent inputs before it was dropped, and those inputs were never applied, Join sends them
// again. But if the lockstep is a new one, as after a restart of the host, Join drops those inputs, so
// that no input counts twice. A peer that called Lockstep can tell that the lockstep is new only if it
// has played at least Delay game ticks.
func (m *handle) Join(r io.Reader, p Peers) <-chan error {
	return m.core.Join(r, core.Peers(p))
}

// Receive takes a packet that your transport has got from the peer with the number from. Call Receive
// as soon as the packet arrives. If you call it only once in each frame, a slow peer looks like a slow
// link, and the delay rises. A packet that has arrived before is ignored.
//
// Receive refuses a packet that the peer could not have made by the protocol's rules. It also refuses a
// peer that runs another release of gametick, or that differs in Count, Delay, MaxDelay, Config.Period,
// the first game tick, the starting inputs, the use of Game.Presence, or the game's Version, Limits,
// Owner or Codec setting. The error names the difference.
func (m *handle) Receive(from int, data []byte) error { return m.core.Receive(from, data) }

// Drop stops waiting for a peer that has left, or whose checksum differs. The dropped peer may come
// back with [Match.Join].
//
// The dropped peer's inputs count up to its first missing packet, and not beyond the game tick in which
// its checksum was seen to differ. So all remaining peers must have received the same packets from the
// dropped peer. They have if one relay passes on both the packets and the departures.
func (m *handle) Drop(peer int) (err error) { return m.core.Drop(peer) }

// Awaited returns the peers whose inputs the next game tick is still waiting for. Use it to show who is
// holding the game up. A peer that is paused is among them.
func (m *handle) Awaited() (peers []int) { return m.core.Awaited() }
