package deep

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// A Link says that a pointer, slice or map leads to memory that another place leads
// to as well. JSON stores a copy at each.
type Link struct {
	At []string `json:"at"`
	// To is the other place if that has the same type and length. Otherwise it is the
	// place that the pointer points to, or the slice's first element.
	To []string `json:"to"`
}

// A reference is a pointer, slice or map of the original.
type reference struct {
	value      reflect.Value
	at         *path
	start, end uintptr // of the memory that it leads to
	inCopy     uintptr // the start of that in the copy
	lenient    bool
}

func newReference(a, b reflect.Value, at *path, lenient bool) reference {
	size := uintptr(1)
	switch a.Kind() {
	case reflect.Pointer:
		size = a.Type().Elem().Size()
	case reflect.Slice:
		size = a.Type().Elem().Size() * uintptr(a.Len())
	}
	return reference{a, at, a.Pointer(), a.Pointer() + size, b.Pointer(), lenient}
}

// findLinks returns the links that would make the copy share what the original does.
func findLinks(what string, references []reference) (links []Link, err error) {
	references = slices.DeleteFunc(references, func(r reference) bool { return r.start == r.end })
	// Each comes after the one whose memory holds its own.
	slices.SortStableFunc(references, func(a, b reference) int {
		if order := cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)); order != 0 {
			return order
		}
		return cmp.Compare(layers(b.value.Type()), layers(a.value.Type()))
	})
	var holder reference
	for _, r := range references {
		if r.start >= holder.end {
			holder = r
			continue
		}
		if r.inCopy-holder.inCopy == r.start-holder.start {
			continue
		}
		to, found := locate(holder, r)
		switch {
		case found && r.value.CanInterface():
			links = append(links, Link{r.at.names(), to.names()})
		case !r.lenient || !holder.lenient:
			return nil, fmt.Errorf("%s%v and %s%v share memory, and would not after a load; %s", what, holder.at, what, r.at,
				"give each its own copy, keep an index instead, or join them again in UnmarshalJSON")
		}
	}
	return links, nil
}

// layers counts the types that lie around the same memory: a struct of one field has
// one more than that field.
func layers(t reflect.Type) (n int) {
	if t.Kind() == reflect.Slice {
		n++
	}
	for t = t.Elem(); ; n++ {
		switch {
		case t.Kind() == reflect.Array:
			t = t.Elem()
		case t.Kind() == reflect.Struct && t.NumField() > 0:
			t = t.Field(0).Type
		default:
			return n
		}
	}
}

// locate returns the To of r's Link.
func locate(holder, r reference) (to *path, found bool) {
	v, to := holder.value, holder.at
	switch {
	case r.end > holder.end || !v.CanInterface():
		return nil, false
	case r.end-r.start == holder.end-holder.start && v.Type().ConvertibleTo(r.value.Type()) && v.Kind() == r.value.Kind():
		return to, true
	case v.Kind() == reflect.Pointer:
		v = v.Elem()
	}
	for offset := r.start - holder.start; ; {
		step := &path{parent: to, in: v.Type()}
		switch v.Kind() {
		case reflect.Slice, reflect.Array:
			size := v.Type().Elem().Size()
			step.index, offset = int(offset/size), offset%size
			v = v.Index(step.index)
		case reflect.Struct:
			for step.in.Field(step.index).Offset+step.in.Field(step.index).Type.Size() <= offset {
				step.index++
			}
			offset -= step.in.Field(step.index).Offset
			v = v.Field(step.index)
		default:
			return nil, false
		}
		to = step
		if offset == 0 && v.Type() == r.value.Type().Elem() {
			return to, v.CanInterface()
		}
		if v.Kind() == reflect.Slice { // its elements lie elsewhere
			return nil, false
		}
	}
}
