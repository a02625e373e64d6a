//go:build lab

package libvirt

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// startError returns the error of the step that defines and starts a planned machine.
func (l lab) startError(m provider.Machine) error {
	l.T.Helper()
	l.Must(l.EnsureVolumes(l.T.Context(), m))
	l.Must(l.EnsureSeed(l.T.Context(), m, []provider.File{{Name: "user-data", Content: []byte("{}")}}))
	return l.EnsureDomain(l.T.Context(), m)
}

// diagnosis returns the level that `drover doctor` gives to one check.
func (l lab) diagnosis(name string) provider.Level {
	findings := Platform{}.Diagnose(l.T.Context(), spec.Target{URI: l.libvirt.uri, Pool: pt.Pool, Jump: "none"}, session.Env{})
	if i := slices.IndexFunc(findings, func(f provider.Finding) bool { return f.Check == name }); i >= 0 {
		return findings[i].Level
	}
	return ""
}

func TestAMissingPackageIsFoundByPlanAndDoctorAndAtStart(t *testing.T) {
	for _, c := range []struct {
		check, remedy string
		mount         []string
		edit          pt.Edit
	}{
		{"UEFI", hostplan.InstallUEFI, []string{"-t", "tmpfs", "empty", "/usr/share/qemu/firmware"}, func(s *stack.Settings) { s.Firmware = stack.UEFI }},
		{"TPM", hostplan.InstallTPM, []string{"--bind", "/dev/null", "/usr/bin/swtpm"}, func(s *stack.Settings) { s.TPM = true }},
	} {
		t.Run(c.check, func(t *testing.T) {
			l, source := openLab(t), pt.Stack("s", pt.One("box", c.edit))
			check.Equal(t, "doctor, with the package", l.diagnosis(c.check), provider.OK)
			m := l.Prepare(source).Machine(0)

			l.run("mount", c.mount...)
			defer l.run("umount", c.mount[len(c.mount)-1])
			check.Equal(t, "doctor, without it", l.diagnosis(c.check), provider.Warning)
			_, err := l.TryPlan(source)
			check.Permanent(t, err, c.remedy)
			check.Permanent(t, l.startError(m), c.remedy)
		})
	}
}

func TestAMissingBridgeIsFoundByPlanAndAtStart(t *testing.T) {
	l, source := openLab(t), pt.Stack("s", pt.One("box"))
	source.Network = stack.Network{Bridge: "br-gone"}
	l.run("ip", "link", "add", "br-gone", "type", "bridge")
	m := l.Prepare(source).Machine(0)
	l.run("ip", "link", "delete", "br-gone")
	_, err := l.TryPlan(source)
	check.Permanent(t, err, `the hypervisor has no bridge "br-gone"`)
	check.Permanent(t, l.startError(m), hostplan.BridgeRemedy("br-gone"))
}

func TestTheGuestCPUsFlagsIncludeThoseOfItsModel(t *testing.T) {
	l := openLab(t)
	features, err := withConn(t.Context(), l.libvirt, l.libvirt.slowTimeout, func(c *conn) (*hostplan.Features, error) { return c.features(false) })
	l.Must(err)
	check.Equal(t, "sse4.2, which QEMU emulates, and vmx, which it does not", []bool{features.CPU["sse4.2"], features.CPU["vmx"]}, []bool{true, false})
}

// poolIn creates a transient pool in a new folder below the lab's own.
func (l lab) poolIn(folder string) (path string) {
	path = filepath.Join(os.Getenv("LAB_DIR"), folder)
	l.Must(os.MkdirAll(path, 0o755))
	// pool-create-as does not escape the path.
	text := check.Must((&libvirtxml.StoragePool{Type: "dir", Name: "odd", Target: &libvirtxml.StoragePoolTarget{Path: path}}).Marshal())(l.T)
	definition := filepath.Join(l.T.TempDir(), "pool.xml")
	l.Must(os.WriteFile(definition, []byte(text), 0o600))
	l.virsh("pool-create", definition)
	l.T.Cleanup(func() { l.virsh("pool-destroy", "odd") })
	return path
}

func TestAFailedStartGetsTheRemedyForItsCause(t *testing.T) {
	l := openLab(t)
	folder := l.poolIn("private home/pool")
	source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.VNC = netip.MustParseAddr("192.0.2.1") }))
	source.Libvirt.Pool = "odd"
	m := l.Prepare(source).Machine(0)
	l.Must(os.Chmod(filepath.Dir(folder), 0o700))
	check.Permanent(t, l.startError(m), fmt.Sprintf(" '%s' '%s'`", filepath.Dir(folder), folder))
	l.Must(os.Chmod(filepath.Dir(folder), 0o755))
	check.Permanent(t, l.startError(m), "does not have the address 192.0.2.1")
}

func TestOnlyIgnitionMindsThePunctuationInAPoolsPath(t *testing.T) {
	l := openLab(t)
	l.poolIn(`a,b 'c' "d" <&> é %s $x:\`)
	source := func(guest stack.Guest) *stack.Stack {
		source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Guest = guest }))
		source.Libvirt.Pool = "odd"
		return source
	}
	_, err := l.TryPlan(source(stack.Ignition))
	check.PermanentWithRemedy(t, err, "has the character ,")

	m := l.Up(source(stack.CloudInit)).Machine(0)
	l.Must(l.libvirt.TakeSnapshot(t.Context(), m.Machine, "one"))
	l.Must(l.libvirt.Revert(t.Context(), m.Machine, "one"))
	l.Must(l.libvirt.Resume(t.Context(), m.Machine))
	l.WantChanges(l.Plan(source(stack.CloudInit)))
}

func TestIgnitionStartsInAPoolWithOtherPunctuation(t *testing.T) {
	l := openLab(t)
	l.poolIn(`a b é %s $x:=;\`)
	source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Guest = stack.Ignition }))
	source.Libvirt.Pool = "odd"
	check.Equal(t, "its power", l.State(l.Up(source).Machine(0)).Power, provider.Running)
}

func TestTheRemedyForALayerMergesItIntoItsOwnVolume(t *testing.T) {
	l := openLab(t)
	source := func(size stack.Size) *stack.Stack {
		return pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Disk = size }))
	}
	m := l.Up(source(10 << 30)).Machine(0)
	for _, before := range []string{"domstate", "destroy"} {
		l.virsh("snapshot-create-as", m.UUID, "x", "--disk-only", "--no-metadata")
		l.virsh(before, m.UUID)
		_, err := l.TryPlan(source(11 << 30))
		l.paste(err)
		check.Equal(t, "the root disk's file", volumeName(l.dump(m).Devices.Disks[0]), m.Root)
		l.WantChanges(l.Plan(source(11<<30)), "restart s-box")
		l.virsh("vol-delete", "--pool", pt.Pool, m.Root+".x")
	}
}
