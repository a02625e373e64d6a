package stack

import (
	"reflect"
	"regexp"
	"testing"
)

func TestTheRolesPageNamesEveryKey(t *testing.T) {
	page := read(t, "../docs/roles.md")
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		switch kind := typ.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			visit(typ.Elem())
		case kind == reflect.Struct && typ != secretType && !isScalar(typ):
			for _, f := range fieldsOf(typ) {
				if !regexp.MustCompile("[`.{]" + f.key + "[`.,]|, " + f.key + "}`").MatchString(page) {
					t.Errorf("docs/roles.md does not name %s's key %s", typ.Name(), f.key)
				}
				visit(f.typ)
			}
		}
	}
	visit(reflect.TypeFor[Roles]())
}

func TestEveryRoleHasItsChecks(t *testing.T) {
	for f := range reflect.TypeFor[Roles]().Fields() {
		if !f.Type.Implements(reflect.TypeFor[role]()) {
			t.Errorf("%s needs the methods check and traits", f.Type)
		}
	}
}
