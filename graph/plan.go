package graph

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
)

// A kind says how a type is stored. The bytes hold these numbers, so new ones go at the end.
type kind byte

const (
	kindBool kind = iota + 1
	kindInt
	kindUint
	kindByte
	kindFloat32
	kindFloat64
	kindComplex
	kindString
	kindArray
	kindStruct
	kindPointer
	kindSlice // A pointer to an array is one too, since Go converts between them.
	kindMap
	kindInterface
	kindAsset
	kindTime // From here on, see standard.go.
	kindLocation
	kindBigInt
	kindBigRat
	kindBigFloat
	kindPCG
	kindChaCha8

	kindRefused kind = 0 // It is a channel, an unsafe.Pointer, a function that is no asset, or one of countsByAddress.
)

func (k kind) isScalar() bool { return kindBool <= k && k <= kindString }

// isBoxed reports whether, inside an interface, a value may hold further interfaces with no pointer between.
// Such a value is put in a queue, as the target of a pointer is, so that no chain can overflow the stack.
func (k kind) isBoxed() bool { return k == kindStruct || k == kindArray }

// A plan is what has been found out about a type.
type plan struct {
	typ       reflect.Type
	kind      kind
	size      uintptr
	key, elem *plan
	fields    []field // They are sorted by name, and those that are left out are not among them.
	assets    *assets
	standard  reflect.Type // It is the standard library's type that this is, or is defined from.

	nameSum uint64 // It stands for the type's name in a checksum.
	listed  bool   // An interface may hold the type.
	depth   int    // It is greater than that of every type that lies inside this one.
	plain   bool   // An assignment is a whole copy.
	closed  bool   // It leads to no other memory that has to be followed, and to no asset.
}

// A field is a struct's field that is stored.
type field struct {
	*plan
	name       string
	where      string // Errors call the field this.
	salt       uint64
	index      int
	offset     uintptr
	unexported bool
}

// of returns the field of a struct, ready to be set.
func (f *field) of(v reflect.Value) reflect.Value {
	if f.unexported {
		return unlock(v.Field(f.index))
	}
	return v.Field(f.index)
}

// read is of for a field that will not be set, which is quicker.
func (f *field) read(v reflect.Value) reflect.Value {
	if f.kind.isScalar() {
		return v.Field(f.index)
	}
	return f.of(v)
}

func (c *catalog) plan(t reflect.Type) *plan {
	if p, made := c.plans.Load(t); made {
		return p.(*plan)
	}
	c.planning.Lock()
	defer c.planning.Unlock()
	fresh := map[reflect.Type]*plan{}
	p := c.makePlan(t, fresh)
	for t, p := range fresh { // other goroutines may see them only when all are whole
		c.plans.Store(t, p)
	}
	return p
}

// makePlan may return a plan that it is still making, for a type that leads back to itself.
// Such a type is neither plain nor closed, which is what a new plan says.
func (c *catalog) makePlan(t reflect.Type, fresh map[reflect.Type]*plan) *plan {
	if p, made := c.plans.Load(t); made {
		return p.(*plan)
	}
	if fresh[t] != nil {
		return fresh[t]
	}
	p := &plan{typ: t, size: t.Size(), depth: depthOf(t), assets: c.assets[t], listed: c.names[t] != ""}
	p.nameSum = sumString(cmp.Or(c.names[t], t.String()))
	fresh[t] = p
	p.kind, p.standard = standardKind(t)
	switch {
	case p.assets != nil:
		p.kind = kindAsset
	case p.standard != nil || countsByAddress(t): // the latter is refused
		p.closed = true
	case t.Kind() == reflect.Struct:
		p.kind = kindStruct
		c.planFields(p, fresh)
	case t.Kind() == reflect.Array:
		p.kind, p.elem = kindArray, c.makePlan(t.Elem(), fresh)
		p.plain, p.closed = p.elem.plain, p.elem.closed
	case t.Kind() == reflect.Slice:
		p.kind, p.elem = kindSlice, c.makePlan(t.Elem(), fresh)
	case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Array:
		p.kind, p.elem = kindSlice, c.makePlan(t.Elem().Elem(), fresh)
	case t.Kind() == reflect.Pointer:
		p.kind, p.elem = kindPointer, c.makePlan(t.Elem(), fresh)
	case t.Kind() == reflect.Map:
		p.kind, p.key, p.elem = kindMap, c.makePlan(t.Key(), fresh), c.makePlan(t.Elem(), fresh)
	default:
		p.kind = simpleKind(t)
		p.plain, p.closed = p.kind.isScalar(), p.kind != kindInterface
	}
	return p
}

func simpleKind(t reflect.Type) kind {
	switch t.Kind() {
	case reflect.Bool:
		return kindBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return kindInt
	case reflect.Uint, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return kindUint
	case reflect.Uint8:
		return kindByte
	case reflect.Float32:
		return kindFloat32
	case reflect.Float64:
		return kindFloat64
	case reflect.Complex64, reflect.Complex128:
		return kindComplex
	case reflect.String:
		return kindString
	case reflect.Interface:
		return kindInterface
	}
	return kindRefused
}

func (c *catalog) planFields(p *plan, fresh map[reflect.Type]*plan) {
	t, plain, closed := p.typ, true, true
	if t.ConvertibleTo(reflect.TypeFor[sync.Mutex]()) || t.ConvertibleTo(reflect.TypeFor[sync.RWMutex]()) {
		p.closed = true // it is a struct all of whose fields are left out
		return
	}
	for i := range t.NumField() {
		f := t.Field(i)
		switch name := cmp.Or(f.Tag.Get("graph"), f.Name); {
		case f.Name == "_":
		case name == "-":
			plain = false
		default:
			of := c.makePlan(f.Type, fresh)
			p.fields = append(p.fields, field{of, name, t.String() + "." + f.Name, sumString(name), i, f.Offset, !f.IsExported()})
			plain, closed = plain && of.plain, closed && of.closed
		}
	}
	slices.SortStableFunc(p.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	p.plain, p.closed = plain, closed
}

func depthOf(t reflect.Type) (depth int) {
	switch t.Kind() {
	case reflect.Array:
		depth = depthOf(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			depth = max(depth, depthOf(t.Field(i).Type))
		}
	}
	return depth + 1
}

// check finds what Marshal refuses by type. path says how the type is reached.
func (p *plan) check(path string, checked map[*plan]bool, found *problems) {
	const leaveOut = "tag it `graph:\"-\"`"
	switch {
	case p.kind == kindRefused && p.typ.Kind() == reflect.Func:
		found.add("%s holds a %v; name such functions with Assets, or %s", path, p.typ, leaveOut)
	case p.kind == kindRefused:
		found.add("%s holds a %v, which cannot be stored; %s, or name what holds it with Assets", path, p.typ, leaveOut)
	case p.kind == kindMap && !p.key.plain:
		found.add("%s has keys of type %v, which hold pointers, interfaces or fields that are left out; use an ID as the key", path, p.key.typ)
	}
	if checked[p] {
		return
	}
	checked[p] = true
	if p.elem != nil {
		p.elem.check(path, checked, found)
		checked[p] = p.typ.Name() != "" // only a named type can lead back to itself, and each field is to be named
	}
	for i, f := range p.fields {
		if i > 0 && p.fields[i-1].name == f.name {
			found.add("%s and %s are both stored as %q", p.fields[i-1].where, f.where, f.name)
		}
		f.check(path+"."+p.typ.Field(f.index).Name, checked, found)
	}
}
