// Package deep looks into a game's values by reflection: it sums them up, stores
// them as JSON so that they come back the same, and says where they would not.
package deep

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A field is a struct's field as encoding/json sees it.
type field struct {
	name      string
	hidden    bool // it is unexported, or tagged "-"
	omitEmpty bool
	promotes  bool // it is an embedded struct, whose fields JSON counts as the outer one's
}

func fieldOf(f reflect.StructField) field {
	tag := f.Tag.Get("json")
	if tag == "-" || !f.IsExported() && !f.Anonymous {
		return field{name: f.Name, hidden: true}
	}
	name, options, _ := strings.Cut(tag, ",")
	return field{
		name: cmp.Or(name, f.Name), omitEmpty: slices.Contains(strings.Split(options, ","), "omitempty"),
		promotes: f.Anonymous && name == "" && pointee(f.Type).Kind() == reflect.Struct,
	}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// fieldFor returns the indexes that lead to the field into which JSON reads a key, or nil. As in
// encoding/json, an outer field hides an inner one, and the case counts only if several would do.
func fieldFor(t reflect.Type, key string) (index []int) {
	type embedded struct {
		typ   reflect.Type
		index []int
	}
	structs := []embedded{{t, nil}}
	for next := 0; next < len(structs); next++ {
		s := structs[next]
		for i := range s.typ.NumField() {
			inner, at := pointee(s.typ.Field(i).Type), append(slices.Clip(s.index), i)
			switch f := fieldOf(s.typ.Field(i)); {
			case f.hidden:
			case f.promotes:
				if !slices.ContainsFunc(structs, func(e embedded) bool { return e.typ == inner }) {
					structs = append(structs, embedded{inner, at})
				}
			case f.name == key:
				return at
			case index == nil && strings.EqualFold(f.name, key):
				index = at
			}
		}
	}
	return index
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// marshalsItself reports whether a type, not a pointer to it, has a JSON of its own.
func marshalsItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

func unmarshalsItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func isBig(t reflect.Type) bool {
	return t == reflect.TypeFor[big.Int]() || t == reflect.TypeFor[big.Rat]()
}

// equalMethod returns a type's own way to compare two of its values, or nil.
func equalMethod(t reflect.Type) func(a, b reflect.Value) bool {
	if isBig(t) {
		return func(a, b reflect.Value) bool {
			return pointerTo(a).MethodByName("Cmp").Call([]reflect.Value{pointerTo(b)})[0].Int() == 0
		}
	}
	m, ok := reflect.PointerTo(t).MethodByName("Equal")
	if !ok || m.Type.NumIn() != 2 || m.Type.NumOut() != 1 || m.Type.Out(0).Kind() != reflect.Bool {
		return nil
	}
	other := m.Type.In(1)
	if other != t && other != reflect.PointerTo(t) {
		return nil
	}
	return func(a, b reflect.Value) bool {
		if other != t {
			b = pointerTo(b)
		}
		return m.Func.Call([]reflect.Value{pointerTo(a), b})[0].Bool()
	}
}

// pointerTo returns a pointer to v, or to a copy if v has no address.
func pointerTo(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}

// A path leads to a place in a value. Pointers and interfaces are no steps of it.
type path struct {
	parent *path
	in     reflect.Type  // a struct, a slice, an array or a map
	index  int           // of the field or the element
	key    reflect.Value // in a map
}

// steps returns the path from its start. That of the whole value is nil.
func (p *path) steps() (steps []*path) {
	for ; p != nil; p = p.parent {
		steps = append(steps, p)
	}
	slices.Reverse(steps)
	return steps
}

// String returns the path as Go code would have it, with the middle of a long one left out.
func (p *path) String() string {
	var parts []string
	for _, step := range p.steps() {
		switch step.in.Kind() {
		case reflect.Struct:
			parts = append(parts, "."+step.in.Field(step.index).Name)
		case reflect.Map:
			parts = append(parts, fmt.Sprintf("[%.40q]", keyName(step.key)))
		default:
			parts = append(parts, fmt.Sprintf("[%d]", step.index))
		}
	}
	if len(parts) > 20 {
		parts = slices.Replace(parts, 10, len(parts)-10, "…")
	}
	return strings.Join(parts, "")
}

// names returns the path as a file has it. JSON has no name for an embedded struct, so that is
// a step only if the path ends there, or its field is hidden by another.
func (p *path) names() []string {
	names, steps := []string{}, p.steps()
	for i := 0; i < len(steps); i++ {
		switch step := steps[i]; step.in.Kind() {
		case reflect.Struct:
			i += promoted(steps[i:])
			names = append(names, fieldOf(steps[i].in.Field(steps[i].index)).name)
		case reflect.Map:
			names = append(names, keyText(step.key))
		default:
			names = append(names, strconv.Itoa(step.index))
		}
	}
	return names
}

// promoted returns how many of the first steps JSON leaves out.
func promoted(steps []*path) int {
	var index []int
	for n, step := range steps {
		f := fieldOf(step.in.Field(step.index))
		index = append(index, step.index)
		if f.promotes {
			continue
		}
		if n > 0 && slices.Equal(fieldFor(steps[0].in, f.name), index) {
			return n
		}
		break
	}
	return 0
}

// keyText returns a map's key as JSON has it.
func keyText(key reflect.Value) string {
	if key.Kind() != reflect.String && key.CanInterface() && key.Type().Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		if text, err := key.Interface().(encoding.TextMarshaler).MarshalText(); err == nil {
			return string(text)
		}
	}
	return keyName(key)
}

// keyName calls no method of the key's.
func keyName(key reflect.Value) string {
	switch {
	case key.Kind() == reflect.String:
		return key.String()
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10)
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10)
	case key.Kind() == reflect.Struct:
		parts := make([]string, key.NumField())
		for i := range parts {
			parts[i] = keyName(key.Field(i))
		}
		return strings.Join(parts, ",")
	}
	return fmt.Sprint(key)
}

// sortedKeys makes a walk through a map the same each time.
func sortedKeys(m reflect.Value) []reflect.Value {
	type named struct {
		name string
		key  reflect.Value
	}
	all := make([]named, 0, m.Len())
	for key := range m.Seq() {
		all = append(all, named{keyName(key), key})
	}
	slices.SortFunc(all, func(a, b named) int { return cmp.Compare(a.name, b.name) })
	keys := make([]reflect.Value, len(all))
	for i, n := range all {
		keys[i] = n.key
	}
	return keys
}

// An identity tells one pointer, slice or map from all others.
type identity struct {
	address uintptr
	length  int
	of      reflect.Type
}

func identityOf(v reflect.Value) identity {
	if v.Kind() == reflect.Slice {
		return identity{v.Pointer(), v.Len(), v.Type()}
	}
	return identity{v.Pointer(), 0, v.Type()}
}
