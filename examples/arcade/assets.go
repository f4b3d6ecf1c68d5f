package main

import (
	"encoding/binary"
	"image"
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
)

var (
	images = map[string]*ebiten.Image{
		"ship":   sprite(20, color.RGBA{110, 220, 255, 255}, func(x, y float64) bool { return 2*math.Abs(x) < y+1 }),
		"hunter": sprite(18, color.RGBA{255, 90, 110, 255}, func(x, y float64) bool { return math.Abs(x)+math.Abs(y) < 1 }),
		"rock":   sprite(26, color.RGBA{150, 140, 130, 255}, isRound),
		"shot":   sprite(6, color.RGBA{255, 240, 130, 255}, isRound),
		"spark":  sprite(3, color.RGBA{255, 170, 60, 255}, isRound),
	}
	sounds = map[string]*sound{"shot": beep(880, 0.06), "boom": beep(90, 0.3)}
)

func isRound(x, y float64) bool { return math.Hypot(x, y) < 1 }

// sprite paints a shape whose coordinates go from -1 to 1.
func sprite(size int, c color.Color, inside func(x, y float64) bool) *ebiten.Image {
	pixels := image.NewRGBA(image.Rect(0, 0, size, size))
	for i := range size * size {
		if x, y := i%size, i/size; inside(float64(2*x+1)/float64(size)-1, float64(2*y+1)/float64(size)-1) {
			pixels.Set(x, y, c)
		}
	}
	return ebiten.NewImageFromImage(pixels)
}

const sampleRate = 44_100

// A sound is 16-bit stereo.
type sound struct{ samples []byte }

// beep returns a tone that fades.
func beep(hertz, seconds float64) *sound {
	s := &sound{}
	for t := 0.0; t < seconds; t += 1.0 / sampleRate {
		level := uint16(int16(6000 * (1 - t/seconds) * math.Sin(2*math.Pi*hertz*t)))
		s.samples = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(s.samples, level), level)
	}
	return s
}
