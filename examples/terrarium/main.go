// Command terrarium runs an ecosystem on gametick. In a terminal it draws the
// world beside the engine ticks; elsewhere it prints a line for each game tick.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/gdamore/tcell/v2"
	"golang.org/x/term"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/screen"
	"github.com/gametick/gametick/examples/terrarium/script"
	"github.com/gametick/gametick/examples/terrarium/sim"
)

// limits hold only where creatures can misbehave, since they let timing change the world.
var limits = gametick.Limits{Quantum: 5 * time.Millisecond, Timeout: time.Second}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a write then fails, and the run can save
	go func() {
		<-signals
		stop()
		for <-signals == syscall.SIGHUP { // a terminal that closes may send two
		}
		os.Exit(130) // whatever the game is doing
	}()
	var s tcell.Screen
	if term.IsTerminal(int(os.Stdout.Fd())) {
		s, _ = tcell.NewScreen() // a terminal that tcell cannot drive gets lines
	}
	stdout, stderr := &output{w: os.Stdout, interrupted: ctx.Done()}, &output{w: os.Stderr, interrupted: ctx.Done()}
	if err := run(ctx, os.Args[1:], s, stdout, stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		warn(stderr, "%v", err)
		os.Exit(1)
	}
}

// run draws on s, or prints lines if s is nil.
func run(ctx context.Context, args []string, s tcell.Screen, stdout, stderr io.Writer) error {
	var o sim.Options
	var cfg gametick.Config
	flags := flag.NewFlagSet("terrarium", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Uint64Var(&o.Seed, "seed", 1, "the same seed gives the same world")
	flags.IntVar(&o.Creatures, "creatures", 200, "animals to start with")
	flags.IntVar(&cfg.Workers, "workers", 0, "goroutines that run creatures")
	flags.Float64Var(&o.Speed, "speed", 1, "1 is real time, and inf never waits")
	ticks := flags.Uint64("ticks", 0, "stop after this number of game ticks of this run; 0 runs until interrupted")
	pacing := flags.String("pacing", "eager", "eager, classic or smooth")
	scripts := flags.String("scripts", "", "a folder in which each .lua file is a species")
	var f files
	flags.StringVar(&f.record, "record", "", "record the game in this `file`")
	flags.StringVar(&f.replay, "replay", "", "play the recording in this `file`")
	flags.StringVar(&f.save, "save", "", "save the game in this `file` when it stops")
	flags.StringVar(&f.load, "load", "", "go on from the save in this `file`")
	flags.StringVar(&o.Keep, "keep", "", "keep the game in this `folder`, and go on from there after a stop or a kill; it then carries -seed and -creatures")
	err := flags.Parse(args)
	if err != nil {
		return err
	}
	flags.Visit(func(given *flag.Flag) {
		if f.from() != "" && (given.Name == "seed" || given.Name == "creatures") {
			err = fmt.Errorf("-%s cannot be given, because %s carries it", given.Name, f.from())
		}
	})
	if err != nil {
		return err
	}
	if cfg.Pacing.UnmarshalText([]byte(*pacing)) != nil {
		return fmt.Errorf("-pacing is %q; it must be eager, classic or smooth", *pacing)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.Keep != "" && (f.from() != "" || f.record != "" && *scripts != "") {
		return errors.New("-keep goes with neither -load nor -replay, and not with both -record and -scripts")
	}
	if o.Speed == 0 {
		return errors.New("-speed is 0; it must be above 0")
	}
	if *scripts != "" {
		o.Guests, err = script.Load(*scripts)
		if err != nil {
			return err
		}
		cfg.Limits = limits
	}

	if o.Keep != "" { // a recovery needs the limits that the game had, which may have been on screen
		cfg.Limits = limits
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var played uint64
	cfg.OnEngineTick = func(r gametick.Report) {
		if r.Tick.Engine == sim.EngineTicks-1 {
			played++
			if played == *ticks {
				stop()
			}
		}
	}
	if err := f.open(&o); err != nil {
		return err
	}
	var world *sim.World
	if s != nil {
		world, err = draw(ctx, s, o, cfg, stderr)
	}
	if s == nil || errors.Is(err, screen.ErrNoTerminal) {
		world, err = printLines(ctx, o, cfg, stdout, stderr)
	}
	if err = f.close(world, err, stderr); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "hash %016x\n", world.Hash())
	return unlessReaderLeft(err)
}

// draw prints the last faults at the end, because the screen has room for little of them.
func draw(ctx context.Context, s tcell.Screen, o sim.Options, cfg gametick.Config, stderr io.Writer) (*sim.World, error) {
	var faults []string
	cfg.Limits = limits
	o.OnFault = func(species string, f gametick.Fault) {
		faults = append(faults[max(0, len(faults)-19):], "fault "+sim.Describe(species, f)+"\n")
	}
	defer func() { _, _ = fmt.Fprint(stderr, strings.Join(faults, "")) }()
	return screen.Run(ctx, s, o, cfg)
}

func printLines(ctx context.Context, o sim.Options, cfg gametick.Config, stdout, stderr io.Writer) (*sim.World, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var t *sim.Terrarium
	var work, lost time.Duration
	var printErr error
	frames, also := 0, cfg.OnEngineTick
	o.Render = func(gametick.Frame[*sim.World]) { frames++ }
	o.OnFault = func(species string, f gametick.Fault) { _, _ = fmt.Fprintln(stderr, "fault", sim.Describe(species, f)) }
	cfg.OnEngineTick = func(r gametick.Report) {
		work, lost = work+r.WorkTime, lost+r.Lost
		if r.Tick.Engine == sim.EngineTicks-1 && printErr == nil {
			c := t.Latest().Census()
			_, printErr = fmt.Fprintf(stdout, "tick %d  plants %d  herbivores %d  carnivores %d  work %v  frames %d  lost %v\n",
				r.Tick.Game, c.Plants, c.Herbivores, c.Carnivores, work.Round(time.Microsecond), frames, lost.Round(time.Microsecond))
			work, lost, frames = 0, 0, 0
		}
		if printErr != nil {
			stop()
		}
		also(r)
	}
	t, err := sim.New(o, cfg)
	if err != nil {
		return nil, err
	}
	world, err := t.Play(ctx)
	return world, errors.Join(err, unlessReaderLeft(printErr))
}
