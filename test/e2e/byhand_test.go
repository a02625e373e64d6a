//go:build lab

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// wantPluggedIn checks on the host that the machine's interface is on its network's bridge, with its link up.
func wantPluggedIn(t *testing.T) {
	t.Helper()
	_, bridge, _ := strings.Cut(tool(t, "virsh", "net-info", "keep-network"), "Bridge:")
	tap := strings.Fields(tool(t, "virsh", "-q", "domiflist", keepDomain))[0]
	master, err := os.Readlink(filepath.Join("/sys/class/net", tap, "master"))
	if err != nil || filepath.Base(master) != strings.TrimSpace(bridge) {
		t.Errorf("%s is on the bridge %q, and not on %s: %v", tap, master, bridge, err)
	}
	check.Equal(t, "its link", strings.Fields(tool(t, "virsh", "domif-getlink", keepDomain, tap))[1], "up")
}

// TestUpRepairsWhatIsDoneWithVirsh changes one stack with virsh in many ways, and checks that `up` repairs each change.
func TestUpRepairsWhatIsDoneWithVirsh(t *testing.T) {
	before := objects(t)
	u := newUser(t, strings.Replace(keepStack, "memory: 64MiB", "memory: 64MiB, cpus: 2", 1))
	u.must("up")
	made, disk, mac := objects(t), dataDisk(t), u.machines()["keep-m"].MAC
	u.write("other.xml", "<network><name>other</name></network>")
	u.write("moved.xml", "<interface type='network'><mac address='"+mac+"'/><source network='other'/><model type='virtio'/><rom enabled='no'/></interface>")
	words := strings.NewReplacer("DOMAIN", keepDomain, "NETWORK", "keep-network", "MAC", mac, "DIR", u.dir)

	for _, c := range []struct {
		virsh, plan string
		restarts    bool
	}{
		{"net-destroy NETWORK", "interface 0 was unplugged when network keep-network was stopped", true},
		{"net-destroy NETWORK; net-start NETWORK", "was unplugged", true},
		{"net-destroy NETWORK; net-undefine NETWORK", "was unplugged", true},
		{"net-undefine NETWORK", "it was undefined, and is defined again", false},
		{"domif-setlink DOMAIN MAC down", "interface 0 has its link down", true},
		{"domif-setlink DOMAIN MAC down --config", "interface 0 has its link down", true},
		{"net-create DIR/other.xml; update-device DOMAIN DIR/moved.xml --live --config; net-destroy other", "was moved to another network", true},
		{"detach-interface DOMAIN network --mac MAC --config", "interface 0: added on network", true},
		{"detach-disk DOMAIN vda --config", "root disk: detached -> attached", true},
		{"destroy DOMAIN; detach-disk DOMAIN vdb --config; start DOMAIN; attach-disk DOMAIN " + keepDataDisk + " vdb --subdriver qcow2 --config", "disks.data: detached -> attached", true},
		{"setvcpus DOMAIN 1 --config", "cpus: 1 -> 2", true},
		{"destroy DOMAIN; setvcpus DOMAIN 1 --config; start DOMAIN; setvcpus DOMAIN 2 --config", "runs with other CPUs or memory", true},
		{"undefine DOMAIN", "its domain was undefined, and is defined again", false},
		{"metadata DOMAIN urn:drover:machine --remove --config", "it is not ready", false},
		{"metadata DOMAIN urn:drover:machine --key drover --set '<machine>not json</machine>' --config", "it is not ready", false},
		{"vol-delete --pool default keep-m-console", "its volume keep-m-console was deleted", false},
		{"autostart DOMAIN", "autostart: true -> false", false},
		{"suspend DOMAIN", "it is paused", false},
		{"destroy DOMAIN; setvcpus DOMAIN 1 --config; start DOMAIN; managedsave DOMAIN", "cpus: 1 -> 2", true},
	} {
		t.Run(c.virsh, func(t *testing.T) {
			u := u.in(t)
			tool(t, "virsh", words.Replace(c.virsh))
			running := keepDomainID(t)
			if c.restarts {
				u.run("up", "--allow", "restart", "--force", "--timeout=0").expect(0, c.plan, "needs a restart")
			} else {
				u.run("up").expect(0, c.plan)
			}
			check.Equal(t, "it was restarted", keepDomainID(t) != running, c.restarts)
			u.run("plan", "--detailed-exitcode").expect(0)
			wantPluggedIn(t)
			wantObjects(t, made)
			check.Equal(t, "the data disk", dataDisk(t), disk)
			check.Equal(t, "what has no definition", strings.TrimSpace(tool(t, "virsh", "list --transient --name; net-list --transient --name")), "")
		})
	}

	tool(t, "virsh", "net-destroy", "keep-network")
	if m := u.machines()["keep-m"]; m.Ready || !strings.Contains(m.Failure, "unplugged") {
		t.Errorf("status shows %+v", m)
	}
	u.write("edited.xml", strings.ReplaceAll(tool(t, "virsh", "net-dumpxml", "keep-network"), "10.77.0.", "10.78.0."))
	tool(t, "virsh", words.Replace("net-define DIR/edited.xml; destroy DOMAIN; domrename DOMAIN renamed"))
	u.run("up").expect(1, "network keep-network was changed by hand", "net-undefine keep-network")
	tool(t, "virsh", "net-undefine", "keep-network")
	u.must("up")
	check.Equal(t, "the domain's name in status", u.machines()["keep-m"].Domain, "renamed")
	tool(t, "virsh", "undefine renamed; net-undefine keep-network")
	u.must("down", "--yes")
	wantObjects(t, before)
}

func TestTheScreenHasAPortOnlyWhileVNCAsksForOne(t *testing.T) {
	u := newUser(t, keepStack)
	listening := func() bool { return strings.Contains(tool(t, "ss", "-Hltnp"), "qemu") }
	u.must("up")
	check.Equal(t, "QEMU listens by default", listening(), false)
	u.run("up", "--set", "groups.m.vnc=127.0.0.1", "--allow", "restart", "--force", "--timeout=0").expect(0, "vnc: none -> 127.0.0.1")
	check.Equal(t, "QEMU listens with vnc", listening(), true)
	u.run("up", "--allow", "restart", "--force", "--timeout=0").expect(0, "vnc: 127.0.0.1 -> none")
	check.Equal(t, "QEMU listens once vnc is removed", listening(), false)
}

func TestUpSaysWhatIsLost(t *testing.T) {
	before := objects(t)
	u := newUser(t, keepStack)
	u.must("up")
	made := objects(t)
	const lost, deleteData = "disks.data is lost", "vol-delete --pool default keep-m-disk-data"
	for _, virsh := range []string{
		deleteData, "destroy DOMAIN; " + deleteData, "destroy DOMAIN; detach-disk DOMAIN vdb --config; " + deleteData,
		"destroy DOMAIN; undefine DOMAIN --remove-all-storage; vol-delete --pool default keep-m-console",
	} {
		tool(t, "virsh", strings.ReplaceAll(virsh, "DOMAIN", keepDomain))
		if m := u.machines()["keep-m"]; m.Ready || virsh == deleteData && !strings.Contains(m.Failure, lost) {
			t.Errorf("status shows %+v", m)
		}
		u.run("up", "--allow", "restart").expect(1, lost, "loses data", "recreates 1 lost disk with no data", "--yes")
		u.run("start", "--yes").expect(1, "keep-m has lost the data of disks.data")
		u.run("up", "--yes", "--force", "--timeout=0").expect(0, lost)
		wantObjects(t, made)
	}

	tool(t, "virsh", "destroy "+keepDomain+"; undefine "+keepDomain+" --storage vda")
	u.run("up").expect(0, "it has no root disk, so it is recreated from its image")

	tool(t, "virsh", "destroy "+keepDomain+"; vol-wipe --pool default keep-m-disk-data")
	u.run("up", "--yes").expect(1, "the disk in volume keep-m-disk-data is lost", deleteData)
	tool(t, "virsh", deleteData+"; vol-wipe --pool default keep-base-0")
	u.run("up", "--yes").expect(1, "keep-base-0, which its disk is built on, is gone or was overwritten", "drover replace m")
	u.run("replace", "m", "--yes").expect(0, lost)
	// The new copy has another name, because the disks of other stacks could be built on the old one.
	wantObjects(t, strings.Split(strings.ReplaceAll(strings.Join(made, "\n"), "keep-base-0", "keep-base-1"), "\n"))
	u.must("down", "--yes")
	wantObjects(t, before)
}

func TestADiskNeverGoesBackBehindAnExternalSnapshot(t *testing.T) {
	before := objects(t)
	u := newUser(t, keepStack)
	u.must("up")
	const refusal = "the newest data of volume keep-m-disk-data is in keep-m-disk-data.x"
	tool(t, "virsh", "snapshot-create-as", keepDomain, "x", "--disk-only", "--no-metadata")
	u.run("up").expect(0, "No changes.")
	u.run("replace", "m", "--yes", "--force", "--timeout=0").expect(1, refusal, "blockcommit")
	u.run("up", "--yes", "--force", "--timeout=0", "--set", "groups.m.disks.data=2GiB").expect(1, refusal)
	tool(t, "virsh", "destroy "+keepDomain+"; undefine "+keepDomain)
	u.run("up", "--yes").expect(1, refusal, "keep-m-volume.x")
	u.run("down", "--yes").expect(0, "keep-m-disk-data.x is kept")
	tool(t, "virsh", "vol-delete --pool default keep-m-volume.x; vol-delete --pool default keep-m-disk-data.x")
	wantObjects(t, before)
}

func TestAStaleMachineThatIsUndefinedKeepsItsRootDisk(t *testing.T) {
	u := newUser(t, keepStack)
	u.must("up")
	tool(t, "virsh", "destroy "+keepDomain+"; undefine "+keepDomain)
	tool(t, "qemu-io", "-c", "write -P 7 512k 4k", "/var/lib/libvirt/images/keep-m-volume")
	u.run("up", "--yes", "--set", "groups.m.boot=[disk]").expect(0, "on the volumes that it already has", "keep-m is stale")
	wantContent(t, "keep-m-volume", 7)
}

// secretID returns the UUID of the libvirt secret with that usage.
func secretID(t *testing.T, usage string) string {
	t.Helper()
	for line := range strings.Lines(tool(t, "virsh", "-q", "secret-list")) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == usage {
			return fields[0]
		}
	}
	t.Fatalf("no secret has the usage %s", usage)
	return ""
}

// defineSecret stores a text as Drover stores a record. With an empty id, it makes a new secret.
func (u *user) defineSecret(id, usage, text string) {
	u.t.Helper()
	if id != "" {
		id = "<uuid>" + id + "</uuid>"
	}
	u.write("secret.xml", "<secret>"+id+"<description>"+text+"</description><usage type='volume'><volume>"+usage+"</volume></usage></secret>")
	tool(u.t, "virsh", "secret-define", filepath.Join(u.dir, "secret.xml"))
}

func TestTheRecordOutlivesItsKey(t *testing.T) {
	before := objects(t)
	u := newUser(t, keepStack)
	u.must("up")
	made, disk, id := objects(t), dataDisk(t), secretID(t, "drover/keep")

	// The record is stored in two secrets. Drover repairs each one from the other.
	u.defineSecret(id, "drover/keep", "not json")
	u.run("up").expect(0, "No changes.")
	tool(t, "virsh", "secret-undefine", secretID(t, "drover-copy/keep"))
	u.run("up").expect(0, "No changes.")
	wantObjects(t, made)

	// libvirt 12 removes a secret that it cannot decrypt, as in the last case.
	for _, loss := range []string{"secret-set-value ID --base64 c2hvcnQ=", "secret-set-value ID --base64 " + strings.Repeat("QUFB", 10) + "QUE=", "secret-undefine ID"} {
		tool(t, "virsh", strings.Replace(loss, "ID", id, 1))
		u.run("up", "--yes").expect(1, "the secret key of stack keep is lost", "`drover replace m`")
		u.run("inventory").expect(1, "the secret key of stack keep is lost")
		check.Equal(t, "power", u.machines()["keep-m"].Power, "running")
		u.run("replace", "m", "--yes", "--force", "--timeout=0").expect(0, "keeps disks.data")
		u.run("plan", "--detailed-exitcode").expect(0)
		check.Equal(t, "the data disk", dataDisk(t), disk)
	}

	// With both secrets gone, `down` must not claim that nothing is left.
	u.write("copy.xml", tool(t, "virsh", "secret-dumpxml", secretID(t, "drover-copy/keep")))
	tool(t, "virsh", "secret-undefine "+id+"; secret-undefine "+secretID(t, "drover-copy/keep"))
	u.run("down", "--yes").expect(1, "record was deleted", keepDomain)
	tool(t, "virsh", "destroy "+keepDomain+"; undefine "+keepDomain)
	u.run("down", "--yes").expect(0, "has no record", "network keep-network", "volume keep-m-disk-data")
	tool(t, "virsh", "secret-define", filepath.Join(u.dir, "copy.xml"))
	u.run("down", "--yes").expect(0, "is gone")
	wantObjects(t, before)
}

func TestABadRecordBlocksOnlyItsOwnStack(t *testing.T) {
	before := objects(t)
	u := newUser(t, keepStack)
	u.defineSecret("", "drover-lock/@host", "not json")
	for text, want := range map[string]string{
		"not json": "it is damaged", `{"version":99}`: "it is in format 99", `{"version":2,"stack":"other","id":"i","colour":"red"}`: `unknown field "colour"`,
	} {
		u.defineSecret("", "drover/other", text)
		u.run("up").expect(0, "the record of stack other cannot be read")
		var listed []struct{ Stack, Error string }
		check.NoError(t, json.Unmarshal([]byte(u.run("list", "--json").expect(0, want).stdout), &listed))
		if len(listed) != 2 || listed[0].Error != "" || !strings.Contains(listed[1].Error, want) {
			t.Errorf("got %+v", listed)
		}
		u.run("doctor").expect(0, want)
		u.run("down", "--name", "other", "--yes").expect(1, want, "next:")

		// The other stack's record cannot be read, so `down` must look for volumes that use this stack's image.
		tool(t, "virsh", "vol-create-as default other-volume 1G --format qcow2 --backing-vol keep-base-0 --backing-vol-format qcow2")
		u.run("down", "--yes").expect(0, "stays cached, for volume other-volume")
		tool(t, "virsh", "vol-delete --pool default other-volume; secret-undefine "+secretID(t, "drover/other"))
		u.run("images", "prune").expect(0, "keep-base-0")
	}
	wantObjects(t, before)
}
