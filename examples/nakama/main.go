// Command nakama is a plugin for the Nakama game server: a match handler whose
// matches run on gametick and are recorded. Build it with -buildmode=plugin.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/heroiclabs/nakama-common/runtime"

	"github.com/gametick/gametick/match"
)

const (
	tickRate   = 20 // Nakama allows 1 to 60
	maxPlayers = 32
	maxMoves   = 4             // of one player in one tick
	maxIdle    = 60 * tickRate // ticks for which an empty match lives

	opMove, opState, opRefused = 1, 2, 3
)

func main() {} // a plugin needs none, but "go build" does

// InitModule is what Nakama calls. Recordings go to the folder that the runtime's
// environment gives as "recordings".
func InitModule(ctx context.Context, _ runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, initializer runtime.Initializer) error {
	env, _ := ctx.Value(runtime.RUNTIME_CTX_ENV).(map[string]string)
	if env["recordings"] == "" {
		return errors.New(`runtime.env must set "recordings" to a folder`)
	}
	return initializer.RegisterMatch("orchard", func(context.Context, runtime.Logger, *sql.DB, runtime.NakamaModule) (runtime.Match, error) {
		return handler{env["recordings"]}, nil
	})
}

type handler struct{ folder string }

// A room is the state that Nakama keeps for a match. Nakama calls the handler for
// one match from one goroutine.
type room struct {
	*orchard
	file    *os.File
	players map[string]bool // by session
	idle    int
}

func (h handler) MatchInit(ctx context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ map[string]any) (any, int, string) {
	id, _ := ctx.Value(runtime.RUNTIME_CTX_MATCH_ID).(string)
	r, err := openRoom(filepath.Join(h.folder, id+".jsonl"))
	if err != nil {
		logger.Error("the match cannot start: %v", err)
		return nil, 0, ""
	}
	return r, tickRate, "orchard"
}

func openRoom(path string) (r *room, err error) {
	r = &room{players: map[string]bool{}}
	if r.orchard, err = newOrchard(); err != nil {
		return nil, err
	}
	if r.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return nil, err
	}
	if err := r.Record(r.file); err != nil {
		return nil, errors.Join(err, r.file.Close())
	}
	return r, nil
}

// end returns the nil state that makes Nakama end the match.
func (r *room) end(logger runtime.Logger, cause error) any {
	if err := errors.Join(cause, r.Close(), r.file.Close()); err != nil {
		logger.Error("the match has ended: %v", err)
	}
	return nil
}

func (handler) MatchJoinAttempt(_ context.Context, _ runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, _ int64, state any, _ runtime.Presence, _ map[string]string) (any, bool, string) {
	if len(state.(*room).players) >= maxPlayers {
		return state, false, "the match is full"
	}
	return state, true, ""
}

// Joining and leaving change the world, so they are inputs too.
func (handler) MatchJoin(_ context.Context, logger runtime.Logger, _ *sql.DB, _ runtime.NakamaModule, _ runtime.MatchDispatcher, _ int64, state any, joined []runtime.Presence) any {
	r := state.(*room)
	for _, p := range joined {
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
	if err := r.GameTick(); errors.Is(err, match.ErrRecording) {
		logger.Error("the match goes on unrecorded: %v", err)
	} else if err != nil {
		return r.end(logger, err)
	}
	if len(r.players) == 0 {
		if r.idle++; r.idle >= maxIdle {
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
