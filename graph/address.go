package graph

import (
	"math"
	"reflect"
	"unsafe" //nolint:depguard // this file is the one exception
)

// This file is all that goes around Go's type system. It converts a pointer only to one to a type with the same layout,
// and adds only offsets that stay inside a value. Interfaces and maps are read and written through package reflect.

// An address is where a value lies. Whoever has one knows the value's plan, and calls only the methods that suit that.
type address struct{ p unsafe.Pointer }

// addressOf takes a value that is addressable.
func addressOf(v reflect.Value) address { return targetOf(v.Addr()) }

// targetOf takes a pointer, a slice, a map or a channel.
func targetOf(v reflect.Value) address { return address{v.UnsafePointer()} }

func addressOfText(s string) address { return address{unsafe.Pointer(unsafe.StringData(s))} }

func (a address) isNil() bool                 { return a.p == nil }
func (a address) number() uintptr             { return uintptr(a.p) }
func (a address) plus(offset uintptr) address { return address{unsafe.Add(a.p, offset)} }

// value returns what lies here. That can be read and set, though it may be an unexported field.
func (a address) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, a.p).Elem() }

// bytes is for memory that holds no pointers.
func (a address) bytes(n uintptr) []byte { return unsafe.Slice((*byte)(a.p), n) }

func (a address) text() *string { return (*string)(a.p) }

// pointer also serves for a function, and gives the address of its closure. Value.Pointer gives
// that of its code, which is the same for all closures of one function.
func (a address) pointer() address      { return address{*(*unsafe.Pointer)(a.p)} }
func (a address) setPointer(to address) { *(*unsafe.Pointer)(a.p) = to.p }

func (a address) slice() (first address, length, capacity int) {
	s := *(*[]struct{})(a.p)
	return address{unsafe.Pointer(unsafe.SliceData(s))}, len(s), cap(s)
}

func (a address) setSlice(first address, length, capacity int) {
	*(*[]struct{})(a.p) = unsafe.Slice((*struct{})(first.p), capacity)[:length]
}

// interfaceBits are only ever compared: two interfaces with the same bits hold the very same value.
type interfaceBits [unsafe.Sizeof(any(nil))]byte

func (a address) interfaceBits() interfaceBits { return *(*interfaceBits)(a.p) }

func (a address) float32() *float32 { return (*float32)(a.p) }
func (a address) float64() *float64 { return (*float64)(a.p) }

// int reads a signed integer of size bytes.
func (a address) int(size uintptr) int64 {
	switch size {
	case 8:
		return *(*int64)(a.p)
	case 4:
		return int64(*(*int32)(a.p))
	case 2:
		return int64(*(*int16)(a.p))
	}
	return int64(*(*int8)(a.p))
}

// uint reads an unsigned integer or a bool of size bytes.
func (a address) uint(size uintptr) uint64 {
	return uint64(a.int(size)) & (math.MaxUint64 >> (64 - 8*size))
}

// setInteger writes the low bytes of x.
func (a address) setInteger(size uintptr, x uint64) {
	switch size {
	case 8:
		*(*uint64)(a.p) = x
	case 4:
		*(*uint32)(a.p) = uint32(x)
	case 2:
		*(*uint16)(a.p) = uint16(x)
	default:
		*(*uint8)(a.p) = uint8(x)
	}
}
