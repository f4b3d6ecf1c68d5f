package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/heroiclabs/nakama-common/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match"
)

// A server mocks what Nakama gives a handler. What it leaves out panics.
type server struct {
	runtime.Initializer
	runtime.MatchDispatcher
	runtime.Logger

	rpcs   map[string]rpc
	stop   context.CancelFunc // ends MatchInit's context, as a shutdown with no grace does
	now    int64
	kicked []string

	handler                runtime.Match
	state                  any
	states, refusals, logs []string

	graceSeconds int
	warnings     []string
}

type config struct {
	runtime.Config
	graceSeconds int
}

func (c config) GetShutdownGraceSec() int { return c.graceSeconds }

func (s *server) GetConfig() (runtime.Config, error) {
	return config{graceSeconds: s.graceSeconds}, nil
}

func (s *server) Warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *server) RegisterMatch(_ string, create func(context.Context, runtime.Logger, *sql.DB, runtime.NakamaModule) (runtime.Match, error)) (err error) {
	s.handler, err = create(context.Background(), s, nil, nil)
	return err
}

type rpc = func(context.Context, runtime.Logger, *sql.DB, runtime.NakamaModule, string) (string, error)

func (s *server) RegisterRpc(name string, fn rpc) error {
	s.rpcs[name] = fn
	return nil
}

func (s *server) MatchKick(kicked []runtime.Presence) error {
	s.kicked = append(s.kicked, kicked[0].GetSessionId())
	return nil
}

type module struct {
	runtime.NakamaModule
	server *server
}

//nolint:staticcheck // Nakama's context keys are plain strings
func (m module) MatchCreate(ctx context.Context, name string, _ map[string]any) (string, error) {
	s := m.server
	ctx, s.stop = context.WithCancel(context.WithValue(context.WithoutCancel(ctx), runtime.RUNTIME_CTX_MATCH_ID, "abc.node"))
	if s.state, _, _ = s.handler.MatchInit(ctx, s, nil, m, nil); s.state == nil || name != "orchard" {
		return "", errors.New("there is no match")
	}
	return "abc.node", nil
}

func (s *server) BroadcastMessage(op int64, data []byte, to []runtime.Presence, _ runtime.Presence, _ bool) error {
	if op == opState {
		s.states = append(s.states, string(data))
	} else {
		s.refusals = append(s.refusals, to[0].GetSessionId()+": "+string(data))
	}
	return nil
}

func (s *server) Error(format string, args ...any) {
	s.logs = append(s.logs, fmt.Sprintf(format, args...))
}

// A message also serves as its sender's presence.
type message struct {
	runtime.MatchData
	from, data string
}

func (m message) GetSessionId() string { return m.from }
func (m message) GetOpCode() int64     { return opMove }
func (m message) GetData() []byte      { return []byte(m.data) }

func load(t *testing.T, folder string) (*server, error) {
	s := &server{}
	return s, s.load(t, folder)
}

//nolint:staticcheck // Nakama's context keys are plain strings
func (s *server) load(t *testing.T, folder string) error {
	s.rpcs = map[string]rpc{}
	return InitModule(context.WithValue(t.Context(), runtime.RUNTIME_CTX_ENV, map[string]string{"recordings": folder}), s, nil, nil, s)
}

func (s *server) create(t *testing.T) (string, error) {
	return s.rpcs["create_orchard"](t.Context(), s, nil, module{server: s}, "")
}

// start makes a match as a client does.
func start(t *testing.T, folder string) *server {
	s, err := load(t, folder)
	require.NoError(t, err)
	answer, err := s.create(t)
	require.NoError(t, err)
	require.JSONEq(t, `{"match_id":"abc.node"}`, answer)
	return s
}

func (s *server) attempt(t *testing.T, name string) (accepted bool) {
	s.state, accepted, _ = s.handler.MatchJoinAttempt(t.Context(), s, nil, nil, s, s.now, s.state, message{from: name}, nil)
	return accepted
}

func (s *server) arrive(t *testing.T, name string) {
	s.state = s.handler.MatchJoin(t.Context(), s, nil, nil, s, s.now, s.state, []runtime.Presence{message{from: name}})
}

func (s *server) join(t *testing.T, name string) (accepted bool) {
	if accepted = s.attempt(t, name); accepted {
		s.arrive(t, name)
	}
	return accepted
}

func (s *server) tick(t *testing.T, messages ...runtime.MatchData) {
	s.state = s.handler.MatchLoop(t.Context(), s, nil, nil, s, 0, s.state, messages)
}

func TestAMatchIsPlayedRecordedAndReplayed(t *testing.T) {
	folder := t.TempDir()
	s := start(t, folder)
	s.join(t, "ann")
	s.join(t, "bob")
	s.tick(t, message{from: "ann", data: "e"}, message{from: "bob", data: "n"})
	s.tick(t, message{from: "ann", data: "e"})
	s.state = s.handler.MatchLeave(t.Context(), s, nil, nil, s, 0, s.state, []runtime.Presence{message{from: "bob"}})
	for range tickRate {
		s.tick(t)
	}
	assert.Contains(t, s.states[tickRate], `"Ripe":false`)
	assert.JSONEq(t, `{"Players":{"ann":{"At":{"X":2,"Y":0},"Apples":1}},"Apple":{"X":7,"Y":3},"Ripe":true}`, s.states[tickRate+1])
	assert.Nil(t, s.handler.MatchTerminate(t.Context(), s, nil, nil, s, 0, s.state, 0))
	assert.Empty(t, s.logs)

	recording, err := os.ReadFile(filepath.Join(folder, "abc.node.jsonl"))
	require.NoError(t, err)
	file, err := match.Open[world](bytes.NewReader(recording))
	require.NoError(t, err)
	o := &orchard{}
	game, cfg := o.rules(file.Snapshot)
	o.Match, err = match.Replay(file, game, cfg)
	require.NoError(t, err)
	for _, want := range s.states {
		require.NoError(t, o.GameTick())
		got, err := json.Marshal(o.Latest())
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	assert.ErrorIs(t, o.GameTick(), match.ErrEnd)
}

func TestLimitsHoldAndOnlyTheSenderIsRefused(t *testing.T) {
	s := start(t, t.TempDir())
	for n := range maxPlayers + 1 {
		assert.Equal(t, n < maxPlayers, s.join(t, fmt.Sprint(n)))
	}
	s.tick(t, append(slices.Repeat([]runtime.MatchData{message{from: "0", data: "s"}}, 5), message{from: "1", data: "up"}, message{from: "2", data: "s"})...)
	assert.Equal(t, []string{"0: there are over 4 moves in one tick", "1: send op code 1 with n, e, s or w"}, s.refusals)
	assert.Contains(t, s.states[0], `"2":{"At":{"X":0,"Y":1}`)
	s.handler.MatchTerminate(t.Context(), s, nil, nil, s, 0, s.state, 0)
}

func TestAnEmptyMatchEndsAfterAMinute(t *testing.T) {
	s, ticks := start(t, t.TempDir()), 0
	for ; s.state != nil; ticks++ {
		s.tick(t)
	}
	assert.Equal(t, 60*tickRate, ticks)
}

func TestAMatchThatCannotBeRecordedDoesNotStart(t *testing.T) {
	assert.ErrorContains(t, InitModule(t.Context(), nil, nil, nil, nil), "recordings")
	folder := filepath.Join(t.TempDir(), "nowhere")
	_, err := load(t, folder)
	assert.ErrorContains(t, err, "nowhere")

	require.NoError(t, os.Mkdir(folder, 0o700))
	s, err := load(t, folder)
	require.NoError(t, errors.Join(err, os.Remove(folder)))
	_, err = s.create(t)
	assert.Error(t, err)
	assert.Nil(t, s.state)
	assert.Contains(t, s.logs[0], "nowhere")
}

func TestJoinsThatComeLateDoNotOverfillAMatch(t *testing.T) {
	s, accepted := start(t, t.TempDir()), []string{}
	for n := range 48 {
		if s.attempt(t, fmt.Sprint(n)) {
			accepted = append(accepted, fmt.Sprint(n))
		}
	}
	require.Len(t, accepted, maxPlayers)
	for _, name := range accepted[1:] {
		s.arrive(t, name)
	}
	assert.False(t, s.join(t, "early"))
	s.now += maxJoinWait + 1
	assert.True(t, s.join(t, "in its place"), "a seat does not wait for ever")
	s.arrive(t, accepted[0])
	assert.Equal(t, accepted[:1], s.kicked)
	s.tick(t)
	assert.Len(t, s.state.(*room).Latest().Players, maxPlayers)
	s.handler.MatchTerminate(t.Context(), s, nil, nil, s, 0, s.state, 0)
}

func TestARecordingIsWholeWhenOnlyTheContextEnds(t *testing.T) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s := start(t, folder)
		s.join(t, "ann")
		s.tick(t)
		s.stop()
		synctest.Wait()
		recording, err := os.ReadFile(filepath.Join(folder, "abc.node.jsonl"))
		require.NoError(t, err)
		assert.Contains(t, string(recording), `{"end":`)
		s.tick(t)
		assert.Nil(t, s.state)
		assert.Empty(t, s.logs)
	})
}

func TestAShutdownThatWaitsForNoRecordingIsWarnedOf(t *testing.T) {
	abrupt, graceful := &server{}, &server{graceSeconds: 2}
	require.NoError(t, errors.Join(abrupt.load(t, t.TempDir()), graceful.load(t, t.TempDir())))
	require.Len(t, abrupt.warnings, 1)
	assert.Contains(t, abrupt.warnings[0], "shutdown_grace_sec")
	assert.Empty(t, graceful.warnings)
}
