package plan_test

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestStacksGetDifferentSubnets(t *testing.T) {
	runner, p := newRunner(t)
	p.AddNetwork("lan", netip.MustParsePrefix("10.213.0.0/23"))
	var got []string
	for _, name := range []string{"a", "b", "c"} {
		job := runner.Plan(pt.Stack(name))
		runner.Must(runner.Save(t.Context(), job.Record, job.Actual.Secret)) // Saving the record is enough to reserve the subnet.
		got = append(got, job.Record.Networks[0].CIDR.String())
	}
	check.Equal(t, "subnets", got, []string{"10.213.2.0/24", "10.213.3.0/24", "10.213.4.0/24"})
	refuses(runner, withCIDR(box(), "10.213.3.128/25"), "overlaps 10.213.3.0/24 of stack b")

	p.AddNetwork("late", netip.MustParsePrefix("10.213.2.0/24"))
	check.Equal(t, "a subnet that was lost before it was made", runner.Up(pt.Stack("a")).Record.Networks[0].CIDR.String(), "10.213.5.0/24")

	source := pt.Stack("a")
	source.Networks = map[string]stack.Network{"store": {CIDR: netip.MustParsePrefix("10.213.5.0/24")}}
	refuses(runner, source, "networks.store: 10.213.5.0/24 overlaps 10.213.5.0/24 of this stack's network")
}

func TestANetworkInUseIsNeverRecreated(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(withCIDR(box(), "10.1.0.0/24"))
	runner.WantChanges(runner.Plan(box()))
	for text, edit := range map[string]func(*stack.Network){
		"cidr changed from 10.1.0.0/24 to 10.1.0.0/23": func(n *stack.Network) { n.CIDR = netip.MustParsePrefix("10.1.0.0/23") },
		"mode changed from nat to route":               func(n *stack.Network) { n.Mode = stack.Route },
		`domain changed from "" to "a.test"`:           func(n *stack.Network) { n.Domain = "a.test" },
		"mtu changed from 0 to 9000":                   func(n *stack.Network) { n.MTU = 9000 },
		"it is now another network":                    func(n *stack.Network) { n.Bridge = "br0" },
	} {
		source := box()
		edit(&source.Network)
		refuses(runner, source, text)
	}
	runner.Up(pt.Stack("s"))
	runner.WantChanges(runner.Up(withCIDR(pt.Stack("s"), "10.1.0.0/23")), "create s-network", "remove s-network")
}

func TestABorrowedNetwork(t *testing.T) {
	runner, p := newRunner(t)
	source := func(name string, edits ...pt.Edit) *stack.Stack {
		s := withCIDR(pt.Stack(name, pt.One("box", edits...)), "192.0.2.0/24")
		s.Network.Existing, s.Network.DNS = "lan", []netip.Addr{ip("192.0.2.2")}
		return s
	}
	refuses(runner, source("a"), `the hypervisor has no network "lan"`)
	p.AddNetwork("lan", netip.MustParsePrefix("192.0.2.0/24"))

	static := func(s *settings) { s.Addressing = stack.Static }
	nics := []record.NIC{
		runner.Up(source("a")).Machine(0).NICs[0], runner.Up(source("b", static)).Machine(0).NICs[0], runner.Up(source("c", static)).Machine(0).NICs[0],
	}
	check.Equal(t, "addresses", []netip.Addr{nics[0].Address, nics[1].Address, nics[2].Address}, []netip.Addr{{}, ip("192.0.2.3"), ip("192.0.2.4")})
	check.Equal(t, "different MACs", len(map[string]bool{nics[0].MAC: true, nics[1].MAC: true, nics[2].MAC: true}), 3)
	refuses(runner, source("d", static, func(s *settings) { s.AddressOffset = 3 }), "the address 192.0.2.3 belongs to b-box of stack b")
	for _, name := range []string{"a", "b", "c"} {
		runner.Down(name)
	}
	runner.WantObjects("network lan")
}

func TestAnExistingMachinesAddressOrMACCannotBeGivenToAnother(t *testing.T) {
	runner, _ := newRunner(t)
	with := func(edit pt.Edit) *stack.Stack { return pt.Stack("s", pt.One("box"), pt.One("new", edit)) }
	second := func(s *settings) { s.AddressOffset = 2 }

	runner.Prepare(box())
	check.Equal(t, "a machine that was never created gives up its address", runner.Plan(with(second)).Tasks[0].Address, ip("10.213.0.3"))

	runner.Up(box())
	refuses(runner, with(second), "s-box and s-new would both have the address 10.213.0.2")
	refuses(runner, with(func(s *settings) { s.MAC = "52:54:0a:d5:00:02" }), "s-box and s-new would both have the MAC")
	refuses(runner, with(func(s *settings) { s.AddressOffset = 255 }), "10.213.0.255 is outside the network")
}

func TestAnOldLeaseIsWarnedOf(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box())
	check.Equal(t, "warnings for a machine that inherits the MAC", runner.Plan(pt.Stack("s", pt.One("next", func(s *settings) { s.TPM = true }))).Warnings, []string{})
	warnings := runner.Plan(box(func(s *settings) { s.MAC = "02:00:00:00:00:01" })).Warnings
	if len(warnings) != 1 || !strings.Contains(warnings[0], "10.213.0.2 may stay leased to the MAC 52:54:0a:d5:00:02") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestAFullNetwork(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Plan(withCIDR(pt.Stack("s", pt.Many("web", 5)), "10.1.0.0/29"))
	refuses(runner, withCIDR(pt.Stack("s", pt.Many("web", 6)), "10.1.0.0/29"), "s-web-5: no address is left in 10.1.0.0/29")
}

// However a stack grows and shrinks, addresses and MACs are valid and unique, and an existing machine keeps its own.
func TestAssignment(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		runner, _ := newRunner(t)
		subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, rapid.Byte().Draw(r, "b"), rapid.Byte().Draw(r, "c"), 0}), rapid.IntRange(20, 26).Draw(r, "bits")).Masked()
		host := func(n int) netip.Addr {
			address := subnet.Addr()
			for range n {
				address = address.Next()
			}
			return address
		}
		first := rapid.IntRange(2, 20).Draw(r, "first reserved")
		reserved := stack.AddressRange{First: host(first), Last: host(first + rapid.IntRange(0, 10).Draw(r, "more reserved"))}
		store := netip.MustParsePrefix("172.16.0.0/27")

		before := map[string][]record.NIC{}
		for range rapid.IntRange(1, 5).Draw(r, "runs") {
			count := rapid.IntRange(0, 7)
			source := pt.Stack("s", rapid.Permutation([]stack.Group{
				pt.Many("plain", count.Draw(r, "plain")),
				pt.Many("fixed", count.Draw(r, "fixed"), func(s *settings) { s.AddressOffset = 50 }),
				pt.Many("wired", count.Draw(r, "wired"), func(s *settings) {
					s.NICs = []stack.NIC{{Network: "store"}, {Network: "store"}, {Network: "wire"}}
				}),
			}).Draw(r, "order")...)
			source.Network.CIDR, source.Network.Reserved = subnet, []stack.AddressRange{reserved}
			source.Networks = map[string]stack.Network{"store": {CIDR: store}, "wire": {}}

			rec, seen, after := runner.Up(source).Record, map[string]bool{}, map[string][]record.NIC{}
			for _, m := range rec.Machines {
				after[m.Hostname] = m.NICs
				if old := before[m.Hostname]; old != nil && fmt.Sprint(old) != fmt.Sprint(m.NICs) {
					r.Fatalf("%s changed from %v to %v", m.Hostname, old, m.NICs)
				}
				if m.Group == "fixed" && m.NICs[0].Address != host(50+m.Index) {
					r.Fatalf("%s has %v", m.Hostname, m.NICs)
				}
				for _, nic := range m.NICs {
					if mac, err := net.ParseMAC(nic.MAC); err != nil || mac[0]&3 != 2 || seen[nic.MAC] {
						r.Fatalf("%s: %s is not a unique, local, unicast MAC", m.Hostname, nic.MAC)
					}
					n, a := rec.Network(nic.Network), nic.Address
					free := n.CIDR.Contains(a.Prev()) && n.CIDR.Contains(a.Next()) && a != n.Gateway && !seen[a.String()] &&
						(a.Less(reserved.First) || reserved.Last.Less(a))
					if a.IsValid() != n.CIDR.IsValid() || a.IsValid() && !free {
						r.Fatalf("%s has %s in %s", m.Hostname, a, n.CIDR)
					}
					seen[nic.MAC], seen[a.String()] = true, true
				}
			}
			if changes := runner.Plan(source).Changes; len(changes) > 0 {
				r.Fatalf("a second plan has %v", changes)
			}
			before = after
		}
	})
}
