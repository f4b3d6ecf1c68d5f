package match

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
)

// ErrMidTick is what Save, Record and GoLive return between a game tick's start and the end
// of its Publish, and during a Reload or a GoTo. SaveSoon and RecordSoon work at any moment.
var ErrMidTick = errors.New("match: a game tick is in progress")

// A checkpoint is all that a match needs to go on from between two game ticks. It is whole
// once the jobs that were under way have ended, and never changes after that.
type checkpoint[W, I any] struct {
	gametick.State[W]
	scheduled agenda[I]
	waiting   []*entry[I]

	// These need the match's lock.
	unfinished int   // jobs
	lastDue    int64 // of those
	whenWhole  func()
}

// capture takes a checkpoint, but for its waiting inputs. It needs m.mu. Unless yield
// is nil it runs in a task of Between, and lets go of the lock while it yields or clones.
func (m *Match[W, E, I]) capture(yield func() bool) (*checkpoint[W, I], error) {
	unlocked := func(fn func()) {
		if yield != nil {
			m.mu.Unlock()
			defer m.mu.Lock()
		}
		fn()
	}
	cp, ok, count := &checkpoint[W, I]{lastDue: math.MinInt64}, false, 0
	pause := func() {
		count++
		if yield != nil && count%256 == 0 {
			unlocked(func() { yield() })
		}
	}
	unlocked(func() { cp.State, ok = m.State(yield) })
	switch closures := cp.Timers - len(m.jobs); {
	case m.closed || !ok && yield != nil:
		return nil, gametick.ErrClosed
	case !ok || m.requests.restarting:
		return nil, ErrMidTick
	case cp.Posts > 0:
		return nil, fmt.Errorf("match: %d posted tasks would be lost; use Send instead of Post", cp.Posts)
	case closures > 0:
		return nil, fmt.Errorf("match: %d timers, spreads or background tasks would be lost; use Schedule for a timer, and Compute for a Spread", closures)
	case yield == nil && len(m.jobs) > 0:
		return nil, fmt.Errorf("match: %d jobs of Compute have not ended; SaveSoon and RecordSoon wait for them", len(m.jobs))
	}
	unlocked(func() { cp.Snapshot = m.clone(cp.Snapshot) })
	cp.scheduled = m.inputs.scheduled.clone(pause)
	for j := range m.jobs {
		cp.unfinished, cp.lastDue = cp.unfinished+1, max(cp.lastDue, j.due)
		j.then = append(j.then, cp.jobEnded)
		pause()
	}
	return cp, nil
}

func (cp *checkpoint[W, I]) jobEnded() {
	cp.unfinished--
	if cp.unfinished == 0 && cp.whenWhole != nil {
		cp.whenWhole()
	}
}

// captureBetween takes a checkpoint between two game ticks, and calls then under m.mu. If
// the game was changed from outside meanwhile, a log that starts there would not replay.
func (m *Match[W, E, I]) captureBetween(wanted func() bool, then func(cp *checkpoint[W, I], changed bool, err error)) {
	m.between(gametick.Coroutine("checkpoint", func(yield func() bool) error {
		m.change(func() {
			var cp *checkpoint[W, I]
			err, changes := errors.New("match: Game.Clone panicked"), m.outside.changes
			if wanted() {
				defer func() { then(cp, changes != m.outside.changes, err) }()
				cp, err = m.capture(yield)
			}
		})
		return nil
	}))
}

// encode makes the text of a checkpoint that is whole. It calls rest now and then.
func (cp *checkpoint[W, I]) encode(rest func()) (*checkpointText, error) {
	snapshot, links, err := deep.Encode("snapshot", &cp.Snapshot, maxLine, rest)
	if err != nil {
		return nil, fmt.Errorf("match: the snapshot cannot be stored: %w", err)
	}
	text := &checkpointText{}
	var next line // one for all, since garbage holds up the game
	add := func(l line) {
		next = l
		text.add(&next)
		if text.count%256 == 0 {
			rest()
		}
	}
	for i := range links {
		add(line{Shared: &links[i]})
	}
	creatures, byID := cp.Creatures, func(a, b gametick.CreatureState) int { return cmp.Compare(a.ID, b.ID) }
	if !slices.IsSortedFunc(creatures, byID) {
		creatures = slices.SortedFunc(slices.Values(creatures), byID)
	}
	for _, c := range creatures {
		add(line{Creature: creatureLineOf(c)})
	}
	for _, o := range slices.SortedFunc(slices.Values(cp.Owners), func(a, b gametick.OwnerState) int { return cmp.Compare(a.ID, b.ID) }) {
		add(line{Owner: ownerLineOf(o)})
	}
	scheduled := 0
	for _, e := range cp.scheduled.all() {
		if e.err != nil {
			return nil, e.err
		}
		if e.json != nil { // or else its job has panicked, and the game goes on without it
			add(line{Scheduled: e.line()})
			scheduled++
		}
	}
	for _, e := range cp.waiting {
		add(line{Waiting: e.line()})
	}
	err = text.setHead(startLine{cp.Next, cp.Shuffle, len(links), len(cp.Creatures), len(cp.Owners), scheduled, len(cp.waiting), snapshot})
	if err != nil {
		return nil, fmt.Errorf("match: the snapshot cannot be stored: %w", err)
	}
	return text, nil
}

// A storedCheckpoint has been read from a file. Its inputs are still JSON, because Open
// does not know their type.
type storedCheckpoint[W any] struct {
	gametick.State[W]
	scheduled, waiting []numberedInput
}

type numberedInput struct {
	*inputLine
	number int // of its line
}

// readCheckpoint reads the lines that follow head, which d has just read.
func readCheckpoint[W any](d *decoder, head *startLine) (cp storedCheckpoint[W], err error) {
	if head == nil || head.Game < 0 || head.Game > maxTick {
		return cp, d.fail(errOutOfPlace)
	}
	cp.Next, cp.Shuffle = head.Game, head.Shuffle
	number := d.number
	var links []deep.Link
	for len(links) < head.Shared {
		l, err := d.next()
		if err == nil && l.Shared == nil {
			err = d.fail(errOutOfPlace)
		}
		if err != nil {
			return cp, err
		}
		links = append(links, *l.Shared)
	}
	snapshot, err := deep.Decode("snapshot", reflect.TypeFor[W](), head.Snapshot, links)
	cp.Snapshot = *snapshot.(*W)
	if err != nil {
		return cp, atLine(number, fmt.Errorf("the snapshot is not of this game: %w", err))
	}
	for len(cp.Creatures) < head.Creatures || len(cp.Owners) < head.Owners || len(cp.scheduled) < head.Scheduled || len(cp.waiting) < head.Waiting {
		l, err := d.next()
		if err == nil && !cp.take(l, d.number) {
			err = d.fail(errOutOfPlace)
		}
		if err != nil {
			return cp, err
		}
	}
	return cp, nil
}

// take reports whether the line is a part of the checkpoint.
func (cp *storedCheckpoint[W]) take(l line, number int) bool {
	switch last := len(cp.Creatures) - 1; {
	case l.Creature != nil && l.Creature.valid() && (last < 0 || uint64(cp.Creatures[last].ID) < l.Creature.ID):
		cp.Creatures = append(cp.Creatures, l.Creature.creature())
	case l.Owner != nil && l.Owner.valid():
		cp.Owners = append(cp.Owners, l.Owner.owner())
	case l.Scheduled != nil && l.Scheduled.Game >= cp.Next:
		cp.scheduled = append(cp.scheduled, numberedInput{l.Scheduled, number})
	case l.Waiting != nil && l.Waiting.Game >= cp.Next:
		cp.waiting = append(cp.waiting, numberedInput{l.Waiting, number})
	default:
		return false
	}
	return true
}

// decodeInputs makes a checkpoint of a stored one.
func decodeInputs[W, I any](stored storedCheckpoint[W]) (*checkpoint[W, I], error) {
	cp := &checkpoint[W, I]{State: stored.State, lastDue: math.MinInt64}
	for i, input := range slices.Concat(stored.scheduled, stored.waiting) {
		e, err := entryOf[I](input.inputLine)
		switch {
		case err != nil:
			return nil, atLine(input.number, err)
		case i < len(stored.scheduled):
			cp.scheduled.add(e)
		default:
			cp.waiting = append(cp.waiting, e)
		}
	}
	return cp, nil
}
