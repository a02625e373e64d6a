package formats_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

// newFields finds the fields that are not in the fixture. It maps each one's path to the format in its `since` tag, or to 0.
func newFields(path string, of reflect.Type, fixture json.RawMessage, into map[string]int) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		newFields(path, of.Elem(), fixture, into)
	case kind == reflect.Slice && json.Unmarshal(fixture, &items) == nil && len(items) > 0:
		newFields(path, of.Elem(), items[0], into)
	case kind == reflect.Struct && json.Unmarshal(fixture, &fields) == nil:
		for field := range of.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous && name == "":
				newFields(path, field.Type, fixture, into)
			case name == "-" || name == "former": // "former" is a Machine again, so it has no other fields.
			case fields[name] == nil:
				into[path+"."+name], _ = strconv.Atoi(field.Tag.Get("since"))
			default:
				newFields(path+"."+name, field.Type, fields[name], into)
			}
		}
	}
}

func TestEveryNewFieldOfAStoredDocumentNamesItsFormat(t *testing.T) {
	for name, firstRelease := range map[string]int{"record": 1, "lease": 1, "progress": 1, "cached-image": 2} {
		for release := firstRelease; release <= formats.Released; release++ {
			found := map[string]int{}
			newFields(name, examples[name].Type, formats.Read(t, fmt.Sprintf("v%d/fields/%s.json", release, name)), found)
			if name == "record" && release == 1 {
				check.Equal(t, "the format of a nested field", found["record.bases.edition"], 2)
			}
			for path, since := range found {
				if since <= release || since > record.Version {
					t.Errorf("release %d would drop %s: give it the tag since:\"%d\", and raise record.Version to that", release, path, formats.Released+1)
				}
			}
		}
	}
}

// The input of a timer has a request in it, so it has that request's version.
func TestARequestWithNewFieldsHasAHigherVersion(t *testing.T) {
	added := func(name, fixture string) []string {
		return formats.Lost(examples[name].RawMessage, formats.Read(t, fixture), false)
	}
	for _, path := range []string{".stack.owner", ".stack.profiles[0].roles.dnsmasq.allow"} {
		check.Equal(t, path+" is new since format 1", slices.Contains(added("request", "v1/fields/request.json"), path), true)
	}
	for _, name := range []string{"request", "expiry", "healer"} {
		if paths := added(name, formats.Newest("fields/"+name+".json")); len(paths) > 0 && spec.Version <= formats.Released {
			t.Errorf("a worker of release %d would ignore %q in a %s: raise spec.Version", formats.Released, paths, name)
		}
	}
}
