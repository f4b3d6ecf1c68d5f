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

func (c *canvas) rect(x, y, w, h float64, colour string) {
	fmt.Fprintf(&c.Buffer, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, w, h, colour)
}

func (c *canvas) text(x, y float64, style, text string) {
	fmt.Fprintf(&c.Buffer, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, style, text)
}

// draw shows the first second after the warm-up, with the panels side by side.
func draw(panels []panel) []byte {
	width, bottom := labelWidth+len(panels)*(laneWidth+gutter), float64(top+len(loops)*rowHeight)
	var c canvas
	fmt.Fprintf(&c.Buffer, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %.0f" font-family="sans-serif" font-size="13" fill="%s">`+"\n",
		width, bottom+50, frameColour)
	c.rect(0, 0, float64(width), bottom+50, "#ffffff")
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
	for i, key := range []struct {
		name, colour string
		w, h         float64
	}{{"frame", frameColour, 1.5, 16}, {"creatures", workColours[creatureWork], 16, 12}, {"tasks", workColours[taskWork], 16, 12}, {"drain", drainColour, 16, 4}} {
		x := float64(labelWidth + i*110)
		c.rect(x+16-key.w, bottom+31-key.h/2, key.w, key.h, key.colour)
		c.text(x+22, bottom+36, "", key.name)
	}
	c.WriteString("</svg>\n")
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
			if c.rect(from, y+6, to-from, laneHeight, workColours[sp.kind]); sp.drained {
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
