package deep

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// A Link says that a pointer, slice or map leads to memory that another place leads
// to as well. JSON stores a copy at each.
type Link struct {
	At []string `json:"at"`
	// To is the other place if that has the same type and length. Otherwise it is the
	// place that the pointer points to, or the slice's first element.
	To []string `json:"to"`
}

// A reference is a pointer, slice or map of the original.
type reference struct {
	value      reflect.Value
	at         *path
	start, end uintptr // of the memory that it leads to
	inCopy     uintptr // the start of that in the copy
	lenient    bool
}

func newReference(a, b reflect.Value, at *path, lenient bool) reference {
	size := uintptr(1)
	switch a.Kind() {
	case reflect.Pointer:
		size = a.Type().Elem().Size()
	case reflect.Slice:
		size = a.Type().Elem().Size() * uintptr(a.Len())
	}
	return reference{a, at, a.Pointer(), a.Pointer() + size, b.Pointer(), lenient}
}

// findLinks returns the links that would make the copy share what the original does.
func findLinks(what string, references []reference) (links []Link, err error) {
	references = slices.DeleteFunc(references, func(r reference) bool { return r.start == r.end })
	// Each comes after the one whose memory holds its own.
	slices.SortStableFunc(references, func(a, b reference) int {
		if order := cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)); order != 0 {
			return order
		}
		return cmp.Compare(layers(b.value.Type()), layers(a.value.Type()))
	})
	var holder reference
	for _, r := range references {
		if r.start >= holder.end {
			holder = r
			continue
		}
		if r.inCopy-holder.inCopy == r.start-holder.start {
			continue
		}
		to, found := locate(holder, r)
		switch {
		case found && r.value.CanInterface():
			links = append(links, Link{r.at.names(), to.names()})
		case !r.lenient || !holder.lenient:
			return nil, fmt.Errorf("%s%v and %s%v share memory, and would not after a load; %s", what, holder.at, what, r.at,
				"give each its own copy, keep an index instead, or join them again in UnmarshalJSON")
		}
	}
	return links, nil
}

// layers counts the types that lie around the same memory: a struct of one field has
// one more than that field.
func layers(t reflect.Type) (n int) {
	if t.Kind() == reflect.Slice {
		n++
	}
	for t = t.Elem(); ; n++ {
		switch {
		case t.Kind() == reflect.Array:
			t = t.Elem()
		case t.Kind() == reflect.Struct && t.NumField() > 0:
			t = t.Field(0).Type
		default:
			return n
		}
	}
}

// locate returns the To of r's Link.
func locate(holder, r reference) (to *path, found bool) {
	v, to := holder.value, holder.at
	switch {
	case r.end > holder.end || !v.CanInterface():
		return nil, false
	case r.end-r.start == holder.end-holder.start && v.Type().ConvertibleTo(r.value.Type()) && v.Kind() == r.value.Kind():
		return to, true
	case v.Kind() == reflect.Pointer:
		v = v.Elem()
	}
	for offset := r.start - holder.start; ; {
		step := &path{parent: to, in: v.Type()}
		switch v.Kind() {
		case reflect.Slice, reflect.Array:
			size := v.Type().Elem().Size()
			step.index, offset = int(offset/size), offset%size
			v = v.Index(step.index)
		case reflect.Struct:
			for step.in.Field(step.index).Offset+step.in.Field(step.index).Type.Size() <= offset {
				step.index++
			}
			offset -= step.in.Field(step.index).Offset
			v = v.Field(step.index)
		default:
			return nil, false
		}
		to = step
		if offset == 0 && v.Type() == r.value.Type().Elem() {
			return to, v.CanInterface()
		}
		if v.Kind() == reflect.Slice { // its elements lie elsewhere
			return nil, false
		}
	}
}

// A linker applies links to a value that has been read.
type linker struct {
	keys map[identity]map[string]reflect.Value // of the maps that it has been through, by name
}

// applyLinks passes over a link whose places the type no longer has.
func applyLinks(root reflect.Value, links []Link) {
	l := linker{keys: map[identity]map[string]reflect.Value{}}
	// A link may replace what another's path leads through, so all are looked up first.
	targets := make([]reflect.Value, len(links))
	for i, link := range links {
		targets[i] = l.target(root, link)
	}
	for i, link := range links {
		if targets[i].IsValid() {
			l.set(root, link.At, targets[i])
		}
	}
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
		for i := range v.NumField() {
			if fieldOf(v.Type().Field(i)).name == name {
				return v.Field(i)
			}
		}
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

func (l linker) key(m reflect.Value, name string) reflect.Value {
	keys := l.keys[identityOf(m)]
	if keys == nil {
		keys = map[string]reflect.Value{}
		for key := range m.Seq() {
			keys[keyName(key)] = key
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
