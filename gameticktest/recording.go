package gameticktest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// The finder saves before each of the first firstSaves game ticks, and in laterSaves places that are spread over the rest.
const firstSaves, laterSaves = 8, 24

// A Start makes the match for one play of [FindDesyncIn]. Your build function calls it in place of
// match.Replay. world is a pointer to the data that the game's tasks change, as for [Attach].
type Start[W, E, I any] func(game match.Game[W, E, I], cfg gametick.Config, world any) (*match.Match[W, E, I], error)

// FindDesyncIn is like [FindDesync], but plays a recorded match, with the recording's inputs and
// verdicts. It also saves the match in up to 32 places, and goes on from each save. That finds state
// that a save loses, such as what a creature remembers outside the snapshot.
//
// FindDesyncIn calls build for each play. build makes a fresh game whose world is first, and calls
// start once.
//
// If the game has a Codec, FindDesyncIn compares snapshots by that Codec, and the world too if the
// world has the snapshot's type. The recording cannot be read without the Codec. So FindDesyncIn first
// makes one extra call of build to get the Codec, in which first is zero, or points to a zero value.
func FindDesyncIn[W, E, I any](recording io.Reader, build func(first W, start Start[W, E, I]) error) error {
	if recording == nil || build == nil {
		return errors.New("gameticktest: FindDesyncIn needs a recording and a build function")
	}
	text, err := io.ReadAll(recording)
	if err != nil {
		return err
	}
	g := &recordedGame[W, E, I]{build: build}
	if err := g.findCodec(text); err != nil {
		return err
	}
	f := g.replayer(text, nil)
	f.want, err = f.play(settings[0], math.MaxInt, probe{})
	if err != nil {
		return err
	}
	if len(f.want.ticks) == 0 {
		return errors.New("gameticktest: the file has no game tick; FindDesyncIn needs a recording, not a save")
	}
	if err := f.find(len(f.want.ticks)); err != nil {
		return err
	}
	if desync := new(match.DesyncError); errors.As(f.want.ended, &desync) {
		const reason = "the plays agree, but not with the recording: it had other rules, another kind of machine, or a change from outside"
		return &Desync{Tick: desync.Tick, Reason: reason, Field: g.differenceAtKeyframe(text, desync.Tick)}
	}
	return g.findLostState(f.want, text)
}

func endsReplay(err error) bool {
	return errors.Is(err, match.ErrEnd) || errors.Is(err, match.ErrCut) || errors.As(err, new(*match.DesyncError))
}

// findLostState records the replay again from several places, and replays each of those.
func (g *recordedGame[W, E, I]) findLostState(want *trace, text []byte) error {
	type save struct {
		next  int // the index of the game tick after it
		file  *bytes.Buffer
		ended <-chan error
	}
	var saves []save
	next, stride := 0, len(want.ticks)/laterSaves|1 // odd, so that it meets what alternates
	saver := g.replayer(text, func(m *match.Match[W, E, I]) {
		next++
		if next < len(want.ticks) && len(saves) < firstSaves+laterSaves && (next <= firstSaves || next%stride == 0) {
			file := new(bytes.Buffer)
			saves = append(saves, save{next, file, m.RecordSoon(file)})
		}
	})
	if _, err := saver.play(settings[0], len(want.ticks), probe{}); err != nil {
		return err
	}
	for _, s := range saves {
		savedAfter := want.ticks[s.next-1].game
		if err := <-s.ended; err != nil {
			return &Desync{Tick: savedAfter, Reason: "it cannot be saved: " + err.Error()}
		}
		err := findAfterLoad(want.ticks[s.next:], g.replayer(s.file.Bytes(), nil), func(gameTicks int) (*trace, error) {
			return g.replayer(text, nil).play(settings[0], s.next+gameTicks, probe{})
		})
		if d := new(Desync); errors.As(err, &d) {
			d.Reason += fmt.Sprintf(" once the game was saved after game tick %d and loaded", savedAfter)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findAfterLoad holds a loaded game against the game ticks that followed its save.
func findAfterLoad[W, E any](want []tickTrace, loaded finder[W, E], playUnsaved func(gameTicks int) (*trace, error)) error {
	got, err := loaded.play(settings[0], math.MaxInt, probe{})
	if err != nil {
		return err
	}
	for at, tick := range got.ticks {
		switch {
		case tick.changedSnapshot:
			return &Desync{Tick: tick.game, Reason: "neither Clone nor SetWorld had copied the snapshot, and so it was changed"}
		case !slices.Equal(want[at].events, tick.events):
			id := firstDifferentSender(want[at].events, tick.events)
			return &Desync{Tick: tick.game, Creature: &id, Reason: fmt.Sprintf("creature %d emitted different events", id)}
		case want[at].stored != tick.stored, at == len(got.ticks)-1 && errors.As(got.ended, new(*match.DesyncError)):
			d := &Desync{Tick: tick.game, Reason: "a task or a hook did something different"}
			a, errA := playUnsaved(at + 1)
			b, errB := loaded.play(settings[0], at+1, probe{})
			if errA == nil && errB == nil {
				d.Field = loaded.differentField(a, b)
			}
			return d
		}
	}
	return nil
}
