package graph

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
)

// Recordings hold checksums, so what this file makes of a value must never change.
//
// The sum of a run or a map is the total of what its parts add. A part that is zero adds nothing, and any other
// adds its value mixed with a salt, which stands for its place. A pointer's value is the sum of what it leads to.

type summer struct {
	*catalog
	sums    map[identity]uint64 // For what is still open, it has a stand-in, which ends a cycle.
	open    []openSum           // This takes the place of the call stack, which a long chain would overflow.
	pending []pendingSum        // Those of the innermost open sum are at the end, in reverse.
	scratch []byte
}

// A pendingSum is a part that may lead further.
type pendingSum struct {
	run
	mapOf reflect.Value // If it is valid, the part is this map, and the run has only its plan.
	id    identity      // It is zero for what cannot be shared.
	salt  uint64
}

type openSum struct {
	id          identity
	salt, total uint64
	pending     int // Its pending parts start at this index.
}

const golden = 0x9e3779b97f4a7c15

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func salted(part, salt uint64) uint64 {
	if part == 0 {
		return 0
	}
	return mix(part + salt)
}

func sumString(s string) uint64 { return sumBytes([]byte(s)) }

func sumBytes(b []byte) uint64 {
	sum := uint64(len(b)) * golden
	for len(b) > 0 {
		var word [8]byte
		b = b[copy(word[:], b):]
		sum = mix(sum ^ binary.LittleEndian.Uint64(word[:]))
	}
	return sum
}

func checksum(c *catalog, root reflect.Value, p *plan) uint64 {
	s := summer{catalog: c, sums: map[identity]uint64{}}
	s.start(pendingSum{run: run{p, root, 1}})
	for {
		top := &s.open[len(s.open)-1]
		if last := len(s.pending) - 1; last >= top.pending {
			next := s.pending[last]
			s.pending = s.pending[:last]
			if sum, known := s.sums[next.id]; known {
				top.total += salted(sum, next.salt)
			} else {
				s.start(next)
			}
			continue
		}
		done, sum := *top, mix(top.total)
		s.open = s.open[:len(s.open)-1]
		if len(s.open) == 0 {
			return sum
		}
		if done.id.of != nil {
			s.sums[done.id] = sum
		}
		s.open[len(s.open)-1].total += salted(sum, done.salt)
	}
}

// start opens a sum, with all of its parts that lead no further.
func (s *summer) start(p pendingSum) {
	o := openSum{id: p.id, salt: p.salt, pending: len(s.pending)}
	if p.id.of != nil {
		s.sums[p.id] = mix(uint64(len(s.open)) + golden)
	}
	if p.mapOf.IsValid() {
		o.total = s.entries(p.entriesOf(p.mapOf))
		// The sum of a cycle depends on where it is entered, so the order must not be the map's.
		slices.SortFunc(s.pending[o.pending:], func(a, b pendingSum) int { return cmp.Compare(a.salt, b.salt) })
	} else {
		o.total = s.wholeRun(p.run)
	}
	slices.Reverse(s.pending[o.pending:])
	s.open = append(s.open, o)
}

func (s *summer) wholeRun(r run) uint64 { return uint64(r.count)*golden + s.elements(r, golden) }

func (s *summer) elements(r run, salt uint64) (total uint64) {
	switch {
	case !r.hasIdentity():
	case r.kind == kindByte:
		if b := r.slice().Bytes(); slices.ContainsFunc(b, func(x byte) bool { return x != 0 }) {
			total = salted(sumBytes(b), salt)
		}
	default:
		for i, v := range r.all {
			total += s.value(v, r.plan, mix(salt+uint64(i)))
		}
	}
	return total
}

func (s *summer) entries(e entries) (total uint64) {
	for key, value := range e.all {
		salt := mix(golden + s.value(key, e.keys.plan, golden))
		total += salt + s.value(value, e.values.plan, mix(salt))
	}
	return total
}

// value returns what v adds, but for its parts that it has put in s.pending.
func (s *summer) value(v reflect.Value, p *plan, salt uint64) (total uint64) {
	switch p.kind {
	case kindBool:
		return salted(uint64(boolBit(v.Bool())), salt)
	case kindInt:
		return salted(uint64(v.Int()), salt)
	case kindUint, kindByte:
		return salted(v.Uint(), salt)
	case kindFloat32, kindFloat64:
		return salted(floatBits(v.Float()), salt)
	case kindComplex:
		return salted(floatBits(real(v.Complex())), salt) + salted(floatBits(imag(v.Complex())), mix(salt))
	case kindString:
		return salted(s.text(v, p), salt)
	case kindArray:
		return s.elements(p.target(v), salt)
	case kindStruct:
		for i := range p.fields {
			f := &p.fields[i]
			total += s.value(f.read(v), f.plan, mix(salt^f.salt))
		}
		return total
	case kindPointer, kindSlice, kindMap, kindInterface, kindAsset, kindRefused:
		if v.IsZero() {
			return 0
		}
		return s.reference(v, p, salt)
	}
	s.scratch = p.appendStandard(s.scratch[:0], v)
	return salted(sumBytes(s.scratch), salt)
}

// smallMemory is the size up to which summing something up again is cheaper than remembering it.
const smallMemory = 256

func (s *summer) text(v reflect.Value, p *plan) uint64 {
	if v.Len() <= smallMemory {
		return sumString(v.String())
	}
	id := identity{v.Pointer(), -v.Len(), p} // negative, so that it is no run's
	if _, known := s.sums[id]; !known {
		s.sums[id] = sumString(v.String())
	}
	return s.sums[id]
}

func (s *summer) reference(v reflect.Value, p *plan, salt uint64) uint64 {
	switch p.kind {
	case kindRefused:
		return salted(golden, salt)
	case kindAsset:
		name, _ := p.assets.nameOf(v)
		return salted(golden+sumString(name), salt)
	case kindInterface:
		held := run{s.plan(v.Elem().Type()), copyOf(v.Elem()), 1}
		salt = mix(salt + held.nameSum)
		if !held.kind.isBoxed() {
			return salt + s.value(held.first, held.plan, mix(salt))
		}
		s.pending = append(s.pending, pendingSum{run: held, salt: salt})
	case kindMap:
		if v.Len() > 0 {
			s.pending = append(s.pending, pendingSum{run{plan: p}, v, identity{v.Pointer(), 0, p}, salt})
		}
	default:
		switch r := p.target(v); {
		case r.count == 0:
		case !r.hasIdentity() || r.closed && r.memory(r.count) <= smallMemory:
			return salted(mix(s.wholeRun(r)), salt)
		default:
			s.pending = append(s.pending, pendingSum{run: r, id: r.identity(), salt: salt})
		}
	}
	return 0
}
