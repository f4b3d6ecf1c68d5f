package graph

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A catalog is what a Codec knows of types and assets. Only its plans change after newCatalog.
type catalog struct {
	root   *plan
	names  map[reflect.Type]string // These are the types that an interface may hold.
	types  map[string]reflect.Type // It is the inverse of names.
	assets map[reflect.Type]*assets

	wrongOptions problems
	wrongTypes   problems // Marshal refuses these, whatever the value.

	plans    sync.Map   // It has a *plan for each reflect.Type that has been met.
	planning sync.Mutex // It is held while plans are made.
}

// assets are those of one type.
type assets struct {
	byName map[string]reflect.Value
	names  map[any]string // The key is from assetID.
}

func newCatalog(root reflect.Type, options []Option) *catalog {
	c := &catalog{names: map[reflect.Type]string{}, types: map[string]reflect.Type{}, assets: map[reflect.Type]*assets{}}
	for name, t := range standardTypes() {
		c.names[t], c.types[name] = name, t
	}
	for _, o := range options {
		if o.assetType != nil {
			c.addAssets(o.assetType, o.assets)
		}
	}
	for _, o := range options {
		for _, example := range o.types {
			c.listExample(example)
		}
	}
	c.root = c.plan(root)
	checked := map[*plan]bool{}
	c.root.check(root.String(), checked, &c.wrongTypes)
	for _, name := range slices.Sorted(maps.Keys(c.types)) {
		c.plan(c.types[name]).check(name, checked, &c.wrongTypes)
	}
	return c
}

func (c *catalog) listExample(example any) {
	switch t := reflect.TypeOf(example); {
	case t == nil:
		c.wrongOptions.add("Types was given nil, which has no type")
	case t.Kind() == reflect.Pointer:
		c.list(t)
		c.listPointee(t.Elem())
	default:
		c.list(t)
		c.list(reflect.PointerTo(t))
	}
}

// listPointee passes over what an interface cannot hold, and what only an asset may.
func (c *catalog) listPointee(t reflect.Type) {
	if t.Kind() != reflect.Interface && c.assets[reflect.PointerTo(t)] == nil {
		c.list(t)
	}
}

func (c *catalog) list(t reflect.Type) {
	switch name := t.String(); {
	case c.names[t] != "":
	case c.types[name] != nil:
		c.wrongOptions.add("two listed types are called %s; rename one, or its package", name)
	default:
		c.names[t], c.types[name] = name, t
	}
}

func isAssetKind(k reflect.Kind) bool { return k == reflect.Pointer || k == reflect.Func }

func (c *catalog) addAssets(t reflect.Type, byName map[string]reflect.Value) {
	isAny := t.Kind() == reflect.Interface && t.NumMethod() == 0
	switch {
	case !isAssetKind(t.Kind()) && t.Kind() != reflect.Interface:
		c.wrongOptions.add("Assets needs pointers, functions or interfaces, and %v is none", t)
		return
	case !isAny:
		c.assetsOf(t)
	}
	for name, v := range byName {
		if v.IsNil() {
			c.wrongOptions.add("the asset %q is nil", name)
			continue
		}
		if !isAny {
			c.addAsset(name, v)
		}
		switch {
		case t.Kind() != reflect.Interface:
		case isAssetKind(v.Elem().Kind()): // the value may also hold it as its own type
			c.addAsset(name, copyOf(v.Elem()))
		case isAny:
			c.wrongOptions.add("the asset %q is a %v, and no pointer or function", name, v.Elem().Type())
		}
	}
}

func (c *catalog) assetsOf(t reflect.Type) *assets {
	if c.assets[t] == nil {
		c.assets[t] = &assets{map[string]reflect.Value{}, map[any]string{}}
		if t.Kind() != reflect.Interface {
			c.list(t)
		}
	}
	return c.assets[t]
}

func (c *catalog) addAsset(name string, v reflect.Value) {
	all, id := c.assetsOf(v.Type()), assetID(v)
	if other, taken := all.byName[name]; taken && assetID(other) != id {
		c.wrongOptions.add("two assets of type %v are called %q", v.Type(), name)
	}
	if id == nil {
		c.wrongOptions.add("the asset %q cannot be compared; give a pointer to it", name)
		return
	}
	all.byName[name] = v
	if other, named := all.names[id]; !named || name < other { // of several names, the first is stored
		all.names[id] = name
	}
}

// assetID returns what tells an asset from the others of its type, or nil if it cannot be compared.
func assetID(v reflect.Value) any {
	if v.Kind() == reflect.Interface && v.Elem().Kind() == reflect.Func {
		v = copyOf(v.Elem())
	}
	switch {
	case v.Kind() == reflect.Func:
		return closureOf(v)
	case v.Comparable():
		return v.Interface()
	}
	return nil
}

func (a *assets) nameOf(v reflect.Value) (name string, named bool) {
	name, named = a.names[assetID(v)]
	return name, named
}

// problems collects the reasons for a refusal, each once.
type problems map[string]bool

func (p *problems) add(format string, args ...any) {
	if *p == nil {
		*p = problems{}
	}
	(*p)[fmt.Sprintf(format, args...)] = true
}

// refusal returns one error for all problems, or nil.
func refusal(all ...problems) error {
	var lines []string
	for _, p := range all {
		lines = slices.AppendSeq(lines, maps.Keys(p))
	}
	if lines == nil {
		return nil
	}
	slices.Sort(lines)
	return fmt.Errorf("graph: %s", strings.Join(slices.Compact(lines), "\ngraph: "))
}
