package graph

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
)

type decoder struct {
	walk
	assembly
	known  []target // It has the blocks and maps that have been met.
	unread queue[unread]
	source
}

// A source is all of a decoder that lasts for one call only.
type source struct {
	input
	*table
	version byte
	strings []string        // It has the long ones.
	loaded  []reflect.Value // It has the values of As.
	zones   zones

	unclaimed     float64 // the number of input bytes that the elements made so far do not need
	memory, spare float64
}

// unread is a run or a map's entries, which have been made before their contents are read.
type unread struct {
	target
	where *string
}

func unmarshal(c *catalog, data []byte, root reflect.Value) (err error) {
	if err := refusal(c.wrongOptions); err != nil {
		return err
	}
	if !bytes.HasPrefix(data, []byte(magic)) && !bytes.HasPrefix([]byte(magic), data) {
		return errors.New("graph: the bytes are not from Marshal")
	}
	d := c.decoders.Get().(*decoder)
	defer func() { d.reset(); c.decoders.Put(d) }()
	d.data = data
	d.take(len(magic))
	if d.version = d.byte(); d.version < 1 || d.version > version {
		d.fail(fmt.Errorf("graph: the bytes are of version %d, and this release reads only those up to %d", d.version, version))
	}
	if d.table, err = readTable(&d.input, c); err != nil {
		return err
	}
	d.unclaimed = float64(d.left())
	if d.version >= 2 {
		d.readConversions()
	}
	d.readWhole(addressOf(root), d.table.root)
	if d.left() > 0 {
		d.damaged("more follow the value")
	}
	if d.err != nil {
		return d.err
	}
	return refusal(d.problems)
}

func (d *decoder) reset() {
	d.walk.reset()
	d.assembly.reset()
	d.unread.reset()
	d.known, d.source = emptied(d.known), source{}
}

func (d *decoder) refuse(format string, args ...any) { d.problems.add(format, args...) }

func (d *decoder) readConversions() {
	for range d.number(d.left()) {
		r := d.firstUse[d.number(len(d.firstUse)-1)]
		if r == nil || r.stored != kindAs {
			d.damaged("a value of As has another type")
		}
		if d.err != nil || !d.claim(r.elem, 1) {
			return
		}
		stored := r.elem.newRun(1).first
		if d.readWhole(stored, r.elem); d.problems != nil {
			d.fail(refusal(d.problems)) // load gets nothing but a whole S
		}
		if d.err != nil {
			return
		}
		t, err := r.loadFrom(stored)
		if d.loaded = append(d.loaded, t); err != nil {
			d.fail(err)
		}
	}
}

// readWhole reads a value and all that it is the first to lead to.
func (d *decoder) readWhole(at address, r *reading) {
	where := r.typ.String()
	d.read(at, r, &where)
	for next := d.unread.pop(); next != nil; next = d.unread.pop() {
		if next.entries != nil {
			d.readEntries(next.entries, next.how, next.where)
		} else {
			d.readRun(next.first, next.count, next.how, next.where)
		}
	}
	if d.err == nil && !d.finish() {
		d.damaged("a map has a key twice")
	}
}

// read fills in a value that is zero.
func (d *decoder) read(at address, r *reading, where *string) {
	switch r.stored {
	case kindBool:
		at.setInteger(1, uint64(d.number(1)))
	case kindInt:
		x := d.int()
		at.setInteger(r.size, uint64(x))
		d.checkRange(at.int(r.size) == x, r, where)
	case kindUint:
		x := d.uint()
		at.setInteger(r.size, x)
		d.checkRange(at.uint(r.size) == x, r, where)
	case kindByte:
		at.setInteger(r.size, uint64(d.byte()))
	case kindFloat32:
		if x := d.float32(); r.kind == kindFloat32 {
			*at.float32() = x
		} else {
			*at.float64() = float64(x)
		}
	case kindFloat64:
		*at.float64() = d.float64()
	case kindString:
		*at.text() = d.readString()
	case kindArray, kindStruct:
		d.readParts(at, r, where)
	case kindPointer, kindSlice:
		d.readReference(at, r, where)
	case kindInterface:
		d.readHeld(at, r, where)
	default:
		d.readRare(at, r, where)
	}
}

func (d *decoder) readRare(at address, r *reading, where *string) {
	switch v := at.value(r.typ); r.stored {
	case kindComplex:
		x := complex(d.float64(), d.float64())
		v.SetComplex(x)
		d.checkRange(floatBits(real(x)) == floatBits(real(v.Complex())) && floatBits(imag(x)) == floatBits(imag(v.Complex())), r, where)
	case kindMap:
		d.readMap(v, r, where)
	case kindSyncMap:
		d.fillLater(v, d.newEntries(r, d.number(math.MaxInt), where))
	case kindAsset:
		d.readAsset(v, r)
	case kindAs:
		switch n := d.number(len(d.loaded)); {
		case n == refNil:
		case d.loaded[n-1].Type() == r.typ:
			v.Set(d.loaded[n-1])
		default:
			d.refuse("%s was stored sharing what is now a %v", *where, d.loaded[n-1].Type())
		}
	default:
		var unknown unknownZone
		if err := r.parseStandard(at, d.text(), &d.zones, d.version); errors.As(err, &unknown) {
			d.refuse("%s %v", *where, err)
		} else if err != nil {
			d.damaged(fmt.Sprintf("%s is no %v", *where, r.standard))
		}
	}
}

func (d *decoder) checkRange(fits bool, r *reading, where *string) {
	if !fits {
		d.tooSmall(r, where)
	}
}

func (d *decoder) tooSmall(r *reading, where *string) {
	d.refuse("%s holds a %v, which is too small for the stored number", *where, r.typ)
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

func (d *decoder) readParts(at address, r *reading, where *string) {
	switch {
	case len(r.leaves) > 0:
		d.readLeaves(at, r)
	case r.length > 0:
		d.readRun(at, r.length, r.elem, where)
	default:
		d.number(0)
	}
}

func (d *decoder) readLeaves(at address, r *reading) {
	for i := range r.leaves {
		switch f := &r.leaves[i]; f.stored { // The first two are common, and spare a call.
		case kindFloat64:
			*at.plus(f.offset).float64() = d.float64()
		case kindByte:
			at.plus(f.offset).setInteger(f.size, uint64(d.byte()))
		default:
			d.read(at.plus(f.offset), f.reading, f.where)
		}
	}
}

func (d *decoder) readRun(first address, count int, r *reading, where *string) {
	into := run{r.plan, first, count}
	if r.stored == kindByte && r.kind == kindByte {
		copy(into.bytes(), d.take(count))
		return
	}
	for i := 0; i < count && d.err == nil; i++ {
		if len(r.leaves) > 0 {
			d.readLeaves(into.element(i), r)
		} else {
			d.read(into.element(i), r, where)
		}
	}
}

// claim reports whether count elements may be made. The remaining bytes must be enough to fill them.
func (d *decoder) claim(r *reading, count int) bool {
	d.unclaimed -= r.least * float64(count)
	d.memory += r.memory(count)
	if d.unclaimed < 0 {
		d.fail(errCut)
	} else if err := pastLimit(d.memory, d.spare); err != nil {
		d.fail(err)
	}
	return d.err == nil
}

// readHeld returns how it has read what the interface holds, or nil.
func (d *decoder) readHeld(at address, in *reading, where *string) *reading {
	n := d.number(len(d.named))
	if n == refNil {
		return nil
	}
	r, v := d.named[n-1], at.value(in.typ)
	if !r.fitsInto(in.plan) {
		d.refuse("%s was stored with a %v, which is no %v", *where, r.typ, in.typ)
		v = reflect.New(r.typ).Elem() // reading goes on, to find the other problems
	}
	switch {
	case !r.stored.isBoxed():
		s := *d.scratchFor(r.plan)
		if r.isPointer {
			s.at.setPointer(address{})
		} else {
			s.SetZero()
		}
		d.read(s.at, r, where)
		v.Set(s.Value)
	case d.claim(r, 1):
		d.unread.push(unread{target{how: r, first: d.newBox(v, r.plan).first, count: 1}, where})
	}
	return r
}

func (d *decoder) readAsset(v reflect.Value, r *reading) {
	if d.number(1) == refNil {
		return
	}
	name := d.readString()
	if asset, named := r.assets.byName[name]; named {
		v.Set(asset)
	} else {
		d.refuse("the stored asset %.200q is not among the Assets of type %v", name, r.typ)
	}
}
