package conformance_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

var update = flag.Bool("update", false, "write the golden traces again")

// traceGame plays a seeded game that uses a bit of everything, and returns every
// frame, report, event, fault and error, with its time.
func traceGame(t *testing.T, pacing gametick.Pacing, driver string, seed uint64) string {
	cfg := config{Pacing: pacing, Shuffle: seed % 2 * seed, FirstTick: 3, Limits: gametick.Limits{Quantum: 4 * ms, MaxDebt: 10 * ms}}
	if driver == "Poll" {
		cfg.MaxLag = time.Hour // how late a host may be has its own tests
	}
	r, random := newRig(t, cfg), rand.New(rand.NewPCG(seed, 0))
	var out strings.Builder
	say := func(format string, args ...any) {
		fmt.Fprintf(&out, "%v "+format+"\n", append([]any{r.now()}, args...)...)
	}
	spend := func() {
		if r.spend(time.Duration(random.IntN(9)) * ms); random.IntN(90) == 0 {
			r.spend(time.Duration(random.IntN(400)) * ms)
		}
	}
	step := func(name string) task {
		return gametick.Each(name, upTo(random.IntN(12)), func(int) error {
			if spend(); random.IntN(25) == 0 {
				return errBoom
			}
			return nil
		})
	}
	meddle := func() {
		switch who := id(random.IntN(40)); random.IntN(16) {
		case 0, 1, 2, 3, 4:
			_ = r.Add(who, func(t *turn) error {
				if spend(); random.IntN(30) == 0 {
					return errBoom
				}
				t.Emit(t.Missed())
				return nil
			})
		case 5, 6:
			r.Remove(who)
		case 7:
			_ = r.Post(step("post"))
		case 8:
			r.AfterTicks(random.IntN(3), step("timer"))
		case 9:
			r.Background(step("background"))
		case 10:
			require.NoError(t, r.SetSpeed([]float64{1, 1, 2}[who%3]))
		}
	}
	r.begin = func(tick) { spend() }
	r.publish = r.begin
	r.render = func(f frame) { say("frame %v", f); spend(); meddle() }
	r.rollUp = func(k tick, events []event) []task {
		say("events %v %v", k, events)
		return []task{step("a"), step("b")}
	}
	r.onNotice = func() { say("faults %v, removed %v", r.faults, r.removed); r.faults, r.removed = nil, nil }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.afterTick = func(rep report) {
		if say("report %v", rep); rep.Tick.Game == 10 {
			cancel()
		}
	}
	for range 80 {
		meddle()
	}
	drive := drivers(r.loop)[driver]
	if driver == "Poll" {
		drive = func(context.Context) error { r.spend(7 * ms); return r.Poll(9 * ms) }
	}
	for ctx.Err() == nil {
		if err := drive(ctx); err != nil {
			say("error %q", err)
		}
	}
	say("closed %q", fmt.Sprint(r.Close()))
	s := r.Stats()
	p := s.Slowest
	slowest := fmt.Sprintf("{%v %v %v %v %v %v %v %v %v}", p.Game, p.Render, p.Begin, p.Creatures, p.RollUp, p.Tasks, p.Publish, p.Background, p.Costliest)
	say("stats %v", []any{s.GameTicks, s.Frames, s.Skipped, s.Turns, s.Faults, s.Lost, s.Late, s.Work, slowest})
	return out.String()
}

func TestEagerAndClassicPlayAsTheyAlwaysHave(t *testing.T) {
	t.Parallel()
	for name, pacing := range map[string]gametick.Pacing{"eager": gametick.Eager, "classic": gametick.Classic} {
		for seed, driver := range []string{"Run", "Poll", "GameTick"} {
			got := traceGame(t, pacing, driver, uint64(seed+3*int(pacing)))
			path := fmt.Sprintf("testdata/%s-%s.trace", name, strings.ToLower(driver))
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(want), got, path)
		}
	}
}

// Saves and recordings depend on these orders, so they must never change.
func TestAShuffleSeedKeepsItsOrder(t *testing.T) {
	t.Parallel()
	order := func(seed uint64, game int64, n int) []id {
		r := newRig(t, config{Shuffle: seed, FirstTick: game})
		r.addMany(n, 0)
		r.gameTicks(1)
		return pluck(r.events, senderOf)
	}
	assert.Equal(t, []id{3, 9, 8, 5, 7, 6, 4, 1, 2, 0}, order(1, 0, 10))
	assert.Equal(t, []id{4, 8, 9, 0, 5, 7, 6, 2, 3, 1}, order(1<<63+5, 1<<40, 10))
	assert.Equal(t, []id{3853, 1996, 4854, 3822, 933}, order(7, 3, 5000)[:5])
}
