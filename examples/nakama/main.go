// Command nakama is a plugin for the Nakama game server: a match handler whose
// matches run on gametick and are recorded. Any client may make a match by the RPC create_orchard, up to 1,000.
// Each is recorded in the folder that runtime.env gives as "recordings", at 80 KB a minute or more, and none is deleted.
//
//	go build -trimpath -buildmode=plugin -o orchard.so ./examples/nakama
//
// A plugin must have the server's Go version, and its version of every module that both use, protobuf included, or the
// server exits. This one has been run in Nakama 3.40.0 with PostgreSQL, which needs nakama-common v1.47.0. The tests use a mock.
//
// Set shutdown_grace_sec to 2 or more. With 0, Nakama exits without waiting for plugins, so on a busy server
// some recordings are cut off.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/heroiclabs/nakama-common/runtime"

	"github.com/gametick/gametick/match"
)

const (
	tickRate    = 20 // Nakama allows 1 to 60
	maxPlayers  = 32
	maxMatches  = 1000
	maxJoinWait = 30 * tickRate // ticks for which a seat waits for its MatchJoin
	maxIdle     = 60 * tickRate // ticks for which an empty match lives

	// maxMoves limits how far one player can move in one tick. It is no shield against a flood: Nakama queues
	// match.input_queue_size messages for a match, 128 by default, and drops everybody's messages beyond that.
	maxMoves = 4

	opMove, opState, opRefused = 1, 2, 3
)

func main() {} // a plugin needs none, but "go build" does

// InitModule is what Nakama calls. Recordings go to the folder that the runtime's
// environment gives as "recordings". A client makes a match with the RPC "create_orchard",
// which answers with its ID.
func InitModule(ctx context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, initializer runtime.Initializer) error {
	env, _ := ctx.Value(runtime.RUNTIME_CTX_ENV).(map[string]string)
	if env["recordings"] == "" {
		return errors.New(`runtime.env must set "recordings" to a folder`)
	}
	probe, err := os.CreateTemp(env["recordings"], "probe")
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		return fmt.Errorf(`the folder that runtime.env gives as "recordings" cannot be written to: %w`, err)
	}
	if config, err := initializer.GetConfig(); err == nil && config.GetShutdownGraceSec() == 0 {
		logger.Warn("shutdown_grace_sec is 0, so Nakama may exit before every recording has been ended")
	}
	h := handler{env["recordings"], make(chan struct{}, maxMatches)}
	return errors.Join(
		initializer.RegisterMatch("orchard", func(context.Context, runtime.Logger, *sql.DB, runtime.NakamaModule) (runtime.Match, error) {
			return h, nil
		}),
		initializer.RegisterRpc("create_orchard", createMatch),
	)
}

func createMatch(ctx context.Context, _ runtime.Logger, _ *sql.DB, nk runtime.NakamaModule, _ string) (string, error) {
	id, err := nk.MatchCreate(ctx, "orchard", nil)
	if err != nil {
		return "", err
	}
	answer, err := json.Marshal(map[string]string{"match_id": id})
	return string(answer), err
}

type handler struct {
	folder  string
	running chan struct{} // holds one value for each match
}

// A room is the state that Nakama keeps for a match. Nakama calls the handler for
// one match from one goroutine.
type room struct {
	*orchard
	players  map[string]bool  // by session
	promised map[string]int64 // seats of those who may join and have not yet, and in which tick they asked
	idle     int
	close    func() error

	driving sync.Mutex // keeps the end of the context from meeting a game tick
	closed  bool
}

func (h handler) MatchInit(ctx context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ map[string]any) (any, int, string) {
	id, _ := ctx.Value(runtime.RUNTIME_CTX_MATCH_ID).(string)
	r, err := h.openRoom(id)
	if err != nil {
		logger.Error("the match cannot start: %v", err)
		return nil, 0, ""
	}
	// Without a shutdown_grace_sec, or after max_empty_sec, this is the only sign of the end.
	context.AfterFunc(ctx, func() { r.end(logger, nil) })
	return r, tickRate, "orchard"
}

func (h handler) openRoom(id string) (r *room, err error) {
	r = &room{players: map[string]bool{}, promised: map[string]int64{}}
	r.orchard, err = newOrchard()
	if err != nil {
		return nil, err
	}
	select {
	case h.running <- struct{}{}:
	default:
		return nil, fmt.Errorf("%d matches are running", maxMatches)
	}
	file, err := os.OpenFile(filepath.Join(h.folder, id+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		<-h.running
		return nil, err
	}
	r.close = func() error {
		defer func() { <-h.running }()
		return errors.Join(r.Close(), file.Close())
	}
	if err := r.Record(file); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

// end returns the nil state that makes Nakama end the match.
func (r *room) end(logger runtime.Logger, cause error) any {
	r.driving.Lock()
	defer r.driving.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	if err := errors.Join(cause, r.close()); err != nil {
		logger.Error("the match has ended: %v", err)
	}
	return nil
}

func (r *room) gameTick() error {
	r.driving.Lock()
	defer r.driving.Unlock()
	return r.GameTick()
}

// MatchJoinAttempt takes the seat, because MatchJoin comes later, after other attempts.
func (handler) MatchJoinAttempt(_ context.Context, _ runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, tick int64, state any, p runtime.Presence, _ map[string]string) (any, bool, string) {
	r, session := state.(*room), p.GetSessionId()
	maps.DeleteFunc(r.promised, func(other string, asked int64) bool { return other == session || tick-asked > maxJoinWait })
	switch {
	case r.players[session]:
	case len(r.players)+len(r.promised) >= maxPlayers:
		return r, false, "the match is full"
	default:
		r.promised[session] = tick
	}
	return r, true, ""
}

// Joining and leaving change the world, so they are inputs too.
func (handler) MatchJoin(_ context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, dispatcher runtime.MatchDispatcher, _ int64, state any, joined []runtime.Presence) any {
	r := state.(*room)
	for _, p := range joined {
		delete(r.promised, p.GetSessionId())
		if !r.players[p.GetSessionId()] && len(r.players)+len(r.promised) >= maxPlayers {
			_ = dispatcher.MatchKick([]runtime.Presence{p}) // it came so late that its seat is gone
			continue
		}
		r.players[p.GetSessionId()] = true
		if _, err := r.Send(input{Verb: join, Player: p.GetSessionId()}); err != nil {
			return r.end(logger, err)
		}
	}
	return r
}

func (handler) MatchLeave(_ context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, _ int64, state any, left []runtime.Presence) any {
	r := state.(*room)
	for _, p := range left {
		delete(r.players, p.GetSessionId())
		delete(r.promised, p.GetSessionId())
		if _, err := r.Send(input{Verb: leave, Player: p.GetSessionId()}); err != nil {
			return r.end(logger, err)
		}
	}
	return r
}

// MatchLoop runs exactly one game tick, however early or late Nakama calls.
func (handler) MatchLoop(_ context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, dispatcher runtime.MatchDispatcher, _ int64, state any, messages []runtime.MatchData) any {
	r, sent := state.(*room), map[string]int{}
	for _, message := range messages {
		sent[message.GetSessionId()]++
		if err := r.take(message, sent[message.GetSessionId()]); err != nil {
			_ = dispatcher.BroadcastMessage(opRefused, []byte(err.Error()), []runtime.Presence{message}, nil, true)
		}
	}
	if err := r.gameTick(); errors.Is(err, match.ErrRecording) {
		logger.Error("the match goes on unrecorded: %v", err)
	} else if err != nil {
		return r.end(logger, err)
	}
	if len(r.players) == 0 {
		r.idle++
		if r.idle >= maxIdle {
			return r.end(logger, nil)
		}
		return r
	}
	r.idle = 0
	data, err := json.Marshal(r.Latest())
	if err == nil {
		err = dispatcher.BroadcastMessage(opState, data, nil, nil, true)
	}
	if err != nil {
		logger.Error("the state was not sent: %v", err)
	}
	return r
}

// take passes on a player's nth message of this tick.
func (r *room) take(message runtime.MatchData, n int) error {
	step, known := directions[string(message.GetData())]
	switch {
	case message.GetOpCode() != opMove || !known:
		return fmt.Errorf("send op code %d with n, e, s or w", opMove)
	case n > maxMoves:
		return fmt.Errorf("there are over %d moves in one tick", maxMoves)
	}
	_, err := r.Send(input{Verb: move, Player: message.GetSessionId(), Step: step})
	return err
}

func (handler) MatchTerminate(_ context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, _ int64, state any, _ int) any {
	return state.(*room).end(logger, nil)
}

func (handler) MatchSignal(_ context.Context, _ runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, _ int64, state any, _ string) (any, string) {
	return state, ""
}
