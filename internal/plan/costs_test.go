package plan_test

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/role"
	"github.com/drover-vm/drover/templates/roles"
	"github.com/drover-vm/drover/test/check"
)

// leaf is a single value inside a spec. declared is the field whose `cost` tag applies to it.
type leaf struct {
	path     string
	value    reflect.Value
	declared reflect.StructField
}

// leaves gives each pointer and each list of structs under v one empty item, and returns the single values under v.
func leaves(path string, v reflect.Value, declared reflect.StructField) []leaf {
	isStruct := func(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.PkgPath() != "net/netip" }
	switch t := v.Type(); {
	case t == reflect.TypeFor[spec.Roles]():
		return nil // Each role declares its own costs.
	case t.Kind() == reflect.Pointer && isStruct(t.Elem()):
		v.Set(reflect.New(t.Elem()))
		return leaves(path, v.Elem(), declared)
	case t.Kind() == reflect.Slice && isStruct(t.Elem()):
		v.Set(reflect.MakeSlice(t, 1, 1))
		return leaves(path, v.Index(0), declared)
	case !isStruct(t):
		return []leaf{{path, v, declared}}
	}
	var all []leaf
	for f, value := range v.Fields() {
		if field.CostOf(declared) != "" {
			f.Tag = declared.Tag
		}
		all = append(all, leaves(path+"."+f.Name, value, f)...)
	}
	return all
}

func leavesOf[T any](name string, pointer T) []leaf {
	return leaves(name, reflect.ValueOf(pointer).Elem(), reflect.StructField{})
}

// setNonZero gives v a value that is not zero. A pointer gets a zero value to point at, which must count as a change too.
func setNonZero(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[netip.Prefix]() {
			v.Set(reflect.ValueOf(netip.MustParsePrefix("192.0.2.0/24")))
		} else {
			v.Set(reflect.ValueOf(netip.MustParseAddr("192.0.2.1")))
		}
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// isStackFileKey reports whether a machine's settings have a key such as "openstack.port".
func isStackFileKey(key string) bool {
	t := reflect.TypeFor[stack.Settings]()
	for name := range strings.SplitSeq(strings.TrimSuffix(key, ".{Name}"), ".") {
		fields := reflect.VisibleFields(t)
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("yaml") == name })
		if i < 0 {
			return false
		}
		t = fields[i].Type
	}
	return true
}

func isFingerprinted(l leaf) bool {
	return field.CostOf(l.declared) == field.FirstBoot || field.CostOf(l.declared) == field.Provision
}

func TestEveryFieldDeclaresItsCost(t *testing.T) {
	expect := func(all []leaf, costs ...field.Cost) {
		for _, l := range all {
			if !slices.Contains(costs, field.CostOf(l.declared)) {
				t.Errorf("%s needs a `cost` tag with one of %q: see package internal/spec/field", l.path, costs)
			}
		}
	}
	profile := leavesOf("Profile", &spec.Profile{})
	expect(profile, field.None, field.Live, field.Restart, field.FirstBoot, field.Provision)
	for _, l := range profile {
		if key := l.declared.Tag.Get("key"); isFingerprinted(l) && key != "-" && key != templates.LocalPackagesKey && !isStackFileKey(key) {
			t.Errorf("%s needs a `key` tag with its key in the stack file, and has %q", l.path, key)
		}
	}
	// A Machine is not fingerprinted, so a first-boot field belongs in Profile.
	expect(leavesOf("Machine", &spec.Machine{}), field.None, field.Live, field.Restart, field.Replace)
	for _, d := range roles.Table {
		costs := []field.Cost{field.FirstBoot}
		if _, pushed := d.New().(role.Pushed); pushed {
			costs = append(costs, field.Live)
		}
		expect(leavesOf(d.Name, d.New()), costs...)
	}
}

// changedInputs returns the keys whose fingerprints differ between two calls of inputs: one before change, and one after it.
func changedInputs(inputs func() map[string]string, change func()) (keys []string) {
	before := inputs()
	change()
	after := inputs()
	for key := range after {
		if before[key] != after[key] {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if after[key] == "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestOnlyAFirstBootFieldChangesAFingerprint(t *testing.T) {
	for i := range leavesOf("", &spec.Profile{}) {
		var profile spec.Profile
		l := leavesOf("Profile", &profile)[i]
		profile.Hardware.Disks[0].Name = "data"
		var want []string
		if isFingerprinted(l) {
			want = []string{strings.Replace(l.declared.Tag.Get("key"), "{Name}", "data", 1)}
		}
		switch l.path {
		case "Profile.Size.Disk":
			profile.Size.Disk = 2 // On OpenStack, a change from 0 would add a boot volume.
		case "Profile.FirstBoot.Files.Executable":
			want = nil // It would change the fingerprint of a machine that the first release made.
		case "Profile.Hardware.Disks.Name":
			profile.Hardware.Disks[0].Bus, want = stack.Virtio, []string{"disks.x", "disks.data"}
		}
		inputs := func() map[string]string { return plan.Inputs(record.Secret{1}, nil, &profile) }
		check.Equal(t, "the fingerprints that "+l.path+" changes", changedInputs(inputs, func() { setNonZero(l.value) }), want)
	}
}

func TestAFieldOfARoleIsEitherFingerprintedOrPushed(t *testing.T) {
	for _, d := range roles.Table {
		for i := range leavesOf("", d.New()) {
			config := d.New()
			l := leavesOf(d.Name, config)[i]
			stored := func() spec.Roles { return spec.Roles{{Key: d.StoredKey, Config: field.JSON(config)}} }
			inputs := func() map[string]string { return plan.Inputs(record.Secret{1}, nil, &spec.Profile{Roles: stored()}) }
			pushed := func() string { return plan.Pushed(record.Secret{1}, nil, &record.Record{}, stored()) }

			pushedBefore := pushed()
			changed := changedInputs(inputs, func() { setNonZero(l.value) })
			if field.CostOf(l.declared) == field.FirstBoot {
				check.Equal(t, "the fingerprints that "+l.path+" changes", changed, []string{"roles." + d.Name})
			} else {
				check.Equal(t, "the fingerprints that "+l.path+" changes", changed, nil)
				check.Equal(t, l.path+" causes a push", pushed() != pushedBefore, true)
			}
		}
	}
}
