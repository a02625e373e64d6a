//go:build lab && slow

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

// TestStockHost runs under test/lab/stock, once for each security module: see `make test-stock`.
// Its parts share one hypervisor.
func TestStockHost(t *testing.T) {
	if os.Getenv("LAB_STOCK") == "" {
		t.Fatal("this test needs the stock hypervisor: use `make test-stock`")
	}
	h := stockHost{t}
	if hasSELinux() {
		check.Equal(t, "SELinux", h.root("getenforce"), "Enforcing")
		t.Run("Debian's policy stops every domain, until the remedy is pasted", testStockNamespaces)
	}
	h.root("mkdir /vms")
	h.copy("/root", "../../dist/drover_*_amd64.deb")
	h.root("dpkg --install drover_*.deb; systemctl is-active auditd; : >/var/log/audit/audit.log")
	h.root(testdata(t, "stock/control.sh"))
	usual := h.denials()

	t.Run("the README's first commands, from the package", testStockLocal)
	t.Run("over SSH: a failure shows the end of the console's log", testStockFirmware)
	t.Run("over SSH: cloud-init, Ignition, UEFI with a TPM, and a pool in another folder", testStockGuests)
	if !hasSELinux() {
		t.Run("over SSH: a member's folders, shared with a guest", testStockMounts)
	}
	t.Run("the worker's unit", testStockWorker)
	if ours := h.denialsBesides(usual); ours != "" {
		t.Errorf("a plain domain does not cause these denials:\n%s", ours)
	}

	t.Run("a denial is noticed, and its remedy works", func(t *testing.T) { testStockDenials(t, usual) })
	if hasSELinux() {
		t.Run("Debian's policy stops virtiofsd, and the failure says so", func(t *testing.T) {
			stockHost{t}.member("mkdir 'my project' ref").expect(0)
			newUser(t, stockMounts).run("up").expect(1, "virtiofsd died", "ausearch --comm virtiofsd")
		})
	}
}

const stockBlank = `
name: blank
libvirt: {uri: "` + stockURI + `"}
groups:
  box: {image: $LAB_HTTP/blank.qcow2, memory: 64MiB, wait: started}
`

func testStockNamespaces(t *testing.T) {
	h, u := stockHost{t}, newUser(t, stockBlank)
	h.pasteRemedy(u.run("up").expect(1, "Device or resource busy"))
	u.run("up").expect(0, "Stack blank is ready")
	u.must("down", "--yes")
	h.root("virsh 'pool-destroy default; pool-undefine default'")
}

// testStockLocal runs the engine on the hypervisor. That takes most of its emulated CPU, so the machine has no operating system.
func testStockLocal(t *testing.T) {
	h := stockHost{t}
	t.Cleanup(func() { h.member("drover engine stop; rm stack.yaml") })
	check.Equal(t, "the pools of a new host", h.root("virsh -q pool-list --all --name"), "")

	h.member(`drover init
		sed -i 's|debian-12|` + os.Getenv("LAB_HTTP") + `/blank.qcow2|; s/2GiB/64MiB/; $a \    wait: started' stack.yaml
		drover doctor`).expect(0)
	t.Log(h.member("drover up").expect(0, "in /var/lib/libvirt/images", "Stack dev is ready"))
	h.wantConfinedUnderKVM("dev-box-domain")
	h.member("drover snapshot save one; drover snapshot restore one --yes; drover down --yes").expect(0, "Stack dev is gone")
	h.wantNothingLeft()
}

// testStockFirmware starts UEFI firmware that has nothing to boot, and says so on the console.
func testStockFirmware(t *testing.T) {
	const complaint = "BdsDxe"
	u := newUser(t, strings.Replace(stockBlank, "memory: 64MiB", "memory: 256MiB, firmware: uefi", 1))
	u.run("up").expect(0, "Stack blank is ready")
	u.run("snapshot", "save", "one").expect(1, "its UEFI variables are in a raw file")
	eventually(t, 10*time.Minute, "the firmware writes to the console", func() bool { return strings.Contains(u.must("logs", "box"), complaint) })
	u.run("up", "--set", "groups.box.wait=provisioned", "--set", "groups.box.timeout=1s").expect(1, "not done after 1s", complaint)
	u.must("down", "--yes")
	stockHost{t}.wantNothingLeft()
}

// qcow2Template finds the manual's commands that let a UEFI machine on Debian have snapshots.
var qcow2Template = regexp.MustCompile("```sh\n([^`]*OVMF_VARS[^`]*)```")

// stockGuests boot one after the other. Side by side on one emulated CPU, they are so slow that their systemd units time out.
const stockGuests = `
name: far
libvirt: {uri: "` + stockURI + `", pool: other}
defaults: {memory: 512MiB, timeout: 45m, run: [touch /etc/provisioned]}
groups:
  cloud: {image: $LAB_IMAGES/cloud.qcow2}
  core: {image: $LAB_IMAGES/ignition.qcow2, guest: ignition, firmware: uefi, tpm: true, after: [cloud]}
`

func testStockGuests(t *testing.T) {
	h := stockHost{t}
	h.root("virsh 'pool-define-as other dir --target /vms; pool-autostart other'")
	if hasSELinux() {
		h.root("chcon --type virt_image_t /vms")
	}
	h.root(qcow2Template.FindStringSubmatch(string(check.Must(os.ReadFile("../../docs/day-two.md"))(t)))[1])

	u := newUser(t, stockGuests)
	t.Log(u.start("up").waitFor(time.Hour).expect(0, "far-cloud: wait for cloud-init", "far-core: wait for ignition"))
	check.Equal(t, "UEFI and a TPM", u.ssh("core", "ls -d /sys/firmware/efi /sys/firmware/acpi/tables/TPM2 | wc -l"), "2")
	guests := []string{"cloud", "core"}
	for _, name := range guests {
		h.wantConfinedUnderKVM("far-" + name + "-domain")
		h.run("root", "virsh domblklist far-"+name+"-domain").expect(0, "/vms/far-"+name+"-volume")
		u.ssh(name, "test -e /etc/provisioned && echo before >note")
		u.run("logs", name).expect(0, "far-"+name+" login:")
	}
	h.member("drover ssh --name far cloud -- cat note; drover logs --name far cloud").expect(0, "before\n", "Cloud-init")

	u.must("snapshot", "save", "one")
	u.must("snapshot", "save", "one", "--yes")
	for _, name := range guests {
		u.ssh(name, "echo after >note")
	}
	u.must("snapshot", "restore", "one", "--yes")
	for _, name := range guests {
		check.Equal(t, name+"'s restored file", u.ssh(name, "cat note"), "before")
	}

	u.must("down", "--yes")
	h.wantNothingLeft()
}

const stockMounts = `
name: share
libvirt: {uri: "` + stockURI + `"}
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 45m
    mounts:
      /src: {folder: /home/member/my project, keep_owners: true}
      /ref: {folder: /home/member/ref, readonly: true}
`

// testStockMounts uses keep_owners, because this guest cannot reach the lab's packages. Only the guest differs without it.
func testStockMounts(t *testing.T) {
	h, u := stockHost{t}, newUser(t, stockMounts)
	h.member("mkdir -m 700 'my project' ref; echo read me >ref/note").expect(0)
	t.Log(u.start("up").waitFor(time.Hour).expect(0, "share-box: mounts"))
	h.wantConfinedUnderKVM("share-box-domain")
	u.ssh("box", "cp /ref/note /src/copy")
	check.Equal(t, "the guest's file", h.root("cd /home/member/my*; stat -c %U copy; cat copy"), "member\nread me")
	u.run("ssh", "box", "--", "sudo sh -c 'mount -o remount,rw /ref; touch /ref/new'").expect(1, "Read-only file system")

	u.must("up", "--set", "groups.box.disk=11GiB", "--set", "groups.box.disks.data=1GiB")
	check.Equal(t, "a disk that was plugged in", u.ssh("box", "ls /dev/disk/by-id/virtio-data"), "/dev/disk/by-id/virtio-data")
	u.must("down", "--yes")
	h.wantNothingLeft()
}

func testStockWorker(t *testing.T) {
	h, pki := stockHost{t}, startTemporal(t)
	settings := []string{"DROVER_SEAL_KEY=" + seal.NewKey().Encode(), "DROVER_TASK_QUEUE=stock"}
	inside := strings.NewReplacer(pki+"/users/member", "/etc/drover", pki, "/etc/drover", "127.0.0.1", "10.0.2.2")
	h.root("mkdir /etc/drover")
	h.copy("/etc/drover", pki+"/ca.pem")
	h.copy("/etc/drover", pki+"/users/member/*.pem")
	h.root(`chown member /etc/drover/*; umask 077
		cat >/etc/drover/worker.env <<END` + "\n" + inside.Replace(strings.Join(slices.Concat(clientEnv(pki, "member"), settings), "\n")) + `
END
		systemctl enable --now drover-worker@member`)

	// Only the worker can reach this URI: the lab's own libvirt has the same one.
	u := sharedSetup{env: slices.Concat(clientEnv(pki, "member"), settings)}.newMember(t, strings.Replace(stockBlank, stockURI, "qemu:///system", 1))
	t.Log(u.run("up").expect(0, "Stack blank is ready"))
	h.wantConfinedUnderKVM("blank-box-domain")
	u.must("down", "--yes")
	h.wantNothingLeft()
	check.Equal(t, "the unit, after a stop", h.root("systemctl stop drover-worker@member; systemctl show --value -p NRestarts,Result drover-worker@member"), "success\n0")
}

// testStockDenials also proves that the check for denials can fail.
func testStockDenials(t *testing.T, usual map[string]string) {
	h, u := stockHost{t}, newUser(t, stockBlank)
	refused := func(cause, inAuditLog string, settings ...string) {
		up := []string{"up", "--yes"}
		for _, setting := range settings {
			up = append(up, "--set", setting)
		}
		h.pasteRemedy(u.run(up...).expect(1, cause))
		check.Equal(t, "the denial is noticed", strings.Contains(h.denialsBesides(usual), inAuditLog), true)
		u.run(up...).expect(0, "Stack blank is ready")
		u.must("down", "--yes")
	}
	h.root("mkdir /srv/plain")
	if !hasSELinux() {
		h.root("truncate --size 1M /srv/plain/extra; chmod 666 /srv/plain/extra")
		refused("Could not open", "/srv/plain/extra", "groups.box.xml=<qemu:commandline><qemu:arg value='-drive'/>"+
			"<qemu:arg value='file=/srv/plain/extra,format=raw,if=none'/></qemu:commandline>")
		return
	}
	h.root("virsh pool-define-as plain dir --target /srv/plain")
	refused("unable to set security context", "blank-box-volume", "libvirt.pool=plain")
	refused("port 5901", "name_bind", "groups.box.count=2", "groups.box.vnc=127.0.0.1")
}
