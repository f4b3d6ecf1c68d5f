package graph

import "math/bits"

// A survey finds all the memory that can be reached from a value, what of it overlaps, and what is to be refused.
type survey struct {
	*layout
	wheres  []*string // For each number, it has the field in which that was first found.
	todo    queue[visit]
	now     *visit
	visited map[run]bool   // These parts of long slices have been walked.
	checked map[*plan]bool // These types, which are not listed, have been checked.

	found []*converted
	links []link // They are noted only for a Codec with As.
}

// A visit is a run, or the entries of a map, that has yet to be walked.
type visit struct {
	run
	entries *entries
	where   *string
	owner   int // The memory belongs to what has this number. It is noOwner for the value itself.
	nesting int // the number of values of As that it lies inside
	isBox   bool
}

const noOwner = -1

func (l *layout) survey(root run) {
	s := survey{layout: l, visited: map[run]bool{}, checked: map[*plan]bool{}}
	if l.surveyed = true; len(l.asTypes) > 0 {
		l.unboxed = map[address]address{}
	}
	where := root.typ.String()
	s.todo.push(visit{run: root, where: &where, owner: noOwner})
	for s.now = s.todo.pop(); s.now != nil; s.now = s.todo.pop() {
		s.boxes.inBox = s.now.isBox
		if s.now.entries == nil {
			s.elements(s.now.run)
			continue
		}
		for key, value := range s.now.entries.all {
			s.value(key, s.now.entries.keys.plan, s.now.where)
			s.value(value, s.now.entries.values.plan, s.now.where)
		}
	}
	s.layOut()
	s.orderConversions()
}

func (s *survey) value(at address, p *plan, where *string) {
	if p.closed {
		return
	}
	switch p.kind {
	case kindStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.closed {
				s.value(at.plus(f.offset), f.plan, &f.where)
			}
		}
	case kindArray:
		for i, r := 0, p.elementsAt(at); i < r.count; i++ {
			s.value(r.element(i), p.elem, where)
		}
	case kindPointer, kindSlice:
		if r := p.target(at); !r.first.isNil() && r.takesMemory() {
			n, isNew := s.numberOf(r)
			s.meet(n, isNew, visit{run: r.run, where: where})
		}
	case kindInterface:
		s.interfaceAt(at, p, where)
	default:
		if !at.value(p.typ).IsZero() {
			s.other(at, p, where)
		}
	}
}

func (s *survey) other(at address, p *plan, where *string) {
	switch {
	case p.kind == kindMap || p.kind == kindSyncMap:
		n, isNew := s.numberOfMap(at, p)
		s.meet(n, isNew, visit{entries: s.maps[s.met[n].note], where: where})
	case p.kind == kindAs:
		s.conversion(at, p, where)
	case p.kind == kindRefused && !s.strict: // Marshal refuses it by its type.
		s.problems.cannotStore(*where, p)
	case p.kind == kindAsset && s.strict:
		if _, named := p.assets.nameAt(at, p); !named {
			s.problems.add("%s holds a %v that has no name in Assets", *where, p.typ)
		}
	}
}

// meet is told of each way to something that has a number.
func (s *survey) meet(n int, isNew bool, contents visit) {
	if len(s.asTypes) > 0 && s.now.owner != noOwner {
		s.links = append(s.links, link{s.now.owner, n})
	}
	if !isNew {
		return
	}
	s.wheres = append(s.wheres, contents.where)
	if contents.entries != nil || contents.count > 0 && !contents.closed {
		contents.owner, contents.nesting = n, contents.nesting+s.now.nesting
		s.todo.push(contents)
	}
}

func (s *survey) interfaceAt(at address, p *plan, where *string) {
	v, held := s.held(at, p)
	if held == nil {
		return
	}
	if s.strict && !held.listed {
		s.problems.add("%s holds a %v, which is not listed in Types", *where, held.typ)
		held.check(held.typ.String(), s.checked, &s.problems)
	}
	switch {
	case held.closed:
	case held.kind == kindAs:
		s.value(s.unbox(at, v, held).first, held, where)
	case !held.kind.isBoxed():
		s.value(s.borrow(v, held), held, where)
	case s.boxes.allows(at):
		s.todo.push(visit{run: s.unbox(at, v, held), where: where, owner: s.now.owner, nesting: s.now.nesting, isBox: true})
	default:
		s.problems.add(tooManyBoxes)
	}
}

// shortRun is the length below which walking a run again is cheaper than remembering it.
const shortRun = 32

// elements walks a run. Many slices may overlap, and walking each in full would take quadratic time.
// So a run is cut into parts whose lengths are powers of two, at places that depend only on the
// addresses. Slices that overlap then have the same parts, and each part is walked once.
func (s *survey) elements(r run) {
	for r.count >= shortRun {
		position := uint(r.first.number() / r.size)
		n := 1 << min(bits.TrailingZeros(position), bits.Len(uint(r.count))-1)
		s.part(run{r.plan, r.first, n})
		if n == r.count {
			return
		}
		r = r.from(n)
	}
	s.part(r)
}

func (s *survey) part(r run) {
	switch {
	case r.count < shortRun:
		for i := range r.count {
			s.value(r.element(i), r.plan, s.now.where)
		}
	case !s.visited[r]:
		s.visited[r] = true
		s.part(run{r.plan, r.first, r.count / 2})
		s.part(r.from(r.count / 2))
	}
}
