//go:build lab && slow

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const cloudGuestStack = `
name: real
openstack: {}
network: {existing: lan}
groups:
  box:
    image: guest.qcow2
    timeout: 30m
    openstack: {flavor: small, keypair: ops}
    env: {TOKEN: ` + secretMarker + `}
    password: ` + secretMarker + `
    files: {/etc/from-drover: {content: "it's $HOME"}}
    cloud_init:
      - {write_files: [{path: /etc/from-map, content: map}]}
      - script.sh
    run: ['echo "$DROVER_HOSTNAME $DROVER_ADDRESS $TOKEN" >/etc/from-run']
    probes: {ssh: {port: 22}}
`

func TestSlowOpenStackGuest(t *testing.T) {
	u, ctx := newTenant(t, lab.Start(t, lab.Libvirt), cloudGuestStack), t.Context()
	u.write("script.sh", "#!/bin/sh\necho script >/etc/from-script\n")
	configDriveImage(t, filepath.Join(u.dir, "guest.qcow2"))
	pair := check.Must(keypairs.Create(ctx, u.Nova, keypairs.CreateOpts{Name: "ops"}).Extract())(t)
	u.createReachableNetwork()
	before := u.Objects(t)

	u.must("up")
	check.Equal(t, "what first boot left", u.ssh("box", "cloud-id; cd /etc; cat from-drover from-map from-script from-run"),
		"configdrive\nit's $HOMEmapscript\nreal-box "+u.machines()["real-box"].Address+" "+secretMarker)
	check.Equal(t, "the user-data", u.ssh("box", "sudo zcat /var/lib/cloud/instance/user-data.txt | head -c 29"), "Content-Type: multipart/mixed")
	check.Equal(t, "the keypair is authorised", strings.Contains(u.ssh("box", "cat .ssh/authorized_keys"), strings.Fields(pair.PublicKey)[1]), true)
	wantNoSecretInUserData(u)
	wantReachOnOpenStack(u)
	u.run("logs", "box").expect(0, "Cloud-init")
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	client := strings.Fields(u.ssh("box", "echo $SSH_CLIENT"))[0]
	check.Equal(t, "the group admits the address that the guest sees", u.Ingress(t, "drover-real"),
		"IPv4 all from members\nIPv4 tcp 22-22 from "+client+"/32\nIPv6 all from members")
	slowShutdowns(u)
	wantClosedMetadata(u)
	u.must("down", "--yes")
	u.wantProject(before...)
}

// createReachableNetwork makes the network "lan". The lab has no DHCP or router agent: the config drive gives the address, and this
// host takes the gateway's address.
func (u tenant) createReachableNetwork() {
	t, ctx := u.t, u.t.Context()
	network := check.Must(networks.Create(ctx, u.Neutron, networks.CreateOpts{Name: "lan"}).Extract())(t)
	check.NoError(t, subnets.Create(ctx, u.Neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: "10.6.0.0/24", IPVersion: gophercloud.IPv4, EnableDHCP: new(false)}).Err)
	bridge := "brq" + network.ID[:11]
	tool(t, "ip", "link", "add", bridge, "up", "type", "bridge")
	tool(t, "ip", "address", "add", "10.6.0.1/24", "dev", bridge)
	t.Cleanup(func() { tool(t, "ip", "link", "delete", bridge) })
}

// wantNoSecretInUserData reads the user-data as Nova has given it to the guest.
func wantNoSecretInUserData(u tenant) {
	userData := u.ssh("box", "sudo zcat /var/lib/cloud/instance/user-data.txt")
	wantNoSecret(u.t, "the user-data", userData)
	hostKey := strings.Fields(u.ssh("box", "sudo ssh-keygen -y -f /etc/ssh/ssh_host_ed25519_key"))[1]
	for _, text := range []string{hostKey, "hashed_passwd", "from-drover"} {
		check.Equal(u.t, "the user-data has "+text, strings.Contains(userData, text), false)
	}
	check.Equal(u.t, "the user-data has a temporary host key", strings.Contains(userData, "ed25519_private"), true)
	wantPings(u.user, "real.inventory.ini", 1)
}

// wantClosedMetadata replaces the machine with one that gets everything in its seed.
func wantClosedMetadata(u tenant) {
	u.must(forced("replace", "box", "--set", "groups.box.wait=ssh")...)
	check.Equal(u.t, "the seed has the secret", holdsSecret(u.ssh("box", "sudo zcat /var/lib/cloud/instance/user-data.txt")), true)
	u.ssh("box", "sudo ip route replace 169.254.169.254 via 10.6.0.1") // In a cloud, DHCP gives this route.
	u.run("ssh", "box", "--", "sudo ip route get 169.254.169.254").expect(0)
	u.run("ssh", "box", "--", "ip route get 169.254.169.254").expect(2, "Permission denied")
}

// slowShutdowns gives the guest a service that takes longer to stop than the lab's Nova waits, which is 10 seconds.
func slowShutdowns(u tenant) {
	t, id := u.t, u.server("real-box").ID
	startService := func() {
		u.ssh("box", `sudo systemd-run --quiet --remain-after-exit -p "ExecStop=/bin/sh -c 'sleep 25; echo flushed >>/var/flushed'" true`)
	}
	startService()
	u.run("stop", "--timeout", "3s").expect(1, "the guest has not shut down", "--force")
	check.Equal(t, "what Nova was asked to do", u.Actions(t, id), "create")
	u.Await(t, "servers", "real-box", "SHUTOFF") // Nova notices by itself
	u.must("start")

	startService()
	u.must("up", "--allow", "restart", "--set", "groups.box.openstack.flavor=large")
	check.Equal(t, "after a restart", u.ssh("box", "nproc; cat /var/flushed"), "2\nflushed\nflushed")

	// For comparison, --force does not wait for the service to stop.
	startService()
	u.must(forced("stop")...)
	u.must("start", "--set", "groups.box.openstack.flavor=large")
	check.Equal(t, "after --force", u.ssh("box", "cat /var/flushed"), "flushed\nflushed")
}

// configDriveImage copies the lab's image, which looks only for NoCloud, and has it read Nova's drive.
func configDriveImage(t *testing.T, path string) {
	raw, setting := path+".raw", path+".cfg"
	defer os.Remove(raw)
	check.NoError(t, os.WriteFile(setting, []byte("datasource_list: [ConfigDrive, None]\n"), 0o644))
	tool(t, "qemu-img", "convert", "-O", "raw", filepath.Join(os.Getenv("LAB_IMAGES"), "cloud.qcow2"), raw)
	root := raw + "?offset=" + strings.TrimSpace(tool(t, "sh", "-c", `sfdisk --json "$0" | jq '.partitiontable.partitions[-1].start * 512'`, raw))
	tool(t, "debugfs", "-w", "-R", "write "+setting+" /etc/cloud/cloud.cfg.d/99-nova.cfg", root)
	tool(t, "qemu-img", "convert", "-O", "qcow2", raw, path)
}
