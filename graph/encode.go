package graph

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
)

var errTooLarge = errors.New("graph: the value takes more than 1 GiB, which is the limit")

type encoder struct {
	*survey
	out     []byte
	table   tableWriter
	pending queue[pending]
	numbers int // So many blocks and maps have been met.

	// These give the numbers of long strings. They are nil while keys are being sorted.
	strings   map[string]int
	stringsAt map[identity]int // It spares hashing a string that is shared.
	scratch   []byte
}

// pending is a block or a box, or else a map, whose contents have yet to be written.
type pending struct {
	run     *run
	entries *entries
}

func marshal(c *catalog, root reflect.Value) ([]byte, error) {
	if err := refusal(c.wrongOptions); err != nil {
		return nil, err
	}
	s := newSurvey(c, root, true)
	if s.tooLarge() {
		return nil, errTooLarge
	}
	if err := refusal(c.wrongTypes, s.problems); err != nil {
		return nil, err
	}
	e := encoder{survey: s, out: make([]byte, 0, int(s.memory)+1024), strings: map[string]int{}, stringsAt: map[identity]int{}}
	e.table.index(c.root)
	e.write(root, c.root)
	for next := range e.pending.drain {
		if next.entries != nil {
			e.writeEntries(next.entries)
		} else {
			e.writeRun(*next.run)
		}
	}
	if e.tooLarge() {
		return nil, errTooLarge
	}
	table, err := e.table.bytes(c)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]byte(magic), []byte{version}, table, e.out), nil
}

func (e *encoder) number(n int) { e.out = binary.AppendUvarint(e.out, uint64(n)) }

// floatBits gives every NaN the same bits, because those differ between CPUs.
func floatBits(x float64) uint64 {
	if math.IsNaN(x) {
		return 0x7ff8 << 48
	}
	return math.Float64bits(x)
}

func float32Bits(x float64) uint32 {
	if math.IsNaN(x) {
		return 0x7fc0 << 16
	}
	return math.Float32bits(float32(x))
}

func boolBit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// write adds at least one byte, so that a reader can tell how many elements the bytes may hold.
func (e *encoder) write(v reflect.Value, p *plan) {
	switch p.kind {
	case kindBool:
		e.out = append(e.out, boolBit(v.Bool()))
	case kindInt:
		e.out = binary.AppendVarint(e.out, v.Int())
	case kindUint:
		e.out = binary.AppendUvarint(e.out, v.Uint())
	case kindByte:
		e.out = append(e.out, byte(v.Uint()))
	case kindFloat32:
		e.out = binary.LittleEndian.AppendUint32(e.out, float32Bits(v.Float()))
	case kindFloat64:
		e.out = binary.LittleEndian.AppendUint64(e.out, floatBits(v.Float()))
	case kindComplex:
		e.out = binary.LittleEndian.AppendUint64(e.out, floatBits(real(v.Complex())))
		e.out = binary.LittleEndian.AppendUint64(e.out, floatBits(imag(v.Complex())))
	case kindString:
		e.writeString(v.String())
	case kindArray, kindStruct:
		e.writeParts(v, p)
	case kindPointer, kindSlice, kindMap, kindInterface, kindAsset:
		e.writeReference(v, p)
	default:
		e.scratch = p.appendStandard(e.scratch[:0], v)
		e.out = appendText(e.out, e.scratch)
	}
}

func appendText(b, text []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// writeString writes twice the length and the bytes, or an odd number for a long string that has been met.
func (e *encoder) writeString(s string) {
	if len(s) >= longString && e.strings != nil {
		id := identity{address: reflect.ValueOf(s).Pointer(), count: len(s)}
		n, met := e.stringsAt[id]
		if !met {
			n, met = e.strings[s]
		}
		if met {
			e.stringsAt[id] = n
			e.number(2*n + 1)
			return
		}
		e.memory += float64(len(s))
		if e.tooLarge() {
			return
		}
		e.strings[s] = len(e.strings)
	}
	e.number(2 * len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) writeParts(v reflect.Value, p *plan) {
	before := len(e.out)
	if p.kind == kindArray {
		e.writeRun(p.target(v))
	}
	for i := range p.fields {
		f := &p.fields[i]
		e.write(f.read(v), f.plan)
	}
	if len(e.out) == before {
		e.out = append(e.out, 0)
	}
}

func (e *encoder) writeRun(r run) {
	if r.kind == kindByte && r.count > 1 {
		e.out = append(e.out, r.slice().Bytes()...)
		return
	}
	for _, v := range r.all {
		e.write(v, r.plan)
	}
}

func (e *encoder) writeReference(v reflect.Value, p *plan) {
	switch {
	case v.IsNil():
		e.number(refNil)
	case p.kind == kindAsset:
		name, _ := p.assets.nameOf(v) // the survey has found that it has one
		e.number(1)
		e.writeString(name)
	case p.kind == kindInterface:
		held := run{e.plan(v.Elem().Type()), copyOf(v.Elem()), 1}
		e.number(1 + e.table.nameIndex(held.plan))
		if held.kind.isBoxed() {
			e.pending.push(pending{run: &run{held.plan, held.first, 1}})
		} else {
			e.writeRun(held)
		}
	case p.kind == kindMap:
		e.writeMap(e.maps[v.Pointer()])
	default:
		target := p.target(v)
		e.writePlace(target)
		if p.kind == kindSlice {
			e.number(target.count)
		}
	}
}

// meet returns the number by which later references lead to a block or a map.
func (e *encoder) meet(contents pending) int {
	e.pending.push(contents)
	e.numbers++
	return refKnown + e.numbers - 1
}

func (e *encoder) writePlace(target run) {
	if !target.hasIdentity() {
		e.meet(pending{run: &run{target.plan, target.first, target.count}})
		e.number(refNew)
		return
	}
	at := e.byIdentity[target.identity()].place
	switch b := at.block; {
	case b.number != 0:
		e.number(b.number)
	case b.plan == target.plan && b.count == target.count:
		b.number = e.meet(pending{run: &b.run})
		e.number(refNew)
		return
	default:
		b.number = e.meet(pending{run: &b.run})
		e.number(refInsideNew)
		e.number(e.table.index(b.plan))
		e.number(b.count)
	}
	e.number(at.index)
	e.number(len(at.steps))
	for _, step := range at.steps {
		e.number(step)
	}
}

func (e *encoder) writeMap(m *sharedMap) {
	if m.number != 0 {
		e.number(m.number)
		return
	}
	m.number = e.meet(pending{entries: &m.entries})
	e.number(refNew)
	e.number(m.keys.count)
}

// writeEntries goes in the order of the keys' bytes, so that a map always comes out the same.
func (e *encoder) writeEntries(m *entries) {
	if m.keys.count == 0 {
		return
	}
	type sortKey struct {
		prefix          uint64 // It has the first bytes, which mostly decide.
		index, from, to int
	}
	var inFull encoder // keys are plain, so it needs no survey
	order := make([]sortKey, m.keys.count)
	for i, key := range m.keys.all {
		from := len(inFull.out)
		inFull.write(key, m.keys.plan)
		var prefix [8]byte
		copy(prefix[:], inFull.out[from:])
		order[i] = sortKey{binary.BigEndian.Uint64(prefix[:]), i, from, len(inFull.out)}
	}
	keys, values := m.keys.slice(), m.values.slice()
	sumAt := func(i int) uint64 { return checksum(e.catalog, values.Index(i), m.values.plan) }
	slices.SortFunc(order, func(a, b sortKey) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		if order := bytes.Compare(inFull.out[a.from:a.to], inFull.out[b.from:b.to]); order != 0 {
			return order
		}
		return cmp.Compare(sumAt(a.index), sumAt(b.index)) // only keys with a NaN come this far
	})
	for _, next := range order {
		e.write(keys.Index(next.index), m.keys.plan)
		e.write(values.Index(next.index), m.values.plan)
	}
}
