package graph

import (
	"math"
	"reflect"
)

// This file is the part of the decoder that reads pointers, slices and maps. Nothing
// but its checks keeps damaged bytes from making a pointer that is out of bounds or of a wrong type.

// A target is a block, a part of one, or a map.
type target struct {
	how     *reading // It is that of the elements, or of the map.
	first   address
	count   int
	entries *entries // It is nil unless this is a map.
}

func (d *decoder) readReference(at address, r *reading, where *string) {
	var to target
	var count, room int
	switch ref := d.number(refKnown + len(d.known) - 1); ref {
	case refNil:
		return
	case refNew:
		count, room = d.readLength(r)
		if d.spare += r.elem.memory(room - count); d.claim(r.elem, count) {
			to = target{how: r.elem, first: r.elem.newRun(room).first, count: room}
			d.known = append(d.known, to)
			d.unread.push(unread{target{how: r.elem, first: to.first, count: count}, where})
		}
	case refInsideNew:
		to = d.readInside(d.readBlock(r.elem, where))
		count, room = d.readLength(r)
	default:
		to = d.readInside(d.known[ref-refKnown])
		count, room = d.readLength(r)
	}
	switch {
	case d.err != nil:
	case room > to.count:
		d.damaged("a slice is longer than its array")
	case !sameMemory(to.how.plan, r.elem.plan):
		d.refuse("%s was stored pointing to what is now a %v", *where, to.how.typ)
	case r.isPointer && count != r.length:
		d.refuse("%s holds a %v, and %d elements are stored for it", *where, r.typ, count)
	default:
		r.point(at, to.first, count, room)
	}
}

func (d *decoder) readLength(r *reading) (count, room int) {
	if r.stored == kindPointer {
		return 1, 1
	}
	count = d.number(math.MaxInt)
	if d.version == 1 {
		return count, count
	}
	return count, count + d.number(math.MaxInt-count)
}

// A stretch is a number of elements at an offset in a block.
type stretch struct {
	how    *reading
	offset uintptr
	count  int
}

// readBlock makes a block that is first met through a part of it. Its stored type may be read into several
// of the program's. If it is that of the part, the part's own counts.
func (d *decoder) readBlock(how *reading, where *string) target {
	if index := d.number(len(d.firstUse) - 1); index != how.index {
		how = d.firstUse[index]
	}
	if how == nil {
		d.damaged("a block has a type that nothing leads to")
		return target{}
	}
	count := d.number(math.MaxInt)
	pieces := d.readPieces(how, count)
	spare := how.memory(count)
	for _, p := range pieces {
		spare -= p.how.memory(p.count)
		d.claim(p.how, p.count)
	}
	if d.spare += max(0, spare); !d.claim(how, 0) {
		return target{}
	}
	block := target{how: how, first: how.newRun(count).first, count: count}
	d.known = append(d.known, block)
	for _, p := range pieces {
		d.unread.push(unread{target{how: p.how, first: block.first.plus(p.offset), count: p.count}, where})
	}
	return block
}

func (d *decoder) readPieces(how *reading, count int) (pieces []stretch) {
	if d.version == 1 {
		return []stretch{{how, 0, count}}
	}
	for range d.number(d.left()) {
		p := d.readPlace(how, count)
		if p.count = d.number(p.count); d.err != nil {
			return nil
		}
		pieces = append(pieces, p)
	}
	return pieces
}

// readInside returns the part of a block from a place on.
func (d *decoder) readInside(block target) target {
	at := d.readPlace(block.how, block.count) // a map has a count of 0, and so no place
	if d.err != nil {
		return target{}
	}
	return target{how: at.how, first: block.first.plus(at.offset), count: at.count}
}

// readPlace returns the elements from a place to the end of their array, in a block of count elements.
func (d *decoder) readPlace(how *reading, count int) (at stretch) {
	index := d.number(count - 1)
	if d.err != nil {
		return at
	}
	at = stretch{how, uintptr(index) * how.size, count - index}
	for range d.number(how.depth) {
		parts := len(at.how.fields)
		if at.how.stored == kindArray {
			parts = at.how.length
		}
		switch step := d.number(parts - 1); {
		case d.err != nil:
			return stretch{}
		case at.how.stored == kindArray:
			at = stretch{at.how.elem, at.offset + uintptr(step)*at.how.elem.size, parts - step}
		default:
			at = stretch{at.how.fields[step].reading, at.offset + at.how.fields[step].offset, 1}
		}
	}
	return at
}

func (d *decoder) readMap(v reflect.Value, r *reading, where *string) {
	switch ref := d.number(refKnown + len(d.known) - 1); {
	case ref == refNil:
	case ref == refNew:
		e := d.newEntries(r, d.number(math.MaxInt), where)
		e.copied = reflect.MakeMapWithSize(r.typ, e.keys.count)
		d.fillLater(e.copied, e)
		d.known = append(d.known, target{how: r, entries: e})
		v.Set(e.copied)
	case ref == refInsideNew || d.known[ref-refKnown].entries == nil:
		d.damaged("a map is missing")
	case d.known[ref-refKnown].how.typ.ConvertibleTo(r.typ):
		v.Set(d.known[ref-refKnown].entries.copied.Convert(r.typ))
	default:
		d.refuse("%s was stored sharing a map that is now a %v", *where, d.known[ref-refKnown].how.typ)
	}
}

func (d *decoder) newEntries(r *reading, count int, where *string) *entries {
	if !d.claim(r.key, count) || !d.claim(r.elem, count) {
		count = 0
	}
	e := r.newEntries(count)
	d.unread.push(unread{target{how: r, entries: e}, where})
	return e
}

func (d *decoder) readEntries(e *entries, r *reading, where *string) {
	for key, value := range e.all {
		if r.stored == kindMap {
			d.read(key, r.key, where)
		} else if held := d.readHeld(key, r.key, where); held != nil && !held.plain {
			d.problems.badKeys(*where, held.plan)
			d.fail(refusal(d.problems)) // such a key may not even have a hash
		}
		d.read(value, r.elem, where)
	}
}
