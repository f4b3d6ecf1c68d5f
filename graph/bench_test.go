package graph_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/graph"
)

type unit struct{ X, Y, VX, VY float64 }

func BenchmarkUnits(b *testing.B) {
	for _, count := range []int{50_000, 500_000} {
		r, slice, pointers := rand.New(rand.NewPCG(1, 2)), make([]unit, count), map[int]*unit{}
		for i := range slice {
			u := unit{1000 * r.Float64(), 1000 * r.Float64(), r.Float64(), r.Float64()}
			slice[i], pointers[i] = u, &u
		}
		b.Run(fmt.Sprint("Slice/", count), func(b *testing.B) { besideJSON(b, slice) })
		b.Run(fmt.Sprint("Map/", count), func(b *testing.B) { besideJSON(b, pointers) })
	}
}

func besideJSON[T any](b *testing.B, v T) {
	codec := graph.New[T]()
	data, err := codec.Marshal(v)
	require.NoError(b, err)
	text, err := json.Marshal(v)
	require.NoError(b, err)
	for _, job := range []struct {
		name string
		do   func() error
	}{
		{"Marshal", func() error { return errOf(codec.Marshal(v)) }},
		{"MarshalJSON", func() error { return errOf(json.Marshal(v)) }},
		{"Unmarshal", func() error { return errOf(codec.Unmarshal(data)) }},
		{"UnmarshalJSON", func() error { return json.Unmarshal(text, new(T)) }},
		{"Clone", func() error { codec.Clone(v); return nil }},
		{"Checksum", func() error { codec.Checksum(v); return nil }},
	} {
		b.Run(job.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, job.do())
			}
		})
	}
}
