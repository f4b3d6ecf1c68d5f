package deep

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// checkNothingLost fails if value, which was read from data, has lost some of it. encoding/json
// silently drops the end of an array, rounds to a float32, and lets keys that differ only
// in case overwrite each other.
func checkNothingLost(what string, data []byte, value reflect.Value) error {
	again, err := json.Marshal(value.Addr().Interface())
	if err != nil || bytes.Equal(again, data) {
		return nil // a value that cannot be written again is refused when it is
	}
	had, errHad := tree(data)
	has, errHas := tree(again)
	if err := errors.Join(errHad, errHas); err != nil {
		return err
	}
	if at, lost := firstLost(had, has, value.Type()); lost {
		return fmt.Errorf("%s%s would be changed or lost; give the type an UnmarshalJSON that takes the old form", what, at)
	}
	return nil
}

func tree(data []byte) (tree any, err error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	err = d.Decode(&tree)
	return tree, err
}

// firstLost compares two JSON trees of the type t. What has is nil where it has nothing.
func firstLost(had, has any, t reflect.Type) (at string, lost bool) {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() == reflect.Interface || unmarshalsItself(t) || marshalsItself(t) {
		return "", false
	}
	switch had := had.(type) {
	case []any:
		list, _ := has.([]any)
		switch {
		case t.Kind() != reflect.Slice && t.Kind() != reflect.Array:
			return "", false // the key is another field's
		case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
			return "", false // it is written again as base64
		case t.Kind() == reflect.Array && has == nil: // omitzero has left it out
			list = make([]any, t.Len())
		}
		for i, item := range had {
			if i >= len(list) {
				return fmt.Sprintf("[%d]", i), true
			}
			if at, lost := firstLost(item, list[i], t.Elem()); lost {
				return fmt.Sprintf("[%d]%s", i, at), true
			}
		}
	case map[string]any:
		object, _ := has.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(had)) {
			name, of := placeFor(key, t)
			if at, lost := firstLost(had[key], object[name], of); lost {
				return fmt.Sprintf("[%.40q]%s", key, at), true
			}
		}
	default:
		return "", !sameLeaf(had, has)
	}
	return "", false
}

// placeFor returns the name under which a key is written again, and its type. That is nil
// if it cannot be told.
func placeFor(key string, t reflect.Type) (name string, of reflect.Type) {
	if t.Kind() == reflect.Map {
		if marshalsItself(t.Key()) {
			return key, nil
		}
		return key, t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return key, nil
	}
	index := fieldFor(t, key)
	if index == nil {
		return key, nil
	}
	return fieldOf(t.FieldByIndex(index)).name, t.FieldByIndex(index).Type
}

// sameLeaf lets a zero value go missing, as omitempty would have it.
func sameLeaf(had, has any) bool {
	number, isNumber := had.(json.Number)
	other, isOther := has.(json.Number)
	switch {
	case had == nil || had == has:
		return true
	case has == nil:
		return had == false || had == "" || number == "0"
	case isNumber && isOther && strings.ContainsAny(string(number), ".eE"): // a float may be spelled in several ways
		a, _ := number.Float64()
		b, _ := other.Float64()
		return a == b
	}
	return false
}
