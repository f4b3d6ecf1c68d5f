// Package sim is an ecosystem of plants, herbivores and carnivores, on gametick.
// This file has all the wiring: snapshot, turns, events, tasks, next snapshot.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// The terrarium's game tick, and the largest population to start with.
const (
	Period       = 500 * time.Millisecond
	EngineTicks  = 10
	MaxCreatures = 1_000_000
)

// Options say what lives in a Terrarium and who watches.
type Options struct {
	Seed      uint64
	Creatures int        // rabbits and foxes to start with; the field is sized for them
	Guests    []*Species // each starts with three animals
	Speed     float64    // 0 means 1
	Render    func(gametick.Frame[*World])
	OnFault   func(species string, f gametick.Fault)

	// From, if set, is a save to go on from, or with Replay a recording to play. It
	// takes the place of Seed and Creatures. The Guests must be those that it had.
	From   io.Reader
	Replay bool
	// Play writes a recording to Record, and at its end a save to Save. Both are optional.
	Record, Save io.Writer
	// Keep, if set, is a folder that keeps the game. If that has one, Play goes on from it instead.
	Keep string
}

// A Terrarium is a match, and the world that its tasks work on.
type Terrarium struct {
	*match.Match[*World, Action, Arrival]

	options         Options
	species         catalogue
	busywork, spike atomic.Int64
	extra           atomic.Int64 // the idle work of this game tick
	limits          gametick.Limits
	dyingOut        []*Species // in this game tick of a replay or a recovery

	// These belong to the driving goroutine.
	world   *World
	random  *rand.Rand
	minds   map[gametick.CreatureID]Mind
	faulted []gametick.Fault
	foreign error // The kept world is not for this run.
}

// An Arrival is the terrarium's input: it sets a number of animals of one species free.
type Arrival struct {
	Species string
	Count   int
}

// New returns a Terrarium that runs by cfg. It sets the length of the ticks,
// Shuffle, OnFault and OnRemove itself.
func New(o Options, cfg gametick.Config) (*Terrarium, error) {
	if o.Creatures < 0 || o.Creatures > MaxCreatures {
		return nil, fmt.Errorf("%d creatures asked for; it must be from 0 to %d", o.Creatures, MaxCreatures)
	}
	t := &Terrarium{options: o, minds: map[gametick.CreatureID]Mind{}}
	for _, s := range append([]*Species{Rabbit, Fox, Slow, Crashing, Endless}, o.Guests...) {
		t.species.add(s)
	}
	var err error
	if o.From == nil {
		err = t.start(cfg)
	} else {
		err = t.resume(cfg)
	}
	if err == nil {
		err = t.SetSpeed(cmp.Or(o.Speed, 1))
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Terrarium) start(cfg gametick.Config) (err error) {
	o := t.options
	t.Match, err = match.New(t.wire(newWorld(o), cfg))
	if err != nil {
		return err
	}
	foxes := o.Creatures / 12
	return t.Release(slices.Concat(
		slices.Repeat([]*Species{Rabbit}, o.Creatures-foxes), slices.Repeat([]*Species{Fox}, foxes), slices.Repeat(o.Guests, 3),
	)...)
}

func (t *Terrarium) resume(cfg gametick.Config) error {
	file, err := match.Open[*World](t.options.From)
	if err == nil {
		err = file.Snapshot.adopt(&t.species, t.options.Guests)
	}
	if err != nil {
		return err
	}
	game, cfg := t.wire(file.Snapshot, cfg)
	if t.options.Replay {
		t.Match, err = match.Replay(file, game, cfg)
	} else {
		t.Match, err = match.Load(file, game, cfg)
	}
	return err
}

// wire returns the game and the Config for a terrarium that starts from first.
func (t *Terrarium) wire(first *World, cfg gametick.Config) (match.Game[*World, Action, Arrival], gametick.Config) {
	cfg.Limits = cmp.Or(first.limits, cfg.Limits)
	t.limits = cfg.Limits

	cfg.Period, cfg.EngineTicks = Period, EngineTicks
	cfg.Shuffle = first.seed | 1 // or the oldest would win every race for food
	cfg.OnFault = func(f gametick.Fault) {
		if f.Removed {
			t.faulted = append(t.faulted, f)
		}
		if t.options.OnFault != nil && !t.Seeking() { // or else it is one of a recovery
			t.options.OnFault(t.world.Animal(f.ID).Species.Name, f)
		}
	}
	cfg.OnRemove = func(id gametick.CreatureID) {
		t.minds[id].Close()
		delete(t.minds, id)
	}
	if report := cfg.OnEngineTick; report != nil {
		cfg.OnEngineTick = func(r gametick.Report) {
			if !t.Seeking() { // or else it is one of a recovery
				report(r)
			}
		}
	}
	return match.Game[*World, Action, Arrival]{
		Game: gametick.Game[*World, Action]{
			Initial: first,
			Begin:   t.begin,
			RollUp:  t.rollUp,
			Publish: func(gametick.Tick) *World { return t.world.snapshot() },
			Render:  t.options.Render,
		},
		Apply:    t.arrive,
		Creature: t.creature,
		SetWorld: t.setWorld,
		Checksum: t.checksum,
		Clone:    func(w *World) *World { return w }, // a snapshot never changes
	}, cfg
}

// setWorld gives a kept world the species and the limits of this run.
func (t *Terrarium) setWorld(w *World) {
	if err := w.adopt(&t.species, t.options.Guests); err != nil {
		t.foreign = err
		return
	}
	w.limits = t.limits
	t.world = w.clone()
	t.random = rand.New(&t.world.random)
}

// checksum lets a recovery differ if there are scripts, because that starts them with fresh globals.
func (t *Terrarium) checksum(w *World) uint64 {
	if t.options.Keep != "" && len(t.options.Guests) > 0 && t.foreign == nil {
		return 0
	}
	return w.Hash()
}

// Play runs in real time until ctx or the replay ends, and returns the last whole world.
func (t *Terrarium) Play(ctx context.Context) (*World, error) {
	if dir := t.options.Keep; dir != "" {
		err := t.Persist(dir)
		if t.foreign != nil { // Its creatures have no code, so the folder is as it was.
			err = fmt.Errorf("%s: %w", dir, t.foreign)
		} else if errors.As(err, new(*match.DesyncError)) { // A species has been changed since the kill.
			err = t.GoLive()
		}
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	if w := t.options.Record; w != nil {
		if err := t.Record(w); err != nil {
			return t.Latest(), err
		}
	}
	err := t.Run(ctx)
	if errors.Is(err, context.Cause(ctx)) || err == match.ErrEnd { //nolint:errorlint // if it is joined with step errors, those matter
		err = nil
	}
	// A replay that has gone wrong stands somewhere that nobody asked for.
	var saved <-chan error
	if w := t.options.Save; w != nil && (err == nil || !t.options.Replay || errors.Is(err, match.ErrCut) || errors.Is(err, match.ErrRecording)) {
		saved = t.SaveSoon(w)
	}
	if closeErr := t.Close(); fmt.Sprint(closeErr) != fmt.Sprint(err) { // a recording's failure comes from both
		err = errors.Join(err, closeErr)
	}
	if saved != nil {
		err = errors.Join(err, <-saved)
	}
	return t.Latest(), err
}

// Release sets an animal of each species free in the next game tick. It is safe
// for concurrent use.
func (t *Terrarium) Release(species ...*Species) error {
	for len(species) > 0 {
		n := 1
		for n < len(species) && species[n] == species[0] {
			n++
		}
		if _, err := t.Send(Arrival{t.species.add(species[0]), n}); err != nil {
			return err
		}
		species = species[n:]
	}
	return nil
}

func (t *Terrarium) arrive(in match.Input[Arrival]) gametick.Task {
	species, err := t.species.find(in.Value.Species)
	if err != nil {
		return gametick.Do("release", func() error { return err })
	}
	return gametick.Each("release", slices.Repeat([]*Species{species}, min(max(in.Value.Count, 0), MaxCreatures)), t.scatter)
}

func (t *Terrarium) begin(gametick.Tick) {
	t.extra.Store(t.busywork.Load() + t.spike.Swap(0))
	t.dyingOut = nil
	for _, v := range t.Verdicts() {
		if a := t.world.Animal(v.ID); a != nil && v.TimedOut && a.Species.Script != "" {
			t.dyingOut = append(t.dyingOut, a.Species)
		}
	}
}

// creature gives an animal a mind, and returns its turn. That reads only the
// snapshot, so turns can run side by side.
func (t *Terrarium) creature(id gametick.CreatureID) gametick.Creature[*World, Action] {
	a := t.world.Animal(id)
	if a == nil {
		return nil // the file is wrong, and the loop will refuse this
	}
	species, mind := a.Species, a.Species.NewMind()
	t.minds[id] = mind
	return func(turn *gametick.Turn[*World, Action]) error {
		if slices.Contains(t.dyingOut, species) {
			return nil
		}
		w := turn.World()
		random := rand.NewPCG(w.seed+uint64(turn.Tick().Game), uint64(id)).Uint64()
		action, err := mind.Think(turn.Context(), w.sense(w.Animal(id), uint32(random)))
		if metered, ok := mind.(interface{ Took() time.Duration }); ok {
			turn.Charge(metered.Took())
		} else if t.options.Keep != "" && (species == Rabbit || species == Fox) {
			turn.Charge(0) // so that the limits, which a kept game always has, do not change its world
		}
		if t.limits.Timeout > 0 && errors.Is(err, ErrExtinct) && t.Live() {
			<-turn.Context().Done() // a replay repeats a timeout, but might not repeat a crash
		}
		turn.Emit(action)
		dawdle(time.Duration(t.extra.Load()) / 2 / time.Duration(len(w.Animals)))
		return err
	}
}

func (t *Terrarium) rollUp(_ gametick.Tick, events []gametick.Event[Action]) []gametick.Task {
	faulted := t.faulted
	t.faulted = nil
	return []gametick.Task{
		gametick.Each("bury", faulted, t.bury),
		gametick.Each("act", events, t.act),
		gametick.Each("age", t.Latest().Animals, t.age),
		gametick.Each("grow", slices.Collect(slices.Chunk(t.world.plants, t.world.Field.Dx())), t.grow),
		gametick.Each("busywork", make([]struct{}, time.Duration(t.extra.Load())/2/busyStep), func(struct{}) error { dawdle(busyStep); return nil }),
	}
}
