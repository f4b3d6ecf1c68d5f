package deep

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"time"
)

// A Summer makes checksums. Recordings hold them, so what it makes of a value must
// never change. The zero Summer is ready, and it is not safe for concurrent use.
//
// All that can be reached counts, unexported fields included, but for these:
//   - A zero field adds nothing, and fields count by their JSON names and not by their
//     order. So a type may gain a field that is not used.
//   - A type with an Equal method counts by what JSON stores of it, since it may hold caches.
//   - A time counts by its instant, a big number by its value, and an image or the like by the
//     name under which it is stored. See whole.go.
//   - Addresses and a map's order make no difference. Functions and channels are nil or not.
//   - Where JSON keeps the difference, an empty slice or map is as good as nil.
type Summer struct {
	// Version2 makes the checksums of that version of the files. Set it before the first Sum.
	Version2 bool

	plans map[planKey]*plan
	seen  map[identity]uint64
	err   error
}

// A view says how JSON treats the place that is being summed up.
type view uint8

const (
	stored     view = iota // as it is
	omitted                // the same, but not if it is empty
	unstored               // not at all, or through a marshaler
	onlyStored             // the place is under an Equal method, so what is not stored does not count
	raw                    // JSON and methods do not matter
)

type planKey struct {
	of reflect.Type
	view
}

// A plan is what has been found out about a type.
type plan struct {
	kind reflect.Kind
	view
	marshaled bool     // it is summed up by the bytes of its marshaler
	whole     wholeSum // It is nil unless a value may be summed up without a walk.
	small     bool     // it is quicker to sum up again than to look up
	key, elem *plan
	fields    []fieldPlan
}

type fieldPlan struct {
	index int
	salt  uint64
	*plan
}

var errNotFinite = errors.New("a number is not finite")

// Sum returns the checksum of what pointer points to. It fails where JSON would for a number that is not
// finite, and if a marshaler that it needs fails.
func (s *Summer) Sum(what string, pointer any) (uint64, error) {
	root := reflect.ValueOf(pointer).Elem()
	s.err = nil
	sum := s.value(root, s.plan(root.Type(), stored))
	clear(s.seen)
	if s.err != nil {
		return 0, cmp.Or(findUnstorable(what, root, false), s.err)
	}
	return sum, nil
}

// part is Sum for a value that is known to have one.
func (s *Summer) part(v reflect.Value) uint64 {
	defer func() { clear(s.seen) }()
	return s.value(v, s.plan(v.Type(), stored))
}

// SumAll returns a checksum of all that can be reached from v, whatever its methods say.
func (s *Summer) SumAll(v any) uint64 {
	root := reflect.ValueOf(&v).Elem()
	defer func() { clear(s.seen) }()
	return s.value(root, s.plan(root.Type(), raw))
}

func (s *Summer) plan(t reflect.Type, v view) *plan {
	if p := s.plans[planKey{t, v}]; p != nil {
		return p
	}
	if s.plans == nil {
		s.plans, s.seen = map[planKey]*plan{}, map[identity]uint64{}
	}
	p := &plan{kind: t.Kind(), view: v}
	s.plans[planKey{t, v}] = p
	switch {
	case v == raw:
	case v == onlyStored || equalMethod(t) != nil && (!s.Version2 || !isBig(t)):
		p.view, p.marshaled = onlyStored, marshalsItself(t)
	case marshalsItself(t):
		p.view = unstored
	}
	if v != raw {
		p.whole = s.wholeSumFor(t, p)
	}
	inner := p.view
	if inner == omitted {
		inner = stored
	}
	switch p.kind {
	case reflect.Struct:
		s.planFields(p, t, inner)
	case reflect.Map:
		p.key, p.elem = s.plan(t.Key(), inner), s.plan(t.Elem(), inner)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		p.elem = s.plan(t.Elem(), inner)
		p.small = p.kind == reflect.Array && p.elem.small && t.Size() <= 256
	case reflect.Interface:
	default:
		p.small = true
	}
	return p
}

func (s *Summer) planFields(p *plan, t reflect.Type, inner view) {
	small := t.Size() <= 256
	for i := range t.NumField() {
		f, v := fieldOf(t.Field(i)), inner
		switch {
		case f.hidden && v == onlyStored && !p.marshaled, v != raw && !s.Version2 && t == reflect.TypeFor[time.Time]() && f.name == "loc":
			continue
		case f.hidden && v != raw:
			v = unstored
		case f.omitEmpty && v == stored:
			v = omitted
		}
		p.fields = append(p.fields, fieldPlan{i, sumBytes([]byte(f.name)), s.plan(t.Field(i).Type, v)})
		small = small && p.fields[len(p.fields)-1].small
	}
	p.small = small
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const golden = 0x9e3779b97f4a7c15

// salted is what a part adds to the whole: nothing if it is zero. The salt has bits all over.
func salted(part, salt uint64) uint64 {
	high, low := bits.Mul64(part, salt|1)
	return high ^ low
}

func sumBytes(b []byte) uint64 {
	if len(b) == 0 {
		return 0
	}
	sum := uint64(len(b)) * golden
	for ; len(b) > 8; b = b[8:] {
		sum = mix(sum + binary.LittleEndian.Uint64(b))
	}
	var last [8]byte
	copy(last[:], b)
	return mix(sum + binary.LittleEndian.Uint64(last[:]))
}

func (s *Summer) value(v reflect.Value, p *plan) uint64 {
	if p.whole != nil {
		if sum, done := p.whole(v); done {
			return sum
		}
	}
	switch p.kind {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return uint64(v.Int())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return v.Uint()
	case reflect.Float32, reflect.Float64:
		return s.float(v.Float(), p)
	case reflect.Complex64, reflect.Complex128:
		return s.float(real(v.Complex()), p) + salted(s.float(imag(v.Complex()), p), golden)
	case reflect.String:
		return sumBytes([]byte(v.String()))
	case reflect.Struct:
		return s.fields(v, p)
	case reflect.Array:
		return s.elements(v, p.elem)
	case reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return s.reference(v, p)
	}
	if v.IsZero() {
		return 0
	}
	return 1
}

func (s *Summer) float(x float64, p *plan) uint64 {
	if x-x == 0 { // it is false for NaN and the infinities
		return math.Float64bits(x)
	}
	return s.notFinite(x, p)
}

func (s *Summer) notFinite(x float64, p *plan) uint64 {
	if p.view == stored || p.view == omitted {
		s.err = errNotFinite
	}
	if math.IsNaN(x) { // its bits differ between CPUs
		return golden
	}
	return math.Float64bits(x)
}

// fields is the hot loop, so it has the commonest kinds in line.
func (s *Summer) fields(v reflect.Value, p *plan) (sum uint64) {
	for i := range p.fields {
		f := &p.fields[i]
		var part uint64
		switch field := v.Field(f.index); {
		case f.whole != nil:
			part = s.value(field, f.plan)
		case field.CanInt():
			part = uint64(field.Int())
		case field.CanFloat():
			part = s.float(field.Float(), f.plan)
		default:
			part = s.value(field, f.plan)
		}
		sum += salted(part, f.salt)
	}
	return sum
}

func (s *Summer) elements(v reflect.Value, elem *plan) (sum uint64) {
	sumOf := (*Summer).value
	if elem.kind == reflect.Struct && elem.whole == nil {
		sumOf = (*Summer).fields
	}
	for i := range v.Len() {
		sum += salted(sumOf(s, v.Index(i), elem), mix(uint64(i+1)))
	}
	return sum
}

// reference follows a pointer, slice, map or interface. It remembers where it has
// been, so that a cycle ends and what is shared is summed up once.
func (s *Summer) reference(v reflect.Value, p *plan) uint64 {
	switch {
	case v.IsNil():
		return 0
	case p.kind == reflect.Interface:
		t := v.Elem().Type()
		return mix(sumBytes([]byte(t.Name())) + uint64(t.Kind())*golden + s.value(v.Elem(), s.plan(t, p.view)))
	case p.kind != reflect.Pointer && v.Len() == 0:
		if p.view != omitted && p.view != unstored {
			return 0
		}
		return golden
	case p.elem.small && (p.kind == reflect.Pointer || p.kind == reflect.Slice && v.Len() <= 16):
		return s.target(v, p)
	}
	id := identityOf(v)
	sum, seen := s.seen[id]
	if !seen {
		s.seen[id] = golden
		sum = s.target(v, p)
		s.seen[id] = sum
	}
	return sum
}

func (s *Summer) target(v reflect.Value, p *plan) uint64 {
	switch {
	case p.kind == reflect.Pointer:
		return mix(golden + s.value(v.Elem(), p.elem))
	case p.kind == reflect.Map:
		return mix(uint64(v.Len())*golden + s.entries(v, p))
	case p.elem.kind == reflect.Uint8 && !p.elem.marshaled:
		return sumBytes(v.Bytes())
	}
	return mix(uint64(v.Len())*golden + s.elements(v, p.elem))
}

// entries visits values that may lead to a cycle in the order of their keys' sums,
// because the sum of a cycle depends on where it is entered.
func (s *Summer) entries(m reflect.Value, p *plan) (sum uint64) {
	type entry struct {
		key   uint64
		value reflect.Value
	}
	var later []entry
	for key, value := range m.Seq2() {
		if e := (entry{mix(s.value(key, p.key) + golden), value}); p.elem.small {
			sum += mix(e.key + s.value(value, p.elem))
		} else {
			later = append(later, e)
		}
	}
	slices.SortFunc(later, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	for _, e := range later {
		sum += mix(e.key + s.value(e.value, p.elem))
	}
	return sum
}
