package graph_test

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	oldrand "math/rand"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/graph"
)

// A sample has every kind that the bytes can hold. testdata/v1.bin is one, so neither may change.
type sample struct {
	Nodes   *node
	Scalars []any
	Hash    [3]byte
	Empty   struct{}
	Look    *picture
	Texts   []string
	Times   []time.Time
	Zone    *time.Location
	Big     []any
	Dice    []any
}

func newSample() (sample, *graph.Codec[sample]) {
	long, look, when := strings.Repeat("long ", 8), &picture{}, time.Unix(1_700_000_000, 5)
	nodes := make([]node, 3)
	nodes[0] = node{id: 1, number: &nodes[2].cells[1], next: &nodes[2], byName: map[string]*node{"b": &nodes[1], "a": nil}}
	nodes[1] = node{id: 2, run: nodes[1:], pair: (*[2]node)(nodes), byName: nodes[0].byName, held: parcel{&nodes[0], parcel{}}}
	nodes[2] = node{id: 3, cells: [3]int{4, 5, 6}, window: nodes[0].cells[1:]}
	return sample{
		Nodes:   &nodes[0],
		Scalars: []any{true, -300, int64(math.MinInt64), uint(300), byte(200), float32(0.1), math.Inf(1), 1 + 2i, "é", []byte{1, 2}, nil},
		Hash:    [3]byte{7, 8, 9}, Look: look, Texts: []string{long, "", long},
		Times: []time.Time{{}, when, when.UTC(), when.In(time.FixedZone("ship", -90))}, Zone: time.UTC,
		Big:  []any{big.NewInt(-1 << 40), big.NewRat(2, 3), new(big.Float).SetPrec(70).SetInt64(-3)},
		Dice: []any{rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{3}), oldrand.New(oldrand.NewSource(4))},
	}, graph.New[sample](graph.Types(parcel{}), graph.Assets(map[string]*picture{"hero": look}))
}

// CI runs these on amd64, 386 and wasm.
func TestTheSampleOfVersion1OpensAndIsWrittenTheSameEverywhere(t *testing.T) {
	want, codec := newSample()
	data, err := codec.Marshal(want)
	require.NoError(t, err)
	stored, err := os.ReadFile("testdata/v1.bin")
	require.NoError(t, err)
	assert.Equal(t, stored, data)

	got, err := codec.Unmarshal(stored)
	require.NoError(t, err)
	assert.Equal(t, "6e73f91719268135", fmt.Sprintf("%016x", codec.Checksum(got)))
	assert.Equal(t, fmt.Sprint(want.Big), fmt.Sprint(got.Big))
	got.Big = want.Big
	assert.Equal(t, want, got)
}

func TestRandomGraphsHaveTheSameBytesAndChecksumsEverywhere(t *testing.T) {
	codec, bytes, sums := nodeCodec(), crc32.NewIEEE(), uint64(0)
	for seed := range uint64(50) {
		g := randomGraph(rand.New(rand.NewPCG(seed, 0)))
		data, err := codec.Marshal(g)
		require.NoError(t, err)
		_, _ = bytes.Write(data)
		sums += codec.Checksum(g)
	}
	assert.Equal(t, "c22240fe 682e17f7dd251d60", fmt.Sprintf("%08x %016x", bytes.Sum32(), sums))
}

func TestEveryCutIsAnErrorAndNoDamagePanics(t *testing.T) {
	s, codec := newSample()
	s.Dice = s.Dice[:2] // the last is 6 KB of numbers
	data, err := codec.Marshal(s)
	require.NoError(t, err)
	for at := range data {
		_, err := codec.Unmarshal(data[:at])
		require.ErrorContains(t, err, "cut off", "at %d", at)
		for _, b := range []byte{0, 1, 2, 3, 0x7f, 0xff, data[at] + 1, data[at] - 1} {
			damaged := slices.Clone(data)
			damaged[at] = b
			checkDamaged(t, codec, damaged)
		}
	}
	_, err = codec.Unmarshal(append(data, 0))
	assert.ErrorContains(t, err, "damaged")
}

// checkDamaged requires that what opens is a sound value.
func checkDamaged(t *testing.T, codec *graph.Codec[sample], data []byte) {
	v, err := codec.Unmarshal(data)
	if err != nil {
		return
	}
	again, err := codec.Marshal(v)
	require.NoError(t, err)
	w, err := codec.Unmarshal(again)
	require.NoError(t, err)
	require.Equal(t, codec.Checksum(w), codec.Checksum(codec.Clone(w)))
}

func TestACountThatTheBytesCannotFillMakesNoElements(t *testing.T) {
	codec := graph.New[[][]int64]()
	data, err := codec.Marshal([][]int64{{}})
	require.NoError(t, err)
	data = append(data[:len(data)-1], 0xff, 0xff, 0xff, 0x1f) // the inner length, as 64 million
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = codec.Unmarshal(data)
	runtime.ReadMemStats(&after)
	assert.ErrorContains(t, err, "cut off")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func FuzzUnmarshal(f *testing.F) {
	s, codec := newSample()
	s.Dice = s.Dice[:2]
	for _, seed := range []sample{s, {}, {Nodes: s.Nodes}} {
		data, err := codec.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkDamaged(t, codec, data) })
}
