package starter_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/starter"
)

// A program outside this module cannot import an internal package, so each internal type that the API shows needs an alias in starter.
func TestEveryTypeInTheAPIHasAPublicName(t *testing.T) {
	aliases := []reflect.Type{
		reflect.TypeFor[starter.Ready](), reflect.TypeFor[starter.Machine](), reflect.TypeFor[starter.Failures](), reflect.TypeFor[starter.Failure](),
		reflect.TypeFor[starter.StackStatus](), reflect.TypeFor[starter.MachineStatus](), reflect.TypeFor[starter.Power](),
		reflect.TypeFor[starter.Step](), reflect.TypeFor[starter.State](), reflect.TypeFor[starter.HostStatus](),
		reflect.TypeFor[starter.HealStatus](), reflect.TypeFor[starter.FailedMachine](),
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		path := typ.PkgPath()
		if seen[typ] || path != "" && !strings.Contains(path, "drover/starter") && !strings.Contains(path, "/internal/") {
			return
		}
		if seen[typ] = true; strings.Contains(path, "/internal/") && !slices.Contains(aliases, typ) {
			t.Errorf("%s has no public name", typ)
		}
		var parts []reflect.Type
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			parts = append(parts, typ.Elem())
		case reflect.Func:
			parts = slices.AppendSeq(slices.Collect(typ.Ins()), typ.Outs())
		case reflect.Struct:
			for field := range typ.Fields() {
				parts = append(parts, field.Type)
			}
		}
		for _, part := range parts {
			visit(part)
		}
	}
	for _, api := range []any{starter.Up, starter.Down, starter.Plan, starter.Status, starter.UpRequest, starter.NeedsConsent, starter.Failures{}} {
		visit(reflect.TypeOf(api))
	}
	for _, alias := range aliases {
		if !seen[alias] {
			t.Errorf("the API does not use %s", alias)
		}
	}
}
