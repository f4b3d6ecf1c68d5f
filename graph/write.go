package graph

import (
	"encoding/binary"
	"math"
)

// A valueWriter writes the values that lead nowhere. A zero one writes each string in full, as keys need it for their order.
type valueWriter struct {
	out     []byte
	scratch []byte

	strings   map[string]int // It has the numbers of long strings.
	stringsAt map[run]int    // It spares hashing a string that is shared.
	memory    float64        // the bytes of memory that have been met so far
	zones     zoneChecks
}

func (w *valueWriter) number(n int) { w.out = binary.AppendUvarint(w.out, uint64(n)) }

// floatBits gives every NaN the same bits, because those differ between CPUs.
func floatBits(x float64) uint64 {
	if math.IsNaN(x) {
		return 0x7ff8 << 48
	}
	return math.Float64bits(x)
}

func float32Bits(x float32) uint32 {
	if math.IsNaN(float64(x)) {
		return 0x7fc0 << 16
	}
	return math.Float32bits(x)
}

// appendClosed adds at least one byte, so that a reader can tell how many elements the bytes may hold.
// It leaves w.out to its caller, because each store there is slow while the collector runs.
func (w *valueWriter) appendClosed(b []byte, at address, p *plan) []byte {
	switch p.kind {
	case kindBool, kindByte:
		return append(b, byte(at.int(1)))
	case kindInt:
		return binary.AppendVarint(b, at.int(p.size))
	case kindUint:
		return binary.AppendUvarint(b, at.uint(p.size))
	case kindFloat32:
		return binary.LittleEndian.AppendUint32(b, float32Bits(*at.float32()))
	case kindFloat64:
		return appendFloat(b, *at.float64())
	case kindString:
		return w.appendString(b, *at.text())
	case kindArray:
		return markIfEmpty(w.appendClosedRun(b, p.elementsAt(at)), p)
	case kindStruct:
		return w.appendClosedRun(b, run{p, at, 1})
	case kindComplex:
		x := at.value(p.typ).Complex()
		return appendFloat(appendFloat(b, real(x)), imag(x))
	case kindRefused: // only a sort comes here, before the refusal
		return b
	}
	w.scratch = w.zones.appendMark(p.appendStandard(w.scratch[:0], at), at, p)
	return appendText(b, w.scratch)
}

func appendFloat(b []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(b, floatBits(x))
}

func markIfEmpty(b []byte, p *plan) []byte {
	if p.length+len(p.fields) == 0 {
		return append(b, 0)
	}
	return b
}

func (w *valueWriter) appendClosedRun(b []byte, r run) []byte {
	if r.kind == kindByte {
		return append(b, r.bytes()...)
	}
	for i := range r.count {
		at := r.element(i)
		if r.kind != kindStruct {
			b = w.appendClosed(b, at, r.plan)
			continue
		}
		for j := range r.leaves {
			if f := &r.leaves[j]; f.kind == kindFloat64 { // this is the commonest, and spares a call
				b = appendFloat(b, *at.plus(f.offset).float64())
			} else {
				b = w.appendClosed(b, at.plus(f.offset), f.plan)
			}
		}
		b = markIfEmpty(b, r.plan)
	}
	return b
}

func appendText(b, text []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// appendString adds twice the length and the bytes, or an odd number for a long string that has been met.
func (w *valueWriter) appendString(b []byte, s string) []byte {
	if len(s) >= longString && w.strings != nil {
		id := run{first: addressOfText(s), count: len(s)}
		n, met := w.stringsAt[id]
		if !met {
			n, met = w.strings[s]
		}
		if met {
			w.stringsAt[id] = n
			return binary.AppendUvarint(b, uint64(2*n+1))
		}
		if w.memory += float64(len(s)); w.memory > maxMemory {
			return b
		}
		w.strings[s] = len(w.strings)
	}
	return append(binary.AppendUvarint(b, 2*uint64(len(s))), s...)
}
