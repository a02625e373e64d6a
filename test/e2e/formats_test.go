//go:build lab

package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func TestAStackOfVersion1(t *testing.T) { useAStackOfVersion(t, 1) }

func TestAStackOfVersion2(t *testing.T) { useAStackOfVersion(t, 2) }

// useAStackOfVersion creates the libvirt objects of a stack as that release left them, and runs the commands of release 1 on that stack.
func useAStackOfVersion(t *testing.T, version int) {
	before, folder := objects(t), fmt.Sprintf("v%d/", version)
	fixture := func(name string) string { return string(formats.Read(t, folder+name)) }
	u := newUser(t, fixture("libvirt/stack.yaml"))
	u.env = append(u.env, "DROVER_OWNER=ops")
	for _, kind := range []struct{ pattern, command string }{
		{"secret*.xml", "secret-define"}, {"network.xml", "net-define"}, {"volume-*.xml", "vol-create default"}, {"domain-*.xml", "define"},
	} {
		paths, err := fs.Glob(formats.Files, folder+"libvirt/"+kind.pattern)
		check.NoError(t, err)
		for _, path := range paths {
			u.write("object.xml", string(formats.Read(t, path)))
			tool(t, "virsh", append(strings.Fields(kind.command), filepath.Join(u.dir, "object.xml"))...)
		}
	}
	id, value, _ := strings.Cut(strings.TrimSpace(fixture("libvirt/secret.txt")), " ")
	tool(t, "virsh", "secret-set-value", id, "--base64", value)

	output := func(name string, values bool, args ...string) {
		t.Helper()
		now, old := u.must(append(args, "--json")...), "v1/json/"
		if values { // Only the values depend on the stack.
			old = folder + "json/"
		}
		lost := formats.Lost(formats.Read(t, old+name+".json"), []byte(now), values)
		if usesKVM() || name == "start" {
			// The only warning in the fixtures says that there is no KVM. `start` does not check the host.
			lost = slices.DeleteFunc(lost, func(path string) bool { return path == ".warnings" })
		}
		if len(lost) > 0 {
			t.Errorf("`drover %s` has lost %q:\n%s", name, lost, now)
		}
	}
	// A fingerprint that had changed would show as a stale machine, or a replacement.
	plan := jsonOf[struct{ Changes, Stale []struct{ Action string } }](u, "plan")
	check.Equal(t, "the plan", fmt.Sprint(plan), "{[{start} {start} {start} {start}] []}")
	output("status", true, "status")
	output("output", true, "output")
	for _, step := range [][]string{
		{"plan"}, {"validate"}, {"render"}, {"up"}, {"list"}, {"inventory"}, {"doctor"}, {"version"}, {"engine", "status"}, {"snapshot", "save"}, {"snapshot", "list"},
		{"snapshot", "restore", "--yes"}, {"snapshot", "delete", "--yes"}, {"stop", "--force", "--timeout=1s"}, {"start"},
		{"replace", "db", "--yes"}, {"down", "--yes"},
	} {
		name := step[0]
		if name == "replace" {
			if version == 1 { // It did not record which content its image has, so the first new machine gets a new copy.
				u.run("replace", "db", "--yes", "--force", "--timeout=0").expect(0, "old-base-1")
			}
			tool(t, "virsh", "destroy", "old-db-domain") // it has no operating system, so it would not shut down
		}
		if name == "snapshot" || name == "engine" {
			name += "-" + step[1]
		}
		output(name, false, step...)
	}
	wantObjects(t, before)
}
