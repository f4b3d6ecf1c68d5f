package main

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"slices"
	"strings"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/gametick/gametick/examples/colony/sim"
)

const (
	cellSize                  = 4
	panelTop, panelHeight     = sim.Height * cellSize, 132
	screenWidth, screenHeight = sim.Width * cellSize, panelTop + panelHeight
	shownFrames               = 440 // one pixel each in the graph, and one pixel a millisecond
)

var (
	ground = color.RGBA{0x14, 0x1c, 0x24, 0xff}
	stone  = color.RGBA{0x4a, 0x56, 0x64, 0xff}
	green  = color.RGBA{0x5c, 0xc8, 0x7c, 0xff}
	blue   = color.RGBA{0x58, 0xa8, 0xff, 0xff}
	yellow = color.RGBA{0xff, 0xd8, 0x4c, 0xff}
	white  = color.RGBA{0xff, 0xff, 0xff, 0xff}
	red    = color.RGBA{0xff, 0x50, 0x48, 0xff}

	// By player: a unit that strolls, and one that has an order.
	liveries = [players][2]color.RGBA{{green, blue}, {{0xe8, 0x8c, 0x48, 0xff}, {0xf0, 0x70, 0xd0, 0xff}}}

	seekBar = image.Rect(0, panelTop, screenWidth, panelTop+14)
)

// A view is what drawing keeps between frames.
type view struct {
	walls         *ebiten.Image
	stopped       error // what the last Poll returned
	lastFrame     time.Time
	lastFrameTime time.Duration
	frameTimes    []time.Duration
	vertices      []ebiten.Vertex
	indices       []uint32
	white         *ebiten.Image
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
	ahead := g.colony.Ahead()
	if len(ahead) != len(cur) { // a seek or a join is under way
		ahead = cur
	}
	for _, u := range ahead {
		if u.Ordered && u.Pos != u.Goal && g.owns(u) {
			g.box(float32(u.Goal.X*cellSize+1), float32(u.Goal.Y*cellSize+1), 1, 1, white)
		}
	}
	for i, u := range cur {
		paint := liveries[u.Player&1][0]
		if g.selected[i] {
			paint = yellow
		} else if ahead[i].Ordered {
			paint = liveries[u.Player&1][1]
		}
		g.box(blend(prev[i].Pos.X, u.Pos.X), blend(prev[i].Pos.Y, u.Pos.Y), cellSize-1, cellSize-1, paint)
	}
	g.flush(screen)
	if box := g.dragged(); ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft) && !g.onSeekBar() {
		vector.StrokeRect(screen, float32(box.Min.X), float32(box.Min.Y), float32(box.Dx()), float32(box.Dy()), 1, yellow, false)
	}
}

func drawWalls(m *sim.Map) *ebiten.Image {
	picture := image.NewRGBA(image.Rect(0, 0, screenWidth, panelTop))
	for y := range panelTop {
		for x := range screenWidth {
			picture.SetRGBA(x, y, ground)
			if m.Wall(image.Pt(x, y).Div(cellSize)) {
				picture.SetRGBA(x, y, stone)
			}
		}
	}
	return ebiten.NewImageFromImage(picture)
}

func (g *game) drawPanel(screen *ebiten.Image) {
	now := time.Now()
	g.lastFrame, g.lastFrameTime = now, now.Sub(cmp.Or(g.lastFrame, now))
	g.frameTimes = append(g.frameTimes[max(0, len(g.frameTimes)+1-shownFrames):], g.lastFrameTime)
	for i, d := range g.frameTimes {
		height, paint := min(float32(d.Seconds()*1000), 100), green
		if d > 50*time.Millisecond {
			paint = red
		}
		g.box(float32(screenWidth-len(g.frameTimes)+i), screenHeight-height, 1, height, paint)
	}
	keys, tick := "F5: save   F9: load   R: rewind 5 s", g.colony.LatestTick()
	if g.shared {
		_, next, upcoming := g.colony.Upcoming()
		keys = fmt.Sprintf("F5: save   an order now is for game tick %d", next+int64(len(upcoming))-1)
	}
	if g.replaying {
		first, last := g.colony.Span()
		g.box(0, panelTop, screenWidth, float32(seekBar.Dy()), stone)
		g.box(0, panelTop, screenWidth*float32(tick-first)/float32(max(1, last-first)), float32(seekBar.Dy()), blue)
		keys = "click or drag the bar: seek   R: back 5 s   T: take over   F5: save"
	}
	g.flush(screen)

	mode, speed := "spread over spare time", fmt.Sprintf("x%g, delivered x%.2f", g.colony.Speed(), g.colony.Stats().Speed)
	if g.inOneGo {
		mode = "IN ONE GO"
	}
	space := "hold the world"
	switch {
	case g.colony.Paused():
		space = "go on (PAUSED)"
	case g.replaying:
		space = "pause"
	case g.colony.Held():
		space = "release the world (HELD)"
	}
	sorted := slices.Sorted(slices.Values(g.frameTimes))
	ebitenutil.DebugPrintAt(screen, fmt.Sprintf(`drag: select (%d)   click: order   A: everybody across the map
space: %s   up, down: speed (%s)
O: searches are %s
%s
game tick %d; last %d frames: median %d ms, longest %d ms
%s`,
		len(g.selected), space, speed, mode, keys, tick, len(sorted), sorted[len(sorted)/2].Milliseconds(), slices.Max(sorted).Milliseconds(), g.status()), 8, seekBar.Max.Y+2)
}

// status says what the game is waiting for, and the latest news.
func (g *game) status() (text string) {
	switch awaited := g.colony.Awaited(); {
	case g.colony.Seeking():
		text = "catching up..."
	case g.stopped != nil:
		text = g.stopped.Error()
	case len(awaited) > 0 && g.colony.Frame().Alpha == 1:
		text = fmt.Sprint("waiting for player ", awaited[0]+1)
	case g.replaying && g.colony.Frame().Alpha == 1 && !g.colony.Paused():
		text = "waiting for the host"
	}
	if news := g.news.Load(); news != nil {
		text += "\n" + strings.ReplaceAll(*news, "\n", " ")
	}
	return text
}
