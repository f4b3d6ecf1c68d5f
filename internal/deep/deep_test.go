package deep_test

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/deep"
)

// reopened stores a value, and reads it as another type.
func reopened[To, From any](snapshot From) (back To, err error) {
	stored, err := deep.Encode("snapshot", &snapshot, math.MaxInt, nil)
	if err != nil {
		panic(err)
	}
	pointer, err := deep.Decode("snapshot", reflect.TypeFor[To](), stored.JSON, stored.Links, false)
	return *pointer.(*To), err
}

func saveOf[W any](snapshot W) error {
	_, err := deep.Encode("snapshot", &snapshot, math.MaxInt, nil)
	return err
}

// sumOf returns the checksum of a value, as a recording has it.
func sumOf[W any](t *testing.T, snapshot W) string {
	sum, err := new(deep.Summer).Sum("snapshot", &snapshot)
	require.NoError(t, err)
	return fmt.Sprintf("%016x", sum)
}

type soldier struct {
	HP    int
	Route []image.Point
	Next  *soldier `json:"next,omitempty"`
}

func TestWhatWasSharedIsSharedAgain(t *testing.T) {
	type squad struct{ Leader *soldier }
	type army struct {
		Target   *soldier
		Units    []*soldier
		Hurt     *int
		Reserve  []soldier
		Last     *soldier
		Squads   map[int]squad
		Cells    []int
		Rows     [][]int
		Grid     [4]int
		Loot     map[string]int
		SameLoot any
		Other    *soldier
	}
	route := []image.Point{{1, 1}, {2, 2}, {3, 3}}
	a := &army{Units: []*soldier{{HP: 1, Route: route}, {HP: 2, Route: route[1:]}}, Reserve: []soldier{{HP: 3}, {HP: 4, Route: route}}, Cells: []int{1, 2, 3, 4}, Loot: map[string]int{"gold": 1}}
	a.Target, a.Hurt, a.Last, a.Units[0].Next = a.Units[1], &a.Units[0].HP, &a.Reserve[1], a.Units[1]
	a.Squads, a.Rows, a.Other = map[int]squad{7: {a.Units[0]}}, [][]int{a.Cells[:2], a.Cells[2:], a.Grid[1:3]}, &soldier{HP: 2, Route: route[1:]}
	b, err := reopened[*army](a)
	require.NoError(t, err)
	require.Equal(t, a, b)
	for name, pair := range map[string][2]any{
		"a unit": {b.Target, b.Units[1]}, "a unit's pointer": {b.Units[0].Next, b.Units[1]}, "a field": {b.Hurt, &b.Units[0].HP},
		"an element": {b.Last, &b.Reserve[1]}, "in a map": {b.Squads[7].Leader, b.Units[0]}, "a row": {&b.Rows[1][0], &b.Cells[2]},
		"an array": {&b.Rows[2][0], &b.Grid[1]}, "a route": {&b.Target.Route[0], &b.Last.Route[1]},
	} {
		assert.Same(t, pair[0], pair[1], name)
	}
	assert.NotSame(t, b.Other, b.Target, "what was only equal stays apart")

	maps, err := reopened[[2]map[string]int]([2]map[string]int{a.Loot, a.Loot})
	require.NoError(t, err)
	maps[0]["gold"]++
	assert.Equal(t, 2, maps[1]["gold"])
	assert.ErrorContains(t, saveOf([][]int{a.Cells[:3], a.Cells[1:]}), "snapshot[0] and snapshot[1] share memory")
}

// A city's houses point back to it, and it builds those pointers again when it is read.
type city struct {
	Houses []*house
	taxes  int
}

type house struct {
	City *city `json:"-"`
}

func (c *city) UnmarshalJSON(data []byte) error {
	var plain struct{ Houses []*house }
	err := json.Unmarshal(data, &plain)
	for _, h := range plain.Houses {
		h.City = c
	}
	c.Houses = plain.Houses
	return err
}

// A cached ignores its cache when it is compared.
type cached struct {
	Value int
	cache int
}

func (c cached) Equal(other cached) bool { return c.Value == other.Value }

func TestEachRefusalNamesTheFieldAndARemedy(t *testing.T) {
	town := &city{}
	town.Houses = []*house{{town}}
	require.NoError(t, saveOf(town))
	town.taxes = 1
	ring := &soldier{}
	ring.Next = ring
	type zero struct {
		X float64 `json:",omitempty"`
		S []int   `json:",omitempty"`
	}
	for want, err := range map[string]error{
		`snapshot.taxes would not .* mend the marshalers of deep_test.city`:        saveOf(town),
		`snapshot.City, which is tagged "-", .* build it again in UnmarshalJSON`:   saveOf(house{&city{}}),
		`snapshot.X would not .* take omitempty out`:                               saveOf(zero{X: math.Copysign(0, -1)}),
		`snapshot.S would not .* take omitempty out`:                               saveOf(zero{S: []int{}}),
		`snapshot.At has keys of type image.Point, .* MarshalText`:                 saveOf(struct{ At map[image.Point]int }{map[image.Point]int{{}: 1}}),
		`snapshot.Shape is an interface: .* a field for each kind`:                 saveOf(struct{ Shape fmt.Stringer }{image.Pt(1, 2)}),
		`snapshot.Any would not .* a field for each kind`:                          saveOf(struct{ Any any }{1}),
		`snapshot.Far\[1\] is \+Inf, .* use a finite number`:                       saveOf(struct{ Far []float64 }{[]float64{0, math.Inf(1)}}),
		`snapshot.Dice.hi, which is unexported, .* the bytes of its MarshalBinary`: saveOf(struct{ Dice *rand.PCG }{rand.NewPCG(1, 2)}),
		`snapshot.Next leads back .* keep an index`:                                saveOf(ring),
		`snapshot\["a"\] is a func\b.* keep a name`:                                saveOf(map[string]func(){"a": nil}),
		`snapshot.Name would not .* as a \[\]byte`:                                 saveOf(struct{ Name string }{"\xc3"}),
		`snapshot.gold, which is unexported, .* export it`:                         saveOf(struct{ gold int }{1}),
	} {
		if assert.Error(t, err, want) {
			assert.Regexp(t, want, err.Error())
		}
	}
	assert.NoError(t, saveOf(struct {
		Times  map[string][]time.Time
		Cached []*cached
	}{map[string][]time.Time{"born": {time.Now()}}, []*cached{{1, 2}}}), "a nested Equal counts")
}

func TestATypeThatWouldChangeWhatItReadsIsRefused(t *testing.T) {
	_, err := reopened[struct{ Slots [3]int }](struct{ Slots [4]int }{[4]int{1, 2, 3, 4}})
	assert.ErrorContains(t, err, `snapshot["Slots"][3] would be changed or lost`)
	_, err = reopened[[]struct{ HP int }]([]struct{ HP, Hp int }{{1, 2}})
	assert.ErrorContains(t, err, `snapshot[0]["HP"] would be changed or lost`)
	_, err = reopened[map[string]float32](map[string]float64{"x": math.Pi})
	assert.ErrorContains(t, err, `snapshot["x"] would be changed or lost`)

	type grown struct {
		Slots      [5]int
		Hp         *float64
		Name, More string `json:",omitempty"`
	}
	back, err := reopened[grown](struct {
		Name  string
		HP    float32
		Slots [4]int
	}{"", 1e-7, [4]int{1, 2, 3, 4}})
	require.NoError(t, err, "a type may gain fields and room")
	assert.Equal(t, [5]int{1, 2, 3, 4}, back.Slots)
}

func TestTheDefaultChecksumMissesNothingThatASaveWouldRefuse(t *testing.T) {
	type state struct {
		A, B   float64
		gold   int
		Hidden []int `json:"-"`
		Any    any
		Stock  map[string]*soldier
		Name   string
		Bytes  []byte
		Flags  [2]bool
		When   time.Time
		Cached cached
		phase  complex128
		call   func()
	}
	seen := map[string]int{}
	for i, s := range []state{
		{}, {A: 1}, {B: 1}, {A: math.Copysign(0, -1)}, {B: math.Copysign(0, -1)}, {gold: 1}, {Hidden: []int{}}, {Hidden: []int{0}}, {Hidden: []int{0, 0}},
		{Any: 0}, {Any: 0.0}, {Any: int32(0)}, {Stock: map[string]*soldier{"": nil}}, {Stock: map[string]*soldier{"": {}}},
		{Stock: map[string]*soldier{"a": {HP: 1}, "b": {HP: 2}}}, {Stock: map[string]*soldier{"a": {HP: 2}, "b": {HP: 1}}},
		{Name: "\xc3"}, {Name: "\xc4"}, {Name: "\x00"}, {Name: "a long name, in two words"}, {Bytes: []byte{0}}, {Flags: [2]bool{true}}, {Flags: [2]bool{1: true}},
		{When: time.Unix(1, 0)}, {Cached: cached{Value: 1}}, {phase: 1}, {phase: 1i}, {phase: complex(math.NaN(), 0)}, {call: func() {}},
	} {
		sum := sumOf(t, s)
		assert.NotContains(t, seen, sum, "state %d is as state %d", i, seen[sum])
		seen[sum] = i
	}
	now := time.Now()
	assert.Equal(t, sumOf(t, state{When: now, Cached: cached{1, 2}, Bytes: []byte{}}), sumOf(t, state{When: now.Round(0), Cached: cached{1, 3}}))
}

// Recordings hold these sums, so they must never change, whatever the Go release or the CPU.
func TestTheDefaultChecksumIsFixed(t *testing.T) {
	type old struct {
		Name  string
		Units map[int]*soldier
		Speed float64
	}
	type withAnUnusedField struct {
		Pace   float64 `json:"Speed"`
		Unused [3]soldier
		Name   string
		Units  map[int]*soldier
	}
	units := map[int]*soldier{1: {HP: -3, Route: []image.Point{{1, 2}}}, 2: {HP: 4}}
	units[1].Next, units[2].Next = units[2], units[1]
	const want = "9fcfacf9656a2d43"
	for range 10 {
		assert.Equal(t, want, sumOf(t, old{"caf\xc3", units, 1.5}))
	}
	assert.Equal(t, want, sumOf(t, withAnUnusedField{Name: "caf\xc3", Units: units, Pace: 1.5}))
}
