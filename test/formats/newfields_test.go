package formats_test

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates/roles"
	"github.com/drover-vm/drover/test/check"
)

// released is the newest format that a released Drover has stored. Its fixtures set every field of that format.
const released = 1

// newFields finds the fields that are not in the fixture. It maps each one's path to the format in its `since` tag, or to 0.
func newFields(path string, of reflect.Type, fixture json.RawMessage, into map[string]int) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[spec.Roles]() && json.Unmarshal(fixture, &fields) == nil:
		// A spec holds each role as JSON. Only the table knows its type.
		for _, d := range roles.Table {
			if stored := fields[d.StoredKey]; stored == nil {
				into[path+"."+d.StoredKey] = 0
			} else {
				newFields(path+"."+d.StoredKey, reflect.TypeOf(d.New()), stored, into)
			}
		}
	case kind == reflect.Pointer:
		newFields(path, of.Elem(), fixture, into)
	case kind == reflect.Slice && json.Unmarshal(fixture, &items) == nil && len(items) > 0:
		newFields(path, of.Elem(), items[0], into)
	case kind == reflect.Struct && json.Unmarshal(fixture, &fields) == nil:
		for field := range of.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous:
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
	found := map[string]int{}
	for name, of := range map[string]reflect.Type{
		"record": reflect.TypeFor[record.Record](), "lease": reflect.TypeFor[record.Lease](), "progress": reflect.TypeFor[record.Progress](),
	} {
		newFields(name, of, fixture(t, "v1/fields/"+name+".json"), found)
	}
	check.Equal(t, "the format of a nested field", found["record.bases.edition"], 2)
	for path, since := range found {
		if since <= released || since > record.Version {
			t.Errorf("%s is new, so an older Drover would drop it: give it the tag since:%q", path, strconv.Itoa(released+1))
		}
	}
}

func TestARequestWithNewFieldsHasAHigherVersion(t *testing.T) {
	found := map[string]int{}
	newFields("request", reflect.TypeFor[activities.Request](), fixture(t, "v1/fields/request.json"), found)
	_, seesRoles := found["request.stack.profiles.roles.dnsmasq.allow"]
	check.Equal(t, "a role's new field is found", seesRoles, true)
	if _, ok := found["request.stack.owner"]; !ok || spec.Version <= released {
		t.Errorf("a request has the new fields %v, and is in format %d", found, spec.Version)
	}
}
