package graph

import (
	"cmp"
	"slices"
)

// A block is a run that is stored, or copied, as one. Every reference lies within one block,
// and no two blocks overlap.
type block struct {
	run
	number int // It is 0 until Marshal has given it one.
	copied run // It is empty until Clone has made it.
}

// A place is where a reference starts.
type place struct {
	block *block
	index int   // It starts in this element of the block.
	steps []int // From there, each is the number of a stored field, or the index in an array.
}

// layOut gives each reference its place, in one pass in the order of the addresses.
func (s *survey) layOut() {
	slices.SortFunc(s.extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	for rest := s.extents; len(rest) > 0; {
		n, end := 1, rest[0].end
		for ; n < len(rest) && rest[n].start < end; n++ {
			end = max(end, rest[n].end)
		}
		s.memory += float64(end - rest[0].start)
		if n > 1 {
			s.merge(rest[:n])
		}
		rest = rest[n:]
	}
}

// merge makes one block of references that overlap. Its elements are of the outermost type among them.
func (s *survey) merge(overlapping []extent) {
	outer := slices.MaxFunc(overlapping, func(a, b extent) int {
		return cmp.Or(cmp.Compare(a.own.depth, b.own.depth), cmp.Compare(a.own.nameSum, b.own.nameSum))
	})
	p, first, end := outer.own.plan, outer, outer.end
	for _, r := range overlapping {
		if !sameMemory(r.own.plan, p) {
			continue
		}
		if r.start < first.start {
			first = r
		}
		end = max(end, r.end)
	}
	whole := &block{run: run{p, p.as(first.own.first), int((end - first.start) / p.size)}}
	for _, r := range overlapping {
		if at, found := whole.find(r.start-first.start, r.own.run); found && r.start >= first.start && r.end <= end {
			r.place = at
		} else {
			s.problems.add("%s points into a part of a %v that is not stored", *r.where, p.typ)
		}
	}
}

// find returns the place of a run that starts so many bytes into the block.
func (b *block) find(offset uintptr, r run) (at place, found bool) {
	at = place{block: b, index: int(offset / b.size)}
	p, room := b.plan, b.count-at.index
	for offset %= b.size; offset != 0 || !sameMemory(p, r.plan); {
		switch p.kind {
		case kindArray:
			i := int(offset / p.elem.size)
			at.steps, room, offset, p = append(at.steps, i), p.typ.Len()-i, offset%p.elem.size, p.elem
		case kindStruct:
			i := slices.IndexFunc(p.fields, func(f field) bool { return f.offset <= offset && offset < f.offset+f.size })
			if i < 0 {
				return at, false
			}
			at.steps, room, offset, p = append(at.steps, i), 1, offset-p.fields[i].offset, p.fields[i].plan
		default:
			return at, false
		}
	}
	return at, r.count <= room
}

// inside returns the run that starts at one part of r's first element: a field, or an element of an array.
func (r run) inside(step int) run {
	if r.kind == kindArray {
		return r.target(r.first).from(step)
	}
	f := &r.fields[step]
	return run{f.plan, f.of(r.first), 1}
}
