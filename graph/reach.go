package graph

import "reflect"

// This file is all that goes around the rules of package reflect. Every value given to it has an address.

// unlock returns an unexported field as one that can be read and set.
func unlock(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// sliceFrom returns n elements that start with first. The caller must know that there are so many.
func sliceFrom(first reflect.Value, n int) reflect.Value {
	return reflect.SliceAt(first.Type(), first.Addr().UnsafePointer(), n)
}

// closureOf returns the address of a function's closure. Value.Pointer gives that of its code,
// which is the same for all closures of one function.
func closureOf(function reflect.Value) uintptr {
	return uintptr(reflect.NewAt(reflect.TypeFor[uintptr](), function.Addr().UnsafePointer()).Elem().Uint())
}
