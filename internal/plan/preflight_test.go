package plan_test

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestPreflight(t *testing.T) {
	pool := func(edit func(*provider.Pool)) func(*provider.Survey) {
		return func(s *provider.Survey) {
			p := s.Pools[pt.Pool]
			edit(&p)
			s.Pools[pt.Pool] = p
		}
	}
	wide := netip.MustParsePrefix("10.1.0.0/16")
	for _, c := range []struct {
		host             func(*provider.Survey)
		refusal, warning string
	}{
		{host: func(*provider.Survey) {}},
		{host: func(s *provider.Survey) { s.Networks["idle"] = provider.Network{Subnets: []netip.Prefix{wide}} }},
		{host: func(s *provider.Survey) { clear(s.Pools) }, refusal: `no storage pool "default"`},
		{host: pool(func(p *provider.Pool) { p.Active = false }), refusal: "is not running"},
		{host: pool(func(p *provider.Pool) { p.Type, p.Files = "logical", false }), refusal: "of type logical"},
		{host: pool(func(p *provider.Pool) { p.Free = 1 << 20 }), refusal: "has 1MiB free, and needs 32MiB"},
		{host: pool(func(p *provider.Pool) { p.Free = 30 << 30 }), warning: "can grow to 40GiB, and pool default has 30GiB free"},
		{host: func(s *provider.Survey) { s.Host.Memory = 3 << 30 }, refusal: "s-web-0: memory is 4GiB, and the hypervisor has 3GiB"},
		{host: func(s *provider.Survey) { s.Host.FreeMemory = 6 << 30 }, warning: "8GiB of memory, and the hypervisor has 6GiB free"},
		{host: func(s *provider.Survey) { s.Host.Accelerated = false }, warning: "no KVM"},
		{
			host:    func(s *provider.Survey) { s.Host.Subnets = map[netip.Prefix]string{wide: "eth0"} },
			refusal: "10.1.2.0/24 overlaps 10.1.0.0/16 of the hypervisor's interface eth0",
		},
		{
			host: func(s *provider.Survey) {
				s.Networks["lan"] = provider.Network{Active: true, Subnets: []netip.Prefix{wide}}
			},
			refusal: "overlaps 10.1.0.0/16 of network lan",
		},
	} {
		t.Run(c.refusal+c.warning, func(t *testing.T) {
			site, _ := newSite(t)
			job := site.Plan(withCIDR(pt.Stack("s", pt.Many("web", 2, func(s *settings) { s.Memory, s.Disk = 4<<30, 20<<30 })), "10.1.2.0/24"))
			c.host(job.World.Survey)
			p, err := plan.Up(job.Desire, job.World)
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

func TestNamesAreNotOwnedByTheirPrefix(t *testing.T) {
	site, p := newSite(t)
	site.Up(pt.Stack("a-b", pt.One("c")))
	before := p.Objects()
	refuses(site, pt.Stack("a", pt.One("b-c")), "domain a-b-c-domain belongs to stack a-b")

	site.Up(pt.Stack("a", pt.One("b")))
	site.Down("a")
	check.Equal(t, "the other stack", p.Objects(), before)
}

func TestNamesClashWithinAStack(t *testing.T) {
	site, _ := newSite(t)
	data := func(s *settings) { s.Disks = map[string]stack.Disk{"volume": {Size: 1 << 30}} }
	refuses(site, pt.Stack("s", pt.One("a", data), pt.One("a-disk")), "two machines would have a volume named s-a-disk-volume")

	site.Up(box())
	named := pt.Stack("s", pt.Many("box", 1), pt.One("other"))
	named.Groups[1].Machines[0].Name, named.Groups[1].Machines[0].Hostname = "s-box", "s-box"
	refuses(site, named, "machines of the groups box and other would both be named s-box")
}

func TestABorrowedImage(t *testing.T) {
	site, _ := newSite(t)
	borrow := func(s *settings) { s.Image = stack.Image{Existing: "golden"} }
	refuses(site, box(borrow), `pool default has no volume "golden"`)

	site.Must(site.Upload(t.Context(), record.Volume{Pool: pt.Pool, Name: "golden"}, bytes.NewReader(make([]byte, 2<<20)), 2<<20))
	refuses(site, box(borrow, func(s *settings) { s.Disk = 1 << 20 }), "disk is 1MiB, but the image golden needs 2MiB")
	site.Plans(site.Up(box(borrow)), "create s-network", "create s-box")
	site.Down("s")
	site.Holds("volume golden")
}

func TestABaseStaysWhileAnotherStackIsBuiltOnIt(t *testing.T) {
	site, _ := newSite(t)
	site.Up(box())
	other := pt.Stack("other", pt.One("box", func(s *settings) { s.Image = stack.Image{Existing: "s-base-0"} }))
	site.Up(other)
	site.Down("s")
	site.Plans(site.Plan(other))
	site.Plans(site.Plan(box()), "create s-network", "create s-base-1", "create s-box")
}

func TestLostAndUnfinishedBases(t *testing.T) {
	site, _ := newSite(t)
	job := site.Prepare(box())
	job.Record.Bases[0].Complete = false
	site.Must(site.Save(t.Context(), job.Record, job.World.Secret))
	cdrom := func(name string) pt.Edit { return func(s *settings) { s.CDROM = pt.Image(name) } }
	job = site.Up(box(cdrom("a.iso")))
	site.Plans(job, "create s-base-0", "create s-base-1", "create s-box")

	site.Must(site.RemoveVolume(t.Context(), job.Record.Bases[1].Volume))
	site.Plans(site.Plan(box(cdrom("a.iso"))), "create s-base-1")
	stale := site.Plan(box(cdrom("b.iso")))
	site.Plans(stale) // b.iso must not pass for a.iso
	check.Equal(t, "warnings", stale.Warnings, []string{"volume s-base-1 is gone, and the stack file no longer names its source, a.iso"})

	site.Must(site.RemoveVolume(t.Context(), job.Record.Bases[0].Volume))
	refuses(site, box(), "volume s-base-0, which its disk is built on, is gone")
}
