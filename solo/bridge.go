package solo

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A snapshot is all that the match knows of the world. The match copies each snapshot that it stores,
// on the caller's goroutine, and such a copy has only bytes. So the match's other goroutines never
// reach the world or the Codec.
type snapshot struct {
	isWorld bool // The snapshot stands for the present world, and has no bytes.
	data    []byte
}

// A bridge owns the world, and is the match's Codec.
type bridge[W any] struct {
	world *W
	codec match.Codec[*W]

	// The match asks for each step's checksum again in a rewind. Those checksums come from sums, and
	// only the last step's is computed.
	sums    [2048]stepSum
	step    int64 // the last step that was played
	repeats bool  // A rewind is under way.

	// These fields last for one call of a Game's method.
	stored  []byte // the present world's bytes, or nil if they have not been made
	failure error  // The Codec's error, which is clearer to a player than the match's error for it.
	leaving bool   // A Rewind or a Load is about to replace the world.
	lost    error  // The match has gone to a world that cannot be read, so b.world is not that one.
}

type stepSum struct {
	step  int64
	sum   uint64
	known bool
}

func rulesFor[W, I any](b *bridge[W], o Options[W]) match.Game[*snapshot, struct{}, I] {
	theWorld := &snapshot{isWorld: true}
	rules := match.Game[*snapshot, struct{}, I]{
		Game: gametick.Game[*snapshot, struct{}]{Initial: theWorld, Publish: func(t gametick.Tick) *snapshot {
			b.sumUp(t.Game)
			return theWorld
		}},
		SetWorld: b.setWorld, Codec: b, Checksum: func(*snapshot) uint64 { return b.sumAt(b.step).sum },
		Version: o.Version, Keyframes: stepsInMemory, FileKeyframes: stepsInFiles,
	}
	if o.Migrate != nil {
		rules.Migrate = func(version string, s *snapshot) (*snapshot, error) {
			world, err := b.decode(s.data)
			if err == nil {
				err = o.Migrate(version, world)
			}
			if err != nil {
				return nil, err
			}
			data, err := b.encode(world)
			return &snapshot{data: data}, err
		}
	}
	return rules
}

// Marshal is for the match.
func (b *bridge[W]) Marshal(s *snapshot) (data []byte, err error) {
	switch {
	case !s.isWorld:
		return s.data, nil
	case b.lost != nil:
		return nil, b.lost
	case b.stored == nil:
		b.stored, err = b.encode(b.world)
	}
	if err != nil && b.leaving { // The match wants a copy to go back to if SetWorld fails, which it never does.
		b.failure = nil
		return []byte{0}, nil
	}
	return b.stored, err
}

// Unmarshal is for the match.
func (*bridge[W]) Unmarshal(data []byte) (*snapshot, error) { return &snapshot{data: data}, nil }

// Checksum is for the match's check of what it has stored.
func (b *bridge[W]) Checksum(s *snapshot) uint64 {
	data, _ := b.Marshal(s) // the match has met any error in its own call
	return uint64(crc32.ChecksumIEEE(data))
}

// guard calls the Codec, and notes its error or its panic.
func (b *bridge[W]) guard(what string, call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			err = fmt.Errorf("solo: %s: %w", what, err)
			b.failure = err
		}
	}()
	return call()
}

const cannotStore = "the world cannot be stored"

func (b *bridge[W]) encode(world *W) (data []byte, err error) {
	err = b.guard(cannotStore, func() error { data, err = b.codec.Marshal(world); return err })
	return data, err
}

func (b *bridge[W]) decode(data []byte) (world *W, err error) {
	err = b.guard("the stored world cannot be read", func() error {
		if world, err = b.codec.Unmarshal(data); err == nil && world == nil {
			return errors.New("it is nil")
		}
		return err
	})
	return world, err
}

func (b *bridge[W]) checksum(world *W) (sum uint64, err error) {
	err = b.guard(cannotStore, func() error { sum = b.codec.Checksum(world); return nil })
	return sum, err
}

// checkStorable proves that the world would come back from its bytes.
func (b *bridge[W]) checkStorable() error {
	data, err := b.Marshal(&snapshot{isWorld: true})
	if err != nil {
		return err
	}
	loaded, err := b.decode(data)
	if err != nil {
		return err
	}
	return b.guard(cannotStore, func() error {
		if b.codec.Checksum(loaded) != b.codec.Checksum(b.world) {
			return errors.New("it comes back from the Codec with another checksum")
		}
		return nil
	})
}

func (b *bridge[W]) setWorld(s *snapshot) {
	if s.isWorld {
		return
	}
	var world *W
	if world, b.lost = b.decode(s.data); b.lost == nil {
		b.world = world
	}
	*s, b.stored, b.leaving = snapshot{isWorld: true}, nil, false // the match has given s away
}

// open reads the start of a save or a recording, and proves that its world can be read.
func (b *bridge[W]) open(path string) (*os.File, *match.File[*snapshot], error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	f, err := match.OpenWith(file, b)
	if err == nil {
		_, err = b.decode(f.Snapshot.data)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return file, f, nil
}

func (b *bridge[W]) sumAt(step int64) *stepSum { return &b.sums[uint64(step)%uint64(len(b.sums))] }

func (b *bridge[W]) sumUp(step int64) {
	b.step = step
	if s := b.sumAt(step); !b.repeats || !s.known || s.step != step {
		sum, err := b.checksum(b.world)
		*s = stepSum{step, sum, err == nil}
	}
}

func (b *bridge[W]) startSums(step int64) {
	clear(b.sums[:])
	b.sumUp(step)
}

// checkArrival compares the world with the one that a step has left when it was played.
func (b *bridge[W]) checkArrival(step int64) error {
	sum, err := b.checksum(b.world)
	if s := b.sumAt(step); err == nil && s.known && s.step == step && s.sum != sum {
		return &match.DesyncError{Tick: step, Peer: -1}
	}
	return err
}
