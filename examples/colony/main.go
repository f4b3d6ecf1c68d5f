// Command colony shows gametick inside Ebitengine: thousands of units find their
// paths while frames and motion go on. It can be saved, rewound, replayed, watched and
// played by two. The keys are listed in its window.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/gametick/gametick/examples/colony/sim"
	"github.com/gametick/gametick/examples/link"
	"github.com/gametick/gametick/match"
)

type game struct {
	colony    *sim.Colony
	host      *link.Host // nil unless it is one
	saveFile  string
	replaying bool
	shared    bool // it is played in lockstep, and cannot go back

	interrupted context.Context // Ctrl-C or SIGTERM ends the game as Escape does

	// Other goroutines set these.
	self      atomic.Int32 // the player
	news      atomic.Pointer[string]
	connected sync.WaitGroup
	reports   sync.WaitGroup

	controls
	view
}

func main() {
	o, err := readFlags()
	if err != nil {
		log.Fatal(err)
	}
	g := &game{saveFile: o.save, replaying: o.watch != "" || o.replay != "", shared: o.host != "" || o.join != ""}
	var stop func()
	g.interrupted, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(g.interrupted, stop) // a second one ends the program at once
	ctx, disconnect := context.WithCancel(context.Background())
	if err := g.start(ctx, o); err != nil {
		log.Fatal(err)
	}
	ebiten.SetWindowTitle("gametick colony")
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetTPS(ebiten.SyncWithFPS) // one Update for each Draw; the loop keeps the game's time
	err = errors.Join(ebiten.RunGame(g), g.colony.Close())
	if g.host != nil {
		g.host.Wait()
	}
	disconnect()
	g.connected.Wait()
	g.reports.Wait()
	if err != nil {
		log.Fatal(err)
	}
}

func (g *game) Update() error {
	if err := g.readInput(); err != nil { // it sends, and never touches the world
		return err
	}
	return g.handle(g.colony.Poll(sim.Budget(g.lastFrameTime)))
}

func (g *game) Draw(screen *ebiten.Image) {
	f := g.colony.Frame()
	g.drawUnits(screen, f.Prev, f.Cur, float32(f.Alpha))
	g.drawPanel(screen)
}

func (g *game) Layout(int, int) (int, int) { return screenWidth, screenHeight }

// handle shows what has stopped the match, and keeps the window open: a replay can go
// back, and a player whose world differs gets the host's.
func (g *game) handle(err error) error {
	var desync *match.DesyncError
	g.stopped = err
	if errors.As(err, &desync) && g.host != nil {
		g.host.Kick(desync.Peer, err)
	}
	if desync != nil || g.replaying {
		return nil
	}
	return err
}

// tell puts a line on the screen for a few seconds.
func (g *game) tell(news string) {
	g.news.Store(&news)
	time.AfterFunc(6*time.Second, func() { g.news.CompareAndSwap(&news, nil) })
}

// report waits for a result beside the game, and shows it. A failure is logged too, since
// the window may be gone.
func (g *game) report(success string, result func() error) {
	g.reports.Go(func() {
		switch err := result(); {
		case errors.Is(err, context.Canceled): // a later seek has replaced it
		case err != nil:
			log.Printf("%q", err)
			g.tell("FAILED: " + err.Error())
		case success != "":
			g.tell(success)
		}
	})
}
