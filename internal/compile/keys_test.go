package compile_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// field.Copy matches fields by name and type. So a field of the spec that is spelled differently would silently stay empty.
func TestEveryPlainKeyReachesTheSpec(t *testing.T) {
	source := check.Must(stack.Load(stack.Options{Files: []string{"../plan/testdata/fingerprints/libvirt.yaml"}}))(t)
	source.OpenStack = &stack.OpenStack{} // The keys under `openstack` are compiled only for a cloud.
	source.Groups[0].Machines[0].Roles.SUSE.RMT = &stack.RMT{}
	source.Groups[0].Machines[0].Bake = stack.Bake{Packages: []string{"git"}, Files: source.Groups[0].Machines[0].Files, Run: source.Groups[0].Machines[0].Run}
	// These keys are used only by the loader, or only together with other values than this stack has.
	unused := []string{
		"Image.None", "Image.Written", "CDROM.None", "Files.Source", "Files.Folder", "Run.Origin",
		"Bake.Files.Source", "Bake.Files.Folder", "Bake.Run.Origin", "NetworkConfig.Exact", "Ignition.Exact", "Roles.HAProxy.Listeners.Fallback",
		"Host", "Placement",
	}

	digest := func() string { return compile.Stack(source, seal.Key{}).Digest() }
	before := digest()
	// store writes a changed value back into the map that holds it, since a map's values cannot be changed in place.
	var visit func(path string, v reflect.Value, store func())
	visit = func(path string, v reflect.Value, store func()) {
		old := reflect.ValueOf(v.Interface())
		switch kind := v.Kind(); {
		case slices.Contains(unused, path):
			return
		case kind == reflect.Struct:
			for f, value := range v.Fields() {
				if f.IsExported() {
					visit(strings.TrimPrefix(path+"."+f.Name, "."), value, store)
				}
			}
			return
		case kind == reflect.Pointer && !v.IsNil():
			visit(path, v.Elem(), store)
			return
		case kind == reflect.Slice && v.Len() > 0:
			visit(path, v.Index(0), store)
			return
		case kind == reflect.Map && v.Len() > 0 && v.Type().Elem().Kind() == reflect.Struct:
			key := slices.MinFunc(v.MapKeys(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
			item := reflect.New(v.Type().Elem()).Elem()
			item.Set(v.MapIndex(key))
			visit(path, item, func() { v.SetMapIndex(key, item); store() })
			return
		case kind == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		case kind == reflect.String:
			v.SetString(v.String() + "x")
		case kind == reflect.Bool:
			v.SetBool(!v.Bool())
		case v.CanInt():
			v.SetInt(v.Int() + 1<<30) // On OpenStack, sizes are rounded to whole GiB.
		default:
			return
		}
		if store(); digest() == before {
			t.Errorf("a change to %s does not reach the spec: give the spec a field of that name and type, or compile it by hand", path)
		}
		v.Set(old)
		store()
	}
	visit("", reflect.ValueOf(&source.Groups[0].Machines[0].Settings).Elem(), func() {})
}
