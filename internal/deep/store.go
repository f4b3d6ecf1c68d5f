package deep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// ErrNotJSON is wrapped when a file's snapshots are not this package's to read.
var ErrNotJSON = errors.New("the file is from a game with a Game.Codec, and needs that: see match.OpenWith")

// Copy returns the JSON, of at most limit bytes, of what pointer points to. back points to the equal
// value that comes back from it. An error calls the value what, names the place, and says what to do.
//
// The caller must go on with back, since a json.RawMessage may be spelled differently there. plain is PlainTypeOf the value, or nil.
func Copy(what string, pointer any, limit int, plain *PlainType) (data []byte, back any, err error) {
	t := trip{what: what, value: reflect.ValueOf(pointer).Elem(), limit: limit, plain: plain, start: comparison{respells: true}}
	err = t.run()
	return t.data, t.back.Addr().Interface(), err
}

// Stored is a value as a file has it.
type Stored struct {
	JSON  []byte
	Links []Link
	// Unsteady says why a Summer would not give the value and its loaded copy the same checksum, or is nil.
	Unsteady error
}

// Encode is like Copy, but two pointers to one object still point to one object after a load. It calls
// rest now and then, unless that is nil.
func Encode(what string, pointer any, limit int, rest func()) (Stored, error) {
	sums := &steadiness{what: what}
	t := trip{what: what, value: reflect.ValueOf(pointer).Elem(), limit: limit, start: comparison{rest: rest, onEqual: sums.check}}
	t.plain = PlainTypeOf(t.value.Type())
	err := t.run()
	if err == nil && !t.compared {
		t.start.copiedAs = t.plain
		err = t.compare()
	}
	if err != nil {
		return Stored{}, err
	}
	links, err := t.share()
	return Stored{t.data, links, sums.err}, err
}

// A trip is that of a value to JSON and back.
type trip struct {
	what  string
	value reflect.Value
	limit int
	plain *PlainType // It may be nil.
	start comparison // Each comparison begins as this one.

	data       []byte
	back       reflect.Value // run makes one if there is none.
	compared   bool
	references []reference
}

// share comes after a comparison. It makes back share the memory that the value shares, and returns the links for that.
func (t *trip) share() ([]Link, error) {
	links, err := findLinks(t.what, t.references)
	if err != nil || links == nil {
		return nil, err
	}
	_ = applyLinks(t.back, links, false) // a link that fails is missing below
	var missing []Link
	if err = t.compare(); err == nil {
		missing, err = findLinks(t.what, t.references)
	}
	if err == nil && missing != nil {
		err = fmt.Errorf("%s%.80q would not be shared after a load; keep an index there instead", t.what, missing[0].At)
	}
	return links, err
}

func (t *trip) run() error {
	if !t.back.IsValid() {
		t.back = reflect.New(t.value.Type()).Elem()
	}
	if err := lookAhead(t.what, t.value, t.limit, t.start.rest, t.plain); err != nil {
		return err
	}
	// encoding/json calls a marshaler with a pointer receiver only if the value has an address. A type
	// that has such a marshaler only for show, and no unmarshaler, comes back only without.
	err := t.by(t.value.Addr())
	if kind := t.value.Kind(); err != nil && len(t.data) <= t.limit && (kind == reflect.Struct || kind == reflect.Array) && t.by(t.value) == nil {
		return nil
	}
	return err
}

func (t *trip) by(v reflect.Value) (err error) {
	t.data, err = json.Marshal(v.Interface())
	if err == nil && len(t.data) > t.limit {
		return fmt.Errorf("its JSON has %d bytes, and the limit is %d", len(t.data), t.limit)
	}
	if t.start.rest != nil {
		t.start.rest()
	}
	if err == nil && t.plain.copyInto(t.back, t.value, t.data) {
		return nil
	}
	if err == nil {
		t.back.SetZero()
		err = unmarshalWhole(t.data, t.back)
	}
	if err != nil {
		return cmp.Or(findUnstorable(t.what, t.value, true), err)
	}
	return t.compare()
}

func (t *trip) compare() error {
	c := t.start
	if d := c.walk(t.value, t.back, nil, false); d != nil {
		return d.explain(t.what)
	}
	t.references, t.compared = c.references, true
	return nil
}

// unmarshalWhole refuses a field that the type has no place for.
func unmarshalWhole(data []byte, into reflect.Value) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(into.Addr().Interface())
}

// Decode reads what Copy or Encode has made, perhaps of an older type, and returns a pointer to a new t.
// It fails if t would not hold all of it. A type with an unmarshaler answers for itself.
// With goNames, the links are as version 2 of the files has them.
func Decode(what string, t reflect.Type, data []byte, links []Link, goNames bool) (pointer any, err error) {
	value := reflect.New(t).Elem()
	if err = unmarshalWhole(data, value); err == nil {
		err = checkNothingLost(what, data, value)
	}
	if err == nil && links != nil {
		err = applyLinks(value, links, goNames)
	}
	return value.Addr().Interface(), err
}
