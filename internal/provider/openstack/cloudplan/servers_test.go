package cloudplan_test

import (
	"crypto/rand"
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// project is an OpenStack project, as a plan sees it.
type project struct {
	plan.Actual
	t        *testing.T
	cloud    *cloudplan.Cloud
	networks map[string]stack.Network
	heal     *stack.Heal
}

func newProject(t *testing.T) *project {
	cloud := &cloudplan.Cloud{
		Servers: map[string]cloudplan.Server{},
		Flavors: []record.Flavor{
			{ID: "3", Name: "large", CPUs: 4, Memory: 8 << 30, Disk: 40 << 30},
			{ID: "2", Name: "small", CPUs: 1, Memory: 1 << 30, Disk: 20 << 30},
			{ID: "1", Name: "diskless", CPUs: 1, Memory: 512 << 20},
		},
		Images:   []cloudplan.Image{{Resource: cloudplan.Resource{ID: "i", Name: "stock"}}},
		Networks: []cloudplan.Network{{Resource: cloudplan.Resource{ID: "n", Name: "public"}, External: true}},
	}
	return &project{t: t, cloud: cloud, Actual: plan.Actual{Survey: &provider.Survey{
		Capabilities: cloudplan.Capabilities, Details: cloud,
		Domains: map[string]string{}, Networks: map[string]provider.Network{}, Machines: map[string]provider.Observed{},
	}}}
}

func (p *project) compile(edits ...pt.Edit) *spec.Stack {
	stock := func(s *stack.Settings) { s.Image = stack.Image{Existing: "stock"} }
	source := pt.Stack("s", pt.Many("web", 2, append([]pt.Edit{stock}, edits...)...))
	source.OpenStack, source.Network.CIDR = &stack.OpenStack{}, netip.MustParsePrefix("10.1.0.0/28")
	source.Networks, source.Heal = p.networks, p.heal
	return compile.Stack(source, seal.NewKey())
}

func (p *project) plan(edits ...pt.Edit) (*plan.Plan, error) {
	return plan.Up(plan.Desired{Stack: p.compile(edits...), Nonce: rand.Text()}, p.Actual)
}

func (p *project) must(edits ...pt.Edit) *plan.Plan {
	p.t.Helper()
	planned, err := p.plan(edits...)
	if err != nil {
		p.t.Fatal(err)
	}
	return planned
}

// up updates the project as if the plan had been applied.
func (p *project) up(edits ...pt.Edit) {
	p.Record = p.must(edits...).Record
	p.Survey.Networks["s-network"] = provider.Network{UUID: p.Record.Networks[0].UUID, Active: true}
	p.cloud.OwnNetworks = map[string]cloudplan.NetworkIDs{p.Record.Networks[0].UUID: {}}
	for _, m := range p.Record.Machines {
		p.Survey.Domains[m.Domain] = m.UUID
		p.Survey.Machines[m.UUID] = provider.Observed{
			State:        provider.State{Power: provider.Running, Progress: record.Progress{Finished: true, Ready: true}},
			HasResources: true, Disk: m.Server.Flavor.Disk,
		}
		p.cloud.Servers[m.UUID] = cloudplan.Server{Flavor: m.Server.Flavor.Name}
	}
}

func TestTheSmallestFlavorThatFitsIsChosen(t *testing.T) {
	for want, edit := range map[string]pt.Edit{
		"small":    func(*stack.Settings) {},
		"large":    func(s *stack.Settings) { s.Disk = 21 << 30 },
		"diskless": func(s *stack.Settings) { s.OpenStack.BootVolume.Size = 100 << 30 },
	} {
		check.Equal(t, "the flavor", newProject(t).must(edit).Record.Machines[0].Server.Flavor.Name, want)
	}
	_, err := newProject(t).plan(func(s *stack.Settings) { s.CPUs = 5 })
	check.Equal(t, "one refusal for the group", err.Error(), "the cloud has no flavor with 5 CPU, 32MiB of memory and 10GiB of disk")
}

func TestNewFlavorsImagesAndNetworksChangeNoServer(t *testing.T) {
	p := newProject(t)
	p.up()
	cloud := p.cloud
	cloud.Flavors = []record.Flavor{{ID: "4", Name: "newer", CPUs: 1, Memory: 64 << 20, Disk: 10 << 30}}
	cloud.Images, cloud.Networks = nil, append(cloud.Networks, cloud.Networks...)
	check.Equal(t, "the changes", p.must().Changes, []plan.Change{})
}

func TestAReplacementMayHaveASmallerFlavor(t *testing.T) {
	p := newProject(t)
	p.up(func(s *stack.Settings) { s.OpenStack.Flavor = "large" })
	changes := p.must(func(s *stack.Settings) {
		s.OpenStack.Flavor, s.OpenStack.ServerGroup, s.OnChange = "small", "affinity", stack.Replace
	}).Changes
	check.Equal(t, "the action", changes[len(changes)-1].Action, plan.Replace)
}

func TestWhatAChangeToAServerCosts(t *testing.T) {
	p := newProject(t)
	p.up()
	larger := p.must(func(s *stack.Settings) { s.OpenStack.Flavor = "3" }).Changes[0]
	check.Equal(t, "a larger flavor", append(larger.Reasons, string(larger.Cost)), []string{"flavor: small -> large", "restart"})
	check.Equal(t, "the same flavor, by name", p.must(func(s *stack.Settings) { s.OpenStack.Flavor = "small" }).Changes, []plan.Change{})
	_, err := p.plan(func(s *stack.Settings) { s.OpenStack.Flavor = "diskless" })
	check.Permanent(t, err, "its disk of 20GiB cannot shrink")
	grouped := p.must(func(s *stack.Settings) { s.OpenStack.ServerGroup = "affinity" })
	check.Equal(t, "a server group", grouped.Stale[0].Keys, []string{"openstack.server_group"})
}

func TestNeutronsAddressesAreLeftAlone(t *testing.T) {
	p := newProject(t)
	check.Equal(t, "the last address", p.must(func(s *stack.Settings) { s.AddressOffset = 5 }).Record.Machines[1].NICs[0].Address.String(), "10.1.0.6")
	_, err := p.plan(func(s *stack.Settings) { s.AddressOffset = 6 })
	check.Permanent(t, err, "s-web-1: 10.1.0.7 is among the last 8 addresses")
}

func TestARouterNeedsOneExternalNetwork(t *testing.T) {
	p := newProject(t)
	p.cloud.Networks = append(p.cloud.Networks, cloudplan.Network{Resource: cloudplan.Resource{ID: "o", Name: "office"}, External: true})
	_, err := p.plan()
	check.Permanent(t, err, "the cloud has public and office")
	check.Equal(t, "that of a floating IP", p.must(func(s *stack.Settings) { s.OpenStack.FloatingIP = "office" }).Record.Networks[0].Uplink, "o")
}

func TestAnExtraDiskThatOutlivesItsServerIsStillTheStacks(t *testing.T) {
	p, withData := newProject(t), func(s *stack.Settings) { s.Disks = map[string]stack.Disk{"data": {Size: 1 << 30}} }
	p.up(withData)
	p.Survey.Domains = nil
	for _, m := range p.Record.Machines {
		p.Survey.Machines[m.UUID] = provider.Observed{State: provider.State{Power: provider.Absent}, Disks: map[string]int64{"data": 1 << 30}}
	}
	down, err := plan.Down(plan.Options{}, p.Actual)
	if err != nil {
		t.Fatal(err)
	}
	check.Equal(t, "the first to go", down.Changes[0].Name, "s-web-0")
	check.Equal(t, "what `up` does", p.must(withData).Changes[0].Action, plan.Create)
}

func TestNoInterfaceIsAddedOnAnotherProjectsNetwork(t *testing.T) {
	p := newProject(t)
	p.networks = map[string]stack.Network{"office": {Existing: "office"}}
	p.cloud.Networks = append(p.cloud.Networks, cloudplan.Network{Resource: cloudplan.Resource{ID: "o", Name: "office"}})
	p.up()
	wired := func(s *stack.Settings) { s.NICs = []stack.NIC{{Network: "office"}} }
	check.Equal(t, "on the project's own", p.must(wired).Changes[0].Action, plan.Update)
	p.cloud.Networks[1].Foreign = true
	_, err := p.plan(wired)
	check.Permanent(t, err, "s-web-0: only a new server can get an interface on office")
}
