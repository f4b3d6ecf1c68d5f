package graph

import (
	"errors"
	"reflect"
	"slices"
)

// A stored value may take maxMemory bytes, and have maxSpare bytes of spare capacity besides.
const maxMemory, maxSpare = 1 << 30, 256 << 20

var (
	errTooLarge     = errors.New("graph: the value takes more than 1 GiB, which is the limit")
	errTooMuchSpare = errors.New("graph: the value's slices have more than 256 MiB of spare capacity, which is the limit; slices.Clip takes that away")
)

type encoder struct {
	layout  layout
	table   tableWriter
	pending queue[pending]
	numbers int     // the number of blocks and maps that have been met
	spare   float64 // their spare capacity, in bytes
	valueWriter
}

// pending is something whose contents have yet to be written.
type pending struct {
	run
	// It is nil for a run, and otherwise a map's *entries, or a box. The run then has the box's plan, and the place of its interface.
	other any
}

func marshal(c *catalog, value reflect.Value) ([]byte, error) {
	if err := refusal(c.wrongOptions); err != nil {
		return nil, err
	}
	e, root := c.encoders.Get().(*encoder), run{c.root, addressOf(value), 1}
	err := e.layout.try(root, func() { e.writeAll(root) }, e.reset)
	if err == nil {
		err = errors.Join(pastLimit(e.memory, e.spare), refusal(e.zones.problems))
	}
	if err != nil {
		return nil, err
	}
	table, err := e.table.bytes(c)
	if err != nil {
		return nil, err
	}
	data := slices.Concat([]byte(magic), []byte{version}, table, e.out)
	e.reset()
	c.encoders.Put(e)
	return data, nil
}

func pastLimit(memory, spare float64) error {
	switch {
	case memory > maxMemory:
		return errTooLarge
	case spare > maxSpare:
		return errTooMuchSpare
	}
	return nil
}

func (e *encoder) reset() {
	e.layout.reset()
	e.table.reset()
	e.pending.reset()
	e.numbers, e.spare, e.valueWriter = 0, 0, valueWriter{out: e.out[:0]}
}

func (e *encoder) writeAll(root run) {
	e.strings, e.stringsAt = map[string]int{}, map[run]int{}
	e.table.index(root.plan)
	e.number(len(e.layout.conversions))
	for _, t := range e.layout.conversions {
		e.number(e.table.index(t.plan))
		e.memory += t.stored.memory(1)
		e.writeWhole(t.stored)
	}
	e.writeWhole(root)
}

func (e *encoder) writeWhole(r run) {
	e.pending.push(pending{run: r})
	for next := e.pending.pop(); next != nil; next = e.pending.pop() {
		if e.layout.hopeless || e.memory > maxMemory {
			return
		}
		e.layout.boxes.inBox = false
		switch other := next.other.(type) {
		case nil:
			e.writeRun(next.run)
		case *entries:
			for key, value := range other.all {
				e.write(key, other.keys.plan)
				e.write(value, other.values.plan)
			}
		default:
			e.layout.boxes.inBox = true
			e.writeBox(next.first, reflect.ValueOf(other), next.plan)
		}
	}
}

func (e *encoder) writeBox(place address, v reflect.Value, p *plan) {
	if p.closed {
		e.write(e.layout.borrow(v, p), p)
	} else {
		e.writeRun(e.layout.unbox(place, v, p))
	}
}

func (e *encoder) writeRun(r run) {
	if r.closed {
		e.out = e.appendClosedRun(e.out, r)
		return
	}
	for i := range r.count {
		e.write(r.element(i), r.plan)
	}
}

func (e *encoder) write(at address, p *plan) {
	if p.closed {
		e.out = e.appendClosed(e.out, at, p)
		return
	}
	switch p.kind {
	case kindArray:
		e.writeRun(p.elementsAt(at))
		e.out = markIfEmpty(e.out, p)
	case kindStruct:
		for i := range p.leaves {
			if f := &p.leaves[i]; f.closed {
				e.out = e.appendClosed(e.out, at.plus(f.offset), f.plan)
			} else {
				e.write(at.plus(f.offset), f.plan)
			}
		}
	case kindPointer, kindSlice:
		e.writeReference(p.target(at), p)
	case kindInterface:
		e.writeHeld(at, p)
	case kindAsset:
		e.writeAsset(at, p)
	default:
		e.writeRare(at, p)
	}
}

func (e *encoder) writeRare(at address, p *plan) {
	switch v := at.value(p.typ); {
	case v.IsZero():
		e.number(refNil)
	case p.kind == kindAs:
		n, _ := e.layout.conversionAt(at, p)
		e.number(1 + n)
	case p.kind == kindSyncMap:
		m := e.layout.entriesAt(at, p)
		e.memory += 2 * p.key.memory(m.keys.count)
		e.pending.push(pending{other: m})
		e.number(m.keys.count)
	case e.memory+p.key.memory(v.Len())+p.elem.memory(v.Len()) > 2*maxMemory: // It is too large even if it has been counted.
		e.memory = 2 * maxMemory
	default:
		e.writeMap(e.layout.entriesAt(at, p))
	}
}

func (e *encoder) writeAsset(at address, p *plan) {
	if p.isNil(at) {
		e.number(refNil)
		return
	}
	name, named := p.assets.nameAt(at, p)
	if !named {
		e.layout.giveUp(p)
	}
	e.number(1)
	e.out = e.appendString(e.out, name)
}

func (e *encoder) writeHeld(at address, p *plan) {
	v, held := e.layout.held(at, p)
	switch {
	case held == nil:
		e.number(refNil)
		return
	case !held.listed:
		e.layout.giveUp(held)
		return
	}
	e.number(1 + e.table.nameIndex(held))
	switch {
	case held.kind.isBoxed():
		e.memory += held.memory(1)
		e.layout.meetBox(at, held)
		e.pending.push(pending{run{held, at, 1}, v.Interface()})
	case held.kind == kindAs:
		e.writeRun(e.layout.unbox(at, v, held))
	default:
		e.write(e.layout.borrow(v, held), held)
	}
}

// newNumber returns that by which later references lead to a block or a map.
func (e *encoder) newNumber() int {
	e.numbers++
	return refKnown + e.numbers - 1
}

func (e *encoder) writeLater(r run) {
	e.memory += r.memory(r.count)
	e.pending.push(pending{run: r})
}

func (e *encoder) writeReference(r reference, p *plan) {
	if r.first.isNil() {
		e.number(refNil)
		return
	}
	m, at := new(meeting), (*place)(nil)
	if r.takesMemory() {
		m, at = e.layout.locate(r)
	}
	switch {
	case at != nil:
		e.writeBlock(at.block)
		e.writePlace(at)
	case m.note != 0:
		e.number(int(m.note))
		e.out = append(e.out, 0, 0) // the place of a block's start
	default:
		m.note = uint64(e.newNumber())
		e.spare += r.memory(r.room - r.count)
		e.writeLater(r.run)
		e.number(refNew)
	}
	if p.kind == kindSlice {
		e.number(r.count)
		e.number(r.room - r.count)
	}
}

func (e *encoder) writeBlock(b *block) {
	if b.number != 0 {
		e.number(b.number)
		return
	}
	b.number = e.newNumber()
	e.number(refInsideNew)
	e.number(e.table.index(b.plan))
	e.number(b.count)
	e.number(len(b.pieces))
	e.spare += b.memory(b.count)
	for _, p := range b.pieces {
		e.writePlace(&p.place)
		e.number(p.count)
		e.spare -= p.memory(p.count)
		e.writeLater(p.run)
	}
}

func (e *encoder) writePlace(at *place) {
	e.number(int(at.offset / at.block.size))
	e.number(len(at.steps))
	for _, step := range at.steps {
		e.number(step)
	}
}

func (e *encoder) writeMap(m *entries) {
	if m.number != 0 {
		e.number(m.number)
		return
	}
	m.number = e.newNumber()
	e.memory += m.keys.memory(m.keys.count) + m.values.memory(m.values.count)
	e.pending.push(pending{other: m})
	e.number(refNew)
	e.number(m.keys.count)
}
