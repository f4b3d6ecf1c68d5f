package deep

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// encoding/json reads 10,000 levels, and a file's line takes two of them.
const maxDepth = 9_998

var (
	errTooDeep  = fmt.Errorf("it is nested more than %d levels deep, which JSON cannot read back", maxDepth)
	errCycle    = errors.New("it has a cycle")
	errTooLarge = errors.New("it is too large")
)

// A look goes through a value before encoding/json does, which would run out of memory or of stack
// on some. It takes time in proportion to the value's memory, and enters no type that marshals itself.
type look struct {
	bytes, limit int // bytes is a lower bound on the size of the JSON.
	rest         func()
	places       int
	shapes       map[reflect.Type]*shape
	recent       [2]*shape // They spare most looks at shapes.
	seen         map[identity]*sighting
}

// A shape is what a look needs to know of a type.
type shape struct {
	of     reflect.Type
	leaf   bool  // There is nothing to look at inside.
	levels int   // the levels of JSON that a leaf has, or that any other type adds
	fields []int // These may hold more than a number.
	inline []int // These are the embedded structs, which have no level of their own.
}

// A sighting is of a pointer, slice or map. JSON stores what it leads to at every place that has it.
type sighting struct {
	bytes, levels int
	open, exact   bool
}

// lookAhead returns an error if v's JSON would be too deep, endless, or far over the limit.
func lookAhead(what string, v reflect.Value, limit int, rest func(), plain *PlainType) error {
	// What is not far over can be encoded, to tell its size.
	l := look{limit: max(limit, 1<<20), rest: rest}
	if plain != nil {
		l.shapes = plain.shapes
	} else {
		l.shapes = map[reflect.Type]*shape{}
	}
	switch _, err := l.walk(v, 0, 0); {
	case errors.Is(err, errTooLarge):
		return fmt.Errorf("its JSON, with a copy of what is shared at each place, has more than %d bytes, and the limit is %d", l.limit, limit)
	case errors.Is(err, errCycle):
		return cmp.Or(findUnstorable(what, v, true), err)
	default:
		return err
	}
}

func (l *look) shapeOf(t reflect.Type) *shape {
	for _, s := range l.recent {
		if s != nil && s.of == t {
			return s
		}
	}
	if s := l.shapes[t]; s != nil {
		l.recent = [...]*shape{s, l.recent[0]}
		return s
	}
	s := &shape{of: t}
	l.shapes[t] = s
	switch kind := t.Kind(); {
	case marshalsItself(t):
		s.leaf = true
	case kind == reflect.Struct:
		s.leaf, s.levels = true, 1
		for i := range t.NumField() {
			switch f := fieldOf(t.Field(i)); {
			case f.promotes:
				s.inline, s.leaf = append(s.inline, i), false
			case !f.hidden && !isNumber(t.Field(i).Type.Kind()):
				s.fields, s.leaf = append(s.fields, i), false
			}
		}
	case kind == reflect.Array || kind == reflect.Slice || kind == reflect.Map:
		s.levels = 1
	default:
		s.leaf = kind != reflect.Pointer && kind != reflect.Interface && kind != reflect.String
	}
	return s
}

func isNumber(k reflect.Kind) bool { return k < reflect.Array }

// walk returns how many levels v's JSON has. v lies depth levels deep, behind the given number of pointers in a row.
func (l *look) walk(v reflect.Value, depth, pointers int) (levels int, err error) {
	l.places++
	if l.rest != nil && l.places%1024 == 0 {
		l.rest()
	}
	if max(depth, pointers) > maxDepth {
		return 0, errTooDeep
	}
	switch kind := v.Kind(); {
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		levels, err = l.inside(v, depth, pointers)
	case !v.IsNil():
		levels, err = l.follow(v, depth, pointers)
	}
	switch {
	case err != nil:
	case depth+levels > maxDepth:
		err = errTooDeep
	case l.bytes > l.limit:
		err = errTooLarge
	}
	return levels, err
}

func (l *look) follow(v reflect.Value, depth, pointers int) (levels int, err error) {
	s := l.seen[identityOf(v)]
	switch {
	case s == nil:
		if s = (&sighting{bytes: l.bytes, open: true}); l.seen == nil {
			l.seen = map[identity]*sighting{}
		}
		l.seen[identityOf(v)] = s
		levels, err = l.inside(v, depth, pointers)
		*s = sighting{bytes: l.bytes - s.bytes, levels: levels}
		return levels, err
	case s.open:
		return 0, errCycle
	case !s.exact && v.CanInterface(): // what it shares in turn has been counted, so this is safe
		data, _ := json.Marshal(v.Interface()) // an error comes again when the whole is encoded
		s.bytes, s.exact = len(data), true
	}
	l.bytes += s.bytes
	return s.levels, nil
}

func (l *look) inside(v reflect.Value, depth, pointers int) (levels int, err error) {
	s, below := l.shapeOf(v.Type()), 0
	switch kind := v.Kind(); {
	case s.leaf:
	case kind == reflect.String:
		l.bytes += v.Len()
	case kind == reflect.Pointer || kind == reflect.Interface:
		if !v.IsNil() {
			return l.walk(v.Elem(), depth, pointers+1)
		}
	case (kind == reflect.Slice || kind == reflect.Array) && v.Len() > 0 && l.shapeOf(v.Type().Elem()).leaf:
		l.bytes, below = l.bytes+v.Len(), l.shapeOf(v.Type().Elem()).levels
	default:
		below, err = l.parts(v, s, depth, pointers)
	}
	return s.levels + below, err
}

// parts walks the values of a map, the elements of a slice or an array, or the fields that may hold more than a number. It returns their most levels.
func (l *look) parts(v reflect.Value, s *shape, depth, pointers int) (below int, err error) {
	var levels int
	walk := func(part reflect.Value) {
		l.bytes++
		levels, err = l.walk(part, depth+1, 0)
		below = max(below, levels)
	}
	switch v.Kind() {
	case reflect.Map:
		for entries := v.MapRange(); err == nil && entries.Next(); {
			walk(entries.Value())
		}
	case reflect.Slice, reflect.Array:
		for i := 0; err == nil && i < v.Len(); i++ {
			walk(v.Index(i))
		}
	}
	for i := 0; err == nil && i < len(s.fields); i++ {
		if f := v.Field(s.fields[i]); !f.IsZero() {
			walk(f)
		}
	}
	for i := 0; err == nil && i < len(s.inline); i++ {
		levels, err = l.walk(v.Field(s.inline[i]), depth, pointers+1)
		below = max(below, levels-1)
	}
	return below, err
}
