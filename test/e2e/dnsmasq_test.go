//go:build lab

package e2e

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// addAddresses gives the lab more addresses to send from, until the test ends.
func addAddresses(t *testing.T, addresses ...string) {
	for _, address := range addresses {
		tool(t, "ip", "address", "add", address+"/32", "dev", "lo")
		t.Cleanup(func() { tool(t, "ip", "address", "delete", address+"/32", "dev", "lo") })
	}
}

// answered sends a DNS query from the source address over UDP and TCP. It returns the protocols that got an answer, such as "udp tcp".
func answered(server, source string, timeout time.Duration) string {
	from := net.ParseIP(source)
	var protocols []string
	for _, local := range []net.Addr{&net.UDPAddr{IP: from}, &net.TCPAddr{IP: from}} {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{LocalAddr: local}).DialContext(ctx, local.Network(), server+":53")
		}}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		if _, err := resolver.LookupTXT(ctx, "ready.drover."); err == nil {
			protocols = append(protocols, local.Network())
		}
		cancel()
	}
	return strings.Join(protocols, " ")
}

// wantDNSClients checks which of the sources get answers, and that the others get none.
func wantDNSClients(t *testing.T, server string, sources map[string]bool) {
	t.Helper()
	for source, served := range sources {
		if served {
			eventually(t, time.Minute, "answers to "+source, func() bool { return answered(server, source, 5*time.Second) == "udp tcp" })
		}
	}
	for source, served := range sources {
		if !served {
			check.Equal(t, "answers to "+source, answered(server, source, time.Second), "")
		}
	}
}

// TestDnsmasqAnswersOnlyItsNetworks runs the rendered configuration and the firewall script in a network namespace
// instead of a guest. The lab is its router, and sends from addresses in other subnets too.
func TestDnsmasqAnswersOnlyItsNetworks(t *testing.T) {
	const server, neighbour, office, stranger = "10.96.0.2", "10.96.0.1", "198.18.1.1", "198.18.2.1"
	tool(t, "sh", "-ec", `ip netns add dns; ip link add dns0 type veth peer name eth0 netns dns
		ip address add 10.96.0.1/24 dev dns0; ip link set dns0 up
		ip -n dns address add 10.96.0.2/24 dev eth0; ip -n dns link set eth0 up; ip -n dns link set lo up
		ip -n dns route add default via 10.96.0.1`)
	t.Cleanup(func() { tool(t, "sh", "-ec", "ip link delete dns0; ip netns delete dns") })
	addAddresses(t, office, stranger)
	// The file does not give the borrowed network's cidr, so only the guest knows its subnet.
	u := newUser(t, "{name: s, network: {bridge: br0}, groups: {dns: {image: $LAB_IMAGES/blank.qcow2, address: "+server+", roles: {dnsmasq: {}}}}}")

	t.Run("a second interface on someone else's network is not served", func(t *testing.T) {
		const second, lan = "198.18.3.2", "198.18.3.1"
		tool(t, "sh", "-ec", "ip address add "+lan+"/24 dev dns0; ip -n dns address add "+second+"/24 dev eth0")
		out := t.TempDir()
		u.in(t).must("render", "--out", out, "--set", "networks.lan.bridge=br1", "--set", "groups.dns.nics=[lan]")
		config := filepath.Join(out, "s-dns", "dnsmasq.conf")
		tool(t, "ip", "netns", "exec", "dns", "sh", "../../templates/roles/dnsmasq/filter.sh", config)
		launch(t, exec.Command("ip", "netns", "exec", "dns", "dnsmasq", "--keep-in-foreground", "--log-facility=-", "--pid-file=", "--conf-file="+config)).await("started")
		wantDNSClients(t, server, map[string]bool{neighbour: true, stranger: false})
		wantDNSClients(t, second, map[string]bool{lan: false})
	})

	// In this order, each case also shows that the rules of the one before are gone.
	for _, c := range []struct {
		allow            string
		office, stranger bool
	}{{"[]", false, false}, {"[198.18.2.0/24]", false, true}, {"[198.18.1.0/24, 198.18.1.1/32]", true, false}, {"[0.0.0.0/0]", true, true}} {
		t.Run("allow: "+c.allow, func(t *testing.T) {
			out := t.TempDir()
			u.in(t).must("render", "--out", out, "--set", "groups.dns.roles.dnsmasq.allow="+c.allow)
			config := filepath.Join(out, "s-dns", "dnsmasq.conf")
			tool(t, "ip", "netns", "exec", "dns", "sh", "../../templates/roles/dnsmasq/filter.sh", config)
			dnsmasq := launch(t, exec.Command("ip", "netns", "exec", "dns", "dnsmasq", "--keep-in-foreground", "--log-facility=-", "--pid-file=", "--conf-file="+config))
			dnsmasq.await("started")
			wantDNSClients(t, server, map[string]bool{neighbour: true, office: c.office, stranger: c.stranger})

			// Drover's own check asks on loopback.
			serving, err := os.ReadFile("../../templates/roles/dnsmasq/serving.sh")
			check.NoError(t, err)
			tool(t, "ip", "netns", "exec", "dns", "env", "config="+config, "sh", "-c", string(serving)+"serving")
		})
	}
}
