package core

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// Join asks to become a peer of a running lockstep. Packets are stored from this call on.
func (m *Match) Join(recording io.Reader, with Peers) <-chan error {
	cfg, err := m.lockstepConfig(with)
	switch {
	case err != nil:
		return refusal(err)
	case m.game.SetWorld == nil:
		return refusal(errNoSetWorld)
	}
	return m.ask(callJoin, func() (*request, error) {
		var before *lockstep.Peer
		if m.peers != nil {
			m.peers.leave(errors.New("match: a later Join has replaced this one"))
		}
		if m.mode.isStranded() { // the match still has that lockstep's game
			before = m.peers.Peer
		}
		p := &peers{Peer: lockstep.Join(cfg, newID(), before), m: m, broadcast: with.Broadcast}
		p.join = m.newRequest(kindJoin, func(r *request) error {
			err := r.join(p, recording)
			if err != nil {
				p.Leave()
			}
			return err
		})
		m.peers = p
		return p.join, nil
	})
}

// newID returns a random number above 0. It is below 2^53, so that every JSON reader reads it exactly.
func newID() uint64 { return 1 + rand.Uint64N(1<<53-1) }

// join is the procedure of Join.
func (r *request) join(p *peers, recording io.Reader) error {
	m := r.m

	// Read the start of another peer's recording, and go there.
	var first *history.Checkpoint
	var log *history.LogReader
	err := r.read(false, func(func() bool) error {
		opened, err := history.Open(recording, m.game.Types)
		if err == nil {
			opened, err = File{opened, opened.Snapshot}.take(&m.game, &m.rules)
		}
		if err == nil {
			first, log, err = opened.Start(m.game.Input)
		}
		return err
	})
	if err != nil {
		return err
	}
	waiting := first.Waiting
	first.Waiting = nil
	if err := r.restart(first); err != nil {
		return err
	}
	j := &joiner{replay: m.newReplay(log, nil), peers: p}
	j.replay.accept = j.accept
	m.startHistoryLocked()
	m.mode.catchUp(j)
	j.accept(waiting...)
	p.StartReplaying()

	// Catch up, by the recording and then by packets, until the others admit this peer.
	r.stepAside()
	m.loop.FastForward(math.MaxInt64)
	defer m.loop.FastForward(math.MinInt64)
	failure := func() error {
		switch {
		case m.mode.halt != nil:
			return m.mode.halt.err
		case m.mode.joiner == j && j.replay.stopped() != nil:
			return fmt.Errorf("match: the recording ended before the join had caught up: %w", j.replay.stopped())
		}
		return p.JoinErr()
	}
	if err := r.await(func() bool { return p.State() == lockstep.Playing || failure() != nil }); err != nil {
		return err
	}
	return failure()
}

// cancelJoinLocked cancels a Join that has not been answered.
func (m *Match) cancelJoinLocked(cause error) {
	if m.peers != nil && m.peers.State() < lockstep.Playing {
		m.peers.leave(cause)
	}
}

// A joiner is the source while a joining peer plays another peer's recording, in the state
// lockstep.Replaying.
type joiner struct {
	*replay
	peers *peers
	ahead history.InputsByTick // The recording's inputs that are not due yet. Packets may bring them too.
}

func (j *joiner) stopped() error { return nil }

func (j *joiner) horizon() int64 {
	if j.peers.State() == lockstep.Left {
		return stand
	}
	return j.replay.horizon()
}

func (j *joiner) accept(inputs ...*history.Input) {
	for _, in := range inputs {
		if in = in.SeenBy(j.peers.Self()); in.Common {
			j.m.acceptLocked(in)
		} else {
			j.ahead.Add(in)
		}
	}
}

func (j *joiner) begin(game int64) func() {
	j.replay.begin(game)
	j.m.acceptLocked(j.ahead.Take(game)...)
	return nil
}

func (j *joiner) end(r *history.TickRecord) {
	j.peers.end(r)
	j.trySwitch()
}

func (j *joiner) update() {
	if j.playedOut() { // otherwise the loop may have started a game tick of the recording
		j.trySwitch()
	}
	if j.peers.State() == lockstep.Replaying {
		j.replay.update()
	}
}

// trySwitch makes the peers the source, if their packets can take over from the recording.
func (j *joiner) trySwitch() {
	if m := j.m; m.mode.halt == nil && j.peers.SwitchToPackets(m.inputs.Next()) {
		m.mode.playWith(j.peers)
		m.history.ForgetFrom(m.inputs.Next())
	}
}
