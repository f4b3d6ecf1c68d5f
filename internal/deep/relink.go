package deep

import (
	"fmt"
	"reflect"
	"strconv"
)

// A linker applies links to a value that has been read.
type linker struct {
	// The paths have a key's number, not its text, and the names of embedded structs.
	goNames bool
	keys    map[identity]map[string]reflect.Value // of the maps that it has been through, by name
}

// applyLinks fails if the type no longer has the places of a link.
func applyLinks(root reflect.Value, links []Link, goNames bool) (err error) {
	l := linker{goNames, map[identity]map[string]reflect.Value{}}
	// A link may replace what another's path leads through, so all are looked up first.
	targets := make([]reflect.Value, len(links))
	for i, link := range links {
		targets[i] = l.target(root, link)
		if err == nil && !l.holds(root, link, targets[i]) {
			err = fmt.Errorf("%.80q and %.80q shared memory, and this type has other places for them; give it an UnmarshalJSON that joins them", link.At, link.To)
		}
	}
	for i, link := range links {
		if targets[i].IsValid() {
			l.set(root, link.At, targets[i])
		}
	}
	return err
}

// holds reports whether a link can be applied as it was meant, or else has been left to an unmarshaler.
func (l linker) holds(root reflect.Value, link Link, target reflect.Value) bool {
	if target.IsValid() && !l.goNames {
		return true
	}
	unmarshals := func(v reflect.Value) bool { return unmarshalsItself(v.Type()) }
	if l.passes(root, link.At, unmarshals) || l.passes(root, link.To, unmarshals) {
		return true
	}
	numbered := func(v reflect.Value) bool { return v.Kind() == reflect.Map && marshalsItself(v.Type().Key()) }
	if target.IsValid() && (l.passes(root, link.At, numbered) || l.passes(root, link.To, numbered)) {
		// The number may be another key's by now. JSON has a copy at each place, so the two must be equal.
		return new(comparison).walk(l.find(root, link.At), target, nil, false) == nil
	}
	return target.IsValid()
}

// passes reports whether a path leads through a value of some sort.
func (l linker) passes(v reflect.Value, names []string, is func(reflect.Value) bool) bool {
	for _, name := range names {
		if v = indirect(v); !v.IsValid() || is(v) {
			return v.IsValid()
		}
		v = l.child(v, name)
	}
	return false
}

// target returns what is to be put at link.At, or the zero Value.
func (l linker) target(root reflect.Value, link Link) (target reflect.Value) {
	at, to := l.find(root, link.At), l.find(root, link.To)
	if !at.IsValid() || !to.IsValid() || !to.CanInterface() {
		return target
	}
	if at.Kind() == reflect.Interface && to.Kind() == reflect.Interface && !at.IsNil() && !to.IsNil() {
		at, to = at.Elem(), to.Elem()
	}
	switch {
	case to.Kind() == at.Kind() && to.Type().ConvertibleTo(at.Type()):
		target = reflect.New(to.Type()).Elem()
		target.Set(to)
	case at.Kind() == reflect.Pointer && to.CanAddr():
		target = to.Addr()
	case at.Kind() == reflect.Slice && to.CanAddr() && len(link.To) > 0:
		last := len(link.To) - 1
		all := indirect(l.find(root, link.To[:last]))
		if from, err := strconv.Atoi(link.To[last]); err == nil && all.Kind() != reflect.Struct && from+at.Len() <= all.Len() {
			target = all.Slice3(from, from+at.Len(), from+at.Len())
		}
	}
	if !target.IsValid() || target.Kind() != at.Kind() || !target.Type().ConvertibleTo(at.Type()) {
		return reflect.Value{}
	}
	return target.Convert(at.Type())
}

func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

func (l linker) find(v reflect.Value, names []string) reflect.Value {
	for _, name := range names {
		v = l.child(indirect(v), name)
	}
	return v
}

// child returns the zero Value if v has no such part.
func (l linker) child(v reflect.Value, name string) (child reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		return l.field(v, name)
	case reflect.Slice, reflect.Array:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < v.Len() {
			return v.Index(i)
		}
	case reflect.Map:
		if key := l.key(v, name); key.IsValid() {
			return v.MapIndex(key)
		}
	}
	return child
}

func (l linker) field(v reflect.Value, name string) reflect.Value {
	var own []int
	for i := range v.NumField() {
		f := fieldOf(v.Type().Field(i))
		if f.name == name && (l.goNames || !f.promotes && !f.hidden) {
			return v.Field(i)
		}
		if f.name == name {
			own = []int{i}
		}
	}
	index := fieldFor(v.Type(), name)
	if index == nil || own != nil && fieldOf(v.Type().FieldByIndex(index)).name != name {
		index = own
	}
	if index == nil {
		return reflect.Value{}
	}
	field, _ := v.FieldByIndexErr(index) // it is the zero Value behind a nil pointer
	return field
}

func (l linker) key(m reflect.Value, name string) reflect.Value {
	keys := l.keys[identityOf(m)]
	if keys == nil {
		keys = map[string]reflect.Value{}
		nameOf := keyText
		if l.goNames {
			nameOf = keyName
		}
		for key := range m.Seq() {
			keys[nameOf(key)] = key
		}
		l.keys[identityOf(m)] = keys
	}
	return keys[name]
}

func (l linker) set(v reflect.Value, names []string, to reflect.Value) {
	if len(names) == 0 {
		if v.CanSet() && to.Type().AssignableTo(v.Type()) {
			v.Set(to)
		}
		return
	}
	v = indirect(v)
	switch child := l.child(v, names[0]); {
	case !child.IsValid():
	case v.Kind() != reflect.Map:
		l.set(child, names[1:], to)
	case child.CanInterface(): // a map's values can only be replaced
		changed := pointerTo(child).Elem()
		l.set(changed, names[1:], to)
		v.SetMapIndex(l.key(v, names[0]), changed)
	}
}
