package templates_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// The MACs are all digits, which YAML 1.1 would read as numbers in base 60.
const wired = `
name: s
network: {cidr: 10.9.0.0/24, domain: "no", mtu: 1400}
networks: {back: {cidr: 10.8.0.0/24}, lan: {bridge: br0}}
defaults:
  image: debian-12
  address: 10.9.0.5
  mac: "52:54:00:12:34:50"
  nics: [{network: back, mac: "52:54:00:12:34:51", address: 10.8.0.7}, {network: lan, mac: "52:54:00:12:34:52"}]
groups:
  box: `

func compact(t *testing.T, text []byte) string {
	var out bytes.Buffer
	check.NoError(t, json.Compact(&out, text))
	return out.String()
}

func TestCloudInitGivesOnlyThePrimaryARoute(t *testing.T) {
	t.Parallel()
	var texts []string
	for _, keys := range []string{"{addressing: static}", "{}"} {
		texts = append(texts, rt.Render(t, rt.First(t, rt.Load(t, wired+keys)))["network-config"])
	}
	got := cloudInit[json.RawMessage](t, "network", texts...)
	check.Equal(t, "static", compact(t, got[0]), compact(t, []byte(`{"version": 1, "config": [
		{"type": "physical", "name": "eth0", "mac_address": "52:54:00:12:34:50", "mtu": 1400, "subnets": [
			{"type": "static", "address": "10.9.0.5/24", "gateway": "10.9.0.1", "dns_nameservers": ["10.9.0.1"], "dns_search": ["no"]}]},
		{"type": "physical", "name": "eth1", "mac_address": "52:54:00:12:34:51", "subnets": [{"type": "static", "address": "10.8.0.7/24"}]},
		{"type": "physical", "name": "eth2", "mac_address": "52:54:00:12:34:52"},
		{"type": "nameserver", "address": ["10.9.0.1"], "search": ["no"]}]}`)))
	check.Equal(t, "DHCP", compact(t, got[1]), compact(t, []byte(`{"version": 2, "ethernets": {
		"eth0": {"match": {"macaddress": "52:54:00:12:34:50"}, "mtu": 1400, "dhcp4": true, "dhcp-identifier": "mac"},
		"eth1": {"match": {"macaddress": "52:54:00:12:34:51"}, "optional": true, "dhcp4": false, "addresses": ["10.8.0.7/24"]},
		"eth2": {"match": {"macaddress": "52:54:00:12:34:52"}, "optional": true, "dhcp4": true, "dhcp-identifier": "mac",
			"dhcp4-overrides": {"use-routes": false, "use-dns": false, "route-metric": 2000}}}}`)))
}

func TestALoneLeasedInterfaceIsLeftToTheImage(t *testing.T) {
	t.Parallel()
	check.Equal(t, "network-config", rt.Render(t, rt.First(t, rt.LoadBox(t, "")))["network-config"], "")
	for path := range ignitionOf(t, rt.First(t, rt.LoadBox(t, "guest: ignition"))).files(t) {
		if strings.Contains(strings.ToLower(path), "network") {
			t.Errorf("Ignition writes %s", path)
		}
	}
}

func TestIgnitionGivesOnlyThePrimaryARoute(t *testing.T) {
	t.Parallel()
	const manager, networkd = "/etc/NetworkManager/system-connections/drover-", "/etc/systemd/network/10-drover-"
	files := ignitionOf(t, rt.First(t, rt.Load(t, wired+"{guest: ignition, addressing: static}"))).files(t)
	rt.WantLines(t, files[manager+"eth0.nmconnection"], "mac-address=52:54:00:12:34:50", "mtu=1400", "address1=10.9.0.5/24", "gateway=10.9.0.1", "dns=10.9.0.1;")
	rt.WantLines(t, files[networkd+"eth0.network"], "MACAddress=52:54:00:12:34:50", "MTUBytes=1400", "Address=10.9.0.5/24", "Gateway=10.9.0.1", "DNS=10.9.0.1")
	rt.WantLines(t, files[manager+"eth1.nmconnection"], "address1=10.8.0.7/24", "never-default=true")
	rt.WantLines(t, files[networkd+"eth1.network"], "Address=10.8.0.7/24")
	check.Equal(t, "a second gateway", strings.Contains(files[networkd+"eth1.network"], "Gateway"), false)

	files = ignitionOf(t, rt.First(t, rt.Load(t, wired+"{guest: ignition}"))).files(t)
	rt.WantLines(t, files[manager+"eth2.nmconnection"], "dhcp-client-id=mac", "never-default=true", "ignore-auto-dns=true")
	rt.WantLines(t, files[networkd+"eth2.network"], "DHCP=ipv4", "UseRoutes=no", "UseGateway=no", "UseDNS=no")
}
