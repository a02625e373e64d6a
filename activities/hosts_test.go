package activities_test

import (
	"maps"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

func TestAStackOnThreeHosts(t *testing.T) {
	s := newHostsFixture(t)
	hosts := plan.Placed(s.up().Changes)
	check.Equal(t, "the plan's hosts", hosts, map[string]string{"shop-db": "a", "shop-web-0": "b", "shop-web-1": "c", "shop-web-2": "a"})
	s.wantMachines("db web-2", "web-0", "web-1")
	for _, host := range s.names {
		check.Equal(t, "the images of "+host, s.objects(host, "cached"), []string{"base-0"})
		check.Equal(t, "the record on "+host, s.objects(host, "record"), []string{"shop"})
	}
	check.Equal(t, "the second plan", len(s.up().Changes), 0)

	s.up("groups.web.count=1", "groups.cache={count: 2, placement: pack}")
	s.wantMachines("db", "web-0", "cache-0 cache-1")

	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a", "b", "c")
}

func TestAStackGrowsFromOneHostAndShrinksAgain(t *testing.T) {
	s := newHostsFixture(t)
	alone := s.Compile(farm + "libvirt: {uri: qemu+ssh://a/system}")
	check.Must(s.Run(workflows.UpName, alone))(t)
	before := s.hosts.Host("a").Generations()

	s.up("groups.web.count=5")
	s.wantMachines("db web-0 web-1 web-2", "web-3", "web-4")
	check.Equal(t, "what the first host had", maps.Equal(s.hosts.Host("a").Generations(), before), true)
	_, err := s.Run(workflows.UpName, alone)
	s.wantFailure(err, "is on the hosts a, b, c", "libvirt.hosts")

	s.names = []string{"b"}
	s.up("groups.web.count=5")
	s.wantMachines("", "db web-0 web-1 web-2 web-3 web-4", "")
	s.wantEmpty("a", "c")
	result := check.Must(s.Run(workflows.UpName, s.Compile(farm+"libvirt: {uri: qemu+ssh://b/system}", "groups.web.count=5")))(t)
	check.Equal(t, "the changes with only a URI", len(result.Changes), 0)
}

func TestAHostOutOfReachIsUnknownAndNotEmpty(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	_, err := s.try(workflows.UpName, "groups.web.count=4")
	s.wantFailure(err, "host c is out of reach", "shop-web-1", "no route to host", "--without c")
	s.wantMachines("db web-2", "web-0 web-3", "web-1")

	s.Options.Replace = []string{"web-1"}
	_, err = s.try(workflows.ReplaceName, "groups.web.count=4")
	s.wantFailure(err, "shop-web-1 cannot be replaced")

	s.without = []string{"c"}
	_, asked, err := s.agree(workflows.ReplaceName, s.compile("groups.web.count=4"))
	check.NoError(t, err)
	check.Equal(t, "it asked", asked, true)
	s.wantMachines("db web-1 web-2", "web-0 web-3", "web-1")

	s.mend("c")
	s.Options, s.without = plan.Options{}, nil
	check.Must(s.Run(workflows.UpName, s.compile("groups.web.count=4")))(t)
	s.wantMachines("db web-1 web-2", "web-0 web-3", "")
	check.Equal(t, "the objects of the host that is back", s.hosts.Host("c").Objects(), []string{"record shop"})
}

func TestAChangeNeedsAMajority(t *testing.T) {
	s := newHostsFixture(t)
	s.cut("c")
	_, err := s.try(workflows.UpName)
	s.wantFailure(err, "may exist on a host that is out of reach")
	s.wantEmpty("a", "b")

	s.mend("c")
	s.up()
	s.cut("b", "c")
	for _, s.without = range [][]string{nil, {"c"}} {
		_, err = s.try(workflows.UpName, "groups.web.count=4")
		s.wantFailure(err, "more than half", "--without b,c")
	}
	s.without = []string{"b", "c", "x"}
	_, err = s.try(workflows.UpName)
	s.wantFailure(err, `has no host "x"`)
	s.wantMachines("db web-2", "web-0", "web-1")

	s.without = []string{"b", "c"}
	s.up("groups.web.count=4")
	s.wantMachines("db web-2 web-3", "web-0", "web-1")
}

func TestDownWithAHostOutOfReach(t *testing.T) {
	for _, next := range []string{workflows.UpName, workflows.DownName} {
		s := newHostsFixture(t)
		s.up()
		old := s.record().Machine("shop-web-1").UUID
		s.cut("c")
		_, err := s.try(workflows.DownName)
		s.wantFailure(err, "may still have a part of the stack")
		s.without = []string{"c"}
		check.Must(s.try(workflows.DownName))(t)
		s.wantMachines("", "", "web-1")
		check.Equal(t, "what stays", s.hosts.Host("a").Objects(), []string{"record shop"})

		s.mend("c")
		s.without = nil
		check.Must(s.Run(next, s.compile()))(t)
		if next == workflows.DownName {
			s.wantEmpty("a", "b", "c")
			continue
		}
		s.wantMachines("db web-2", "web-0", "web-1")
		check.Equal(t, "the old machine is back", s.record().Machine("shop-web-1").UUID == old, false)
	}
}

func TestALostHostIsTakenOutOfTheFile(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.names = []string{"a", "b"}
	_, err := s.try(workflows.UpName)
	s.wantFailure(err, "host c is out of reach")
	s.wantMachines("db web-2", "web-0", "web-1")

	s.without = []string{"c"}
	s.up()
	s.wantMachines("db web-2", "web-0 web-1", "web-1")
	s.without = nil
	check.Equal(t, "the changes while it is away", len(s.up().Changes), 0)

	s.mend("c")
	s.up()
	s.wantEmpty("c")
	check.Equal(t, "the hosts", len(s.record().Hosts), 2)

	s.cut("b")
	s.names, s.without = []string{"a"}, []string{"b"}
	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a")
}

func TestDrainForgetsAHostThatNeverComesBack(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.without = []string{"c"}
	_, _, err := s.command(workflows.DrainName, "a", plan.Options{From: "c"})
	s.wantFailure(err, "take it out of the stack file")

	s.names = []string{"a", "b"}
	s.up()
	_, _, err = s.command(workflows.DrainName, "a", plan.Options{From: "c"})
	check.NoError(t, err)
	s.without = nil
	check.Equal(t, "the hosts out of reach", s.up().Unreachable, nil)
	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a", "b")
}

func TestChangesOnBothSidesOfAPartitionLoseNoDataWithoutAYes(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("a", "b")
	s.without = []string{"a", "b"}
	s.up("groups.cache={}")
	s.mend("a", "b")
	s.cut("c")
	s.without = []string{"c"}
	s.up()
	s.mend("c")
	s.without = nil
	s.wantMachines("db web-2", "web-0", "cache web-1")

	_, asked, err := s.agree(workflows.UpName, s.compile())
	check.NoError(t, err)
	check.Equal(t, "it asked", asked, true)
	s.wantMachines("db web-2", "web-0", "web-1")
}

func TestAHostThatIsNotTheRecordedOneIsRefused(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	_, err := s.try(workflows.UpName, "libvirt.hosts.c.uri=qemu+ssh://elsewhere/system")
	s.wantFailure(err, "host c has a new URI")
	_, err = s.try(workflows.UpName, "libvirt.hosts.c.uri=qemu+ssh://b/system", "libvirt.hosts.b.uri=qemu+ssh://c/system")
	s.wantFailure(err, "leads to the hypervisor that stack shop calls c")
	s.wantEmpty("elsewhere")

	check.Must(s.Run(workflows.UpName, s.Compile(farm+"libvirt: {uri: qemu+ssh://d/system}")))(t)
	s.names = append(s.names, "d")
	_, err = s.try(workflows.UpName)
	s.wantFailure(err, "two different stacks named shop")
}

func TestStacksShareEachHostsImages(t *testing.T) {
	s := newHostsFixture(t)
	other := s.Compile(farm+"libvirt: {uri: qemu+ssh://b/system}", "name=other")
	check.Must(s.Run(workflows.UpName, other))(t)
	s.up()
	check.Equal(t, "the images of b", s.objects("b", "cached"), []string{"other-base-0"})
	_, _, err := s.agree(workflows.DownName, other)
	check.NoError(t, err)
	check.Equal(t, "the images of b after the other stack has gone", s.objects("b", "cached"), []string{"other-base-0"})
	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a", "b", "c")
}

func TestEachHostBakesOnceAndAMoveTakesItsLayerAlong(t *testing.T) {
	s := newHostsFixture(t)
	bakes := s.bakes()
	baked := []string{"defaults.bake={packages: [git]}", "groups.web.count=2", "groups.web.host=b"}
	s.up(baked...)
	s.wantMachines("db", "web-0 web-1", "")
	check.Equal(t, "the bakes", bakes.Load(), 2)

	layer := s.record().Base(s.record().Machine("shop-db").Image).Volume
	for _, host := range []string{"c", "b", "a"} {
		check.NoError(t, s.move("db", host))
		rec := s.record()
		check.Equal(t, "the layer on "+host, rec.Base(rec.Machine("shop-db").Image).Volume, layer.At(host))
		check.Equal(t, "the power on "+host, s.state("db").Power, provider.Running)
	}
	check.Equal(t, "the images of b", len(s.objects("b", "cached")) <= 3, true)
	check.Equal(t, "the changes afterwards", len(s.up(baked...).Changes), 0)
	check.Equal(t, "the bakes afterwards", bakes.Load(), 2)
}
