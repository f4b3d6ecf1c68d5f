package graph

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	oldrand "math/rand"
	"math/rand/v2"
	"reflect"
	"strings"
	"time"
)

// Some types of the standard library are stored whole, as bytes. Their fields differ between
// machines, or may change in a later Go. The zero value has no bytes.

func standardKind(t reflect.Type) (kind, reflect.Type) {
	for i, standard := range [...]reflect.Type{ // in the order of their kinds
		reflect.TypeFor[time.Time](), reflect.TypeFor[*time.Location](),
		reflect.TypeFor[big.Int](), reflect.TypeFor[big.Rat](), reflect.TypeFor[big.Float](),
		reflect.TypeFor[rand.PCG](), reflect.TypeFor[rand.ChaCha8](),
	} {
		if t == standard || t.Kind() == reflect.Struct && t.ConvertibleTo(standard) {
			return kindTime + kind(i), standard
		}
	}
	return kindRefused, nil
}

// countsByAddress reports whether a copy would not be the same thing: a unique.Handle, a reflect.Type, or an error of errors.New.
func countsByAddress(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return t.Elem().PkgPath() == "errors" || t == reflect.TypeOf(t)
	}
	return t.PkgPath() == "unique"
}

// standardTypes returns those that need no listing, by the names that the bytes hold.
func standardTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, example := range []any{
		false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), 0.0, complex64(0), 0i, "", []byte{}, []any{}, map[string]any{}, struct{}{},
	} {
		types[reflect.TypeOf(example).String()] = reflect.TypeOf(example)
	}
	for _, pointer := range []any{
		new(time.Time), new(time.Duration), new(big.Int), new(big.Rat), new(big.Float),
		new(rand.Rand), new(rand.PCG), new(rand.ChaCha8), new(oldrand.Rand), oldrand.NewSource(0),
	} {
		t := reflect.TypeOf(pointer)
		name := t.Elem().PkgPath() + "." + t.Elem().Name() // both packages are called rand
		types[name], types["*"+name] = t.Elem(), t
	}
	return types
}

// pointerToStandard returns v's address, as a pointer to the standard library's own type.
func (p *plan) pointerToStandard(v reflect.Value) any {
	if p.typ != p.standard {
		return v.Addr().Convert(reflect.PointerTo(p.standard)).Interface()
	}
	return v.Addr().Interface()
}

func (p *plan) appendStandard(b []byte, v reflect.Value) []byte {
	if v.IsZero() {
		return b
	}
	switch x := p.pointerToStandard(v).(type) {
	case *time.Time:
		return appendTime(b, *x)
	case **time.Location:
		return appendTime(b, time.Unix(0, 0).In(*x))
	case *big.Int:
		if x.Sign() != 0 {
			b = x.Append(b, 16)
		}
	case *big.Rat:
		if x.Sign() != 0 {
			b = x.Denom().Append(append(x.Num().Append(b, 16), '/'), 16)
		}
	case *big.Float:
		if x.Prec() != 0 || x.Mode() != 0 || x.Signbit() || x.IsInf() {
			b = x.Append(fmt.Appendf(b, "%d %d ", x.Prec(), x.Mode()), 'p', 0)
		}
	case *rand.PCG:
		b, _ = x.AppendBinary(b) // it cannot fail
	case *rand.ChaCha8:
		b, _ = x.AppendBinary(b) // it cannot fail
	}
	return b
}

// appendTime gives the local zone no offset, so that the bytes are the same everywhere.
func appendTime(b []byte, t time.Time) []byte {
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, uint64(t.Unix())), uint32(t.Nanosecond()))
	switch t.Location() {
	case time.UTC:
		return b
	case time.Local:
		return append(b, 'L')
	}
	_, offset := t.Zone()
	b, name := binary.BigEndian.AppendUint32(b, uint32(offset)), t.Location().String()
	if start, end := t.ZoneBounds(); !strings.Contains(name, "/") && (!start.IsZero() || !end.IsZero()) {
		b = append(b, '/') // a slash tells a zone with rules, such as CET, from a fixed one of that name
	}
	return append(b, name...)
}

// zones remembers what time.LoadLocation has returned, since that reads a file.
type zones map[string]*time.Location

var errNotStandard = errors.New("a time, a big number or a generator is malformed")

func (p *plan) parseStandard(v reflect.Value, data []byte, z zones) (err error) {
	if len(data) == 0 {
		return nil
	}
	switch x := p.pointerToStandard(v).(type) {
	case *time.Time:
		*x, err = parseTime(data, z)
	case **time.Location:
		var t time.Time
		t, err = parseTime(data, z)
		*x = t.Location()
	case *big.Int:
		if _, ok := x.SetString(string(data), 16); !ok {
			err = errNotStandard
		}
	case *big.Rat:
		err = parseRat(x, string(data))
	case *big.Float:
		err = parseFloat(x, string(data))
	case *rand.PCG:
		err = x.UnmarshalBinary(data)
	case *rand.ChaCha8:
		err = parseChaCha8(x, data)
	}
	return err
}

// parseTime falls back on a fixed offset if this machine has other rules for the zone, or none.
func parseTime(data []byte, z zones) (time.Time, error) {
	if len(data) < 12 {
		return time.Time{}, errNotStandard
	}
	t, zone := time.Unix(int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint32(data[8:]))), data[12:]
	switch {
	case len(zone) == 0:
		return t.UTC(), nil
	case string(zone) == "L":
		return t, nil
	case len(zone) < 4:
		return time.Time{}, errNotStandard
	}
	offset, name := int(int32(binary.BigEndian.Uint32(zone))), string(zone[4:])
	location, tried := z[name]
	if !tried && strings.Contains(name, "/") {
		location, _ = time.LoadLocation(strings.TrimPrefix(name, "/"))
		z[name] = location
	}
	if location != nil {
		if _, here := t.In(location).Zone(); here == offset {
			return t.In(location), nil
		}
	}
	return t.In(time.FixedZone(strings.TrimPrefix(name, "/"), offset)), nil
}

func parseRat(x *big.Rat, text string) error {
	above, below, _ := strings.Cut(text, "/")
	a, okA := new(big.Int).SetString(above, 16)
	b, okB := new(big.Int).SetString(below, 16)
	if !okA || !okB || b.Sign() == 0 {
		return errNotStandard
	}
	x.SetFrac(a, b)
	return nil
}

func parseFloat(x *big.Float, text string) error {
	var precision uint32
	var mode big.RoundingMode
	var number string
	_, err := fmt.Sscanf(text, "%d %d %s", &precision, &mode, &number)
	digits := strings.TrimLeft(number, "+-")
	// A decimal exponent, which Append does not write, could take any time.
	if err != nil || mode > big.ToPositiveInf || digits != "0" && digits != "Inf" && !strings.HasPrefix(digits, "0x") {
		return errNotStandard
	}
	_, _, err = x.SetPrec(uint(precision)).SetMode(mode).Parse(number, 0)
	if err == nil {
		x.SetPrec(uint(precision)) // Parse has made 64 of 0
	}
	return err
}

// parseChaCha8 guards UnmarshalBinary, which panics on a read buffer that is too long.
func parseChaCha8(x *rand.ChaCha8, data []byte) error {
	if rest, has := strings.CutPrefix(string(data), "readbuf:"); has && (rest == "" || rest[0] > 8) {
		return errNotStandard
	}
	return x.UnmarshalBinary(data)
}

func (p *plan) copyStandard(to, from reflect.Value) {
	switch x, y := p.pointerToStandard(to), p.pointerToStandard(from); y := y.(type) {
	case *time.Time:
		*x.(*time.Time) = y.Round(0)
	case *big.Int, *big.Rat, *big.Float:
		_ = p.parseStandard(to, p.appendStandard(nil, from), nil) // it reads what it has written
	default:
		to.Set(from)
	}
}
