package screen_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/screen"
	"github.com/gametick/gametick/examples/terrarium/sim"
)

const frame = 50 * time.Millisecond

type terminal struct {
	tcell.SimulationScreen
	restored bool
	cells    sync.Mutex // GetContents hands out the buffer that Show and Sync write
}

func (s *terminal) Show() { s.cells.Lock(); defer s.cells.Unlock(); s.SimulationScreen.Show() }
func (s *terminal) Sync() { s.cells.Lock(); defer s.cells.Unlock(); s.SimulationScreen.Sync() }
func (s *terminal) Fini() { s.restored = true; s.SimulationScreen.Fini() }

// after presses keys, lets time pass, and returns the text on the screen.
func (s *terminal) after(keys string, d time.Duration) string {
	for _, key := range keys {
		s.InjectKey(tcell.KeyRune, key, tcell.ModNone)
		synctest.Wait()
	}
	time.Sleep(d)
	synctest.Wait()
	s.cells.Lock()
	defer s.cells.Unlock()
	cells, width, _ := s.GetContents()
	var text strings.Builder
	for i, cell := range cells {
		if text.WriteString(string(cell.Runes)); (i+1)%width == 0 {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func (s *terminal) resize(t *testing.T, width, height int) {
	s.SetSize(width, height)
	require.NoError(t, s.PostEvent(tcell.NewEventResize(width, height)))
	synctest.Wait()
}

func watch(t *testing.T, o sim.Options, test func(*testing.T, *terminal)) {
	synctest.Test(t, func(t *testing.T) {
		s := &terminal{SimulationScreen: tcell.NewSimulationScreen("UTF-8")}
		done := make(chan error)
		go func() {
			_, err := screen.Run(t.Context(), s, o, gametick.Config{Limits: gametick.Limits{Quantum: 5 * time.Millisecond, Timeout: time.Second}})
			done <- err
		}()
		synctest.Wait()
		s.resize(t, 120, 30)
		test(t, s)
		s.InjectKey(tcell.KeyRune, 'q', tcell.ModNone)
		require.NoError(t, <-done)
		assert.True(t, s.restored)
	})
}

func TestAnimalsGlideWithinAGameTick(t *testing.T) {
	watch(t, sim.Options{Creatures: 100}, func(t *testing.T, s *terminal) {
		field := func(text string) (rows []string) {
			for _, row := range strings.Split(text, "\n")[:27] {
				rows = append(rows, string([]rune(row)[:86]))
			}
			return rows
		}
		early, late := s.after("", 1050*time.Millisecond), s.after("", 200*time.Millisecond)
		assert.Contains(t, early, "tick 2.1")
		assert.Contains(t, late, "tick 2.5")
		assert.NotEqual(t, field(early), field(late))
	})
}

func TestKeysSteerTheLoop(t *testing.T) {
	watch(t, sim.Options{Creatures: 100}, func(t *testing.T, s *terminal) {
		assert.Contains(t, s.after(" ", time.Minute), "tick 0.0  paused")
		assert.Contains(t, s.after("nn", time.Minute), "tick 1.9  paused")
		assert.Contains(t, s.after("]]][", frame), "extra load: 40%")
		assert.Regexp(t, `(?s)x2 .*extra load: 0%`, s.after("[[[ ++-", frame))
		assert.Contains(t, s.after("-f", time.Second), "1 skipped")
		assert.NotContains(t, s.after("f", time.Second), "1 skipped")
		text := s.after("sce", 3*time.Second)
		assert.Regexp(t, `slow #\d+: the creature's debt`, text)
		assert.Regexp(t, `crashing #\d+: the creature panicked`, text)
		assert.Regexp(t, `endless #\d+: the turn reached`, text)
	})
}

func TestItSurvivesAnyWindow(t *testing.T) {
	watch(t, sim.Options{Creatures: 100}, func(t *testing.T, s *terminal) {
		for _, size := range [][2]int{{1, 1}, {0, 0}, {200, 2}, {43, 3}, {20, 60}, {80, 24}} {
			s.resize(t, size[0], size[1])
			time.Sleep(time.Second)
		}
		assert.Regexp(t, `(?s)tick 12.0.*q quit.*costliest`, s.after("", 0))
	})
}

type rude struct{}

func (rude) Close() {}

func (rude) Think(context.Context, sim.Senses) (sim.Action, error) {
	return sim.Action{}, errors.New("\x1b[2J\nboo")
}

func TestWhatACreatureWritesStaysText(t *testing.T) {
	watch(t, sim.Options{Guests: []*sim.Species{{Name: "rude\a", NewMind: func() sim.Mind { return rude{} }}}}, func(t *testing.T, s *terminal) {
		assert.Contains(t, s.after("", time.Second), "1.0 rude? #1: ?[2J boo")
	})
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &terminal{SimulationScreen: tcell.NewSimulationScreen("UTF-8")}
		assert.PanicsWithValue(t, "bug", func() {
			_, _ = screen.Run(t.Context(), s, sim.Options{}, gametick.Config{OnEngineTick: func(gametick.Report) { panic("bug") }})
		})
		assert.True(t, s.restored)
	})
}
