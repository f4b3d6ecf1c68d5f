// Command bench measures gametick against other loops on the real clock, and
// draws their timelines. Run it on an otherwise idle machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// loads are in percent of a game tick.
var loads = []int{0, 80, 150}

func main() {
	ticks := flag.Int("ticks", 10, "game ticks to measure in each run, at least 2")
	svg := flag.String("svg", "timeline.svg", "where to write the timelines; spike.svg goes beside them")
	only := flag.String("only", "", "run one part: spike, frames, jitter or idle")
	flag.Parse()
	b := bench{out: os.Stdout, progress: os.Stderr, spend: spin, ticks: *ticks, svg: *svg, idleLoops: 2000}
	if err := b.run(*only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	out, progress io.Writer
	spend         func(time.Duration)
	ticks         int
	svg           string
	idleLoops     int
}

func (b *bench) run(only string) error {
	if !slices.Contains([]string{"", "spike", "frames", "jitter", "idle"}, only) {
		return fmt.Errorf("-only is %q; it must be spike, frames, jitter or idle", only)
	}
	if b.ticks < drawnTicks {
		return fmt.Errorf("-ticks is %d; it must be at least %d", b.ticks, drawnTicks)
	}
	part := func(name string, measure func() error) error {
		if only == "" || only == name {
			return measure()
		}
		return nil
	}
	return errors.Join(part("spike", b.spike), part("frames", b.frames), part("jitter", b.jitter), part("idle", b.idle))
}

// frames plays every load through every loop.
func (b *bench) frames() error {
	rows := []string{"load\tloop\tframes/s\tworst gap\tlate frames\tdrift/game tick\tCPU"}
	var panels []panel
	for _, percent := range loads {
		p := panel{title: fmt.Sprintf("%d%% load", percent)}
		for _, l := range loops {
			b.say("%d of %d: %s at %d%% load", len(rows), len(loads)*len(loops), l.name, percent)
			s := newScene(percent, warmUp+b.ticks, b.spend)
			if err := l.play(s); err != nil {
				return err
			}
			r := s.result()
			rows = append(rows, fmt.Sprintf("%d%%\t%s\t%.1f\t%.1f ms\t%.0f%%\t%+.1f ms\t%.1f%%",
				percent, l.name, r.framesPerSecond, millis(r.worstGap), 100*r.lateShare, millis(r.drift), 100*r.cpu))
			p.scenes = append(p.scenes, s)
		}
		if percent > 0 {
			panels = append(panels, p)
		}
	}
	b.say("drawing %s", b.svg)
	return errors.Join(b.table(rows), os.WriteFile(b.svg, draw(panels), 0o644))
}

func (b *bench) say(format string, args ...any) { _, _ = fmt.Fprintf(b.progress, format+"\n", args...) }

func (b *bench) table(rows []string) error {
	w := tabwriter.NewWriter(b.out, 0, 0, 3, ' ', 0)
	_, err := fmt.Fprintf(w, "\n%s\n\n", strings.Join(rows, "\n"))
	return errors.Join(err, w.Flush())
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
