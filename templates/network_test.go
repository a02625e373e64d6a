package templates_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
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
	check.Equal(t, "static", compact(t, got[0]), compact(t, []byte(`{"version": 2, "ethernets": {
		"eth0": {"match": {"macaddress": "52:54:00:12:34:50"}, "mtu": 1400, "dhcp4": false, "addresses": ["10.9.0.5/24"],
			"routes": [{"to": "0.0.0.0/0", "via": "10.9.0.1"}], "nameservers": {"addresses": ["10.9.0.1"], "search": ["no"]}},
		"eth1": {"match": {"macaddress": "52:54:00:12:34:51"}, "optional": true, "dhcp4": false, "addresses": ["10.8.0.7/24"]},
		"eth2": {"match": {"macaddress": "52:54:00:12:34:52"}, "optional": true, "dhcp4": false}}}`)))
	check.Equal(t, "DHCP", compact(t, got[1]), compact(t, []byte(`{"version": 2, "ethernets": {
		"eth0": {"match": {"macaddress": "52:54:00:12:34:50"}, "mtu": 1400, "dhcp4": true, "dhcp-identifier": "mac"},
		"eth1": {"match": {"macaddress": "52:54:00:12:34:51"}, "optional": true, "dhcp4": false, "addresses": ["10.8.0.7/24"]},
		"eth2": {"match": {"macaddress": "52:54:00:12:34:52"}, "optional": true, "dhcp4": true, "dhcp-identifier": "mac",
			"dhcp4-overrides": {"use-routes": false, "use-dns": false, "route-metric": 2000}}}}`)))
}

func TestEachRendererKeepsTheGuestsInterfaceNames(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("/usr/bin/python3", "testdata/renderers.py", "ens3=52:54:00:12:34:50", "ens4=52:54:00:12:34:51", "ens5=52:54:00:12:34:52")
	cmd.Stdin, cmd.Stderr = strings.NewReader(rt.Render(t, rt.First(t, rt.Load(t, wired+"{addressing: static}")))["network-config"]), t.Output()
	var got struct {
		Renames  [][]string
		Warnings []string
		Files    map[string]string
	}
	check.NoError(t, json.Unmarshal(check.Must(cmd.Output())(t), &got))
	check.Equal(t, "renames", len(got.Renames), 0)
	check.Equal(t, "warnings", strings.Join(got.Warnings, "\n"), "")
	for renderer, want := range map[string][]string{
		"eni":             {"iface ens3 inet static", "address 10.9.0.5/24", "route add default", "dns-nameservers 10.9.0.1", "iface ens4 inet static"},
		"netplan":         {"52:54:00:12:34:50", "10.9.0.5/24", "via: 10.9.0.1", "10.8.0.7/24"},
		"networkd":        {"Name=ens3", "Address=10.9.0.5/24", "Gateway=10.9.0.1", "DNS=10.9.0.1", "Name=ens4"},
		"network-manager": {"id=cloud-init ens3", "address1=10.9.0.5/24", "route1=0.0.0.0/0,10.9.0.1", "dns=10.9.0.1;", "id=cloud-init ens5"},
		"sysconfig":       {"DEVICE=ens3", "IPADDR=10.9.0.5", "GATEWAY=10.9.0.1", "DNS1=10.9.0.1", "DEVICE=ens4"},
	} {
		for _, text := range want {
			if !strings.Contains(got.Files[renderer], text) {
				t.Errorf("%s does not write %q:\n%s", renderer, text, got.Files[renderer])
			}
		}
	}
}

// The lab has no guest that uses these two renderers.
func TestAnExtraLeaseAddsNoRouteUnderSysconfigOrNetworkd(t *testing.T) {
	t.Parallel()
	boot := func(keys string, prepare func(*rt.Guest)) *rt.Guest {
		g := rt.NewGuest(t, "networkctl")
		g.Fake("ip", "")
		g.Fake("awk", "echo ens5")
		g.Fake("nmcli", `printf '%s\n' 'System ens50' 'System ens5'`)
		g.Fake("systemctl", "false")
		prepare(g)
		console := g.Boot(rt.First(t, rt.Load(t, wired+keys)))
		check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
		return g
	}
	withNetworkManager := func(g *rt.Guest) { g.Fake("systemctl", "") }
	check.Equal(t, "sysconfig", callsOf(boot("{}", withNetworkManager), "nmcli")[1:], []string{
		"nmcli connection modify id 'System ens5' ipv4.never-default yes ipv4.ignore-auto-routes yes ipv4.ignore-auto-dns yes",
		"nmcli --wait 0 connection up id 'System ens5'",
	})
	check.Equal(t, "with the user's own network_config", boot("{network_config: {version: 2}}", withNetworkManager).Calls(), nil)

	const network = "/etc/systemd/network/10-cloud-init-ens5.network"
	g := boot("{}", func(g *rt.Guest) { rt.Write(t, g.Root+network, "") })
	rt.WantLines(t, g.Read(network+".d/drover.conf"), "[DHCPv4]", "UseRoutes=no", "UseGateway=no", "UseDNS=no")
	check.Equal(t, "networkd", callsOf(g, "networkctl"), []string{"networkctl reload"})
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
