package roles_test

import (
	"bytes"
	"encoding/json"
	"path"
	"reflect"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/roles"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestTheTableHasEachRoleOfTheStackFileOnce(t *testing.T) {
	var want, got []string
	for f := range reflect.TypeFor[stack.Roles]().Fields() {
		want = append(want, f.Tag.Get("yaml"))
	}
	for _, d := range roles.InStoredOrder() {
		got = append(got, d.Name)
		check.Equal(t, "the package of "+d.Name, path.Base(reflect.TypeOf(d.New()).Elem().PkgPath()), d.Name)
	}
	check.Equal(t, "the roles in the table", got, want)
}

// The fixture sets every field that format 1 has.
func TestEveryRoleOfFormat1IsReadAndWrittenUnchanged(t *testing.T) {
	var request struct {
		Stack struct {
			Profiles []struct{ Roles json.RawMessage }
		}
	}
	check.NoError(t, json.Unmarshal(check.Must(formats.Files.ReadFile("v1/fields/request.json"))(t), &request))
	var want bytes.Buffer
	check.NoError(t, json.Compact(&want, request.Stack.Profiles[0].Roles))
	var stored spec.Roles
	check.NoError(t, json.Unmarshal(want.Bytes(), &stored))
	check.Equal(t, "roles", len(stored), 7)
	for i := range stored {
		stored[i].Config = field.JSON(check.Must(roles.Decode(stored[i : i+1]))(t)[0].Config)
	}
	check.Equal(t, "the JSON", string(field.JSON(stored)), want.String())
}

func TestOnlyAnObjectIsReadAsRoles(t *testing.T) {
	for text, valid := range map[string]bool{`null`: true, `{}`: true, `{"vault": null}`: true, `[]`: false, `1`: false} {
		var stored spec.Roles
		check.Equal(t, text+" is valid", json.Unmarshal([]byte(text), &stored) == nil, valid)
		check.Equal(t, text, stored, nil)
	}
}

func TestBalancersLeavesOutTheOtherRoles(t *testing.T) {
	all := rt.First(t, rt.Load(t, rt.UtilityStack)).Profile.Roles
	check.Equal(t, "balancers", roles.Balancers(all), all[:1])
	check.Equal(t, "groups that all roles serve", roles.Served(all), []string{"10.9.0.42", "master", "utility", "worker"})
}
