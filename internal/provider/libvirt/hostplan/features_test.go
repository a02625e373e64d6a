package hostplan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// wantVerdict plans a stack on an edited host. want is a part of "refused: ERROR: REMEDY" or "warned: WARNING", or "" for neither.
func wantVerdict(t *testing.T, site pt.Runner, source *stack.Stack, edit func(*hostplan.Host), want string) {
	t.Helper()
	job := site.Plan(source)
	edit(job.Actual.Survey.Details.(*hostplan.Host))
	var got string
	if p, err := plan.Up(job.Desired, job.Actual); err != nil {
		got = fmt.Sprintf("refused: %v: %s", err, fault.Remedy(err))
	} else if len(p.Warnings) > 0 {
		got = "warned: " + p.Warnings[0]
	}
	if !strings.Contains(got, want) || (got == "") != (want == "") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func newSite(t *testing.T) pt.Runner { return pt.NewRunner(t, memory.New().Parts()) }

func withCPU(flags string) func(*hostplan.Host) {
	return func(h *hostplan.Host) {
		h.Features = &hostplan.Features{CPU: map[string]bool{}}
		for flag := range strings.FieldsSeq(flags) {
			h.Features.CPU[flag] = true
		}
	}
}

func TestACatalogImageNeedsANewEnoughCPU(t *testing.T) {
	const core2 = "cx16 lahf_lm pni ssse3"
	const ivyBridge = core2 + " popcnt sse4.1 sse4.2 avx f16c xsave"
	for _, c := range []struct{ image, cpu, xml, want string }{
		{"rocky-10", ivyBridge + " abm avx2 bmi1 bmi2 fma movbe", "", ""},
		{"rocky-10", ivyBridge, "", "refused: group box: image rocky-10 needs an x86-64-v3 CPU, and the hypervisor's guests lack abm, avx2, bmi1, bmi2, fma, movbe: set image to rocky-9"},
		{"alma-10", core2, "", "set image to debian-13"},
		{"alma-10", ivyBridge, "<domain type='qemu'/>", "warned: group box: image alma-10 needs"},
		{"alma-9", ivyBridge, "", ""},
		{"alma-9", core2, "", "needs an x86-64-v2 CPU"},
		{"debian-13", core2, "", ""},
	} {
		source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Image, s.XML = stack.Image{Source: c.image, Written: c.image}, c.xml }))
		wantVerdict(t, newSite(t), source, withCPU(c.cpu), c.want)
	}
	for _, name := range image.CatalogNames() {
		_, listed := hostplan.ImageLevels[name]
		if !listed && (strings.HasPrefix(name, "rocky-") || strings.HasPrefix(name, "alma-")) {
			t.Errorf("%s has no level", name)
		}
	}
	for name := range hostplan.ImageLevels {
		check.Equal(t, name+" is in the catalog", slices.Contains(image.CatalogNames(), name), true)
	}
}

func TestOnlyANewMachineIsCheckedForFeatures(t *testing.T) {
	site, source := newSite(t), pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Firmware = stack.UEFI }))
	wantVerdict(t, site, source, withCPU(""), "refused: group box has firmware: uefi")
	site.Up(source)
	wantVerdict(t, site, source, withCPU(""), "")
}

func TestABridgeIsRefusedOnlyIfItIsCertainlyMissing(t *testing.T) {
	source := pt.Stack("s", pt.One("box"))
	source.Network = stack.Network{Bridge: "br0"}
	for seen, want := range map[hostplan.Presence]string{hostplan.Present: "", hostplan.Unknown: "", hostplan.Unseen: "warned: ", hostplan.Missing: "refused: "} {
		wantVerdict(t, newSite(t), source, func(h *hostplan.Host) { h.Interfaces = map[string]hostplan.Presence{"br0": seen} }, want)
	}
}

func TestDockerBesideNftables(t *testing.T) {
	host := func(docker hostplan.Presence, nftables hostplan.Nftables) func(*hostplan.Host) {
		return func(h *hostplan.Host) {
			h.Interfaces, h.Nftables = map[string]hostplan.Presence{hostplan.DockerBridge: docker}, nftables
		}
	}
	site, source, both := newSite(t), pt.Stack("s", pt.One("box")), host(hostplan.Present, hostplan.NftablesOn)
	wantVerdict(t, site, source, both, "warned: Docker's firewall rules")
	wantVerdict(t, site, source, host(hostplan.Present, hostplan.NftablesByDefault), "unless you have changed that")
	wantVerdict(t, site, source, host(hostplan.Present, hostplan.NftablesOff), "")
	wantVerdict(t, site, source, host(hostplan.Missing, hostplan.NftablesOn), "")
	site.Up(source)
	wantVerdict(t, site, source, both, "")
	source = pt.Stack("closed", pt.One("box"))
	source.Network.Mode = stack.Isolated
	wantVerdict(t, site, source, both, "")

	doctor := &hostplan.Host{}
	both(doctor)
	check.Equal(t, "doctor warns", slices.ContainsFunc(doctor.Findings(pt.Pool), func(f provider.Finding) bool { return f.Check == "firewall" }), true)
}

func TestAppArmorCannotTakeEveryPath(t *testing.T) {
	for security, want := range map[hostplan.Security]string{hostplan.AppArmor: "has the character [", hostplan.SELinux: ""} {
		wantVerdict(t, newSite(t), pt.Stack("s", pt.One("box")), func(h *hostplan.Host) {
			pool := h.Pools[pt.Pool]
			pool.Folder = "/srv/vms[1]"
			h.Security, h.Pools[pt.Pool] = security, pool
		}, want)
	}
}
