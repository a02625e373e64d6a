package plan_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

const twoHosts = `
name: s
libvirt: {hosts: {a: "qemu+ssh://a/system", b: "qemu+ssh://b/system"}}
network: {cidr: 10.1.0.0/28}
defaults: {image: debian-12}
groups: {web: {count: 2}}
`

// planTwoHosts plans twoHosts with overrides, on empty hosts. edit may change the survey of host b.
func planTwoHosts(t *testing.T, edit func(*provider.Survey), set ...string) (*plan.Plan, error) {
	t.Helper()
	path, key := filepath.Join(t.TempDir(), "stack.yaml"), seal.NewKey()
	check.NoError(t, os.WriteFile(path, []byte(twoHosts), 0o600))
	s := compile.Stack(check.Must(stack.Load(stack.Options{Files: []string{path}, Set: set}))(t), key)
	survey := cluster.EmptySurvey(s, hostplan.EmptySurvey)
	for i, host := range survey.Hosts {
		host.Survey.Address = netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})
	}
	if edit != nil {
		edit(survey.Hosts[1].Survey)
	}
	return plan.Up(plan.Desired{Stack: s, Texts: check.Must(s.Sealed.Open(key))(t)}, plan.Actual{Survey: survey, Secret: record.NewSecret()})
}

// nicsOf lists each machine's interfaces, as NETWORK=ADDRESS.
func nicsOf(machines []record.Machine) (all []string) {
	for _, m := range machines {
		var nics []string
		for _, nic := range m.NICs {
			nics = append(nics, nic.Network+"="+strings.TrimPrefix(nic.Address.String(), "invalid IP"))
		}
		all = append(all, strings.Join(nics, " "))
	}
	return all
}

func TestGatewaysJoinEveryOwnNetwork(t *testing.T) {
	p := check.Must(planTwoHosts(t, nil, "networks={plain: {}, big: {cidr: 10.2.0.0/24, mtu: 9000}, lan: {bridge: br0}}",
		"groups.db.address=10.1.0.14", "network.reserved=[10.1.0.11-10.1.0.12]"))(t)
	check.Equal(t, "the machines", nicsOf(p.Record.Machines), []string{"=10.1.0.2", "=10.1.0.3", "=10.1.0.14"})
	check.Equal(t, "the gateways", nicsOf(p.Record.Gateways), []string{"=10.1.0.13 = big= plain=", "=10.1.0.10 = big= plain="})
	var networks []string
	for _, n := range p.Record.Networks {
		networks = append(networks, fmt.Sprint(n.Key, " ", n.MTU, " ", n.RouterMAC))
	}
	check.Equal(t, "the networks", networks, []string{" 1390 52:54:0a:01:00:01", "big 9000 52:54:0a:02:00:01", "lan 0 ", "plain 1390 "})
	check.Equal(t, "the tunnel", fmt.Sprint(p.Record.Tunnel.Port, p.Record.Tunnel.Addresses), "21820 map[a:192.0.2.1 b:192.0.2.2]")
	check.Equal(t, "the tasks", []int{len(p.Tasks), len(p.Gateways)}, []int{3, 2})
}

func TestABorrowedNetworkIsNotJoined(t *testing.T) {
	p := check.Must(planTwoHosts(t, nil, "network={bridge: br0, cidr: null}"))(t)
	check.Equal(t, "the gateways", len(p.Record.Gateways), 0)
	p = check.Must(planTwoHosts(t, nil, "network={bridge: br0, cidr: null}", "networks.plain={}"))(t)
	check.Equal(t, "the gateways of a further network", nicsOf(p.Record.Gateways), []string{"= plain=", "= plain="})
	check.Equal(t, "they use no DHCP", p.Record.Tunnel.Static, false)
}

func TestATunnelThatCannotWorkIsRefused(t *testing.T) {
	for set, want := range map[string]string{
		"groups.web.count=12":      "s-drover-gateway-b: no address is left in 10.1.0.0/28",
		"network.mtu=9001":         "at most 9000",
		"groups.drover-gateway={}": "cannot have a group named drover-gateway",
	} {
		_, err := planTwoHosts(t, nil, set)
		check.Permanent(t, err, want)
	}
	_, err := planTwoHosts(t, func(s *provider.Survey) { s.NoAddress = errors.New("its URI names no host") })
	check.Permanent(t, err, "host b needs an address for its tunnels, but its URI names no host")
	_, err = planTwoHosts(t, func(s *provider.Survey) { s.Address = ip("192.0.2.1") })
	check.Permanent(t, err, "hosts a and b both have the address 192.0.2.1")
}

func TestAGatewaysHostnameFits(t *testing.T) {
	long := strings.Repeat("x", 50)
	p := check.Must(planTwoHosts(t, nil, "libvirt.hosts."+long+"=qemu+ssh://c/system"))(t)
	check.Equal(t, "the hostname", p.Record.Gateways[2].Hostname, "drover-gateway-2")
}
