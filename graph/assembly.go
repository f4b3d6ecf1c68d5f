package graph

import "reflect"

// An assembly finishes a value that is being built. Interfaces and maps take copies of what
// is put into them, so that has to wait until it is whole.
type assembly struct {
	boxes []box
	maps  []openMap
}

type box struct{ into, value reflect.Value }

type openMap struct {
	into reflect.Value
	entries
}

// newBox returns a zero value, which finish will put into an interface.
func (a *assembly) newBox(into reflect.Value, p *plan) run {
	r := p.newRun(1)
	a.boxes = append(a.boxes, box{into, r.first})
	return r
}

// newMap returns an empty map, and zero entries that finish will put into it.
func (a *assembly) newMap(p *plan, count int) openMap {
	m := openMap{reflect.MakeMapWithSize(p.typ, count), p.newEntries(count)}
	a.maps = append(a.maps, m)
	return m
}

// finish reports whether the keys of each map were all different.
func (a *assembly) finish() (distinct bool) {
	for i := len(a.boxes) - 1; i >= 0; i-- { // a box comes after the one that holds it
		a.boxes[i].into.Set(a.boxes[i].value)
	}
	distinct = true
	for _, m := range a.maps {
		for key, value := range m.all {
			m.into.SetMapIndex(key, value)
		}
		distinct = distinct && m.into.Len() == m.keys.count
	}
	return distinct
}
