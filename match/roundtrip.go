package match

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// roundTrip returns a value's JSON and what comes back from it, which is equal.
func roundTrip[T any](what string, value T, limit int) (data []byte, back T, err error) {
	data, err = json.Marshal(value)
	if err == nil && len(data) > limit {
		err = fmt.Errorf("its JSON has %d bytes, and the limit is %d", len(data), limit)
	}
	if err == nil {
		err = unmarshalWhole(data, &back)
	}
	if err == nil && !equal(value, back) {
		path := firstDifference(reflect.ValueOf(&value).Elem(), reflect.ValueOf(&back).Elem())
		err = fmt.Errorf("%s%s would not come back equal from JSON", what, path)
	}
	if err != nil {
		return nil, back, fmt.Errorf("match: the %s cannot be stored: %w", what, err)
	}
	return data, back, nil
}

// unmarshalWhole refuses a field that the type has no place for.
func unmarshalWhole[T any](data []byte, into *T) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

// equal lets a type's own Equal method decide, so that it may hold caches or
// pointers that it makes anew when it is read.
func equal[T any](a, b T) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	own, ok := any(a).(interface{ Equal(T) bool })
	return ok && own.Equal(b)
}

// firstDifference returns the path to a place at which two values differ, as far
// as it can be followed.
func firstDifference(a, b reflect.Value) string {
	differ := func(x, y reflect.Value) bool { return !reflect.DeepEqual(x.Interface(), y.Interface()) }
	switch a.Kind() {
	case reflect.Pointer:
		if !a.IsNil() && !b.IsNil() {
			return firstDifference(a.Elem(), b.Elem())
		}
	case reflect.Struct:
		hidden := ""
		for i := range a.NumField() {
			switch field := a.Type().Field(i); {
			case field.IsExported() && differ(a.Field(i), b.Field(i)):
				return "." + field.Name + firstDifference(a.Field(i), b.Field(i))
			case !field.IsExported() && hidden == "" && !a.Field(i).IsZero():
				hidden = "." + field.Name + ", which is unexported,"
			}
		}
		return hidden
	case reflect.Slice, reflect.Array:
		for i := range min(a.Len(), b.Len()) {
			if differ(a.Index(i), b.Index(i)) {
				return fmt.Sprintf("[%d]%s", i, firstDifference(a.Index(i), b.Index(i)))
			}
		}
	case reflect.Map:
		for key, value := range a.Seq2() {
			if other := b.MapIndex(key); other.IsValid() && differ(value, other) {
				return fmt.Sprintf("[%.40q]%s", fmt.Sprint(key), firstDifference(value, other))
			}
		}
	}
	return ""
}
