package formats

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"time"
)

// Example is a document that has every field of its type.
type Example struct {
	json.RawMessage
	Type reflect.Type
	// Reread decodes a document of that type, and encodes it again.
	Reread func([]byte) ([]byte, error)
}

// Full returns an Example of a type that is stored as plain JSON. For given, see Fill.
func Full[T any](given ...any) Example {
	text, err := json.Marshal(Fill(new(T), given...))
	if err != nil {
		panic(err)
	}
	return Example{text, reflect.TypeFor[T](), func(text []byte) ([]byte, error) {
		var value T
		if err := json.Unmarshal(text, &value); err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}}
}

// Fill gives every field behind a pointer an arbitrary value, and returns the pointer. A field that has the type of one of given gets that value.
func Fill[Pointer any](pointer Pointer, given ...any) Pointer {
	fill(reflect.ValueOf(pointer).Elem(), append(slices.Clip(given),
		true, []byte("x"), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		netip.MustParseAddr("192.0.2.1"), netip.MustParsePrefix("192.0.2.0/24"), netip.MustParseAddrPort("192.0.2.1:1"),
	), nil)
	return pointer
}

// fill sets v. outer has the types that contain it, so that a type that contains itself ends.
func fill(v reflect.Value, given []any, outer []reflect.Type) {
	of := v.Type()
	if i := slices.IndexFunc(given, func(value any) bool { return reflect.TypeOf(value) == of }); i >= 0 {
		v.Set(reflect.ValueOf(given[i]))
		return
	}
	switch kind := v.Kind(); {
	case slices.Contains(outer, of) && kind == reflect.Struct:
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value, given, append(outer, of))
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(of.Elem()))
		fill(v.Elem(), given, outer)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(of, 1, 1))
		fill(v.Index(0), given, outer)
	case kind == reflect.Map:
		key, item := reflect.New(of.Key()).Elem(), reflect.New(of.Elem()).Elem()
		fill(key, given, outer)
		fill(item, given, outer)
		v.Set(reflect.MakeMap(of))
		v.SetMapIndex(key, item)
	case kind == reflect.String:
		v.SetString("x")
	default: // Only a number is left. Convert panics for any other type, which must then be given.
		v.Set(reflect.ValueOf(1).Convert(of))
	}
}
