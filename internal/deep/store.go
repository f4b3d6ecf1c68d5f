package deep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
)

// Copy returns the JSON, of at most limit bytes, of what pointer points to. back points to the equal
// value that comes back from it. An error calls the value what, names the place, and says what to do.
func Copy(what string, pointer any, limit int) (data []byte, back any, err error) {
	value := reflect.ValueOf(pointer).Elem()
	copied := reflect.New(value.Type())
	data, _, err = roundTrip(what, value, copied.Elem(), limit, nil)
	return data, copied.Interface(), err
}

// Encode is Copy for a value whose shared memory must be shared again. It calls rest now
// and then, unless that is nil.
func Encode(what string, pointer any, limit int, rest func()) (data []byte, links []Link, err error) {
	value := reflect.ValueOf(pointer).Elem()
	back := reflect.New(value.Type()).Elem()
	data, references, err := roundTrip(what, value, back, limit, rest)
	if err == nil {
		links, err = findLinks(what, references)
	}
	if err != nil || links == nil {
		return data, nil, err
	}
	applyLinks(back, links)
	var missing []Link
	if references, err = compare(what, value, back, rest); err == nil {
		missing, err = findLinks(what, references)
	}
	if err == nil && missing != nil {
		err = fmt.Errorf("%s%.80q would not be shared after a load; keep an index there instead", what, missing[0].At)
	}
	return data, links, err
}

func roundTrip(what string, value, back reflect.Value, limit int, rest func()) (data []byte, _ []reference, err error) {
	data, err = json.Marshal(value.Interface())
	if err == nil && len(data) > limit {
		return nil, nil, fmt.Errorf("its JSON has %d bytes, and the limit is %d", len(data), limit)
	}
	if rest != nil {
		rest()
	}
	if err == nil {
		err = unmarshalWhole(data, back)
	}
	if err != nil {
		return nil, nil, cmp.Or(findUnstorable(what, value, true), err)
	}
	references, err := compare(what, value, back, rest)
	return data, references, err
}

func compare(what string, value, back reflect.Value, rest func()) ([]reference, error) {
	c := comparison{rest: rest}
	if d := c.walk(value, back, nil, false); d != nil {
		return nil, d.explain(what)
	}
	return c.references, nil
}

// unmarshalWhole refuses a field that the type has no place for.
func unmarshalWhole(data []byte, into reflect.Value) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(into.Addr().Interface())
}

// Decode reads what Copy or Encode has made, perhaps of an older type, and returns a pointer to a new t.
// It fails if t would not hold all of it. A type with an unmarshaler answers for itself.
func Decode(what string, t reflect.Type, data []byte, links []Link) (pointer any, err error) {
	value := reflect.New(t).Elem()
	if err = unmarshalWhole(data, value); err == nil {
		err = checkKept(what, data, value)
	}
	if err == nil && links != nil {
		applyLinks(value, links)
	}
	return value.Addr().Interface(), err
}
