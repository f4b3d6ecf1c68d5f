package graph

import "reflect"

// A run is elements of one type that lie next to each other. A pointer leads to a run of one.
type run struct {
	*plan
	first reflect.Value // It has an address, unless count is 0.
	count int
}

// copyOf returns a copy that has an address.
func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func (p *plan) newRun(count int) run {
	switch count {
	case 0:
		return run{plan: p}
	case 1:
		return run{p, reflect.New(p.typ).Elem(), 1}
	}
	return run{p, reflect.MakeSlice(reflect.SliceOf(p.typ), count, count).Index(0), count}
}

// target returns the elements of an array, or those to which a pointer or a slice leads that is not nil.
func (p *plan) target(v reflect.Value) run {
	if p.kind == kindPointer {
		return run{p.elem, v.Elem(), 1}
	}
	if v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if v.Len() == 0 {
		return run{plan: p.elem}
	}
	return run{p.elem, v.Index(0), v.Len()}
}

// point makes the pointer or slice v lead to r, whose type must be convertible to that of p's elements.
func (p *plan) point(v reflect.Value, r run) {
	if r.count > 0 {
		r.first = p.elem.as(r.first)
	}
	switch {
	case p.kind == kindPointer:
		v.Set(r.first.Addr())
	case r.count == 0:
		v.Set(reflect.MakeSlice(reflect.SliceOf(p.elem.typ), 0, 0).Convert(p.typ))
	case v.Kind() == reflect.Pointer:
		v.Set(r.slice().Convert(p.typ))
	default:
		v.Set(r.slice())
	}
}

// as returns the same memory as a value of p's type. See sameMemory.
func (p *plan) as(v reflect.Value) reflect.Value {
	if v.Type() == p.typ {
		return v
	}
	return v.Addr().Convert(reflect.PointerTo(p.typ)).Elem()
}

// sameMemory reports whether Go lets a pointer to one of the types be converted to one to the other.
func sameMemory(a, b *plan) bool {
	return a == b || reflect.PointerTo(a.typ).ConvertibleTo(reflect.PointerTo(b.typ))
}

func (r run) slice() reflect.Value { return sliceFrom(r.first, r.count) }

// from returns the run without its first i elements. It must have more than that.
func (r run) from(i int) run {
	if i == 0 {
		return r
	}
	return run{r.plan, r.slice().Index(i), r.count - i}
}

// all yields the elements.
func (r run) all(yield func(int, reflect.Value) bool) {
	if r.count <= 1 { // this spares making a slice
		_ = r.count == 1 && yield(0, r.first)
		return
	}
	elements := r.slice()
	for i := range r.count {
		if !yield(i, elements.Index(i)) {
			return
		}
	}
}

// memory returns the bytes that count towards the limit. An element of no size counts as one.
func (p *plan) memory(count int) float64 { return float64(max(1, p.size)) * float64(count) }

// An identity tells a run, or a map, from all others.
type identity struct {
	address uintptr
	count   int
	of      *plan
}

// hasIdentity is false for a run that takes no memory, and so cannot be shared.
func (r run) hasIdentity() bool { return r.count > 0 && r.size > 0 }

func (r run) identity() identity { return identity{r.first.UnsafeAddr(), r.count, r.plan} }

// entries holds a map's keys and values outside it, where they have addresses.
type entries struct{ keys, values run }

func (p *plan) newEntries(count int) entries {
	return entries{p.key.newRun(count), p.elem.newRun(count)}
}

func (p *plan) entriesOf(m reflect.Value) entries {
	e, it := p.newEntries(m.Len()), m.MapRange()
	for key, value := range e.all {
		it.Next()
		key.SetIterKey(it)
		value.SetIterValue(it)
	}
	return e
}

// all yields each key with its value.
func (e entries) all(yield func(key, value reflect.Value) bool) {
	if e.keys.count == 0 {
		return
	}
	values := e.values.slice()
	for i, key := range e.keys.all {
		if !yield(key, values.Index(i)) {
			return
		}
	}
}

// A queue holds work for later, so that no chain of pointers makes the stack grow.
type queue[T any] struct {
	items []T
	next  int
}

func (q *queue[T]) push(item T) {
	if q.next > len(q.items)/2 {
		q.items, q.next = q.items[:copy(q.items, q.items[q.next:])], 0
	}
	q.items = append(q.items, item)
}

// drain yields the items in order, those that are pushed meanwhile too.
func (q *queue[T]) drain(yield func(T) bool) {
	for q.next < len(q.items) {
		q.next++
		if !yield(q.items[q.next-1]) {
			return
		}
	}
}
