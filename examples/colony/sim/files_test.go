package sim_test

import (
	"bytes"
	"errors"
	"image"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/colony/sim"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/match"
)

// await polls until a call that waits for the driver has returned.
func await(t *testing.T, c *sim.Colony, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	for ; len(result) == 0; time.Sleep(time.Millisecond) {
		require.NoError(t, c.Poll(time.Millisecond))
	}
	return <-result
}

func TestAQuickSaveInTheMiddleOf4000OrdersGoesOnAsTheGameDid(t *testing.T) {
	c, path := colony(t, 4000, fake()), filepath.Join(t.TempDir(), "colony.save")
	require.NoError(t, c.Command(across(c, 4000), false))
	play(t, c, 6)
	c.Pause()
	require.NoError(t, await(t, c, func() error { return <-c.SaveFile(path) }))
	saved := c.Latest()
	play(t, c, 6)
	want := c.Latest()

	require.NoError(t, await(t, c, func() error { return c.QuickLoad(path) }))
	require.Equal(t, saved, c.Frame().Cur)
	play(t, c, 6)
	require.Equal(t, want, c.Latest())

	file, err := os.ReadFile(path)
	require.NoError(t, err)
	loaded, err := sim.Open(1, bytes.NewReader(file), false, fake())
	require.NoError(t, err)
	play(t, loaded, 6)
	require.Equal(t, want, loaded.Latest())
	require.NoError(t, loaded.Close())
	_, err = sim.Open(2, bytes.NewReader(file), false, fake())
	assert.ErrorContains(t, err, "on map 1")

	require.NoError(t, c.Close())
	require.ErrorIs(t, <-c.SaveFile(path), gametick.ErrClosed)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, file, after, "a failed save leaves the old one whole")
	assert.ErrorIs(t, c.QuickLoad(path+".missing"), os.ErrNotExist)
}

func TestAQuickSaveThroughALinkWritesItsTarget(t *testing.T) {
	c, dir := colony(t, 3, fake()), t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	_ = os.Symlink(target, link)
	if _, err := os.Readlink(link); err != nil { // Wine reports success, and makes no link.
		t.Skip("this system allows no links:", err)
	}
	require.NoError(t, await(t, c, func() error { return <-c.SaveFile(link) }))
	assert.NoError(t, await(t, c, func() error { return c.QuickLoad(target) }))
}

func TestARecordingCanBeSoughtAndTakenOver(t *testing.T) {
	c := colony(t, 30, fake())
	var file bytes.Buffer
	require.NoError(t, c.Record(&file))
	play(t, c, 97)
	require.NoError(t, c.Command(across(c, 30), false))
	play(t, c, 9)
	want := c.Latest()
	play(t, c, 20)
	require.NoError(t, c.Close())

	r, err := sim.Open(1, bytes.NewReader(file.Bytes()), true, fake())
	require.NoError(t, err)
	r.Pause()
	require.NoError(t, await(t, r, func() error { return <-r.GoTo(105) }))
	assert.Equal(t, want, r.Latest())
	require.NoError(t, r.GoLive())
	play(t, r, 20)
	assert.Equal(t, c.Latest(), r.Latest())
	require.NoError(t, r.Close())
}

func TestAPlayerCommandsOnlyItsOwnUnits(t *testing.T) {
	c, err := sim.NewShared(1, 4, 2, fake())
	require.NoError(t, err)
	require.NoError(t, c.Command(append(across(c, 4), sim.Order{Unit: -1}, sim.Order{Unit: 4}, sim.Order{Unit: 0}), false))
	_, err = c.Send(sim.Input{Unit: 1, Path: sim.Route{{1, 1}}})
	require.NoError(t, err)
	play(t, c, 5)
	for i, u := range c.Latest() {
		assert.Equal(t, i%2 == 0, hasPath(u), "unit %d", i)
	}
	require.NoError(t, c.Close())
}

// The host needs 44 ms to draw, and the game 45 ms of each game tick of 100.
func TestABudgetThatIsAShareKeepsTheGamesSpeedOnASlowMachine(t *testing.T) {
	speed := func(budget func(time.Duration) time.Duration) float64 {
		clk := &gameticktest.Clock{}
		work := gametick.Each("work", make([]int, 45), func(int) error { clk.Spend(time.Millisecond); return nil })
		loop, err := gametick.New(gametick.Game[int, int]{
			RollUp: func(gametick.Tick, []gametick.Event[int]) []gametick.Task { return []gametick.Task{work} },
		}, gametick.Config{Clock: clk, Period: sim.Period, Pacing: gametick.Smooth})
		require.NoError(t, err)
		for frame := time.Duration(0); clk.Elapsed() < 10*time.Second; {
			start := clk.Elapsed()
			require.NoError(t, loop.Poll(budget(frame)))
			clk.Spend(44 * time.Millisecond)
			frame = clk.Elapsed() - start
		}
		return loop.Stats().Speed
	}
	assert.Less(t, speed(func(time.Duration) time.Duration { return 8 * time.Millisecond }), 0.4)
	assert.Greater(t, speed(sim.Budget), 0.85)
}

// BenchmarkKeyframes plays the host for 35 s with every unit ordered, and so meets three keyframes.
func BenchmarkKeyframes(b *testing.B) {
	var longest time.Duration
	late := 0
	for b.Loop() {
		c, frames := colony(b, 4000, gametick.Config{Pacing: gametick.Smooth}), time.Tick(time.Second/60)
		file, err := os.Create(filepath.Join(b.TempDir(), "recording"))
		require.NoError(b, err)
		require.NoError(b, c.Command(across(c, 4000), false))
		require.NoError(b, c.Record(file))
		for start := time.Now(); time.Since(start) < 35*time.Second; <-frames {
			before := time.Now()
			require.NoError(b, c.Poll(8*time.Millisecond))
			if longest = max(longest, time.Since(before)); time.Since(before) > time.Second/60 {
				late++
			}
		}
		require.NoError(b, errors.Join(c.Close(), file.Close()))
	}
	b.ReportMetric(longest.Seconds()*1000, "ms-longest-poll")
	b.ReportMetric(float64(late), "late-frames")
}

func TestOnePlayerHoldsTheWorldBothGiveOrdersAndTheOtherReleasesIt(t *testing.T) {
	var players [2]*sim.Colony
	for self := range players {
		c, err := sim.NewShared(1, 40, 2, fake())
		require.NoError(t, err)
		players[self] = c
		require.NoError(t, c.Lockstep(match.Peers{Count: 2, Self: self, Delay: 2, Broadcast: func(packet []byte) {
			require.NoError(t, players[1-self].Receive(self, packet))
		}}))
	}
	both := func(gameTicks int) []image.Point {
		for range gameTicks {
			play(t, players[0], 1)
			play(t, players[1], 1)
		}
		require.Equal(t, players[0].Latest(), players[1].Latest())
		var places []image.Point
		for _, u := range players[0].Latest() {
			places = append(places, u.Pos)
		}
		return places
	}
	require.NoError(t, players[0].AskHold(true))
	held := both(3)
	for _, c := range players {
		require.NoError(t, c.Command(across(c, 2), false))
	}
	assert.Equal(t, held, both(50))
	assert.True(t, players[1].Latest()[0].Ordered && players[0].Latest()[1].Ordered)
	require.NoError(t, players[1].AskHold(false))
	moved := both(20)
	assert.True(t, moved[0] != held[0] && moved[1] != held[1])
}
