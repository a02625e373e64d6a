//go:build lab && slow

package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/drover-vm/drover/internal/provider/openstack"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const guardedStack = `
name: s
openstack: {}
network: {existing: lan}
networks: {open: {existing: open}}
defaults: {image: {existing: stock}, wait: started, openstack: {flavor: small}}
groups:
  web: {count: 2, nics: [open], openstack: {floating_ip: public}}
  edge: {openstack: {security_groups: [theirs]}}
`

// route makes this host reach the floating IPs from an address of its own, until undo is called or the test ends. Nothing answers there.
func route(t *testing.T, source string) (undo func()) {
	tool(t, "ip", "link", "add", "floating", "up", "type", "bridge")
	undo = sync.OnceFunc(func() { tool(t, "ip", "link", "delete", "floating") })
	t.Cleanup(undo)
	tool(t, "ip", "address", "add", source+"/32", "dev", "floating")
	tool(t, "ip", "route", "add", lab.ExternalCIDR, "dev", "floating", "src", source)
	return undo
}

func (u tenant) wantRules(lines ...string) {
	u.t.Helper()
	lines = append(lines, "IPv4 all from members", "IPv6 all from members")
	check.Equal(u.t, "what the group admits", u.Ingress(u.t, "drover-s"), strings.Join(slices.Sorted(slices.Values(lines)), "\n"))
}

func ownSecurityGroup(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, guardedStack), t.Context()
	_, lan := u.createImageAndNetwork()
	check.NoError(t, groups.Create(ctx, u.Neutron, groups.CreateOpts{Name: "theirs"}).Err)
	open := check.Must(networks.Create(ctx, u.Neutron, portsecurity.NetworkCreateOptsExt{CreateOptsBuilder: networks.CreateOpts{Name: "open"}, PortSecurityEnabled: new(false)}).Extract())(t)
	check.NoError(t, subnets.Create(ctx, u.Neutron, subnets.CreateOpts{NetworkID: open.ID, CIDR: "10.7.0.0/24", IPVersion: gophercloud.IPv4}).Err)
	before, undo := u.Objects(t), route(t, "192.0.2.7")

	limit := func(opts quotas.UpdateOpts) {
		check.NoError(t, quotas.Update(ctx, cloud.Admin.Neutron, u.ID, opts).Err)
	}
	limit(quotas.UpdateOpts{SecurityGroup: new(2)})
	u.run("plan").expect(1, "the project's quota has no room")
	limit(quotas.UpdateOpts{SecurityGroup: new(-1), SecurityGroupRule: new(10)}) // the two groups have 6
	u.run("plan").expect(1, "a security group with 5 rules")
	limit(quotas.UpdateOpts{SecurityGroupRule: new(100)})

	u.run("plan").expect(0, "admits the stack's machines, TCP 22 from where Drover connects")
	u.must("up")
	recordRun(u.user, "s@"+openstack.Platform{}.Locate(spec.Target{URI: "openstack://"}, u.Env()).Label, "cloud")
	u.must("replace", "edge", "--yes") // it gets another address
	edge := "IPv4 all from " + u.machines()["s-edge"].Address + "/32"
	u.wantRules(edge, "IPv4 tcp 22-22 from 192.0.2.7/32")
	for port, want := range map[string]string{"s-web-0-port-0": "drover-s", "s-web-0-port-1": "", "s-edge-port-0": "theirs"} {
		check.Equal(t, "the groups of "+port, u.GroupsOf(t, port), want)
	}
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")

	// This host's address changes. `stop` allows the new address, and the next `up` removes the old one. A user's own rule stays.
	group := u.Named(t, "security_groups", "drover-s").ID
	check.NoError(t, rules.Create(ctx, u.Neutron, rules.CreateOpts{
		SecGroupID: group, Direction: rules.DirIngress, EtherType: rules.EtherType4, Protocol: rules.ProtocolTCP, PortRangeMin: 443, PortRangeMax: 443,
	}).Err)
	const https = "IPv4 tcp 443-443 from anywhere"
	undo()
	route(t, "192.0.2.8")
	u.run("stop", "--timeout", "1s").expect(1, "no answer on SSH")
	u.wantRules(edge, https, "IPv4 tcp 22-22 from 192.0.2.7/32", "IPv4 tcp 22-22 from 192.0.2.8/32")
	u.run("plan").expect(0, "no longer admits TCP 22 from 192.0.2.7")
	u.must("up")
	u.wantRules(edge, https, "IPv4 tcp 22-22 from 192.0.2.8/32")

	u.run("up", "--set", "groups.web.probes.app.port=8080", "--set", "groups.web.timeout=1s").expect(1, "probe app")
	u.wantRules(edge, https, "IPv4 tcp 22-22 from 192.0.2.8/32", "IPv4 tcp 8080-8080 from 192.0.2.8/32")
	u.must("up", "--set", "ssh.from=[198.51.100.0/24, 192.0.2.9]", "--set", "groups.edge.openstack.security_groups=null")
	u.wantRules(https, "IPv4 tcp 22-22 from 192.0.2.9/32", "IPv4 tcp 22-22 from 198.51.100.0/24")
	check.Equal(t, "a machine that names no group any more", u.GroupsOf(t, "s-edge-port-0"), "drover-s")
	added := []string{group, u.Named(t, "security_groups", "default").ID}
	check.NoError(t, ports.Update(ctx, u.Neutron, u.Named(t, "ports", "s-edge-port-0").ID, ports.UpdateOpts{SecurityGroups: &added}).Err)
	u.run("plan", "--set", "ssh.from=[198.51.100.0/24, 192.0.2.9]", "--set", "groups.edge.openstack.security_groups=null").expect(0, "No changes")

	u.must("up", "--set", "defaults.openstack.security_groups=[theirs]")
	check.Equal(t, "a machine that now names a group", u.GroupsOf(t, "s-web-0-port-0"), "theirs")
	u.wantRules(https)
	u.must("up")
	u.wantRules(edge, https, "IPv4 tcp 22-22 from 192.0.2.8/32")

	stranger := check.Must(ports.Create(ctx, u.Neutron, ports.CreateOpts{NetworkID: lan, SecurityGroups: &[]string{group}}).Extract())(t)
	u.run("down", "--yes").expect(1, "a port that is not this stack's is in security group drover-s")
	check.NoError(t, ports.Delete(ctx, u.Neutron, stranger.ID).ExtractErr())
	u.must("down", "--yes")
	u.wantProject(before...)
}

func behindNAT(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, strings.Replace(plainCloudStack, "wait: started, openstack: {", "openstack: {floating_ip: public, ", 1))
	u.createImageAndNetwork()
	before := u.Objects(t)
	route(t, "192.168.1.5")
	u.wantRefusal(nil, "connects from the private address 192.168.1.5", "set ssh.from to your public address")
	u.wantProject(before...)
	u.run("plan", "--set", "ssh.from=198.51.100.7").expect(0, "TCP 22 from 198.51.100.7")
}
