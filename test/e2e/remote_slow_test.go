//go:build lab && slow

package e2e

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const remoteCluster = `
name: far
libvirt: {uri: "` + remoteURI + `"}
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 30m}
groups:
  app:
    run: [systemd-run python3 -m http.server --directory /srv 8080]
  lb:
    roles:
      haproxy:
        listeners:
          web: {port: 80, backend_port: 8080, backends: [app]}
    probes:
      page: {port: 80, http: /}
`

func TestSlowAClusterBehindARemoteHypervisor(t *testing.T) {
	before := objects(t)
	useRemoteClient(t)
	u := newUser(t, remoteCluster)
	t.Log(u.run("up").expect(0, "far-lb: push configuration", "far-lb: probes", "Stack far is ready"))

	guest := u.machines()["far-app"].Address + ":22"
	check.Equal(t, "the hypervisor reaches the guest", listens(guest), true)
	launch(t, u.command("socat", "/dev/null", "TCP:"+guest)).wait().expect(1, "Network is unreachable")

	wantPings(u, "far.inventory.ini", 2)
	check.Equal(t, "drover ssh", u.ssh("app", "hostname"), "far-app")
	check.Equal(t, "drover logs has the console", strings.Contains(u.must("logs", "lb"), "Cloud-init"), true)
	u.write("large", strings.Repeat("x", 20<<20))
	u.run("up", "--allow", "run", "--verbose", "--set", "groups.app.files./srv/large.file=large", "--set", "groups.app.run=wc -c /srv/large").
		expect(0, "far-app run[1] | 20971520 /srv/large")
	u.must("down", "--yes")
	wantObjects(t, before)
}

// listens reports whether the lab's own network has a server at an address.
func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, 5*time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
