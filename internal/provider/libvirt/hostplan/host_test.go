package hostplan_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// host is the part of a survey that a test case edits.
type host struct {
	*hostplan.Host
	Networks map[string]provider.Network
}

func TestVirshCommandsNameTheURIAndQuoteTheirWords(t *testing.T) {
	virsh := hostplan.Virsh("qemu+ssh://kvm1/system?keyfile=/k&no_verify=1")
	check.Equal(t, "one command", virsh.Command("pool-start", "fast disks"), "`virsh -c 'qemu+ssh://kvm1/system?keyfile=/k&no_verify=1' pool-start 'fast disks'`")
}

func TestANewPoolGetsAFolderThatNoOtherPoolHas(t *testing.T) {
	const images = hostplan.ImagesFolder
	type owners = map[string]hostplan.FolderOwner
	for want, taken := range map[string]owners{
		images:                    {"/srv": {Pool: "srv", Type: "dir"}},
		images + "/default":       {images: {Pool: "images", Type: "dir"}},
		"set libvirt.pool to nfs": {images: {Pool: "nfs", Type: "netfs"}},
		"set libvirt.pool to two": {images: {Pool: "one", Type: "dir"}, images + "/default": {Pool: "two", Type: "dir"}},
	} {
		folder, err := hostplan.NewPoolFolder("default", taken)
		check.Equal(t, "the folder or the remedy", folder+fault.Remedy(err), want)
	}
}

func TestPreflight(t *testing.T) {
	pool := func(edit func(*provider.Pool)) func(*host) {
		return func(s *host) {
			p := s.Pools[pt.Pool]
			edit(&p)
			s.Pools[pt.Pool] = p
		}
	}
	wide := netip.MustParsePrefix("10.1.0.0/16")
	for _, c := range []struct {
		host             func(*host)
		refusal, warning string
	}{
		{host: func(*host) {}},
		{host: func(s *host) { s.Networks["idle"] = provider.Network{Subnets: []netip.Prefix{wide}} }},
		{host: func(s *host) { clear(s.Pools) }},
		{host: pool(func(p *provider.Pool) { p.Active, p.Free = false, 0 })},
		{host: pool(func(p *provider.Pool) { p.Type, p.Files = "logical", false }), refusal: "of type logical"},
		{host: pool(func(p *provider.Pool) { p.Free = 1 << 20 }), refusal: "has 1MiB free, and needs 32MiB"},
		{host: pool(func(p *provider.Pool) { p.Free = 30 << 30 }), warning: "can grow to 40GiB, and pool default has 30GiB free"},
		{host: func(s *host) { s.Memory = 3 << 30 }, refusal: "s-web-0: memory is 4GiB, and the hypervisor has 3GiB"},
		{host: func(s *host) { s.FreeMemory = 6 << 30 }, warning: "8GiB of memory, and the hypervisor has 6GiB free"},
		{host: func(s *host) { s.Accelerated = false }, warning: "no KVM"},
		{
			host:    func(s *host) { s.Subnets = map[netip.Prefix]string{wide: "eth0"} },
			refusal: "10.1.2.0/24 overlaps 10.1.0.0/16 of the hypervisor's interface eth0",
		},
		{
			host: func(s *host) {
				s.Networks["lan"] = provider.Network{Active: true, Subnets: []netip.Prefix{wide}}
			},
			refusal: "overlaps 10.1.0.0/16 of network lan",
		},
	} {
		t.Run(c.refusal+c.warning, func(t *testing.T) {
			site := pt.NewRunner(t, memory.New().Parts())
			source := pt.Stack("s", pt.Many("web", 2, func(s *stack.Settings) { s.Memory, s.Disk = 4<<30, 20<<30 }))
			source.Network.CIDR = netip.MustParsePrefix("10.1.2.0/24")
			job := site.Plan(source)
			c.host(&host{job.Actual.Survey.Details.(*hostplan.Host), job.Actual.Survey.Networks})
			p, err := plan.Up(job.Desired, job.Actual)
			if c.refusal != "" {
				check.Permanent(t, err, c.refusal)
				check.Equal(t, "it has a remedy", fault.Remedy(err) != "", true)
				return
			}
			site.Must(err)
			if got := strings.Join(p.Warnings, "\n"); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("got the warnings %q", got)
			}
		})
	}
}
