package graph

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
)

type decoder struct {
	input
	*table
	assembly
	known    []*unread // It has the blocks and maps that have been met.
	unread   queue[*unread]
	strings  []string // It has the long ones.
	zones    zones
	problems problems

	unclaimed float64 // So many bytes are not needed by the elements that have been made so far.
	memory    float64
}

// unread is a block or a box, or else a map, that has been made before its contents are read.
type unread struct {
	how   *reading
	block run
	open  *openMap
	where *string
}

func unmarshal(c *catalog, data []byte, root reflect.Value) (err error) {
	if err := refusal(c.wrongOptions); err != nil {
		return err
	}
	if !bytes.HasPrefix(data, []byte(magic)) && !bytes.HasPrefix([]byte(magic), data) {
		return errors.New("graph: the bytes are not from Marshal")
	}
	d := decoder{input: input{data: data}, zones: zones{}}
	d.take(len(magic))
	if v := d.byte(); v != version {
		d.fail(fmt.Errorf("graph: the bytes are of version %d, and this release reads only version %d", v, version))
	}
	if d.table, err = readTable(&d.input, c); err != nil {
		return err
	}

	where := c.root.typ.String()
	d.unclaimed = float64(len(d.data))
	d.read(root, d.root, &where)
	for next := range d.unread.drain {
		if next.open != nil {
			d.readEntries(next)
		} else {
			d.readRun(next.block, next.how, next.where)
		}
	}
	if len(d.data) > 0 {
		d.damaged("more follow the value")
	}
	if d.err == nil && !d.finish() {
		d.damaged("a map has a key twice")
	}
	if d.err != nil {
		return d.err
	}
	return refusal(d.problems)
}

// read fills in v, which is zero.
func (d *decoder) read(v reflect.Value, r *reading, where *string) {
	switch r.stored {
	case kindBool:
		v.SetBool(d.number(1) == 1)
	case kindInt:
		x := d.int()
		d.checkRange(v.OverflowInt(x), r, where)
		v.SetInt(x)
	case kindUint:
		x := d.uint()
		d.checkRange(v.OverflowUint(x), r, where)
		v.SetUint(x)
	case kindByte:
		v.SetUint(uint64(d.byte()))
	case kindFloat32:
		v.SetFloat(d.float32())
	case kindFloat64:
		v.SetFloat(d.float64())
	case kindComplex:
		x := complex(d.float64(), d.float64())
		v.SetComplex(x)
		d.checkRange(floatBits(real(x)) != floatBits(real(v.Complex())) || floatBits(imag(x)) != floatBits(imag(v.Complex())), r, where)
	case kindString:
		v.SetString(d.readString())
	case kindArray, kindStruct:
		d.readParts(v, r, where)
	case kindPointer, kindSlice:
		d.readReference(v, r, where)
	case kindMap:
		d.readMap(v, r, where)
	case kindInterface:
		d.readHeld(v, where)
	case kindAsset:
		d.readAsset(v, r)
	default:
		if err := r.parseStandard(v, d.text(), d.zones); err != nil {
			d.damaged(fmt.Sprintf("%s is no %v", *where, r.standard))
		}
	}
}

func (d *decoder) checkRange(overflows bool, r *reading, where *string) {
	if overflows {
		d.problems.add("%s holds a %v, which is too small for the stored number", *where, r.typ)
	}
}

func (d *decoder) readString() string {
	n := d.number(math.MaxInt)
	switch {
	case n%2 == 0:
		s := string(d.take(n / 2))
		if len(s) >= longString {
			d.strings = append(d.strings, s)
		}
		return s
	case n/2 < len(d.strings):
		return d.strings[n/2]
	}
	d.damaged("a string is missing")
	return ""
}

func (d *decoder) readParts(v reflect.Value, r *reading, where *string) {
	before := len(d.data)
	if r.stored == kindArray {
		d.readRun(r.target(v), r.elem, where)
	}
	for _, stored := range r.fields {
		f := &r.plan.fields[stored.field]
		d.read(f.of(v), stored.reading, &f.where)
	}
	if len(d.data) == before {
		d.number(0)
	}
}

func (d *decoder) readRun(into run, r *reading, where *string) {
	if r.stored == kindByte && r.kind == kindByte && into.count > 1 {
		copy(into.slice().Bytes(), d.take(into.count))
		return
	}
	for _, v := range into.all {
		if d.err != nil {
			return
		}
		d.read(v, r, where)
	}
}

func (d *decoder) readEntries(m *unread) {
	for key, value := range m.open.all {
		d.read(key, m.how.key, m.where)
		d.read(value, m.how.elem, m.where)
	}
}

// claim reports whether so many elements may be made: the bytes must be enough to fill them.
func (d *decoder) claim(r *reading, count int) bool {
	d.unclaimed -= r.least * float64(count)
	d.memory += r.memory(count)
	switch {
	case d.unclaimed < 0:
		d.fail(errCut)
	case d.memory > maxMemory:
		d.fail(errTooLarge)
	}
	return d.err == nil
}

func (d *decoder) meet(contents *unread) *unread {
	d.known = append(d.known, contents)
	d.unread.push(contents)
	return contents
}

func (d *decoder) newBlock(r *reading, count int, where *string) *unread {
	if !d.claim(r, count) {
		return &unread{}
	}
	return d.meet(&unread{how: r, block: r.newRun(count), where: where})
}

func (d *decoder) readReference(v reflect.Value, r *reading, where *string) {
	var target run
	switch ref := d.number(refKnown + len(d.known) - 1); ref {
	case refNil:
		return
	case refNew:
		target = d.newBlock(r.elem, d.readLength(r), where).block
	case refInsideNew:
		target = d.readPlace(d.readBlock(r.elem, where), r)
	default:
		target = d.readPlace(d.known[ref-refKnown], r)
	}
	switch {
	case d.err != nil:
	case !sameMemory(target.plan, r.elem.plan):
		d.problems.add("%s was stored pointing to what is now a %v", *where, target.typ)
	case r.stored == kindSlice && v.Kind() == reflect.Pointer && target.count != r.typ.Elem().Len():
		d.problems.add("%s holds a %v, and %d elements are stored for it", *where, r.typ, target.count)
	default:
		r.point(v, target)
	}
}

func (d *decoder) readLength(r *reading) int {
	if r.stored == kindPointer {
		return 1
	}
	return d.number(math.MaxInt)
}

// readBlock makes a block that is first met through a part of it. Its stored type may be read into several
// of the program's. If it is that of the part, the part's own counts.
func (d *decoder) readBlock(part *reading, where *string) *unread {
	index := d.number(len(d.types) - 1)
	if index != part.index {
		part = d.firstUse[index]
	}
	if part == nil {
		d.damaged("a block has a type that nothing leads to")
		return &unread{}
	}
	return d.newBlock(part, d.number(math.MaxInt), where)
}

// readPlace returns the part of a block to which a pointer or a slice leads. It checks every bound.
func (d *decoder) readPlace(in *unread, r *reading) run {
	at, how, index := in.block, in.how, d.number(in.block.count-1)
	if d.err != nil {
		return run{}
	}
	at = at.from(index)
	for range d.number(at.depth) {
		parts := len(how.fields)
		if how.stored == kindArray {
			parts = how.typ.Len()
		}
		step := d.number(parts - 1)
		switch {
		case d.err != nil:
			return run{}
		case how.stored == kindArray:
			at, how = at.inside(step), how.elem
		default:
			at, how = at.inside(how.fields[step].field), how.fields[step].reading
		}
	}
	length := d.readLength(r)
	if length > at.count {
		d.damaged("a slice is longer than its array")
		return run{}
	}
	at.count = length
	return at
}

func (d *decoder) readMap(v reflect.Value, r *reading, where *string) {
	switch ref := d.number(refKnown + len(d.known) - 1); {
	case ref == refNil:
	case ref == refNew:
		if count := d.number(math.MaxInt); d.claim(r.key, count) && d.claim(r.elem, count) {
			m := d.newMap(r.plan, count)
			d.meet(&unread{how: r, open: &m, where: where})
			v.Set(m.into)
		}
	case ref == refInsideNew || d.known[ref-refKnown].open == nil:
		d.damaged("a map is missing")
	case d.known[ref-refKnown].how.typ.ConvertibleTo(r.typ):
		v.Set(d.known[ref-refKnown].open.into.Convert(r.typ))
	default:
		d.problems.add("%s was stored sharing a map that is now a %v", *where, d.known[ref-refKnown].how.typ)
	}
}

func (d *decoder) readHeld(v reflect.Value, where *string) {
	n := d.number(len(d.named))
	if n == 0 {
		return
	}
	r := d.named[n-1]
	if !r.typ.Implements(v.Type()) {
		d.problems.add("%s was stored with a %v, which is no %v", *where, r.typ, v.Type())
		v = reflect.New(r.typ).Elem() // reading goes on, to find the other problems
	}
	switch {
	case !r.stored.isBoxed():
		d.read(d.newBox(v, r.plan).first, r, where)
	case d.claim(r, 1):
		d.unread.push(&unread{how: r, block: d.newBox(v, r.plan), where: where})
	}
}

func (d *decoder) readAsset(v reflect.Value, r *reading) {
	if d.number(1) == 0 {
		return
	}
	name := d.readString()
	if asset, named := r.assets.byName[name]; named {
		v.Set(asset)
	} else {
		d.problems.add("the stored asset %.200q is not among the Assets of type %v", name, r.typ)
	}
}
