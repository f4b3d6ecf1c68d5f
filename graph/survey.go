package graph

import (
	"maps"
	"math/bits"
	"reflect"
	"slices"
)

// maxMemory is the most that a stored value may take.
const maxMemory = 1 << 30

// A survey finds all the memory that can be reached from a value, and what of it is shared.
// Marshal and Clone begin with one.
type survey struct {
	*catalog
	strict   bool // It is for Marshal, and so looks for what cannot be stored.
	problems problems
	memory   float64

	extents    []extent // There is one for each reference.
	byIdentity map[identity]*reference
	room       int // It is the most that reserve has been asked for.
	maps       map[uintptr]*sharedMap

	todo    queue[visit]
	visited map[identity]bool // These parts of long slices have been walked.
	checked map[*plan]bool    // These types, which are not listed, have been checked.
}

// A reference stands for all pointers and slices that lead to the same run.
type reference struct {
	place         // At first this is the start of own. layOut changes it if the run overlaps another.
	own   block   // It is the run as a block by itself.
	where *string // It is the field in which the first of them was found.
}

// An extent is the memory to which a reference leads.
type extent struct {
	start, end uintptr
	*reference
}

// A sharedMap is a map, however many places hold it.
type sharedMap struct {
	entries
	number int           // It is 0 until Marshal has given it one.
	copied reflect.Value // It is invalid until Clone has made it.
}

type visit struct {
	run
	where *string
}

func newSurvey(c *catalog, root reflect.Value, strict bool) *survey {
	s := &survey{
		catalog: c, strict: strict,
		byIdentity: map[identity]*reference{}, maps: map[uintptr]*sharedMap{}, visited: map[identity]bool{}, checked: map[*plan]bool{},
	}
	where := c.root.typ.String()
	s.value(root, c.root, &where)
	for v := range s.todo.drain {
		if s.tooLarge() {
			return s
		}
		s.elements(v.run, v.where)
	}
	s.layOut()
	return s
}

func (s *survey) tooLarge() bool { return s.strict && s.memory > maxMemory }

func (s *survey) value(v reflect.Value, p *plan, where *string) {
	switch {
	case p.closed:
	case p.kind == kindStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.closed {
				s.value(f.of(v), f.plan, &f.where)
			}
		}
	case p.kind == kindArray:
		for i := range v.Len() {
			s.value(v.Index(i), p.elem, where)
		}
	case v.IsNil():
	case p.kind == kindAsset:
		s.asset(v, p, where)
	case p.kind == kindInterface:
		s.held(v.Elem(), where)
	case p.kind == kindMap:
		s.mapOf(v, p, where)
	default:
		s.reference(p.target(v), where)
	}
}

func (s *survey) asset(v reflect.Value, p *plan, where *string) {
	if !s.strict {
		return
	}
	if _, named := p.assets.nameOf(v); !named {
		s.problems.add("%s holds a %v that has no name in Assets", *where, p.typ)
	}
}

// held takes what an interface holds.
func (s *survey) held(v reflect.Value, where *string) {
	p := s.plan(v.Type())
	if s.strict && !p.listed {
		s.problems.add("%s holds a %v, which is not listed in Types", *where, p.typ)
		p.check(p.typ.String(), s.checked, &s.problems)
	}
	if p.kind.isBoxed() {
		s.memory += p.memory(1)
	}
	if !p.closed {
		s.later(run{p, copyOf(v), 1}, where)
	}
}

func (s *survey) mapOf(v reflect.Value, p *plan, where *string) {
	if s.maps[v.Pointer()] != nil {
		return
	}
	s.memory += p.key.memory(v.Len()) + p.elem.memory(v.Len())
	if s.tooLarge() {
		return
	}
	m := &sharedMap{entries: p.entriesOf(v)}
	s.maps[v.Pointer()] = m
	s.later(m.keys, where)
	s.later(m.values, where)
}

func (s *survey) reference(r run, where *string) {
	if !r.hasIdentity() {
		s.memory += r.memory(r.count)
		return
	}
	id := r.identity()
	if s.byIdentity[id] != nil {
		return
	}
	found := &reference{own: block{run: r}, where: where}
	found.block = &found.own
	s.byIdentity[id], s.extents = found, append(s.extents, extent{id.address, id.address + uintptr(r.count)*r.size, found})
	s.later(r, where)
}

func (s *survey) later(r run, where *string) {
	if !r.closed && r.hasIdentity() {
		s.todo.push(visit{r, where})
	}
}

// shortRun is the length below which walking a run again is cheaper than remembering it.
const shortRun = 32

// elements walks a run. Many slices may overlap, and walking each in full would take quadratic time.
// So a run is cut into parts whose lengths are powers of two, at places that depend only on the
// addresses. Slices that overlap then have the same parts, and each part is walked once.
func (s *survey) elements(r run, where *string) {
	if r.kind == kindPointer && r.count > 4*s.room { // growing it step by step would take longer
		s.reserve(r.count)
	}
	for r.count >= shortRun {
		position := uint(r.first.UnsafeAddr() / r.size)
		n := 1 << min(bits.TrailingZeros(position), bits.Len(uint(r.count))-1)
		s.part(run{r.plan, r.first, n}, where)
		if n == r.count {
			return
		}
		r = r.from(n)
	}
	s.part(r, where)
}

// reserve makes room for so many more references.
func (s *survey) reserve(count int) {
	s.room, count = count, min(count, 1<<20) // they may all be nil, or the same
	grown := make(map[identity]*reference, len(s.byIdentity)+count)
	maps.Copy(grown, s.byIdentity)
	s.byIdentity, s.extents = grown, slices.Grow(s.extents, count)
}

func (s *survey) part(r run, where *string) {
	switch id := r.identity(); {
	case r.count < shortRun:
		for _, v := range r.all {
			s.value(v, r.plan, where)
		}
	case !s.visited[id]:
		s.visited[id] = true
		s.part(run{r.plan, r.first, r.count / 2}, where)
		s.part(r.from(r.count/2), where)
	}
}
