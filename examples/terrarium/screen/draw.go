package screen

import (
	"fmt"
	"image"
	"math"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/sim"
)

const (
	panelWidth = 33
	barWidth   = 20 // for one window; an overrun reaches further
)

func colour(c tcell.Color) tcell.Style { return tcell.StyleDefault.Foreground(c) }

// A paint is one kind of time in a bar. Each has its own rune, for terminals without colour.
type paint struct {
	name  string
	rune  string
	style tcell.Style
}

var (
	framePaint    = paint{"frame", "▌", colour(tcell.ColorWhite)}
	creaturePaint = paint{"creatures", "█", colour(tcell.ColorDodgerBlue)}
	taskPaint     = paint{"tasks", "▒", colour(tcell.ColorGold)}
	drainPaint    = paint{"drain", "▓", colour(tcell.ColorRed)}
	idlePaint     = paint{"idle", "·", colour(tcell.ColorGray)}
)

func (v *view) draw(f gametick.Frame[*sim.World]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.restored {
		return
	}
	v.screen.Clear()
	width, height := v.screen.Size()
	left := 0 // of the panel; in a narrow window it takes all the room
	if width >= panelWidth+10 {
		left = width - panelWidth
		v.drawField(f, image.Pt(left-1, height-shownFaults))
	}
	v.drawPanel(f, left)
	for i, text := range v.faults {
		v.screen.PutStrStyled(0, max(height-shownFaults, panelHeight)+i, text, colour(tcell.ColorRed))
	}
	v.screen.Show()
}

// drawField scales the field to size, and puts each animal between where it was and where it is.
func (v *view) drawField(f gametick.Frame[*sim.World], size image.Point) {
	field := f.Cur.Field.Size()
	for y := range size.Y {
		for x := range size.X {
			height := f.Cur.Plant(image.Pt(x*field.X/size.X, y*field.Y/size.Y))
			v.screen.SetContent(x, y, []rune(`  .,"`)[height], nil, colour(tcell.ColorGreen))
		}
	}
	blend := func(from, to, cells, room int) int {
		return int((float64(from) + float64(to-from)*f.Alpha + 0.5) * float64(room) / float64(cells))
	}
	for _, a := range f.Cur.Animals {
		from := a.Pos
		if was := f.Prev.Animal(a.ID); was != nil {
			from = was.Pos
		}
		look, style := 'o', colour(tcell.ColorWhite)
		if a.Species == sim.Fox {
			look, style = 'X', colour(tcell.ColorOrangeRed)
		} else if a.Species != sim.Rabbit {
			look, style = '@', colour(tcell.ColorFuchsia)
		}
		v.screen.SetContent(blend(from.X, a.Pos.X, field.X, size.X), blend(from.Y, a.Pos.Y, field.Y, size.Y), look, nil, style.Bold(true))
	}
}

const panelHeight = 21

func (v *view) drawPanel(f gametick.Frame[*sim.World], left int) {
	y := 0
	line := func(format string, args ...any) { v.screen.PutStr(left, y, fmt.Sprintf(format, args...)); y++ }
	state := fmt.Sprintf("x%g", v.world.Speed())
	if v.world.Paused() {
		state = "paused"
	}
	line("tick %v  %s", f.Tick, state)
	line("space pause  n step  + - speed")
	line("] [ extra load: %d%%   q quit", 100*v.world.Busywork()/sim.Period)
	line("x spike  f slow frames: %v", v.slowFirst.Load())
	line("add: s slow c crashing e endless")
	for engine, r := range v.reports {
		v.drawBar(left, y, engine, r, engine == f.Tick.Engine)
		y++
	}
	x := left
	for _, p := range []paint{framePaint, creaturePaint, taskPaint, drainPaint, idlePaint} {
		if x+1+len(p.name) > left+panelWidth {
			x, y = left, y+1
		}
		v.screen.PutStrStyled(x, y, p.rune+p.name, p.style)
		x += len(p.name) + 2
	}
	c, s := f.Cur.Census(), v.world.Stats()
	v.screen.PutStr(x, y, fmt.Sprintf(` " %d plants`, c.Plants))
	y++
	line("o %d herbivores  X %d carnivores", c.Herbivores, c.Carnivores)
	line("load %.0f%%  work %v  late %v", 100*s.Load, s.Work.P50.Round(time.Millisecond), s.Late.P99.Round(time.Millisecond))
	line("skipped %d  lost %v  faults %d", s.Skipped, s.Lost.Round(10*time.Millisecond), s.Faults)
	line("costliest: #%d; task %s", s.Costliest.Creature, s.Costliest.Task)
}

func (v *view) drawBar(x, y, engine int, r *gametick.Report, current bool) {
	v.screen.PutStrStyled(x, y, fmt.Sprint(engine), tcell.StyleDefault.Reverse(current))
	x += 2
	if r == nil {
		v.screen.PutStrStyled(x, y, "skipped", idlePaint.style)
		return
	}
	window := float64(sim.Period/sim.EngineTicks) / min(v.world.Speed(), maxSpeed)
	v.screen.PutStrStyled(x, y, strings.Repeat(idlePaint.rune, barWidth), idlePaint.style)
	fill := func(p paint, d float64) {
		cells := int(min(math.Ceil(barWidth*d/window), panelWidth))
		v.screen.PutStrStyled(x, y, strings.Repeat(p.rune, cells), p.style)
		x += cells
	}
	fill(framePaint, float64(max(1, r.RenderTime)))
	if engine == sim.EngineTicks-1 {
		fill(drainPaint, float64(r.WorkTime))
	} else if pieces := float64(r.Turns + r.Steps); pieces > 0 { // a Report has one work time, shared out here by count
		fill(creaturePaint, float64(r.WorkTime)*float64(r.Turns)/pieces)
		fill(taskPaint, float64(r.WorkTime)*float64(r.Steps)/pieces)
	}
}
