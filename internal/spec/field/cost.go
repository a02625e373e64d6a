// Package field reads the struct tags that say what it costs to change a field of a spec, and copies fields from the stack file's types.
//
// Each field of spec.Profile, spec.Machine and a role's configuration has a `cost` tag. The tag covers everything inside the field.
// A struct whose fields have different costs has no tag, and each of its fields has one:
//
//	CPUs     int      `json:"cpus" cost:"restart"`
//	Packages []string `json:"packages,omitempty" cost:"provision" key:"packages"`
//
// A new field must not change the fingerprints of existing machines. So it is tagged omitzero, and it is zero while its key
// has the default. If the default is not the zero value, make the field a pointer: Copy leaves it nil at the default.
package field

import (
	"encoding/json"
	"reflect"
	"strings"
)

// Cost says what happens to an existing machine when a field changes.
type Cost string

const (
	// None means that the machine is left as it is. Example: how long Drover waits for it.
	None Cost = "none"
	// Live means that `up` updates the running machine.
	Live Cost = "live"
	// Restart means that `up` shuts the machine down, changes it and starts it.
	Restart Cost = "restart"
	// FirstBoot means that only a new machine can take the change. The field is fingerprinted, and the machine becomes stale.
	FirstBoot Cost = "first-boot"
	// Provision means that `up` applies the change in the guest, over SSH. The field is fingerprinted, as for FirstBoot.
	Provision Cost = "provision"
	// Replace means that `up` replaces the machine, whatever `on_change` says. The planner compares the field with the record.
	Replace Cost = "replace"
)

const inlineOption = ",inline"

// CostOf returns the cost that a field declares, or "" if it has no tag.
func CostOf(f reflect.StructField) Cost {
	return Cost(strings.TrimSuffix(f.Tag.Get("cost"), inlineOption))
}

// Inputs returns the JSON of each fingerprinted field that is set in a struct, by its `key` tag. That is the stack-file key that plans show.
//
// Fields may share a key if at most one of them is set. In a key, {Name} stands for the field Name of the same struct,
// as in "disks.{Name}". A field with the key "-" has no fingerprint of its own.
func Inputs[T any](value T) map[string][]byte {
	inputs := map[string][]byte{}
	addInputs(inputs, reflect.ValueOf(value))
	return inputs
}

// ProvisionedKeys returns the `key` tag of each field of a struct that has the cost Provision.
func ProvisionedKeys[T any]() (keys []string) {
	for f := range reflect.TypeFor[T]().Fields() {
		if CostOf(f) == Provision {
			keys = append(keys, f.Tag.Get("key"))
		}
	}
	return keys
}

func addInputs(inputs map[string][]byte, v reflect.Value) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for _, item := range v.Seq2() {
			addInputs(inputs, item)
		}
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			switch cost, key := CostOf(f), f.Tag.Get("key"); {
			case cost == "":
				addInputs(inputs, value)
			case (cost == FirstBoot || cost == Provision) && key != "-" && isSet(value):
				key = strings.Replace(key, "{Name}", v.FieldByName("Name").String(), 1)
				inputs[key] = JSON(value.Interface())
			}
		}
	}
}

func isSet(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() > 0
	}
	return !v.IsZero()
}

// FirstBootJSON returns one JSON object with the first-boot fields of a struct. A role's fingerprint is made from it.
// If a field has the tag cost:"first-boot,inline", the object holds that field's own fields in its place.
func FirstBootJSON[T any](value T) []byte {
	var fields []reflect.StructField
	var values []reflect.Value
	for f, v := range reflect.Indirect(reflect.ValueOf(value)).Fields() {
		switch {
		case CostOf(f) != FirstBoot:
		case strings.HasSuffix(f.Tag.Get("cost"), inlineOption):
			for inner, v := range v.Fields() {
				fields, values = append(fields, inner), append(values, v)
			}
		default:
			fields, values = append(fields, f), append(values, v)
		}
	}
	// A struct type with only those fields lets encoding/json apply their tags.
	object := reflect.New(reflect.StructOf(fields)).Elem()
	for i, v := range values {
		object.Field(i).Set(v)
	}
	return JSON(object.Interface())
}

// JSON encodes a part of a spec. That cannot fail, because a spec holds only what JSON can.
func JSON[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
