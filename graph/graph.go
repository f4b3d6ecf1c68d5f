// Package graph stores, copies and sums up any Go value, as it is written: with unexported
// fields, interfaces, cycles, and pointers into slices and structs. It stands alone, and its
// [Codec] is what a match needs to save and rewind a world that JSON cannot hold.
//
//	codec := graph.New[*World](
//		graph.Types(&Ship{}, &Rock{}), // what the world's interfaces may hold
//		graph.Assets(images),          // a map[string]*ebiten.Image
//	)
//	game.Codec, game.Clone = codec, codec.Clone
//
// What was shared is shared again. These come back changed: a slice has no spare capacity, a mutex
// is unlocked, a time has no monotonic reading, and a field tagged `graph:"-"` is zero. No method of
// the value's own types is called. Times, big numbers and the generators of math/rand and
// math/rand/v2 work as they are. A struct that an interface holds by value is stored again for each place that has it.
//
// Fields are stored by name, or by the name in a tag such as `graph:"hp"`, so a type may gain
// fields and reorder them. A type's name, such as "main.Ship", counts only inside an interface.
// The file format.go describes the bytes, which every later release reads.
package graph

import "reflect"

// A Codec handles values of type T. It is safe for concurrent use, but a value must not change while it is read.
type Codec[T any] struct{ catalog *catalog }

// An Option tells [New] what it cannot learn from T.
type Option struct {
	types     []any
	assetType reflect.Type
	assets    map[string]reflect.Value
}

// New returns a Codec. If an option is wrong, Marshal and Unmarshal say so.
func New[T any](options ...Option) *Codec[T] {
	return &Codec[T]{newCatalog(reflect.TypeFor[T](), options)}
}

// Types lists what interfaces may hold, by a value of each type. A type and a pointer to it
// stand for each other. Basic types, []byte, []any, map[string]any, assets, times, big numbers and
// rand's generators need no listing.
func Types(examples ...any) Option { return Option{types: examples} }

// Assets names what belongs to the program and not to the value, such as images, sounds and
// functions. An asset is stored by its name and never entered, and a copy has the very same one.
//
// A is a pointer, a function or an interface, and every value of that type is then an asset.
// With A = any, that goes for the type of each value in the map. Later changes to the map do not count.
func Assets[A any](byName map[string]A) Option {
	o := Option{assetType: reflect.TypeFor[A](), assets: map[string]reflect.Value{}}
	for name, asset := range byName {
		o.assets[name] = reflect.ValueOf(&asset).Elem()
	}
	return o
}

// Marshal returns the bytes of v. Values that are equal and shared alike give the same bytes on every machine.
//
// It refuses channels, functions that are no assets, unique.Handles, and map keys that hold pointers or interfaces,
// even if v has none at present. It also refuses types that are not listed, assets with no name,
// and pointers into fields that are left out. The error names them all. The limit is 1 GiB of memory.
func (c *Codec[T]) Marshal(v T) ([]byte, error) {
	return marshal(c.catalog, reflect.ValueOf(&v).Elem())
}

// Unmarshal reads what Marshal has made, perhaps of an older T. It refuses a stored field,
// type or asset that has no place now, by name.
func (c *Codec[T]) Unmarshal(data []byte) (T, error) {
	var v, none T
	if err := unmarshal(c.catalog, data, reflect.ValueOf(&v).Elem()); err != nil {
		return none, err
	}
	return v, nil
}

// Clone returns what Unmarshal would make of v's bytes, but faster. It needs no type to be
// listed and no asset to have a name. What Marshal refuses by type, such as a channel or what an
// atomic.Pointer leads to, is shared with v.
func (c *Codec[T]) Clone(v T) (copied T) {
	clone(c.catalog, reflect.ValueOf(&copied).Elem(), reflect.ValueOf(&v).Elem())
	return copied
}

// Checksum sums up what Marshal would store, and is the same on every machine and in every release.
// Outside cycles it counts contents and not sharing, so a copy of a table is as good as the table.
// A zero field adds nothing, and an empty slice or map is as good as nil. Slices that overlap each take their full time.
// For a type that Marshal refuses, the sum means nothing.
func (c *Codec[T]) Checksum(v T) uint64 {
	return checksum(c.catalog, reflect.ValueOf(&v).Elem(), c.catalog.root)
}
