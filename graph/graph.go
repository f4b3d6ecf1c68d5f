// Package graph stores, copies and checksums Go values as they are written, with unexported fields,
// interfaces, cycles, and pointers into slices and structs. Use it for a game world that JSON cannot
// hold. Package solo uses it by default, and a match takes a [Codec] as Game.Codec. The package also
// works by itself.
//
//	codec := graph.New[*World](
//		graph.Types(&Ship{}, &Rock{}), // what the world's interfaces may hold
//		graph.Assets(images),          // a map[string]*ebiten.Image
//	)
//	data, err := codec.Marshal(world)
//	loaded, err := codec.Unmarshal(data)
//
// # What comes back
//
// Two pointers to one object still point to one object after a load, and a slice keeps its capacity.
// The Codec calls no method of your types. These things come back changed:
//
//   - A field with the tag `graph:"-"` is zero.
//   - A mutex is unlocked.
//   - A time has no monotonic reading.
//   - Memory that lies beyond the length of every slice is zero.
//
// Times, big numbers, the generators of math/rand and math/rand/v2, sync.Map, the types of sync/atomic
// and the addresses of net/netip need no option. For another library's type that cannot be stored as it
// is, use [As].
//
// # Changing your types
//
// Fields are stored by name, so a type may gain fields and reorder them. To rename a field, keep its
// old name in a tag such as `graph:"hp"`. A type cannot lose a field, because Unmarshal refuses a
// stored field that has no place, even if the field is zero. So leave a field that you no longer need
// in its type. A type's own name, such as "main.Ship", is stored only where an interface holds the
// type. The file format.go describes the bytes, which every later release reads.
package graph

import "reflect"

// A Codec stores, copies and checksums values of type T. It is safe for concurrent use, but a value
// must not change while a method is reading it.
type Codec[T any] struct{ catalog *catalog }

// An Option tells [New] something that New cannot learn from T. [Types], [Assets] and [As] return
// Options.
type Option struct {
	types     []any
	assetType reflect.Type
	assets    map[string]reflect.Value
	as        *asType
}

// New returns a Codec for T. If an option is not valid, Marshal and Unmarshal return the error.
func New[T any](options ...Option) *Codec[T] {
	return &Codec[T]{newCatalog(reflect.TypeFor[T](), options)}
}

// Types lists the types that the value's interfaces may hold. Pass one value of each type. Listing a
// type also lists the pointer to that type, and the other way round.
//
// These types need not be listed: basic types, []byte, []any, map[string]any, assets, the types of
// [As], times, big numbers, rand's generators, sync.Map and netip's addresses.
func Types(examples ...any) Option { return Option{types: examples} }

// Assets gives names to things that belong to the program and not to the stored value, such as images,
// sounds and functions. Only an asset's name is stored, never its contents. A copy or a loaded value
// refers to the very same asset.
//
// A is a pointer type, a function type or an interface type, and every value of type A is then treated
// as an asset. If A is any, the same goes for the type of each value in the map. Later changes to the
// map have no effect.
func Assets[A any](byName map[string]A) Option {
	o := Option{assetType: reflect.TypeFor[A](), assets: map[string]reflect.Value{}}
	for name, asset := range byName {
		o.assets[name] = reflect.ValueOf(&asset).Elem()
	}
	return o
}

// As makes the Codec store, copy and checksum each T as an S. Use As for a type that cannot be stored
// and that you cannot change, such as the world of an ECS library.
//
// Marshal, Clone and Checksum call store, which must not change the T. Unmarshal and Clone call load,
// once the S and everything that the S leads to is complete. If load fails, Unmarshal returns the
// error, and Clone panics with it.
//
// Marshal and Clone refuse an S that leads back to its own T, or into a struct or a slice that holds
// that T. Values of As may be nested up to 1,000 deep.
//
// A T that is nil or zero stays so, and neither function is called. Places that share one T also share
// its copy. The copy is whatever load returns, so it shares memory with the rest of the value only
// through the S. Therefore, keep no other pointers to what a T leads to, and do not let a T point into
// a struct or a slice of your own.
func As[T, S any](store func(T) S, load func(S) (T, error)) Option {
	as := &asType{from: reflect.TypeFor[T](), to: reflect.TypeFor[S]()}
	if store != nil && load != nil {
		as.store = func(t, s reflect.Value) { *s.Addr().Interface().(*S) = store(*t.Addr().Interface().(*T)) }
		as.load = func(t, s reflect.Value) (err error) {
			*t.Addr().Interface().(*T), err = load(*s.Addr().Interface().(*S))
			return err
		}
	}
	return Option{as: as}
}

// Marshal returns the bytes of v. Two values give the same bytes on every machine if they are equal,
// share memory in the same way, and have equal capacities.
//
// If Marshal cannot store v, one error names all the fields and types that are in the way:
//
//   - It refuses these by their type, even if v holds none at present: channels, functions that are
//     not assets, unsafe and weak pointers, unique.Handles, and map keys that hold pointers or
//     interfaces.
//   - It refuses a type in an interface that [Types] has not listed, an asset without a name, and a
//     pointer into a field that has the tag `graph:"-"`.
//   - It refuses a value of over 1 GiB, or with over 256 MiB of spare capacity.
//   - It refuses a time zone whose rules differ from those that time.LoadLocation gives for the zone's
//     name.
//   - It refuses two NaN keys in a map whose values lead to further memory.
//   - It refuses structs that interfaces hold by value, if those structs share each other thousands of
//     times over. Such a struct is stored again for each place that has it.
func (c *Codec[T]) Marshal(v T) ([]byte, error) {
	return marshal(c.catalog, reflect.ValueOf(&v).Elem())
}

// Unmarshal returns the value that Marshal has stored, possibly for an older version of T. A field that
// T has gained since is zero. If the data has a field, a type or an asset that no longer exists,
// Unmarshal returns an error that names it.
func (c *Codec[T]) Unmarshal(data []byte) (T, error) {
	var v, none T
	if err := unmarshal(c.catalog, data, reflect.ValueOf(&v).Elem()); err != nil {
		return none, err
	}
	return v, nil
}

// Clone returns a deep copy of v. The copy is what Unmarshal would make of v's bytes, but Clone is
// faster. Clone does not need types to be listed, or assets to have names. The copy shares with v the
// values that never change: the errors of errors.New, reflect.Types and unique.Handles.
//
// Clone panics with an error if v holds something that can change and cannot be copied: a channel, a
// function that is not an asset, or an unsafe or a weak pointer. The error names the field, as
// Marshal's does. A nil channel, function or pointer is fine.
func (c *Codec[T]) Clone(v T) (copied T) {
	clone(c.catalog, reflect.ValueOf(&copied).Elem(), reflect.ValueOf(&v).Elem())
	return copied
}

// Checksum returns a hash of what Marshal would store. The hash is the same on every machine and in
// every release.
//
// Checksum panics on whatever Clone cannot copy. It also panics if a map whose keys cannot be sorted
// lies on a cycle, and if it would have to read the same memory more than 16 times and for over 64 MiB,
// as for a large image with a thousand SubImages.
//
// Outside cycles, the hash depends on contents and not on sharing. So a pointer to one of the program's
// tables and a pointer to a loaded copy of that table have the same hash. That does not hold for a
// table with a cycle, so name the entries of such a table with [Assets]. A zero field adds nothing to
// the hash, an empty slice or map counts as nil, and capacity does not count.
func (c *Codec[T]) Checksum(v T) uint64 {
	return checksum(c.catalog, reflect.ValueOf(&v).Elem())
}
