package main

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/gametick/gametick/examples/colony/sim"
)

const (
	cellSize                  = 4
	panelTop, panelHeight     = sim.Height * cellSize, 100
	screenWidth, screenHeight = sim.Width * cellSize, panelTop + panelHeight
	keptFrames                = 480 // one pixel each in the graph, and one pixel a millisecond
)

var (
	ground = color.RGBA{0x14, 0x1c, 0x24, 0xff}
	stone  = color.RGBA{0x4a, 0x56, 0x64, 0xff}
	green  = color.RGBA{0x5c, 0xc8, 0x7c, 0xff}
	blue   = color.RGBA{0x58, 0xa8, 0xff, 0xff}
	yellow = color.RGBA{0xff, 0xd8, 0x4c, 0xff}
	red    = color.RGBA{0xff, 0x50, 0x48, 0xff}
)

// A view is what drawing keeps between frames.
type view struct {
	walls      *ebiten.Image
	lastFrame  time.Time
	frameTimes []time.Duration
	vertices   []ebiten.Vertex
	indices    []uint32
	white      *ebiten.Image
}

// box adds a rectangle to the batch that flush draws.
func (v *view) box(x, y, width, height float32, c color.RGBA) {
	n := uint32(len(v.vertices))
	v.indices = append(v.indices, n, n+1, n+2, n+1, n+2, n+3)
	for _, corner := range [4][2]float32{{x, y}, {x + width, y}, {x, y + height}, {x + width, y + height}} {
		v.vertices = append(v.vertices, ebiten.Vertex{
			DstX: corner[0], DstY: corner[1], SrcX: 1, SrcY: 1,
			ColorR: float32(c.R) / 255, ColorG: float32(c.G) / 255, ColorB: float32(c.B) / 255, ColorA: 1,
		})
	}
}

func (v *view) flush(screen *ebiten.Image) {
	screen.DrawTriangles32(v.vertices, v.indices, v.white, nil)
	v.vertices, v.indices = v.vertices[:0], v.indices[:0]
}

func (g *game) drawUnits(screen *ebiten.Image, prev, cur []sim.Unit, alpha float32) {
	if g.walls == nil {
		g.walls, g.white = drawWalls(g.colony.Map), ebiten.NewImage(3, 3)
		g.white.Fill(color.White)
	}
	screen.DrawImage(g.walls, nil)
	blend := func(from, to int) float32 { return (float32(from) + float32(to-from)*alpha) * cellSize }
	for i, u := range cur {
		paint := green
		if g.selected[i] {
			paint = yellow
		} else if u.Ordered {
			paint = blue
		}
		g.box(blend(prev[i].Pos.X, u.Pos.X), blend(prev[i].Pos.Y, u.Pos.Y), cellSize-1, cellSize-1, paint)
	}
	g.flush(screen)
	if box := g.dragged(); ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft) {
		vector.StrokeRect(screen, float32(box.Min.X), float32(box.Min.Y), float32(box.Dx()), float32(box.Dy()), 1, yellow, false)
	}
}

func drawWalls(m *sim.Map) *ebiten.Image {
	picture := image.NewRGBA(image.Rect(0, 0, screenWidth, panelTop))
	for y := range panelTop {
		for x := range screenWidth {
			if picture.SetRGBA(x, y, ground); m.Wall(image.Pt(x, y).Div(cellSize)) {
				picture.SetRGBA(x, y, stone)
			}
		}
	}
	return ebiten.NewImageFromImage(picture)
}

func (g *game) drawPanel(screen *ebiten.Image) {
	now := time.Now()
	g.frameTimes = append(g.frameTimes[max(0, len(g.frameTimes)+1-keptFrames):], now.Sub(cmp.Or(g.lastFrame, now)))
	g.lastFrame = now
	for i, d := range g.frameTimes {
		height, paint := min(float32(d.Seconds()*1000), panelHeight), green
		if d > 50*time.Millisecond {
			paint = red
		}
		g.box(float32(screenWidth-len(g.frameTimes)+i), screenHeight-height, 1, height, paint)
	}
	g.flush(screen)

	mode, speed := "spread over spare time", fmt.Sprintf("x%g, delivered x%.2f", g.colony.Speed(), g.colony.Stats().Speed)
	if g.inOneGo {
		mode = "IN ONE GO"
	}
	if g.colony.Paused() {
		speed = "paused"
	}
	sorted := slices.Sorted(slices.Values(g.frameTimes))
	ebitenutil.DebugPrintAt(screen, fmt.Sprintf(`drag: select (%d)   click: order   A: everybody across the map
space: pause   up, down: speed (%s)
O: searches are %s

last %d frames: median %d ms, longest %d ms`,
		len(g.selected), speed, mode, len(sorted), sorted[len(sorted)/2].Milliseconds(), slices.Max(sorted).Milliseconds()), 8, panelTop+8)
}
