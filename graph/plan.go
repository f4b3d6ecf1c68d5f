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
	kindAddr
	kindAddrPort
	kindPrefix // This is the last of those in standard.go.
	kindSyncMap
	kindAs

	kindRefused kind = 0 // It is a channel, an unsafe or a weak pointer, a function that is no asset, or a constant.
)

func (k kind) isScalar() bool { return kindBool <= k && k <= kindString }

// isBoxed reports whether, inside an interface, a value may hold further interfaces with no pointer between.
// Such a value is put in a queue, as the target of a pointer is, so that no chain can overflow the stack.
func (k kind) isBoxed() bool { return k == kindStruct || k == kindArray || k == kindSyncMap }

// A plan is what has been found out about a type.
type plan struct {
	kind      kind
	isPointer bool // It is a Go pointer, whatever its kind.
	flat      bool // Its bytes are a whole copy.
	plain     bool // An assignment is a whole copy.
	closed    bool // It leads to nothing that has to be followed, named or refused.
	constant  bool // See isConstant.
	listed    bool // An interface may hold the type.

	size      uintptr
	length    int     // the number of elements that an array has, or that a pointer leads to
	key, elem *plan   // The elem of a type of As is what that is stored as.
	fields    []field // They are sorted by name, and those that are left out are not among them.
	// These are the fields with those of each inner struct in its place, which spares the
	// walks a call for each. Their salts are those for a struct that is the first of its run.
	leaves []field

	// Clone copies a struct by these, which are the same fields in the order of the memory.
	flatParts  []extent
	otherParts []field

	typ, sliceType reflect.Type
	standard       reflect.Type // It is the standard library's type that this is, or is defined from.
	assets         *assets
	as             *asType

	number  int     // A catalog counts its plans.
	nameSum uint64  // It stands for the type's name in a checksum.
	depth   int     // It is greater than that of every type that lies inside this one.
	nowhere address // A slice or a pointer that takes no memory and is not nil leads here.
}

// A field is a struct's field that is stored.
type field struct {
	*plan
	offset uintptr
	salt   uint64
	name   string
	where  string // Errors call the field this.
	index  int
}

func (p *plan) isNil(at address) bool {
	if p.isPointer {
		return at.pointer().isNil()
	}
	return at.value(p.typ).IsNil()
}

func (c *catalog) plan(t reflect.Type) *plan {
	if p, made := c.plans.Load(t); made {
		return p.(*plan)
	}
	c.planning.Lock()
	defer c.planning.Unlock()
	fresh := map[reflect.Type]*plan{}
	p := c.makePlan(t, fresh)
	for _, p := range fresh {
		p.leaves = p.appendLeaves(nil, 0, mix(golden))
	}
	for t, p := range fresh { // other goroutines may see them only when all are whole
		c.plans.Store(t, p)
	}
	return p
}

func (p *plan) appendLeaves(leaves []field, offset uintptr, salt uint64) []field {
	for _, f := range p.fields {
		if f.offset, f.salt = offset+f.offset, mix(salt^f.salt); len(f.fields) > 0 {
			leaves = f.appendLeaves(leaves, f.offset, f.salt)
		} else {
			leaves = append(leaves, f)
		}
	}
	return leaves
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
	p := &plan{
		typ: t, sliceType: reflect.SliceOf(t), size: t.Size(), isPointer: t.Kind() == reflect.Pointer, depth: depthOf(t), number: c.planned,
		assets: c.assets[t], as: c.asTypes[t], listed: c.names[t] != "", nameSum: sumString(cmp.Or(c.names[t], nameOf(t))),
	}
	p.nowhere = targetOf(reflect.MakeSlice(p.sliceType, 0, 0))
	fresh[t], c.planned = p, c.planned+1
	switch kind, standard := standardKind(t); {
	case p.as != nil:
		p.kind, p.elem = kindAs, c.makePlan(p.as.to, fresh)
	case p.assets != nil:
		p.kind = kindAsset
	case standard != nil:
		p.kind, p.standard, p.closed, p.plain = kind, standard, true, kind >= kindAddr
	case isConstant(t):
		p.constant, p.closed = true, true
	case t.PkgPath() == "weak":
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[sync.Map]()):
		p.kind, p.key = kindSyncMap, c.makePlan(reflect.TypeFor[any](), fresh)
		p.elem = p.key
	default:
		c.planByKind(p, fresh)
	}
	return p
}

func (c *catalog) planByKind(p *plan, fresh map[reflect.Type]*plan) {
	switch t := p.typ; {
	case t.Kind() == reflect.Struct:
		p.kind = kindStruct
		c.planFields(p, fresh)
	case t.Kind() == reflect.Array:
		p.kind, p.length, p.elem = kindArray, t.Len(), c.makePlan(t.Elem(), fresh)
		p.flat, p.plain, p.closed = p.elem.flat, p.elem.plain, p.elem.closed
	case t.Kind() == reflect.Slice:
		p.kind, p.elem = kindSlice, c.makePlan(t.Elem(), fresh)
	case p.isPointer && t.Elem().Kind() == reflect.Array && c.asTypes[t.Elem()] == nil:
		p.kind, p.length, p.elem = kindSlice, t.Elem().Len(), c.makePlan(t.Elem().Elem(), fresh)
	case p.isPointer:
		p.kind, p.length, p.elem = kindPointer, 1, c.makePlan(t.Elem(), fresh)
	case t.Kind() == reflect.Map:
		p.kind, p.key, p.elem = kindMap, c.makePlan(t.Key(), fresh), c.makePlan(t.Elem(), fresh)
	default:
		p.kind = simpleKind(t)
		p.plain, p.closed, p.flat = p.kind.isScalar(), p.kind.isScalar(), p.kind.isScalar() && p.kind != kindString
	}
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
	t, flat, plain, closed := p.typ, true, true, true
	if t.ConvertibleTo(reflect.TypeFor[sync.Mutex]()) || t.ConvertibleTo(reflect.TypeFor[sync.RWMutex]()) {
		p.closed = true // it is a struct all of whose fields are left out
		return
	}
	for i := range t.NumField() {
		f := t.Field(i)
		switch name := cmp.Or(f.Tag.Get("graph"), f.Name); {
		case f.Name == "_":
			flat = flat && f.Type.Size() == 0
		case name == "-":
			flat, plain = false, false
		default:
			of := c.makePlan(typeOfField(t, f), fresh)
			p.addField(field{of, f.Offset, sumString(name), name, t.String() + "." + f.Name, i})
			flat, plain, closed = flat && of.flat, plain && of.plain, closed && of.closed
		}
	}
	slices.SortStableFunc(p.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	p.flat, p.plain, p.closed = flat, plain, closed
}

// addField is called in the order of the memory. Flat fields that follow each other make one part.
func (p *plan) addField(f field) {
	switch last := len(p.fields) - 1; {
	case !f.flat:
		p.otherParts = append(p.otherParts, f)
	case last >= 0 && p.fields[last].flat && p.fields[last].index == f.index-1:
		p.flatParts[len(p.flatParts)-1].end = f.offset + f.size
	default:
		p.flatParts = append(p.flatParts, extent{start: f.offset, end: f.offset + f.size})
	}
	p.fields = append(p.fields, f)
}

// typeOfField gives the unsafe.Pointer in an atomic.Pointer[T] the type *T, which that struct mentions in a first field of no size.
// If a later Go does not, the field is refused.
func typeOfField(in reflect.Type, f reflect.StructField) reflect.Type {
	first := in.Field(0).Type
	if f.PkgPath == "sync/atomic" && f.Type.Kind() == reflect.UnsafePointer && first.Kind() == reflect.Array && first.Elem().Kind() == reflect.Pointer {
		return first.Elem()
	}
	return f.Type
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
