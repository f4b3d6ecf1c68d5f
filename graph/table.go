package graph

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// The bytes start with a table of the types that they hold, so that a later program can read them into its own.

const maxTypes = 1 << 14

// A tableWriter numbers types in the order in which they are met.
type tableWriter struct {
	plans, named numbering // Those that are named have been met inside an interface.
}

type numbering struct {
	all   []*plan
	after []int // It has 0, or 1 plus a plan's index in all. It goes by the plans' own numbers.
}

func (n *numbering) index(p *plan) int {
	for len(n.after) <= p.number {
		n.after = append(n.after, 0)
	}
	if n.after[p.number] == 0 {
		n.all = append(n.all, p)
		n.after[p.number] = len(n.all)
	}
	return n.after[p.number] - 1
}

func (t *tableWriter) index(p *plan) int { return t.plans.index(p) }

func (t *tableWriter) nameIndex(p *plan) int {
	t.plans.index(p)
	return t.named.index(p)
}

func (t *tableWriter) reset() {
	t.plans.all, t.plans.after, t.named.all, t.named.after = t.plans.all[:0], t.plans.after[:0], t.named.all[:0], t.named.after[:0]
}

func (t *tableWriter) bytes(c *catalog) ([]byte, error) {
	var b []byte
	number := func(n int) { b = binary.AppendUvarint(b, uint64(n)) }
	for i := 0; i < len(t.plans.all); i++ { // it grows meanwhile
		p := t.plans.all[i]
		b = append(b, byte(p.kind))
		switch p.kind {
		case kindArray:
			number(p.typ.Len())
		case kindMap, kindSyncMap:
			number(t.index(p.key))
		case kindStruct:
			number(len(p.fields))
			for _, f := range p.fields {
				b = appendText(b, []byte(f.name))
				number(t.index(f.plan))
			}
		}
		if p.elem != nil {
			number(t.index(p.elem))
		}
	}
	number(len(t.named.all))
	for _, p := range t.named.all {
		b = appendText(b, []byte(c.names[p.typ]))
		number(t.index(p))
	}
	if len(t.plans.all) > maxTypes {
		return nil, fmt.Errorf("graph: the value has %d types, and the limit is %d", len(t.plans.all), maxTypes)
	}
	return slices.Concat(binary.AppendUvarint(nil, uint64(len(t.plans.all))), b), nil
}

// A storedType is a type as the table has it. Its parts are indexes in the table.
type storedType struct {
	kind              kind
	length, key, elem int
	fields            []storedField
}

type storedField struct {
	name string
	typ  int
}

// A reading says how a stored type is read into one of the program's.
type reading struct {
	*plan
	index     int
	stored    kind
	key, elem *reading
	fields    []fieldReading // They are in the stored order.
	leaves    []fieldReading // These are the fields with those of each inner struct in its place.
	least     float64        // the fewest bytes that a value takes
	fits      []*plan        // These interfaces have been found to take the type.
}

func (r *reading) fitsInto(in *plan) bool {
	if slices.Contains(r.fits, in) {
		return true
	}
	if !r.typ.Implements(in.typ) {
		return false
	}
	r.fits = append(r.fits, in)
	return true
}

type fieldReading struct {
	*reading
	offset uintptr
	where  *string
}

// A table is one that has been read, and paired with the program's types.
type table struct {
	types    []storedType
	root     *reading
	named    []*reading
	firstUse []*reading // For each stored type, it has the first reading that was made of it, or nil.
	readings map[readingKey]*reading
	problems problems
}

type readingKey struct {
	index int
	into  *plan
}

func readTable(in *input, c *catalog) (*table, error) {
	count := in.number(min(maxTypes, in.left()))
	t := &table{types: make([]storedType, count), firstUse: make([]*reading, count), readings: map[readingKey]*reading{}}
	if count == 0 {
		in.damaged("they have no type")
	}
	for i := range t.types {
		t.types[i] = readType(in, count-1)
	}
	if in.err != nil {
		return nil, in.err
	}
	t.root = t.pair(0, c.root, c.root.typ.String())
	for range in.number(count) {
		name, index := string(in.text()), in.number(count-1)
		if typ := c.types[name]; typ != nil {
			t.named = append(t.named, t.pair(index, c.plan(typ), name))
		} else {
			t.problems.add("the stored type %.200q is not listed in Types", name)
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	for _, r := range t.readings {
		r.leaves = r.appendLeaves(nil, 0)
	}
	return t, refusal(t.problems)
}

func (r *reading) appendLeaves(leaves []fieldReading, offset uintptr) []fieldReading {
	leaves = slices.Grow(leaves, len(r.fields))
	for _, f := range r.fields {
		if f.offset += offset; len(f.fields) > 0 {
			leaves = f.appendLeaves(leaves, f.offset)
		} else {
			leaves = append(leaves, f)
		}
	}
	return leaves
}

func readType(in *input, last int) storedType {
	s := storedType{kind: kind(in.byte())}
	switch s.kind {
	case kindArray:
		s.length, s.elem = in.number(math.MaxInt), in.number(last)
	case kindPointer, kindSlice, kindAs:
		s.elem = in.number(last)
	case kindMap, kindSyncMap:
		s.key, s.elem = in.number(last), in.number(last)
	case kindStruct:
		for i := range in.number(in.left()) {
			s.fields = append(s.fields, storedField{string(in.text()), in.number(last)})
			if i > 0 && s.fields[i-1].name >= s.fields[i].name {
				in.damaged("a type's fields are out of order")
				break
			}
		}
	}
	return s
}

// fits reports whether values of a stored kind can be read into the type. Each number is also checked when it is read.
func (s *storedType) fits(p *plan) bool {
	switch s.kind {
	case kindRefused:
		return false
	case kindByte, kindUint:
		return p.kind == kindByte || p.kind == kindUint
	case kindFloat32:
		return p.kind == kindFloat32 || p.kind == kindFloat64
	case kindArray:
		return p.kind == kindArray && p.typ.Len() == s.length
	case kindMap:
		return p.kind == kindMap && p.key.plain
	}
	return p.kind == s.kind
}

// pair notes in t.problems what has no place.
func (t *table) pair(index int, p *plan, where string) *reading {
	s := &t.types[index]
	if !s.fits(p) {
		t.problems.add("%s holds a %v, and something else is stored for it", where, p.typ)
		return &reading{plan: p}
	}
	if r := t.readings[readingKey{index, p}]; r != nil {
		return r
	}
	r := &reading{plan: p, index: index, stored: s.kind, least: 1}
	t.readings[readingKey{index, p}] = r
	if t.firstUse[index] == nil {
		t.firstUse[index] = r
	}
	if p.key != nil {
		r.key = t.pair(s.key, p.key, where)
	}
	if p.elem != nil {
		r.elem = t.pair(s.elem, p.elem, where)
	}
	var parts float64
	if p.kind == kindArray {
		parts = float64(s.length) * r.elem.least
	}
	for _, stored := range s.fields {
		i := slices.IndexFunc(p.fields, func(f field) bool { return f.name == stored.name })
		if i < 0 {
			t.problems.add("the stored field %.200q has no place in %v", stored.name, p.typ)
			continue
		}
		of := t.pair(stored.typ, p.fields[i].plan, p.fields[i].where)
		r.fields, parts = append(r.fields, fieldReading{of, p.fields[i].offset, &p.fields[i].where}), parts+of.least
	}
	r.least = max(1, parts)
	return r
}
