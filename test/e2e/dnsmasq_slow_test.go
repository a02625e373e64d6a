//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// TestSlowDnsmasqAllow changes `allow` on a running guest that starts with no nftables. Each step depends on the steps before it.
func TestSlowDnsmasqAllow(t *testing.T) {
	const server, neighbour, office, stranger = "10.96.0.2", "10.96.0.1", "198.18.1.1", "198.18.2.1"
	const allowOffice = "--set=groups.dns.roles.dnsmasq.allow=198.18.1.0/24"
	addAddresses(t, office, stranger)
	u := newUser(t, `
name: names
network: {cidr: 10.96.0.0/24}
groups:
  dns: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, address: 10.96.0.2, roles: {dnsmasq: {}}}
`)
	wantOffice := func(served bool) {
		t.Helper()
		wantDNSClients(t, server, map[string]bool{neighbour: true, office: served, stranger: false})
	}
	u.must("up")
	wantOffice(false)
	u.run("ssh", "dns", "--", "test -e /usr/sbin/nft").expect(1)

	u.run("up", allowOffice).expect(0, "its services get a new configuration")
	wantOffice(true)

	t.Log("up puts back rules that someone removed")
	u.ssh("dns", "sudo nft flush ruleset")
	u.must("up", allowOffice)
	wantOffice(true)

	t.Log("the guest sets the rules by itself when it boots")
	u.must("stop")
	tool(t, "virsh", "start", "names-dns-domain")
	eventually(t, 10*time.Minute, "dnsmasq answers", func() bool { return answered(server, office, time.Second) != "" })
	wantOffice(true)

	u.must("up")
	wantOffice(false)
	check.Equal(t, "the rules", u.ssh("dns", "sudo nft list ruleset"), "")
}
