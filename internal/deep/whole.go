package deep

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"reflect"
	"slices"
	"time"
)

// A wholeSum sums up a value without a walk through it, unless it finds that it cannot.
type wholeSum func(v reflect.Value) (sum uint64, done bool)

func (s *Summer) wholeSumFor(t reflect.Type, p *plan) wholeSum {
	switch {
	case s.Version2 && p.marshaled:
		return s.byMarshaler(0)
	case s.Version2:
	case t == reflect.TypeFor[time.Time]():
		return byInstant
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[big.Word]():
		return byDigits
	case p.marshaled:
		return s.byMarshaler(sumOfZero(t))
	case mayBeName(t):
		return byName
	}
	return nil
}

func marshaled(v reflect.Value) ([]byte, error) {
	if m, is := pointerTo(v).Interface().(json.Marshaler); is {
		return m.MarshalJSON()
	}
	return pointerTo(v).Interface().(encoding.TextMarshaler).MarshalText()
}

// byMarshaler lets what is stored as the zero value is add nothing, because a zero value may come back as such a one.
func (s *Summer) byMarshaler(zero uint64) wholeSum {
	return func(v reflect.Value) (uint64, bool) {
		if !v.CanInterface() || v.IsZero() {
			return 0, v.CanInterface()
		}
		data, err := marshaled(v)
		s.err = cmp.Or(s.err, err)
		if sum := sumBytes(data); sum != zero {
			return sum, true
		}
		return 0, true
	}
}

// sumOfZero is 0 if the type's marshaler cannot take the zero value.
func sumOfZero(t reflect.Type) uint64 {
	defer func() { _ = recover() }()
	data, _ := marshaled(reflect.New(t).Elem())
	return sumBytes(data)
}

// byInstant leaves out the zone, which may be the machine's.
func byInstant(v reflect.Value) (uint64, bool) {
	if !v.CanInterface() {
		return 0, false
	}
	t := v.Interface().(time.Time)
	return mix(mix(uint64(t.Unix()-time.Time{}.Unix())) + uint64(t.Nanosecond())), true
}

// byDigits sums up the words of a big number as digits of 32 bits, whatever the machine's words are.
func byDigits(words reflect.Value) (sum uint64, _ bool) {
	const digits = bits.UintSize / 32
	for i := range digits * words.Len() {
		sum += salted(words.Index(i/digits).Uint()>>(32*(i%digits))&math.MaxUint32, mix(uint64(i+1)))
	}
	return sum, true
}

// mayBeName reports whether a type marshals itself, and is little more than a pointer to something that
// hides all of its fields. That may be an image, which the engine changes.
func mayBeName(t reflect.Type) (may bool) {
	if t.Kind() != reflect.Struct || !marshalsItself(t) {
		return false
	}
	for i := range t.NumField() {
		switch of := t.Field(i).Type; of.Kind() {
		case reflect.Slice, reflect.Map:
			return false
		case reflect.Pointer:
			may = may || isOpaque(of.Elem())
		}
	}
	return may
}

func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !marshalsItself(t) && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// byName sums up a value by its marshaler's bytes, if those are short. Their order does not
// count, because they may be no name after all, but a set that is written in the order of a map.
func byName(v reflect.Value) (sum uint64, _ bool) {
	const maxName = 128
	if !v.CanInterface() || v.IsZero() {
		return 0, false
	}
	data, err := marshaled(v)
	for _, b := range data {
		sum += mix(golden + uint64(b))
	}
	return sum, err == nil && len(data) <= maxName
}

// steadiness finds a value that is equal to its loaded copy by an Equal method, and yet has another checksum.
type steadiness struct {
	what     string
	onlySums bool // It does not try whether a marshaler always gives the same bytes.
	summer   Summer
	tried    map[reflect.Type]int // for each type, the number of bytes that have been marshaled again
	err      error
}

func (s *steadiness) check(a, b reflect.Value, at *path) {
	if s.err == nil && (s.summer.part(a) != s.summer.part(b) || !s.alwaysTheSame(a)) {
		s.err = fmt.Errorf("%s%v, a %v, would have another checksum after a load; %s", s.what, at, a.Type(),
			"give equal values the same bytes, take its Equal method away, or set Game.Checksum or Game.Codec")
	}
}

// alwaysTheSame marshals the first values of a type many times, since the order of a small map seldom changes.
func (s *steadiness) alwaysTheSame(v reflect.Value) bool {
	const tries, enough = 100, 64 << 10
	if s.onlySums || s.tried[v.Type()] > enough || !marshalsItself(v.Type()) {
		return true
	}
	if s.tried == nil {
		s.tried = map[reflect.Type]int{}
	}
	first, _ := marshaled(v)
	for try := 0; try < tries && s.tried[v.Type()] <= enough; try++ {
		s.tried[v.Type()] += len(first) + 16
		if again, _ := marshaled(v); !bytes.Equal(first, again) {
			return false
		}
	}
	return true
}
