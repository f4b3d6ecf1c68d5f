package deep

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
)

// A comparison walks through a value and its copy side by side.
type comparison struct {
	rest func() // called now and then; it may be nil
	raw  bool   // Equal methods do not count, and functions and channels are only nil or not
	// Two json.RawMessages are equal if they are written the same.
	respells bool
	// onEqual is told of each pair that an Equal method has found equal. It may be nil.
	onEqual func(a, b reflect.Value, at *path)

	// Unless this is nil, the copy is known to be equal, and the walk only finds the references.
	copiedAs *PlainType

	places int
	equals map[reflect.Type]func(a, b reflect.Value) bool
	seen   map[identity]bool
	// Of the original, in the order met.
	references []reference
}

// A difference is a place at which the copy is not the original.
type difference struct {
	at       *path
	original reflect.Value
}

// Difference returns the path to the first place at which two values differ, as SumAll sees them.
func Difference(a, b any) string {
	c := comparison{raw: true}
	if d := c.walk(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem(), nil, false); d != nil {
		return d.at.String()
	}
	return ""
}

// IsSame reports whether two values are equal, point to some memory, and share all of it, as after an assignment.
func IsSame(a, b any) bool {
	c := comparison{raw: true}
	return c.walk(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem(), nil, false) == nil &&
		slices.ContainsFunc(c.references, func(r reference) bool { return r.start < r.end }) &&
		!slices.ContainsFunc(c.references, func(r reference) bool { return r.start < r.end && r.start != r.inCopy })
}

// walk returns the first difference, or nil. Under an Equal method that has agreed, the
// walk is lenient: it goes on past differences, only to find the references.
func (c *comparison) walk(a, b reflect.Value, at *path, lenient bool) *difference {
	if equal := c.equalMethod(a); !lenient && equal != nil && equal(a, b) {
		lenient = true
		if c.onEqual != nil {
			c.onEqual(a, b, at)
		}
	}
	if d := c.inside(a, b, at, lenient); !lenient {
		return d
	}
	return nil
}

func (c *comparison) equalMethod(v reflect.Value) func(a, b reflect.Value) bool {
	t := v.Type()
	if c.raw || t.PkgPath() == "" || !v.CanInterface() {
		return nil
	}
	if c.respells && t == reflect.TypeFor[json.RawMessage]() {
		return sameJSON
	}
	equal, known := c.equals[t]
	if !known {
		if c.equals == nil {
			c.equals = map[reflect.Type]func(a, b reflect.Value) bool{}
		}
		equal = equalMethod(t)
		c.equals[t] = equal
	}
	return equal
}

func sameJSON(a, b reflect.Value) bool {
	x, errX := json.Marshal(a.Interface())
	y, errY := json.Marshal(b.Interface())
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

func (c *comparison) inside(a, b reflect.Value, at *path, lenient bool) *difference {
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			if d := c.part(a.Field(i), b.Field(i), path{parent: at, in: a.Type(), index: i}, lenient); d != nil {
				return d
			}
		}
		return nil
	case reflect.Array:
		return c.elements(a, b, at, lenient)
	case reflect.Func, reflect.Chan:
		if c.raw && a.IsNil() == b.IsNil() {
			return nil
		}
	case reflect.Interface:
		if !a.IsNil() && !b.IsNil() && a.Elem().Type() == b.Elem().Type() {
			return c.walk(a.Elem(), b.Elem(), at, lenient)
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if !a.IsNil() && !b.IsNil() && (a.Kind() == reflect.Pointer || a.Len() == b.Len()) {
			return c.follow(a, b, at, lenient)
		}
	}
	if samePlainValue(a, b) {
		return nil
	}
	return &difference{at, a}
}

// part spares the commonest case the cost of a path.
func (c *comparison) part(a, b reflect.Value, step path, lenient bool) *difference {
	c.places++
	if c.rest != nil && c.places%1024 == 0 {
		c.rest()
	}
	if sameNumbers(a, b) {
		return nil
	}
	at := step
	return c.walk(a, b, &at, lenient)
}

// sameNumbers reports whether two values are the same, and hold only numbers and the like.
func sameNumbers(a, b reflect.Value) bool {
	if a.Kind() != reflect.Struct {
		return (isNumber(a.Kind()) || a.Kind() == reflect.String) && samePlainValue(a, b)
	}
	for i := range a.NumField() {
		if !sameNumbers(a.Field(i), b.Field(i)) {
			return false
		}
	}
	return true
}

// samePlainValue compares two values, and tells 0 from -0. Pointers, slices and maps match only if both
// are nil.
func samePlainValue(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Func:
		return a.IsNil() && b.IsNil()
	}
	return a.Equal(b)
}

func (c *comparison) elements(a, b reflect.Value, at *path, lenient bool) *difference {
	if a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Uint8 && bytes.Equal(a.Bytes(), b.Bytes()) {
		return nil
	}
	if c.copiedAs != nil && c.copiedAs.plans[a.Type().Elem()].flat {
		return nil
	}
	for i := range a.Len() {
		if d := c.part(a.Index(i), b.Index(i), path{parent: at, in: a.Type(), index: i}, lenient); d != nil {
			return d
		}
	}
	return nil
}

// follow goes where a pointer, slice or map leads, unless it has been there. It stays out of what may
// not be the game's, such as an image that the engine is drawing: what comes back as the very
// same memory, and what the unexported pointers of a type with an Equal method lead to.
func (c *comparison) follow(a, b reflect.Value, at *path, lenient bool) *difference {
	c.references = append(c.references, newReference(a, b, at, lenient))
	id := identityOf(a)
	if c.seen[id] || a.Pointer() == b.Pointer() || lenient && !a.CanInterface() && a.Kind() == reflect.Pointer {
		return nil
	}
	if c.seen == nil {
		c.seen = map[identity]bool{}
	}
	c.seen[id] = true
	switch a.Kind() {
	case reflect.Pointer:
		return c.walk(a.Elem(), b.Elem(), at, lenient)
	case reflect.Slice:
		return c.elements(a, b, at, lenient)
	}
	for _, key := range sortedKeys(a) {
		step, mine, theirs := path{parent: at, in: a.Type(), key: key}, a.MapIndex(key), b.MapIndex(key)
		if !mine.IsValid() || !theirs.IsValid() {
			return &difference{at, key}
		}
		if d := c.part(mine, theirs, step, lenient); d != nil {
			return d
		}
	}
	return nil
}
