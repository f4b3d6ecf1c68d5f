package graph_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/internal/sweep"
)

func TestAnAppendMovesASliceInTheCopyOnlyWhenItWouldInTheOriginal(t *testing.T) {
	type unit struct {
		hp   int
		name *string
	}
	type world struct {
		units, alone, tail []unit
		target             *unit
		oldHP              *int
	}
	units := append(make([]unit, 0, 6), unit{10, nil}, unit{11, new(string)}, unit{12, new(string)}, unit{13, nil})
	w := world{units: units[:1], alone: []unit{{1, nil}, {2, new(string)}}[:1], tail: units[3:3], target: &units[0], oldHP: &units[2].hp}
	for _, c := range copies(t, w) {
		assert.Equal(t, []unit{{hp: 10}, {}, {hp: 12}, {}, {}, {}}, c.units[:cap(c.units)], "what lies beyond every length is zero")
		assert.Equal(t, []unit{{hp: 1}, {}}, c.alone[:cap(c.alone)])
		c.units = append(c.units, unit{}, unit{hp: 5}, unit{hp: 6})
		c.units[0].hp = 7
		assert.Equal(t, []int{7, 5, 6}, []int{c.target.hp, *c.oldHP, c.tail[:1][0].hp})
	}
	codec, clipped := graph.New[[]unit](), slices.Clip(units)
	roomy, err := codec.Marshal(units)
	require.NoError(t, err)
	tight, err := codec.Marshal(clipped)
	require.NoError(t, err)
	assert.NotEqual(t, roomy, tight)
	assert.Equal(t, codec.Checksum(units), codec.Checksum(clipped))
}

// Slices of a few arrays are cut at random, and then the original and its copies get the same appends and writes.
func TestRandomSlicesBehaveAsTheOriginalsDo(t *testing.T) {
	sweep.Seeds(t, 300, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		var original [][]int
		for range 1 + r.IntN(3) {
			array := r.Perm(1 + r.IntN(12))
			for range 1 + r.IntN(3) {
				cuts := slices.Sorted(slices.Values([]int{r.IntN(len(array) + 1), r.IntN(len(array) + 1), r.IntN(len(array) + 1)}))
				original = append(original, array[cuts[0]:cuts[1]:cuts[2]])
			}
		}
		both := copies(t, original)
		for n := range 30 {
			i, at := r.IntN(len(original)), r.IntN(99)
			for _, world := range [][][]int{original, both[0], both[1]} {
				world[i] = append(world[i], n)
				world[i][at%len(world[i])] = -n
				require.Equal(t, original, world, "seed %d", seed)
			}
		}
	})
}

func TestTooMuchSpareCapacityIsRefusedBothWays(t *testing.T) {
	assert.ErrorContains(t, refusalOf([][]struct{}{make([]struct{}, 0, 200<<20), make([]struct{}, 1, 100<<20)}), "256 MiB of spare capacity")
	_, err := reopened[[]struct{ Big [1 << 20]byte }](t, make([]struct{}, 0, 257))
	assert.ErrorContains(t, err, "256 MiB of spare capacity")
}

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAnImageWithManyPartsIsStoredOnceAndItsChecksumRefused(t *testing.T) {
	withParts := func(side int) (all []*image.RGBA) {
		sheet := image.NewRGBA(image.Rect(0, 0, side, side))
		for i := range side * side / 32 / 32 {
			at := image.Pt(i*32%side, i*32/side*32)
			all = append(all, sheet.SubImage(image.Rectangle{at, at.Add(image.Pt(32, 32))}).(*image.RGBA))
		}
		return all
	}
	copies(t, withParts(256))
	large := withParts(1024)
	var errs [3]error
	assert.Less(t, allocated(func() { errs = refusals(large) }), uint64(100<<20))
	assert.Equal(t, []error{nil, nil}, errs[:2])
	assert.ErrorContains(t, errs[2], "too many long slices overlap")
}

type fork struct{ left, right any }

func TestBoxesThatShareBoxesAreRefusedBeforeTheyMultiply(t *testing.T) {
	var tree any
	for depth := 1; depth <= 40; depth++ {
		switch tree = (fork{tree, tree}); depth {
		case 10:
			copies(t, tree, graph.Types(fork{}))
		case 18, 40:
			var errs [3]error
			assert.Less(t, allocated(func() { errs = refusals(tree, graph.Types(fork{})) }), uint64(300<<20))
			for _, err := range errs {
				assert.ErrorContains(t, err, "let those interfaces hold pointers")
			}
		}
	}
	copies(t, slices.Repeat([]any{fork{fork{new(int), nil}, nil}}, int(sweep.Count(100_000))), graph.Types(fork{}, new(int)))
}

func TestNaNKeysWhoseValuesLeadFurtherHaveOneChecksumOrNone(t *testing.T) {
	type unit struct {
		id    int
		peers map[float64]*unit
	}
	units := map[float64]*unit{}
	for id := range 500 {
		units[math.NaN()] = &unit{id: id}
	}
	codec := graph.New[map[float64]*unit]()
	assert.Equal(t, codec.Checksum(units), codec.Checksum(codec.Clone(units)))
	for _, u := range units {
		u.peers = units
	}
	errs := refusals(units)
	assert.ErrorContains(t, errs[0], "such as two NaNs")
	assert.Equal(t, [3]error{errs[0], nil, errs[0]}, errs)
}

func TestAZoneComesBackTheSameOrIsRefused(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Etc/GMT+1", "Australia/Lord_Howe", "Africa/Casablanca", "EST"} {
		named, err := time.LoadLocation(name)
		require.NoError(t, err)
		for _, zone := range []*time.Location{named, time.FixedZone(name, 3600), time.FixedZone("/"+name, 0), time.FixedZone("", 60)} {
			winter := time.Date(2026, 1, 1, 0, 0, 0, 0, zone)
			for _, c := range copies(t, winter) {
				assert.Equal(t, winter.AddDate(0, 6, 0).String(), c.AddDate(0, 6, 0).String())
			}
		}
	}

	// This is a zone file with one change, from +1 to +2 in 2001.
	data := []byte("TZif\x00" + string(make([]byte, 27)) + "\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x04" + "\x3b\x9a\xca\x00\x01" +
		"\x00\x00\x0e\x10\x00\x00" + "\x00\x00\x1c\x20\x00\x02" + "A\x00B\x00")
	for _, name := range []string{"Europe/Berlin", "Mars/Olympus"} {
		own, err := time.LoadLocationFromTZData(name, data)
		require.NoError(t, err)
		assert.ErrorContains(t, refusalOf(time.Unix(0, 0).In(own)), `the time zone "`+name+`" has other rules`)
		assert.ErrorContains(t, refusalOf(own), name)
	}

	s, codec := newLaterSample(t)
	stored, err := codec.Marshal(s)
	require.NoError(t, err)
	assert.ErrorContains(t, errOf(codec.Unmarshal(bytes.Replace(stored, []byte("Berlin"), []byte("Narnia"), 1))), `Noon is in the time zone "Europe/Narnia", which this machine does not know`)
}

// CI also runs this with GOEXPERIMENT=jsonv2, in which the type is an alias, as it is from Go 1.27 on.
func TestTheSampleWithARawMessageOpensInEveryGo(t *testing.T) {
	codec, v := graph.New[[]any](graph.Types(json.RawMessage{}, []json.RawMessage{})), []any{json.RawMessage("1"), []json.RawMessage{[]byte("2")}}
	stored, err := os.ReadFile("testdata/v1-raw.bin")
	require.NoError(t, err)
	got, err := codec.Unmarshal(stored)
	require.NoError(t, err)
	assert.Equal(t, v, got)
	assert.Equal(t, "535ce3161c54bc1e", fmt.Sprintf("%016x", codec.Checksum(got)))
}

func TestAChecksumMakesNoGarbage(t *testing.T) {
	ships := map[int]entity{}
	for id := range 1000 {
		ships[id] = &ship{name: "ship", target: []entity{rock{id}, ships[id/2]}[id%2]}
	}
	codec := graph.New[map[int]entity]()
	least := uint64(math.MaxUint64)
	for range 20 { // With the race detector, a sync.Pool drops what it is given at random.
		least = min(least, allocated(func() { codec.Checksum(ships) }))
	}
	assert.Less(t, least, uint64(256))
}

func TestWhatMarshalStoresOfSharedBoxesHasAChecksum(t *testing.T) {
	var world struct {
		tree any
		rest []*any
	}
	for range 17 {
		world.tree = fork{world.tree, world.tree}
	}
	for range 1000 {
		box := any(fork{})
		world.rest = append(world.rest, &box)
	}
	assert.Equal(t, [3]error{}, refusals(world, graph.Types(fork{})))
}

func TestAnEmptySliceOfABufferThatIsLeftOutKeepsItsCapacity(t *testing.T) {
	type world struct {
		buffer  [8]int `graph:"-"`
		scratch []int
	}
	w := new(world)
	w.scratch = w.buffer[:0]
	for _, c := range copies(t, w) {
		assert.Equal(t, 8, cap(c.scratch))
	}
}
