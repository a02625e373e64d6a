package field

import (
	"reflect"

	"github.com/drover-vm/drover/stack"
)

// Copy returns a To with each field of from that has the same name and the same type. From is one of the stack file's struct types.
// The caller sets the other fields, such as those that must be sealed.
//
// A field of type *T is also copied from a field of type T, but it stays nil while the key has its default.
// So a new key whose default is not zero adds nothing to the JSON until the user changes it.
func Copy[To, From any](from From) To {
	var to To
	source := reflect.Indirect(reflect.ValueOf(from))
	for f, target := range reflect.ValueOf(&to).Elem().Fields() {
		switch value := source.FieldByName(f.Name); {
		case !value.IsValid():
		case f.Type == value.Type():
			target.Set(value)
		case f.Type == reflect.PointerTo(value.Type()):
			if !reflect.DeepEqual(value.Interface(), stack.Defaults(source.Type()).FieldByName(f.Name).Interface()) {
				target.Set(reflect.New(value.Type()))
				target.Elem().Set(value)
			}
		}
	}
	return to
}
