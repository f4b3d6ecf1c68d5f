package deep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
)

// Copy returns a value's JSON, of at most limit bytes, and the equal value that comes
// back from it. An error calls the value what, names the place, and says what to do.
func Copy[T any](what string, value T, limit int) (data []byte, back T, err error) {
	data, _, err = roundTrip(what, value, &back, limit, nil)
	return data, back, err
}

// Encode is Copy for a value whose shared memory must be shared again. It calls rest now
// and then, unless that is nil.
func Encode[T any](what string, value T, limit int, rest func()) (data []byte, links []Link, err error) {
	var back T
	data, references, err := roundTrip(what, value, &back, limit, rest)
	if err == nil {
		links, err = findLinks(what, references)
	}
	if err != nil || links == nil {
		return data, nil, err
	}
	applyLinks(reflect.ValueOf(&back).Elem(), links)
	var missing []Link
	if references, err = compare(what, value, &back, rest); err == nil {
		missing, err = findLinks(what, references)
	}
	if err == nil && missing != nil {
		err = fmt.Errorf("%s%.80q would not be shared after a load; keep an index there instead", what, missing[0].At)
	}
	return data, links, err
}

func roundTrip[T any](what string, value T, back *T, limit int, rest func()) (data []byte, _ []reference, err error) {
	data, err = json.Marshal(value)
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
		return nil, nil, cmp.Or(findUnstorable(what, reflect.ValueOf(&value).Elem(), true), err)
	}
	references, err := compare(what, value, back, rest)
	return data, references, err
}

func compare[T any](what string, value T, back *T, rest func()) ([]reference, error) {
	c := comparison{rest: rest}
	if d := c.walk(reflect.ValueOf(&value).Elem(), reflect.ValueOf(back).Elem(), nil, false); d != nil {
		return nil, d.explain(what)
	}
	return c.references, nil
}

// unmarshalWhole refuses a field that the type has no place for.
func unmarshalWhole[T any](data []byte, into *T) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

// Decode reads what Copy or Encode has made, perhaps of an older type. It fails if T
// would not hold all of it. A type with an unmarshaler answers for itself.
func Decode[T any](what string, data []byte, links []Link) (value T, err error) {
	if err = unmarshalWhole(data, &value); err == nil {
		err = checkKept(what, data, value)
	}
	if err == nil && links != nil {
		applyLinks(reflect.ValueOf(&value).Elem(), links)
	}
	return value, err
}
