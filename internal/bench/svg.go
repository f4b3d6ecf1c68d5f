package main

import (
	"bytes"
	"fmt"
	"time"
)

const (
	drawnTicks = 2
	drawn      = drawnTicks * period

	labelWidth, laneWidth, gutter = 144, 380, 76
	top, rowHeight, laneHeight    = 34, 34, 16

	frameColour, drainColour = "#1b1f24", "#d1242f"
)

var workColours = [...]string{creatureWork: "#4c9be8", taskWork: "#f0b232"}

// A panel is one load, with a scene for each of the loops.
type panel struct {
	title  string
	scenes []*scene
}

type canvas struct{ bytes.Buffer }

func newCanvas(width, height float64) *canvas {
	c := &canvas{}
	fmt.Fprintf(&c.Buffer, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="sans-serif" font-size="13" fill="%s">`+"\n",
		width, height, frameColour)
	c.rect(0, 0, width, height, "#ffffff")
	return c
}

func (c *canvas) rect(x, y, w, h float64, colour string) {
	fmt.Fprintf(&c.Buffer, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, w, h, colour)
}

func (c *canvas) text(x, y float64, style, text string) {
	fmt.Fprintf(&c.Buffer, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, style, text)
}

// draw shows the first second after the warm-up, with the panels side by side.
func draw(panels []panel) []byte {
	width, bottom := labelWidth+len(panels)*(laneWidth+gutter), float64(top+len(loops)*rowHeight)
	c := newCanvas(float64(width), bottom+50)
	for row, l := range loops {
		c.text(8, float64(top+row*rowHeight+19), "", l.name)
	}
	for i, p := range panels {
		left := float64(labelWidth + i*(laneWidth+gutter))
		c.text(left, 20, `font-weight="bold"`, p.title)
		c.text(left+laneWidth+gutter-14, 20, `text-anchor="end"`, "worst gap")
		for row, s := range p.scenes {
			c.lane(left, float64(top+row*rowHeight), s)
		}
		for n, anchor := range []string{"start", "middle", "end"} {
			c.text(left+float64(n*laneWidth/2), bottom+10, `font-size="11" text-anchor="`+anchor+`"`, fmt.Sprint(drawn*time.Duration(n)/2))
		}
	}
	c.legend(bottom, 110, []key{{"frame", frameColour, 1.5, 16}, {"creatures", workColours[creatureWork], 16, 12}, {"tasks", workColours[taskWork], 16, 12}, {"drain", drainColour, 16, 4}})
	return c.Bytes()
}

func (c *canvas) lane(left, y float64, s *scene) {
	origin := s.starts[warmUp]
	x := func(at time.Duration) float64 {
		return left + laneWidth*float64(min(max(0, at-origin), drawn))/float64(drawn)
	}
	c.rect(left, y+6, laneWidth, laneHeight, "#eef1f4")
	for _, sp := range joined(s.spans) {
		if from, to := x(sp.from), x(sp.to); to > from {
			c.rect(from, y+6, to-from, laneHeight, workColours[sp.kind])
			if sp.drained {
				c.rect(from, y+6+laneHeight, to-from, 4, drainColour)
			}
		}
	}
	for _, at := range s.frames {
		if at >= origin && at <= origin+drawn+window/10 {
			c.rect(x(at)-0.75, y, 1.5, laneHeight+6, frameColour)
		}
	}
	c.text(left+laneWidth+gutter-14, y+19, `text-anchor="end"`, fmt.Sprintf("%.0f ms", millis(s.result().worstGap)))
}

// joined merges spans that are alike and too close to be told apart.
func joined(spans []span) (all []span) {
	for _, sp := range spans {
		if n := len(all) - 1; n >= 0 && all[n].kind == sp.kind && all[n].drained == sp.drained && sp.from-all[n].to < time.Millisecond {
			all[n].to = sp.to
		} else {
			all = append(all, sp)
		}
	}
	return all
}

// drawSpike shows the first spike after the warm-up. Each frame is a bar, as high
// as the world has moved since the frame before.
func drawSpike(films []*film) []byte {
	const shown, width, row, normal = 5 * period, 680, 62, 16
	bottom := float64(top + len(films)*row)
	c := newCanvas(labelWidth+width+190, bottom+50)
	c.text(labelWidth+12, 20, `font-weight="bold"`, "One game tick of 1 s among game ticks of 300 ms")
	c.text(labelWidth+width+90, 20, `text-anchor="end"`, "no frame")
	c.text(labelWidth+width+180, 20, `text-anchor="end"`, "no motion")
	for i, f := range films {
		origin, base := f.ticks[spikeWarmUp+spikeEvery/2-1].from, float64(top+i*row+40)
		x := func(at time.Duration) float64 {
			return labelWidth + 12 + width*float64(min(max(0, at-origin), shown))/float64(shown)
		}
		c.text(8, base, "", spikeLoops[i].name)
		for _, work := range f.ticks {
			if from, to := x(work.from), x(work.to); to > from {
				c.rect(from, base+3, to-from-1, 6, workColours[creatureWork])
			}
		}
		for n, frame := range f.frames[1:] {
			moved := (frame.position - f.frames[n].position) * float64(period/window)
			if frame.at < origin || frame.at > origin+shown {
				continue
			} else if moved > 0 {
				c.rect(x(frame.at)-2, base-min(normal*moved, 40), 4, min(normal*moved, 40), frameColour)
			} else {
				c.rect(x(frame.at)-2, base-4, 4, 4, drainColour)
			}
		}
		gap, still := f.worst()
		c.text(labelWidth+width+90, base, `text-anchor="end"`, fmt.Sprintf("%.0f ms", millis(gap)))
		c.text(labelWidth+width+180, base, `text-anchor="end"`, fmt.Sprintf("%.0f ms", millis(still)))
	}
	c.text(labelWidth+12, bottom+6, `font-size="11"`, "0s")
	c.text(labelWidth+12+width, bottom+6, `font-size="11" text-anchor="end"`, shown.String())
	c.legend(bottom, 300, []key{{"a frame, as high as the world has moved", frameColour, 4, 16}, {"a frame in which nothing has moved", drainColour, 4, 4}, {"a game tick's work", workColours[creatureWork], 16, 6}})
	return c.Bytes()
}

type key struct {
	name, colour string
	w, h         float64
}

// legend ends the picture.
func (c *canvas) legend(bottom, spacing float64, keys []key) {
	for i, key := range keys {
		x := labelWidth + float64(i)*spacing
		c.rect(x+16-key.w, bottom+31-key.h/2, key.w, key.h, key.colour)
		c.text(x+22, bottom+36, "", key.name)
	}
	c.WriteString("</svg>\n")
}
