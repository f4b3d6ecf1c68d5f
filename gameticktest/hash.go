package gameticktest

import (
	"cmp"
	"math"
	"math/bits"
	"reflect"
	"slices"
)

// hash sums up all that can be reached from v. Addresses, the order of a map,
// functions and channels make no difference.
func hash(v any) uint64 { return hasher{}.value(reflect.ValueOf(v)) }

// A hasher remembers what it has followed, so that a cycle ends.
type hasher map[reference]uint64

type reference struct {
	address uintptr
	length  int
	of      reflect.Type
}

func mix(sum, v uint64) uint64 {
	return bits.RotateLeft64((sum^v)*0x9e3779b97f4a7c15, 29) + 0x632be59bd9b4e019
}

func (h hasher) value(v reflect.Value) (sum uint64) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		return 1
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return math.Float64bits(v.Float())
	case v.CanComplex():
		return mix(mix(0, math.Float64bits(real(v.Complex()))), math.Float64bits(imag(v.Complex())))
	case kind == reflect.Interface && !v.IsNil():
		return mix(hash(v.Elem().Type().String()), h.value(v.Elem()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			sum = mix(sum, h.value(v.Field(i)))
		}
	case kind == reflect.String || kind == reflect.Array:
		return h.elements(v)
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && !v.IsNil():
		return h.follow(v)
	}
	return sum
}

func (h hasher) elements(v reflect.Value) (sum uint64) {
	for i := range v.Len() {
		sum = mix(sum, h.value(v.Index(i)))
	}
	return sum
}

func (h hasher) follow(v reflect.Value) (sum uint64) {
	ref := reference{address: v.Pointer(), of: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	if sum, seen := h[ref]; seen {
		return sum
	}
	h[ref] = 0
	switch v.Kind() {
	case reflect.Pointer:
		sum = mix(1, h.value(v.Elem()))
	case reflect.Slice:
		sum = h.elements(v)
	default:
		sum = h.entries(v)
	}
	h[ref] = sum
	return sum
}

// entries visits a map's values in the order of their keys' hashes, because what a
// cycle hashes to depends on where it is entered.
func (h hasher) entries(m reflect.Value) (sum uint64) {
	type entry struct {
		key   uint64
		value reflect.Value
	}
	var entries []entry
	for key, value := range m.Seq2() {
		entries = append(entries, entry{h.value(key), value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	for _, e := range entries {
		sum += mix(mix(0, e.key), h.value(e.value))
	}
	return sum
}
