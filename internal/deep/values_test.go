package deep_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/deep"
)

// A texture is an engine's: it changes while it is drawn, and no copy would be equal.
type texture struct {
	draws map[int]int
	flush func()
}

var heroTexture = &texture{draws: map[int]int{}, flush: func() {}}

// A sprite is stored by name.
type sprite struct {
	name string
	img  *texture
}

func (s sprite) MarshalText() ([]byte, error) { return []byte(s.name), nil }

var spritesRead atomic.Int32

func (s *sprite) UnmarshalText(name []byte) error {
	spritesRead.Add(1)
	*s = sprite{string(name), heroTexture}
	return nil
}

// A loadedSprite gets a texture of its own whenever it is read.
type loadedSprite sprite

func (s loadedSprite) Equal(other loadedSprite) bool { return s.name == other.name }
func (s loadedSprite) MarshalText() ([]byte, error)  { return []byte(s.name), nil }

func (s *loadedSprite) UnmarshalText(name []byte) error {
	*s = loadedSprite{string(name), &texture{draws: map[int]int{}}}
	return nil
}

func TestASpriteThatIsStoredByNameIsNeverEntered(t *testing.T) {
	type world struct {
		Same   *sprite
		Loaded loadedSprite
	}
	wall := &texture{draws: map[int]int{}}
	w := world{&sprite{"hero", heroTexture}, loadedSprite{"wall", wall}}
	before := sumOf(t, w)
	var engine sync.WaitGroup
	engine.Go(func() { heroTexture.draws[len(heroTexture.draws)]++; wall.draws[1]++ }) // the race detector would see a look inside
	assert.NoError(t, saveOf(w))
	assert.Equal(t, before, sumOf(t, w))
	engine.Wait()
	read := spritesRead.Load()
	assert.Equal(t, before, sumOf(t, w))
	assert.Equal(t, read, spritesRead.Load(), "a checksum loads nothing")
	w.Same.name = "villain"
	assert.NotEqual(t, before, sumOf(t, w))
}

func TestWhatWouldExhaustTheMemoryOrTheStackIsRefusedAtOnce(t *testing.T) {
	type unit struct {
		Terrain *[8 << 10]float64
		Route   []int
		Story   string
		Back    any
		Pair    [2]*unit
	}
	many := func(of func(i int) unit) (units []unit) {
		for i := range 30_000 {
			units = append(units, of(i))
		}
		return units
	}
	terrain, route, story, doubling, list := new([8 << 10]float64), make([]int, 30_000), strings.Repeat("x", 64<<10), &unit{}, &unit{}
	for i := range terrain {
		terrain[i] = math.Sqrt(float64(i))
	}
	for range 60 {
		doubling = &unit{Pair: [2]*unit{doubling, doubling}}
	}
	for range 100_000 {
		list = &unit{Back: list}
	}
	cyclic := many(func(int) unit { return unit{} })
	cyclic[29_999].Back = cyclic
	const large = "a copy of what is shared at each place"
	for i, c := range []struct {
		units []unit
		want  string
	}{
		{many(func(int) unit { return unit{Terrain: terrain} })[:3000], large},
		{many(func(i int) unit { return unit{Route: route[i:]} }), large},
		{many(func(int) unit { return unit{Story: story} }), large},
		{[]unit{*doubling}, large},
		{[]unit{*list}, "levels deep"},
		{cyclic, "snapshot[29999].Back leads back"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := deep.Encode("snapshot", &c.units, 8<<20, nil)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, c.want, i)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<20), i)
	}
}

// A bag keeps its items to itself.
type bag struct{ items []*item }

func (b bag) Equal(other bag) bool             { return reflect.DeepEqual(b.items, other.items) }
func (b bag) MarshalJSON() ([]byte, error)     { return json.Marshal(b.items) }
func (b *bag) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &b.items) }

func TestWhatATypeWithEqualSharesWithTheWorldIsRefused(t *testing.T) {
	type world struct {
		Bag  bag
		Hand *item
	}
	rope := &item{"rope"}
	assert.ErrorContains(t, saveOf(world{bag{[]*item{rope}}, rope}), "share memory")
}

func TestAnEmbeddedStructIsNoLevelOfJSON(t *testing.T) {
	type Link struct{ Next any }
	type node struct {
		Link
	}
	var list any
	for range 6000 {
		list = node{Link{list}}
	}
	assert.ErrorContains(t, saveOf(list), "would not come back equal", "which is found after the depth")
}

type item struct{ Name string }

// A slot is stored by its name. A laterSlot has gained a constant in front.
type (
	slot      int
	laterSlot int
)

var slotNames = []string{"neck", "head", "hand"}

func (s slot) MarshalText() ([]byte, error)      { return []byte(slotNames[s+1]), nil }
func (s laterSlot) MarshalText() ([]byte, error) { return []byte(slotNames[s]), nil }

func (s *slot) UnmarshalText(text []byte) error {
	*s = slot(slices.Index(slotNames, string(text)) - 1)
	return nil
}

func (s *laterSlot) UnmarshalText(text []byte) error {
	*s = laterSlot(slices.Index(slotNames, string(text)))
	return nil
}

func TestLinksGoByTheNamesInTheFile(t *testing.T) {
	type Gear struct{ Worn map[slot]*item }
	type hero struct {
		Bag []*item
		Gear
	}
	type Outfit struct {
		Worn map[laterSlot]*item `json:"worn"`
	}
	type laterHero struct {
		Bag []*item `json:"bag"`
		*Outfit
	}
	hat, sword := &item{"hat"}, &item{"sword"}
	h := hero{[]*item{hat, sword}, Gear{map[slot]*item{0: hat, 1: sword}}}
	later, err := reopened[laterHero](h)
	require.NoError(t, err)
	assert.Equal(t, map[laterSlot]*item{1: hat, 2: sword}, later.Worn)
	assert.Same(t, later.Bag[0], later.Worn[1])
	assert.Same(t, later.Bag[1], later.Worn[2])

	// Version 2 of the files has Go's names and numbers, so a change is refused.
	type renumbered struct {
		Bag  []*item
		Gear struct{} `json:"-"`
		Outfit
	}
	stored, err := deep.Encode("snapshot", &h, math.MaxInt, nil)
	require.NoError(t, err)
	open := func(t reflect.Type, at ...string) error {
		_, err := deep.Decode("snapshot", t, stored.JSON, []deep.Link{{At: at, To: []string{"Bag", "1"}}}, true)
		return err
	}
	assert.NoError(t, open(reflect.TypeFor[hero](), "Gear", "Worn", "1"))
	assert.ErrorContains(t, open(reflect.TypeFor[laterHero](), "Gear", "Worn", "1"), `["Gear" "Worn" "1"] and ["Bag" "1"] shared memory`)
	assert.ErrorContains(t, open(reflect.TypeFor[renumbered](), "Outfit", "Worn", "1"), "shared memory", "the head would wear the sword")
}

func TestAnEmbeddedPointerThatIsSharedIsSharedAgain(t *testing.T) {
	type Stats struct{ HP int }
	type unit struct {
		Kinds []*Stats
		*Stats
		Hurt *int
	}
	u := unit{Kinds: []*Stats{{1}}}
	u.Stats, u.Hurt = u.Kinds[0], &u.Kinds[0].HP
	back, err := reopened[unit](u)
	require.NoError(t, err)
	assert.Same(t, back.Kinds[0], back.Stats)
	assert.Same(t, &back.HP, back.Hurt)
}

func TestAnOldSaveOpensInATypeThatHasChangedALittle(t *testing.T) {
	type Bag struct{ Bag []string }
	type gained struct {
		Bag
		Gold int
	}
	back, err := reopened[gained](struct{ Bag }{Bag{[]string{"rope"}}})
	require.NoError(t, err)
	assert.Equal(t, []string{"rope"}, back.Bag.Bag)

	type omits struct {
		Grid [2][2]int `json:",omitzero"`
	}
	_, err = reopened[omits](struct{ Grid [2][2]int }{})
	assert.NoError(t, err)
	_, err = reopened[omits](struct{ Grid [3][2]int }{})
	assert.ErrorContains(t, err, `["Grid"][2] would be changed or lost`)
}

// A shown has a marshaler only for logs.
type shown struct{ N int }

func (*shown) MarshalText() ([]byte, error) { return []byte("a number"), nil }

func TestMarshalersOnPointersAreUsedAndBigNumbersStored(t *testing.T) {
	type purse struct {
		Gold big.Int
		Left *big.Int
		Part big.Rat
	}
	p := purse{Left: big.NewInt(5)}
	p.Gold.SetInt64(1 << 40)
	p.Left.Sub(p.Left, p.Left)
	back, err := reopened[purse](p)
	require.NoError(t, err)
	assert.Equal(t, "1099511627776 0", fmt.Sprint(&back.Gold, back.Left))
	assert.Equal(t, sumOf(t, p), sumOf(t, back))
	assert.NoError(t, saveOf(struct{ S shown }{shown{1}}))
}

// An amount is like a decimal.Decimal: its zero value comes back as another zero.
type amount struct{ value *big.Int }

func (a amount) Equal(b amount) bool { return a.String() == b.String() }
func (a amount) String() string      { return cmp.Or(a.value, new(big.Int)).String() }

func (a amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (a *amount) UnmarshalText(text []byte) error {
	a.value = new(big.Int)
	return a.value.UnmarshalText(text)
}

// A packed is written in the order of its map, as gob does it.
type packed struct{ cost map[byte]bool }

func (p packed) Equal(other packed) bool      { return maps.Equal(p.cost, other.cost) }
func (p packed) MarshalText() ([]byte, error) { return slices.Collect(maps.Keys(p.cost)), nil }

func (p *packed) UnmarshalText(text []byte) error {
	p.cost = map[byte]bool{}
	for _, key := range text {
		p.cost[key] = true
	}
	return nil
}

func TestAValueSumsAsItsLoadedCopyDoesOrIsNamed(t *testing.T) {
	type world struct {
		Price   amount
		Terrain packed
	}
	stored, err := deep.Encode("snapshot", &world{}, math.MaxInt, nil)
	require.NoError(t, errors.Join(err, stored.Unsteady))
	back, err := reopened[world](world{})
	require.NoError(t, err)
	assert.Equal(t, sumOf(t, world{}), sumOf(t, back))

	stored, err = deep.Encode("snapshot", &world{Terrain: packed{map[byte]bool{'a': true, 'b': true, 'c': true, 'd': true}}}, math.MaxInt, nil)
	require.NoError(t, err)
	assert.ErrorContains(t, stored.Unsteady, "snapshot.Terrain, a deep_test.packed, would have another checksum")
}

// CI runs this on amd64 and 386.
func TestTheChecksumIsTheSameInEveryZoneAndOnEveryMachine(t *testing.T) {
	type world struct {
		When   time.Time
		Gold   *big.Int
		hidden []any
	}
	for _, zone := range []*time.Location{time.Local, time.FixedZone("Berlin", 3600), time.FixedZone("New York", -5*3600)} {
		when := time.Unix(1e9, 1).In(zone)
		assert.Equal(t, "0be585ec96d347df", sumOf(t, world{when, big.NewInt(1 << 40), []any{when, big.NewInt(1 << 40)}}))
	}
}
