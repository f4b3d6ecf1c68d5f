package deep

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
)

const (
	ownMarshaler = "give the type around it MarshalText and UnmarshalText"
	noInterface  = "JSON does not keep the type of what an interface holds; use a struct with a field for each kind, or " + ownMarshaler
)

// explain says what is lost, and what to do about it.
func (d *difference) explain(what string) error {
	fail := func(at *path, note, remedy string) error {
		return fmt.Errorf("%s%v%s would not come back equal from JSON; %s", what, at, note, remedy)
	}
	const ownEqual = "give its type an Equal method if that does not matter"
	omitEmpty := false
	for _, step := range d.at.steps() {
		if marshalsItself(step.in) || unmarshalsItself(step.in) {
			return fail(d.at, "", fmt.Sprintf("mend the marshalers of %v, or %s", step.in, ownEqual))
		}
		if step.in.Kind() != reflect.Struct {
			continue
		}
		f := step.in.Field(step.index)
		omitEmpty = fieldOf(f).omitEmpty
		switch {
		case !fieldOf(f).hidden:
		case f.IsExported():
			return fail(step, `, which is tagged "-",`, "build it again in UnmarshalJSON, or "+ownEqual)
		case implements[encoding.BinaryMarshaler](step.in):
			return fail(step, ", which is unexported,", fmt.Sprintf("keep a %v as the bytes of its MarshalBinary", step.in))
		default:
			return fail(step, ", which is unexported,", "export it, "+ownMarshaler+", or "+ownEqual)
		}
	}
	switch {
	case d.original.Kind() == reflect.Interface:
		return fail(d.at, "", noInterface)
	case d.original.Kind() == reflect.String:
		return fail(d.at, "", "keep text that is not valid UTF-8 as a []byte")
	case omitEmpty:
		return fail(d.at, "", "take omitempty out of its tag")
	}
	return fail(d.at, "", ownMarshaler+", or "+ownEqual)
}

// A search looks for the first place that JSON has no way to store.
type search struct {
	all    bool              // or else only for numbers that are not finite
	inside map[identity]bool // false once it has been left
	found  *path
}

// findUnstorable returns nil if there is no such place.
func findUnstorable(what string, v reflect.Value, all bool) error {
	s := search{all: all, inside: map[identity]bool{}}
	if err := s.walk(v, nil); err != nil {
		return fmt.Errorf("%s%v %w", what, s.found, err)
	}
	return nil
}

func (s *search) walk(v reflect.Value, at *path) error {
	if marshalsItself(v.Type()) {
		return nil
	}
	if err := s.check(v); err != nil {
		s.found = at
		return err
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		id := identityOf(v)
		if _, seen := s.inside[id]; seen || v.IsNil() {
			return nil
		}
		s.inside[id] = true
		defer func() { s.inside[id] = false }()
	}
	return s.parts(v, at)
}

func (s *search) check(v reflect.Value) error {
	switch kind := v.Kind(); {
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return fmt.Errorf("is %v, which JSON cannot hold; use a finite number such as math.MaxFloat64, or %s", v.Float(), ownMarshaler)
	case !s.all:
	case kind == reflect.Func || kind == reflect.Chan || v.CanComplex():
		return fmt.Errorf("is a %v, which JSON cannot hold; keep a name or numbers instead, or %s", kind, ownMarshaler)
	case kind == reflect.Interface && v.NumMethod() > 0 && !v.IsNil():
		return errors.New("is an interface: " + noInterface)
	case kind == reflect.Map && !isKey(v.Type().Key()):
		return fmt.Errorf("has keys of type %v, which JSON cannot hold; give that type MarshalText and UnmarshalText, or use a slice", v.Type().Key())
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && s.inside[identityOf(v)]:
		return errors.New(`leads back to what holds it, which JSON cannot follow; keep an index instead, or tag it json:"-" and build it again in UnmarshalJSON`)
	}
	return nil
}

func isKey(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.String || zero.CanInt() || zero.CanUint() || marshalsItself(t) && unmarshalsItself(t)
}

func (s *search) parts(v reflect.Value, at *path) (err error) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return s.walk(v.Elem(), at)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			if !fieldOf(v.Type().Field(i)).hidden {
				err = s.walk(v.Field(i), &path{parent: at, in: v.Type(), index: i})
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = s.walk(v.Index(i), &path{parent: at, in: v.Type(), index: i})
		}
	case reflect.Map:
		for _, key := range sortedKeys(v) {
			if err := s.walk(v.MapIndex(key), &path{parent: at, in: v.Type(), key: key}); err != nil {
				return err
			}
		}
	}
	return err
}
