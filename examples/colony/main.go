// Command colony shows gametick inside Ebitengine: thousands of units find their
// paths while frames and motion go on. The keys are listed in its window.
package main

import (
	"errors"
	"flag"
	"image"
	"log"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/colony/sim"
)

const (
	budget   = 8 * time.Millisecond // of each frame, for the simulation
	maxUnits = 100_000
)

type game struct {
	colony   *sim.Colony
	selected map[int]bool
	dragFrom image.Point
	inOneGo  bool
	view
}

func main() {
	units := flag.Int("units", 4000, "how many units there are")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if *units < 1 || *units > maxUnits {
		log.Fatalf("-units is %d; it must be from 1 to %d", *units, maxUnits)
	}
	colony, err := sim.New(1, *units, gametick.Config{Pacing: gametick.Smooth})
	if err != nil {
		log.Fatal(err)
	}
	ebiten.SetWindowTitle("gametick colony")
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetTPS(ebiten.SyncWithFPS) // one Update for each Draw; the loop keeps the game's time
	if err := errors.Join(ebiten.RunGame(&game{colony: colony}), colony.Close()); err != nil {
		log.Fatal(err)
	}
}

func (g *game) Update() error {
	if err := g.readInput(); err != nil { // it posts, and never touches the world
		return err
	}
	return g.colony.Poll(budget)
}

func (g *game) Draw(screen *ebiten.Image) {
	f := g.colony.Frame()
	g.drawUnits(screen, f.Prev, f.Cur, float32(f.Alpha))
	g.drawPanel(screen)
}

func (g *game) Layout(int, int) (int, int) { return screenWidth, screenHeight }

func (g *game) readInput() error {
	c, pressed := g.colony, inpututil.IsKeyJustPressed
	if inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) {
		g.dragFrom = image.Pt(ebiten.CursorPosition())
	}
	if inpututil.IsMouseButtonJustReleased(ebiten.MouseButtonLeft) {
		if err := g.release(); err != nil {
			return err
		}
	}
	switch {
	case pressed(ebiten.KeyEscape):
		return ebiten.Termination
	case pressed(ebiten.KeySpace) && c.Paused():
		c.Resume()
	case pressed(ebiten.KeySpace):
		c.Pause()
	case pressed(ebiten.KeyUp):
		return c.SetSpeed(min(c.Speed()*2, 8))
	case pressed(ebiten.KeyDown):
		return c.SetSpeed(max(c.Speed()/2, 0.25))
	case pressed(ebiten.KeyO):
		g.inOneGo = !g.inOneGo
	case pressed(ebiten.KeyA):
		var orders []sim.Order
		for i, u := range c.Latest() {
			orders = append(orders, sim.Order{Unit: i, To: image.Pt((u.Pos.X+sim.Width/2)%sim.Width, sim.Height-1-u.Pos.Y)})
		}
		return g.command(orders)
	}
	return nil
}

func (g *game) dragged() image.Rectangle {
	return image.Rectangle{g.dragFrom, image.Pt(ebiten.CursorPosition())}.Canon()
}

// release ends a drag, which selects, or a click, which sends the selected units there in a block.
func (g *game) release() error {
	box := g.dragged()
	click := box.Dx()+box.Dy() < 2*cellSize
	if !click {
		g.selected = map[int]bool{}
	}
	var orders []sim.Order
	for i, u := range g.colony.Frame().Cur {
		if n := len(orders); click && g.selected[i] {
			orders = append(orders, sim.Order{Unit: i, To: box.Min.Div(cellSize).Add(image.Pt((n+6)%13-6, (n/13+6)%13-6))})
		} else if !click && u.Pos.Mul(cellSize).In(box) {
			g.selected[i] = true
		}
	}
	return g.command(orders)
}

func (g *game) command(orders []sim.Order) error {
	err := g.colony.Command(orders, g.inOneGo)
	if errors.Is(err, gametick.ErrInboxFull) { // thousands of clicks in one pause are no reason to quit
		log.Print("the order is refused: ", err)
		return nil
	}
	return err
}
