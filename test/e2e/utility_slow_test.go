//go:build lab && slow

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/drover-vm/drover/test/check"
)

// lan is somebody else's network. It has a name server, and no DHCP.
const lan = `<network><name>lan</name><forward mode="nat"/><bridge stp="off"/>
	<dns><host ip="10.97.0.200"><hostname>upstream.example.test</hostname></host></dns>
	<ip address="10.97.0.1" prefix="24"/></network>`

// masterConfig serves the machine's hostname on the port of OKD's API.
const masterConfig = `{"ignition": {"version": "3.2.0"}, "systemd": {"units": [{"name": "api.service", "enabled": true,
	"contents": "[Service]\nExecStart=/usr/bin/python3 -m http.server --directory /etc 6443\n[Install]\nWantedBy=multi-user.target\n"}]}}`

// startRegistry serves the lab's container images over TLS, on port 5000, to the user puller alone.
func startRegistry(u *user, password string) {
	t, address := u.t, os.Getenv("LAB_ADDRESS")
	certify(t, u.dir, "ca", "")
	certify(t, u.dir, address, "ca")
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	check.NoError(t, err)
	u.write("htpasswd", "puller:"+string(hash)+"\n")
	u.write("registry.yaml", `{
		version: "0.1", storage: {filesystem: {rootdirectory: registry}}, auth: {htpasswd: {realm: lab, path: htpasswd}},
		http: {addr: ":5000", tls: {certificate: `+address+`.pem, key: `+address+`.key}}}`)
	daemon(t, u.command("docker-registry", "serve", "registry.yaml")).await("listening on")
	for _, name := range []string{"haproxy", "dnsmasq"} {
		archive, image := filepath.Join(os.Getenv("LAB_IMAGES"), "containers", name+".tar"), "docker://"+address+":5000/"+name+":lab"
		tool(t, "skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "--dest-creds", "puller:"+password, "docker-archive:"+archive, image)
		launch(t, u.command("skopeo", "inspect", "--tls-verify=false", image)).wait().expect(1, "authentication required")
	}
}

// slowUp runs `up` with no time limit except the stack's own timeouts, because emulated guests unpack large files slowly.
func (u *user) slowUp() result {
	u.t.Helper()
	up := u.start("up", "--set", "defaults.timeout=40m")
	<-up.ended
	return up.wait().expect(0)
}

// TestSlowUtilityHost runs OKD's utility host, and a node that boots through it. Each step depends on the steps before it.
func TestSlowUtilityHost(t *testing.T) {
	definition := filepath.Join(scratch(t), "lan.xml")
	check.NoError(t, os.WriteFile(definition, []byte(lan), 0o644))
	tool(t, "virsh", "net-create", definition)
	t.Cleanup(func() { tool(t, "virsh", "net-destroy", "lan") })
	before := objects(t)

	u := newUser(t, testdata(t, "utility.yaml"))
	password := secretMarker + ` "$x:'`
	u.env = append(u.env, "REGISTRY_PASSWORD="+password)
	u.write("master.ign", masterConfig)
	startRegistry(u, password)
	up := u.slowUp()
	t.Log(up)
	machines := u.machines()
	backends := func() string {
		return tool(t, "sh", "-c", `curl -fsS 'http://10.97.0.2:9000/stats;csv' | awk -F, '$1 == "api" && $2 !~ /END$/ { printf "%s ", $2 }'`)
	}

	t.Run("the nodes start once the services answer", func(t *testing.T) {
		pushed, built := strings.Index(up.stderr, "okd-utility: push configuration"), strings.Index(up.stderr, "master0: volumes")
		check.Equal(t, "the push comes first", 0 < pushed && pushed < built, true)
	})
	t.Run("podman runs the registry's images", func(t *testing.T) {
		u := u.in(t)
		check.Equal(t, "containers", u.ssh("utility", "sudo podman ps --sort names --format '{{.Image}}'"), "10.97.0.1:5000/dnsmasq:lab\n198.18.0.1:5000/haproxy:lab")
		check.Equal(t, "credentials", u.ssh("utility", "stat -c %a /etc/drover/*-auth.json"), "600\n600")
		wantNoSecret(t, "the output of up", up.String())
		wantNoSecretAtRest(u, "okd")
	})
	t.Run("the node has its address and names from dnsmasq", func(t *testing.T) {
		u := u.in(t)
		check.Equal(t, "its lease", u.ssh("master0", "grep -hE '^(ADDRESS|ROUTER|SERVER_ADDRESS|DNS|HOSTNAME)=' /run/systemd/netif/leases/* | sort"),
			"ADDRESS=10.97.0.10\nDNS=10.97.0.2\nHOSTNAME=master0\nROUTER=10.97.0.1\nSERVER_ADDRESS=10.97.0.2")
		for name, want := range map[string]string{
			"api-int.okd.test": "10.97.0.2", "console.apps.okd.test": "10.97.0.2", "upstream.example.test": "10.97.0.200",
		} {
			check.Equal(t, name, u.ssh("master0", "getent ahostsv4 "+name+" | awk '{ print $1; exit }'"), want)
		}
		check.Equal(t, "PTR", u.ssh("master0", "getent hosts 10.97.0.9 | awk '{ print $2 }'"), "bootstrap0.okd.test")
	})
	t.Run("dnsmasq answers no other network", func(t *testing.T) {
		wantDNSClients(t, "10.97.0.2", map[string]bool{"10.97.0.1": true, os.Getenv("LAB_ADDRESS"): false})
	})
	t.Run("allow is refused on a guest with no nft, and the old configuration stays", func(t *testing.T) {
		u := u.in(t)
		u.run("up", "--set", "groups.utility.roles.dnsmasq.allow=198.18.0.0/24").expect(1, "dnsmasq needs the program nft")
		wantDNSClients(t, "10.97.0.2", map[string]bool{"10.97.0.1": true, os.Getenv("LAB_ADDRESS"): false})
		u.must("up")
	})
	t.Run("ssh_password lets the password log in", func(t *testing.T) {
		check.Equal(t, "by SSH", logsInByPassword(t, "10.97.0.2", "admin"), true)
	})
	t.Run("the node is reached through the balancer", func(t *testing.T) {
		wantServers(t, "http://10.97.0.2:6443/hostname", "master0")
		check.Equal(t, "backends", backends(), "bootstrap0 master0 ")
	})
	t.Run("removing the bootstrap machine is one edit and one up", func(t *testing.T) {
		u := u.in(t)
		const identity = "cat /proc/sys/kernel/random/boot_id; sudo podman inspect --format '{{.Id}}' haproxy"
		was := u.ssh("utility", identity)
		u.write("stack.yaml", strings.Replace(u.read("stack.yaml"), `bootstrap0: {mac: "52:54:00:0d:00:09", address: 10.97.0.9}`, "{}", 1))
		u.must("up", "--yes")
		check.Equal(t, "backends", backends(), "master0 ")
		check.Equal(t, "the boot and the container", u.ssh("utility", identity), was)
		u.run("ssh", "master0", "--", "getent hosts bootstrap0.okd.test").expect(2)
		delete(machines, "bootstrap0")
		if now := u.machines(); !maps.Equal(now, machines) {
			t.Errorf("the machines were %v, and are %v", machines, now)
		}
	})
	t.Run("a container that dies comes back", func(t *testing.T) {
		u.in(t).ssh("utility", "sudo podman kill haproxy")
		wantServers(t, "http://10.97.0.2:6443/hostname", "master0")
	})
	t.Run("down leaves the borrowed network", func(t *testing.T) {
		u.in(t).must("down", "--yes")
		wantObjects(t, before)
	})
}
