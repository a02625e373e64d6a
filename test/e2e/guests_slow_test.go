//go:build lab && slow

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// Every network except wire has a DHCP server that offers a default route.
const wiredGuest = `
name: wired
network: {cidr: 10.92.0.0/24, domain: wired.test}
networks:
  back: {cidr: 10.92.1.0/24}
  later: {cidr: 10.92.2.0/24}
  lan: {existing: wired-lan}
  wire: {}
groups:
  box:
    image: $LAB_IMAGES/IMAGE
    memory: 768MiB
    timeout: 30m
    addressing: ADDRESSING
    address: 10.92.0.7
    nics: [{network: back, address: 10.92.1.7}, lan, wire]
    cloud_init:
      # The repository is behind the router. The install makes needrestart see that cloud-init uses a replaced library.
      - bootcmd: ['lib=$(realpath /usr/lib/*/libyaml-0.so.2); cp $lib $lib.new; mv $lib.new $lib']
        packages: [drover-hello]
    roles:
      haproxy:
        stats: {public: true}
        extra: |
          listen unopened
            bind :81
    probes:
      stats: {port: 9000, http: /stats}
`

const borrowedLAN = `<network><name>wired-lan</name><forward/>
<ip address="10.92.3.1" prefix="24"><dhcp><range start="10.92.3.7" end="10.92.3.7"/></dhcp></ip></network>`

func TestSlowANetplanGuest(t *testing.T) {
	withEachAddressing(t, "debian13/netplan.qcow2", func(u *user) {
		_, deferred, _ := strings.Cut(u.ssh("box", "sudo cat /var/log/cloud-init-output.log"), "Service restarts being deferred:")
		check.Equal(u.t, "needrestart spared cloud-init", strings.Contains(deferred, "systemctl restart cloud-init-main.service"), true)
	})
}

func TestSlowANetworkManagerGuest(t *testing.T) {
	withEachAddressing(t, "debian13/networkmanager.qcow2", func(u *user) {
		check.Equal(u.t, "an interface waits for a lease", strings.Contains(u.ssh("box", "nmcli device"), "connecting"), false)
		check.Equal(u.t, "port 81 is open in the guest", u.ssh("box", "ss -Hltn sport 81 | wc -l"), "1")
		check.Equal(u.t, "firewalld lets it through", listens("10.92.0.7:81"), false)
	})
}

func TestSlowAnIfupdownGuest(t *testing.T) {
	withEachAddressing(t, "cloud.qcow2", func(u *user) {
		check.Equal(u.t, "the image has `route`", u.ssh("box", "sudo sh -c 'command -v route' | wc -l"), "0")
	})
}

// withEachAddressing boots an image with a static address, and then with DHCP. It checks the network after first boot,
// after one interface has been added and another removed, and after a restart. It also runs the image's own checks each time.
func withEachAddressing(t *testing.T, image string, ownChecks func(*user)) {
	var firstNames string
	for _, addressing := range []string{"static", "dhcp"} {
		t.Run(addressing, func(t *testing.T) {
			t.Cleanup(func() { tool(t, "virsh", "net-destroy", "wired-lan") })
			stackFile := strings.NewReplacer("IMAGES/IMAGE", "IMAGES/"+image, "ADDRESSING", addressing).Replace(wiredGuest)
			u := newUser(t, stackFile)
			u.write("lan.xml", borrowedLAN)
			tool(t, "virsh", "net-create", filepath.Join(u.dir, "lan.xml"))
			addresses := []string{"10.92.0.7/24", "10.92.1.7/24"}
			if addressing == "dhcp" {
				addresses = []string{"10.92.0.7/24 leased", "10.92.1.7/24", "10.92.3.7/24 leased"}
			}
			wantGuest := func(up result) {
				t.Log(up.expect(0))
				check.Equal(t, "a warning", strings.Contains(up.stdout+up.stderr, "recoverable"), false)
				names := u.ssh("box", "ip -o link | awk '/link.ether/ && NR <= 4 { print $2 }'")
				if firstNames == "" {
					firstNames = names
				}
				check.Equal(t, "the first three interfaces", names, firstNames)
				check.Equal(t, "interfaces with udev's names", strings.Count(names, "en"), 3)
				wantNetwork(u, addresses)
				ownChecks(u)
			}
			wantGuest(u.run("up"))

			const bootID = "cat /proc/sys/kernel/random/boot_id"
			boot := u.ssh("box", bootID)
			u.write("stack.yaml", strings.Replace(stackFile, "lan, wire]", "lan, {network: later, address: 10.92.2.7}]", 1))
			addresses = append(addresses, "10.92.2.7/24")
			wantGuest(u.run("up"))
			check.Equal(t, "the boot", u.ssh("box", bootID), boot)
			wantGuest(u.run("restart", "--yes"))
		})
	}
}

func wantNetwork(u *user, addresses []string) {
	u.t.Helper()
	check.Equal(u.t, "addresses", u.ssh("box", `ip -o -4 address show scope global | awk '{ print $4 (/dynamic/ ? " leased" : "") }'`),
		strings.Join(addresses, "\n"))
	check.Equal(u.t, "default routes", u.ssh("box", "ip -4 route show default | cut -d' ' -f3"), "10.92.0.1")
	check.Equal(u.t, "name servers", u.ssh("box", "grep -hs ^nameserver /run/systemd/resolve/resolv.conf /etc/resolv.conf | grep -v 127.0.0.53"),
		"nameserver 10.92.0.1")
	check.Equal(u.t, "failed units", u.ssh("box", "systemctl --failed --no-legend"), "")
	check.Equal(u.t, "the package", u.ssh("box", "drover-hello"), "hello from drover-hello")
	check.Equal(u.t, "HAProxy answers on the extra interface", listens("10.92.1.7:9000"), true)
}
