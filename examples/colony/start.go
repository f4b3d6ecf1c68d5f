package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/colony/sim"
	"github.com/gametick/gametick/examples/link"
	"github.com/gametick/gametick/match"
)

const (
	seed, maxUnits  = 1, 100_000
	players         = 2
	delay, maxDelay = 2, 20 // game ticks
)

type options struct {
	units                      int
	save, load, record, replay string
	host, join, watch, web     string
}

func readFlags() (o options, err error) {
	flag.IntVar(&o.units, "units", 4000, "how many units there are")
	flag.StringVar(&o.save, "save", "colony.save", "the `file` of F5 and F9")
	flag.StringVar(&o.load, "load", "", "start from the save in this `file`")
	flag.StringVar(&o.record, "record", "", "record the game in this `file`, which must be new")
	flag.StringVar(&o.replay, "replay", "", "play the recording in this `file`")
	flag.StringVar(&o.host, "host", "", "let a second player and spectators connect to this `address`")
	flag.StringVar(&o.join, "join", "", "play with the host at this `address`")
	flag.StringVar(&o.watch, "watch", "", "watch the host at this `address`")
	flag.StringVar(&o.web, "web", "", "with -host, serve the browser's files from this `folder`")
	flag.Parse()
	given := func(values ...string) int {
		return len(slices.DeleteFunc(values, func(v string) bool { return v == "" }))
	}
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.units < 1 || o.units > maxUnits:
		err = fmt.Errorf("-units is %d; it must be from 1 to %d", o.units, maxUnits)
	case given(o.load, o.replay, o.join, o.watch) > 1 || given(o.host, o.replay, o.join, o.watch) > 1:
		err = errors.New("-replay, -join and -watch go with neither each other, -load nor -host")
	case given(o.record, o.join) > 1:
		err = errors.New("-record cannot go with -join; let the host or a spectator record")
	case sameFile(o.save, o.record) || sameFile(o.save, o.replay):
		err = errors.New("-save names the recording, which F5 would replace")
	case o.web != "" && o.host == "":
		err = errors.New("-web needs -host")
	}
	return o, err
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return b != "" && (filepath.Clean(a) == filepath.Clean(b) || os.SameFile(infoA, infoB))
}

// start makes the colony. Files and connections that it opens last until the program ends.
func (g *game) start(ctx context.Context, o options) (err error) {
	g.colony, err = newColony(ctx, o, g.replaying)
	if err != nil {
		return err
	}
	switch {
	case o.host != "":
		err = g.serve(ctx, o)
	case o.join != "":
		seated := func(self int) { g.self.Store(int32(self)); g.tell(fmt.Sprint("you are player ", self+1)) }
		g.connected.Go(func() { link.Play(ctx, g.colony, o.join, seated, g.tell) })
	}
	if err != nil || o.record == "" {
		return err
	}
	return g.record(o.record)
}

func newColony(ctx context.Context, o options, replay bool) (_ *sim.Colony, err error) {
	cfg := gametick.Config{Pacing: gametick.Smooth}
	var from io.Reader
	switch path := cmp.Or(o.load, o.replay); {
	case o.watch != "":
		from, err = link.Watch(ctx, o.watch)
	case path != "":
		from, err = os.Open(path)
	case o.host != "":
		return sim.NewShared(seed, o.units, players, cfg)
	case o.join != "":
		return sim.New(seed, 0, cfg) // the host's world takes its place
	default:
		return sim.New(seed, o.units, cfg)
	}
	if err != nil {
		return nil, err
	}
	return sim.Open(seed, from, replay, cfg)
}

func (g *game) record(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		ended := g.colony.RecordSoon(file)
		g.report("the recording has ended", func() error { return errors.Join(<-ended, file.Close()) })
	}
	return err
}

func (g *game) serve(ctx context.Context, o options) (err error) {
	if !slices.ContainsFunc(g.colony.Latest(), func(u sim.Unit) bool { return u.Player == 1 }) {
		return errors.New("player 2 would have no unit: -host needs 2 units or more, or the save of a hosted game")
	}
	g.host, err = link.Serve(ctx, g.colony, match.Peers{Count: players, Delay: delay, MaxDelay: maxDelay}, o.host, o.web, g.tell)
	return err
}
