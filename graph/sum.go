package graph

import (
	"cmp"
	"reflect"
	"slices"
)

// Recordings hold checksums, so what this file makes of a value that can be stored must never change.
//
// The sum of a run or a map is the total of what its parts add. A part that is zero adds nothing, and any other
// adds its value mixed with a salt, which stands for its place. A pointer's value is the sum of what it leads to.

// A summer notes each sum in its index. For a sum that is still open, it notes a stand-in, which ends a cycle.
type summer struct {
	walk
	whole    run
	open     []openSum    // This takes the place of the call stack, which a long chain would overflow.
	pending  []pendingSum // Those of the innermost open sum are at the end, in reverse.
	isOpen   []bool       // It goes by the numbers of the index.
	cycles   int          // the number of times that a stand-in has been used
	nesting  int          // the number of values of As that are being summed
	summed   float64      // the total bytes of the runs that were remembered
	surveyed bool
	bytes    []byte
}

// A pendingSum is a part that may lead further.
type pendingSum struct {
	reference     // It is the part's identity. Its first is nil if it cannot be shared.
	other     any // It is nil for a run, and otherwise a map, the *entries of a sync.Map, a box, a pendingT or a pendingEntry.
	salt      uint64
}

// A pendingT is a value of As.
type pendingT struct{ run }

// A pendingEntry is an entry of a map whose key leads further. It is a sum of its own, which ties the value to that key.
type pendingEntry struct{ key, value run }

type openSum struct {
	number      int // It is -1 for what cannot be shared.
	salt, total uint64
	pending     int // Its pending parts start at this index.
	isT         bool
	// For a map whose parts have no order, these are its plan and the cycles before it. Otherwise the plan is nil.
	unordered *plan
	cycles    int
}

// checksum panics with the error for what it cannot sum up.
func checksum(c *catalog, value reflect.Value) uint64 {
	s := c.summers.Get().(*summer)
	s.whole = run{c.root, addressOf(value), 1}
	sum := s.sumWhole()
	s.reset()
	c.summers.Put(s)
	return sum
}

func (s *summer) reset() {
	s.walk.reset()
	s.whole, s.isOpen, s.cycles, s.summed, s.surveyed = run{}, s.isOpen[:0], 0, 0, false
}

func (s *summer) sumWhole() uint64 {
	s.start(&pendingSum{reference: reference{run: s.whole}}, -1)
	for {
		top := &s.open[len(s.open)-1]
		if last := len(s.pending) - 1; last >= top.pending {
			next := s.pending[last]
			s.pending[last], s.pending = pendingSum{}, s.pending[:last]
			if next.first.isNil() {
				s.start(&next, -1)
			} else if n, isNew := s.remember(next.reference); isNew {
				s.start(&next, n)
			} else {
				top.total += salted(s.met[n].note, next.salt)
			}
			continue
		}
		sum, salt := s.end(top), top.salt
		if s.open = s.open[:len(s.open)-1]; len(s.open) == 0 {
			return sum
		}
		s.open[len(s.open)-1].total += salted(sum, salt)
	}
}

func (s *summer) remember(r reference) (n int, isNew bool) {
	if n, isNew = s.numberOf(r); !isNew {
		if s.isOpen[n] {
			s.cycles++
		}
		return n, false
	}
	s.isOpen = append(s.isOpen, false)
	if r.room == 0 {
		if s.summed += r.memory(r.count); s.summed > maxRepeatedBytes {
			s.consultSurvey()
		}
	}
	return n, true
}

// start opens a sum, with all of its parts that lead no further.
func (s *summer) start(p *pendingSum, number int) {
	o := openSum{number: number, salt: p.salt, pending: len(s.pending)}
	if number >= 0 {
		s.met[number].note, s.isOpen[number] = mix(uint64(len(s.open))+golden), true
	}
	s.boxes.inBox = false
	switch other := p.other.(type) {
	case nil:
		o.total = s.wholeRun(p.run)
	case pendingT:
		if s.nesting++; s.nesting > maxNesting {
			s.refuse(tooNested, other.typ, maxNesting)
		}
		o.total, o.isT = s.wholeRun(other.storeAt(other.first)), true
	case pendingEntry:
		o.total = s.entry(other.key.first, other.value.first, p.plan)
	case *entries:
		for key, value := range other.all {
			o.total += s.entry(key, value, p.plan)
		}
		s.orderParts(&o, p.plan)
	default:
		if s.boxes.inBox = p.kind != kindMap; s.boxes.inBox {
			o.total = s.wholeRun(run{p.plan, s.borrow(reflect.ValueOf(other), p.plan), 1})
		} else {
			o.total = s.entries(reflect.ValueOf(other), p.plan)
			s.orderParts(&o, p.plan)
		}
	}
	slices.Reverse(s.pending[o.pending:])
	s.open = append(s.open, o)
}

// orderParts is for a map. The sum of a cycle depends on where it is entered, so the order must not be the map's.
func (s *summer) orderParts(o *openSum, p *plan) {
	parts := s.pending[o.pending:]
	slices.SortFunc(parts, func(a, b pendingSum) int { return cmp.Compare(a.salt, b.salt) })
	for i := 1; i < len(parts); i++ {
		if parts[i-1].salt == parts[i].salt {
			o.unordered, o.cycles = p, s.cycles
		}
	}
}

func (s *summer) end(o *openSum) (sum uint64) {
	if sum = mix(o.total); o.number >= 0 {
		s.met[o.number].note, s.isOpen[o.number] = sum, false
	}
	if o.isT {
		s.nesting--
	}
	if o.unordered != nil && s.cycles > o.cycles {
		s.refuse(keysInNoOrder, o.unordered.typ)
	}
	return sum
}

func (s *summer) later(identity reference, other any, salt uint64) {
	s.pending = append(s.pending, pendingSum{identity, other, salt})
}

func (s *summer) wholeRun(r run) (total uint64) {
	if r.count != 1 || r.kind != kindStruct || r.size == 0 {
		return uint64(r.count)*golden + s.elements(r, golden)
	}
	for i := range r.leaves { // This comes to the same, with salts that are known already.
		f := &r.leaves[i]
		total += s.value(r.first.plus(f.offset), f.plan, f.salt)
	}
	return golden + total
}

func (s *summer) elements(r run, salt uint64) (total uint64) {
	switch {
	case r.size == 0:
	case r.kind == kindByte:
		if b := r.bytes(); slices.ContainsFunc(b, func(x byte) bool { return x != 0 }) {
			total = salted(sumBytes(b), salt)
		}
	default:
		for i := range r.count {
			total += s.value(r.element(i), r.plan, mix(salt+uint64(i)))
		}
	}
	return total
}

func (s *summer) entries(m reflect.Value, p *plan) (total uint64) {
	key, value := *s.scratchFor(p.key), *s.scratchFor(p.elem)
	var next reflect.MapIter
	for next.Reset(m); next.Next(); {
		key.SetIterKey(&next)
		before := len(s.pending)
		salt := s.saltOfKey(key.at, p)
		if len(s.pending) > before {
			s.pending = slices.Delete(s.pending, before, len(s.pending))
			s.later(reference{run: run{plan: p}}, pendingEntry{p.key.copyOf(next.Key()), p.elem.copyOf(next.Value())}, salt)
			continue
		}
		value.SetIterValue(&next) // only now, since the two may be one variable
		total += salt + s.value(value.at, p.elem, mix(salt))
	}
	return total
}

func (s *summer) saltOfKey(key address, p *plan) uint64 {
	return mix(golden + s.value(key, p.key, golden))
}

func (s *summer) entry(key, value address, p *plan) uint64 {
	salt := s.saltOfKey(key, p)
	return salt + s.value(value, p.elem, mix(salt))
}

// value returns what a value adds, but for its parts that it has put in s.pending.
func (s *summer) value(at address, p *plan, salt uint64) (total uint64) {
	switch p.kind {
	case kindInt:
		return salted(uint64(at.int(p.size)), salt)
	case kindBool, kindUint, kindByte:
		return salted(at.uint(p.size), salt)
	case kindFloat32:
		return salted(floatBits(float64(*at.float32())), salt)
	case kindFloat64:
		return salted(floatBits(*at.float64()), salt)
	case kindString:
		return salted(s.text(*at.text(), p), salt)
	case kindArray:
		return s.elements(p.elementsAt(at), salt)
	case kindStruct:
		for i := range p.fields {
			f := &p.fields[i]
			total += s.value(at.plus(f.offset), f.plan, mix(salt^f.salt))
		}
		return total
	case kindPointer, kindSlice:
		return s.target(p.target(at).run, salt)
	case kindInterface:
		return s.interfaceAt(at, p, salt)
	case kindAsset:
		if p.isNil(at) {
			return 0
		}
		name, _ := p.assets.nameAt(at, p)
		return salted(golden+sumString(name), salt)
	}
	return s.rare(at, p, salt)
}

func (s *summer) text(text string, p *plan) uint64 {
	if len(text) <= smallMemory {
		return sumString(text)
	}
	n, isNew := s.remember(reference{run{p, addressOfText(text), len(text)}, roomOfText})
	if isNew {
		s.met[n].note = sumString(text)
	}
	return s.met[n].note
}

func (s *summer) target(r run, salt uint64) uint64 {
	switch {
	case r.first.isNil() || r.count == 0:
	case r.size == 0 || r.closed && uintptr(r.count)*r.size <= smallMemory:
		return salted(mix(s.wholeRun(r)), salt)
	default:
		s.later(reference{run: r}, nil, salt)
	}
	return 0
}

func (s *summer) interfaceAt(at address, p *plan, salt uint64) uint64 {
	v, held := s.held(at, p)
	if held == nil {
		return 0
	}
	salt = mix(salt + held.nameSum)
	switch {
	case !held.kind.isBoxed():
		return salt + s.value(s.borrow(v, held), held, mix(salt))
	case held.closed:
		return salted(mix(s.wholeRun(run{held, s.borrow(v, held), 1})), salt)
	case !s.surveyed && !s.boxes.allows(at):
		s.consultSurvey()
	}
	s.later(reference{run: run{plan: held}}, v.Interface(), salt)
	return 0
}

func (s *summer) rare(at address, p *plan, salt uint64) uint64 {
	switch v := at.value(p.typ); {
	case p.kind == kindComplex:
		return salted(floatBits(real(v.Complex())), salt) + salted(floatBits(imag(v.Complex())), mix(salt))
	case v.IsZero():
	case p.standard != nil:
		s.bytes = p.appendStandard(s.bytes[:0], at)
		return salted(sumBytes(s.bytes), salt)
	case p.kind == kindMap:
		if v.Len() > 0 {
			s.later(reference{run{p, targetOf(v), 0}, roomOfMap}, v.Interface(), salt)
		}
	case p.kind == kindSyncMap:
		if e := p.entriesAt(at); e.keys.count > 0 {
			s.later(reference{run: run{plan: p}}, e, salt)
		}
	case p.kind == kindAs:
		identity, shareable := s.identityOfT(at, p)
		if !shareable {
			identity = reference{}
		}
		s.later(identity, pendingT{p.copyOf(v)}, salt)
	case p.constant:
		return salted(golden+sumString(describeConstant(v)), salt)
	default:
		s.consultSurvey()
		s.problems.cannotStore(s.whole.typ.String(), p) // the store function of an As has made it only this time
		panic(refusal(s.problems))
	}
	return 0
}
