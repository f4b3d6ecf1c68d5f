// Package screen shows a terrarium in a terminal, and lets keys steer its loop.
package screen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/sim"
)

const (
	loadStep, maxLoad  = sim.Period / 5, 3 * sim.Period
	minSpeed, maxSpeed = 0.25, 16
	slowFrame          = 120 * time.Millisecond
	shownFaults        = 3
	frameInterval      = 50 * time.Millisecond
	spike              = time.Second
)

// ErrNoTerminal is wrapped if the screen cannot be opened. Nothing has been read or played then.
var ErrNoTerminal = errors.New("there is no terminal")

// A view is drawn by the loop's Render.
type view struct {
	screen    tcell.Screen
	world     *sim.Terrarium
	slowFirst atomic.Bool
	reports   [sim.EngineTicks]*gametick.Report // the latest of each engine tick; nil if it was skipped

	mu       sync.Mutex
	faults   []string
	restored bool
}

// Run plays a terrarium on s, until ctx ends or the user quits. It sets Render and
// FrameInterval. However Run ends, even by a panic, it gives the terminal back.
// A Ctrl-C while the last game tick is being finished ends the program.
func Run(ctx context.Context, s tcell.Screen, o sim.Options, cfg gametick.Config) (*sim.World, error) {
	v, onFault, onEngineTick := &view{screen: s}, o.OnFault, cfg.OnEngineTick
	o.Render, cfg.FrameInterval = v.render, frameInterval
	o.OnFault = func(species string, f gametick.Fault) {
		v.note(sim.Describe(species, f))
		if onFault != nil {
			onFault(species, f)
		}
	}
	cfg.OnEngineTick = func(r gametick.Report) {
		v.report(r)
		if onEngineTick != nil {
			onEngineTick(r)
		}
	}
	err := s.Init()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoTerminal, err)
	}
	v.world, err = sim.New(o, cfg)
	if err != nil {
		v.restore()
		return nil, err
	}
	defer context.AfterFunc(ctx, v.restore)() // at once, because a second signal kills
	ctx, quit := context.WithCancel(ctx)
	var keys sync.WaitGroup
	defer keys.Wait()
	defer v.restore()
	keys.Go(func() {
		defer quit()
		defer v.restore()
		v.listen(ctx, quit)
	})
	return v.world.Play(ctx)
}

func (v *view) restore() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.restored {
		v.restored = true
		v.screen.Fini()
	}
}

// listen returns when the screen is gone.
func (v *view) listen(ctx context.Context, quit func()) {
	for {
		switch event := v.screen.PollEvent().(type) {
		case nil, *tcell.EventError:
			return
		case *tcell.EventResize:
			v.screen.Sync()
		case *tcell.EventKey:
			switch key := event.Key(); {
			case key == tcell.KeyCtrlC && ctx.Err() != nil:
				v.restore()
				os.Exit(130)
			case key == tcell.KeyCtrlC || key == tcell.KeyEscape || event.Rune() == 'q':
				quit()
			default:
				if err := v.press(event.Rune()); err != nil {
					v.note(err.Error())
				}
			}
		}
	}
}

// press uses only methods that are safe from any goroutine.
func (v *view) press(key rune) error {
	switch w := v.world; key {
	case ' ':
		if w.Paused() {
			w.Resume()
		} else {
			w.Pause()
		}
	case 'n':
		if !w.Paused() {
			w.Pause()
		}
		w.Step()
	case '+', '=':
		return w.SetSpeed(min(w.Speed()*2, maxSpeed))
	case '-':
		return w.SetSpeed(max(min(w.Speed()/2, maxSpeed), minSpeed))
	case ']':
		w.SetBusywork(min(w.Busywork()+loadStep, maxLoad))
	case '[':
		w.SetBusywork(w.Busywork() - loadStep)
	case 'x':
		w.Spike(spike)
	case 'f':
		v.slowFirst.Store(!v.slowFirst.Load())
	case 's':
		return w.Release(sim.Slow)
	case 'c':
		return w.Release(sim.Crashing)
	case 'e':
		return w.Release(sim.Endless)
	}
	return nil
}

func (v *view) render(f gametick.Frame[*sim.World]) {
	v.draw(f)
	if f.Tick.Engine == 0 && v.slowFirst.Load() {
		time.Sleep(slowFrame)
	}
}

func (v *view) report(r gametick.Report) {
	clear(v.reports[r.Tick.Engine-r.Skipped : r.Tick.Engine])
	v.reports[r.Tick.Engine] = &r
}

func (v *view) note(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = append(v.faults[max(0, len(v.faults)+1-shownFaults):], text)
}
