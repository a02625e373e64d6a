//go:build lab && slow

package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// bootstrapConfig returns an Ignition file of 300 KB that does not compress, and the SHA-256 of what it writes.
func bootstrapConfig(seed byte) (config, sum string) {
	assets := make([]byte, 225_000)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(assets)
	return fmt.Sprintf(`{
		"ignition": {"version": "3.2.0"},
		"storage": {"files": [{"path": "/opt/assets", "contents": {"source": "data:;base64,%s"}}]},
		"systemd": {"units": [{"name": "theirs.service", "enabled": true,
			"contents": "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"}]}
	}`, base64.StdEncoding.EncodeToString(assets)), fmt.Sprintf("%x", sha256.Sum256(assets))
}

// TestSlowAnIgnitionGuest boots the real Ignition once, on a machine with every kind of device.
func TestSlowAnIgnitionGuest(t *testing.T) {
	before := objects(t)
	u := newUser(t, testdata(t, "ignition.yaml"))
	config, sum := bootstrapConfig(1)
	u.write("bootstrap.ign", config)
	t.Log(u.run("up").expect(0, "ign-node: wait for ignition"))

	t.Run("the user's configuration and Drover's add up", func(t *testing.T) {
		u := u.in(t)
		check.Equal(t, "the user's", u.ssh("node", "sha256sum </opt/assets; systemctl is-active theirs"), sum+"  -\nactive")
		check.Equal(t, "Drover's", u.ssh("node", "whoami; hostname; stat -c '%U %a' .config .config/note; cat /var/log/greeting"),
			"core\nign-node\ncore 755\ncore 600\nit's $HOME; `id` %n")
	})
	t.Run("the password is for the console, though the image's sshd takes passwords", func(t *testing.T) {
		u := u.in(t)
		check.Equal(t, "the image", u.ssh("node", "sudo sshd -T | grep ^passwordauth"), "passwordauthentication yes")
		check.Equal(t, "for the console", u.hasPassword("node"), true)
		check.Equal(t, "by SSH", logsInByPassword(t, u.machines()["ign-node"].Address, "core"), false)
	})
	t.Run("the history holds the large file once", func(t *testing.T) {
		size := 0
		for _, history := range u.in(t).histories("ign") {
			size += len(history)
		}
		// Sealing and the JSON of a history each add a third.
		if size > 3*len(config) {
			t.Errorf("a file of %d bytes makes histories of %d", len(config), size)
		}
	})
	t.Run("the guest sees its devices", func(t *testing.T) {
		u := u.in(t)
		wantDisksAndNICs(u, "node", "10.98.0.1", "10.98.1.7")
		check.Equal(t, "firmware", u.ssh("node", "ls -d /sys/firmware/efi /sys/firmware/acpi/tables/TPM2 | wc -l"), "2")
	})
	t.Run("a file, a key and a command are applied in place", func(t *testing.T) {
		u := u.in(t)
		was, key := u.identity("ign-node"), sshtest.NewKey(t, filepath.Join(u.dir, "key"))
		u.edit("content: noted", "content: changed")
		u.write("stack.yaml", u.read("stack.yaml")+"      - cat /home/core/.config/note >>/var/log/greeting\n")
		const showKeys = "cat .ssh/authorized_keys .ssh/authorized_keys.d/* 2>/dev/null; true"
		u.must("up", "--allow", "run", "--set", "groups.node.authorized_keys="+key)
		check.Equal(t, "the added key", strings.Contains(u.ssh("node", showKeys), key), true)
		u.must("up")
		check.Equal(t, "the removed key", strings.Contains(u.ssh("node", showKeys), key), false)
		check.Equal(t, "what has run", u.ssh("node", "cat /var/log/greeting"), "it's $HOME; `id` %nchanged")
		check.Equal(t, "the UUID and the boot ID", u.identity("ign-node"), was)
	})
	t.Run("a regenerated file makes the machine stale", func(t *testing.T) {
		u := u.in(t)
		u.run("plan", "--detailed-exitcode").expect(0, "No changes.")
		regenerated, _ := bootstrapConfig(2)
		u.write("bootstrap.ign", regenerated)
		u.run("plan", "--detailed-exitcode").expect(2, "stale", "ignition")
	})
	t.Run("another host key is refused", func(t *testing.T) {
		u := u.in(t)
		u.ssh("node", `sudo sh -ec 'cd /etc/ssh; rm ssh_host_*; ssh-keygen -q -t ed25519 -N "" -f ssh_host_ed25519_key; systemctl restart ssh'`)
		u.run("ssh", "node", "--", "true").expect(1, "host key mismatch")
	})
	t.Run("down takes the firmware's and the TPM's state too", func(t *testing.T) {
		held := strings.Join(objects(t), "\n")
		check.Equal(t, "NVRAM and a TPM exist", strings.Contains(held, "nvram/") && strings.Contains(held, "swtpm/"), true)
		u.in(t).must("down", "--yes")
		wantObjects(t, before)
	})
}

// wantDisksAndNICs checks a guest that has the disks data and journal, and a further interface on a network with a router.
func wantDisksAndNICs(u *user, name, gateway, further string) {
	u.t.Helper()
	check.Equal(u.t, "disks", u.ssh(name, "cd /dev/disk/by-id; sudo blockdev --getsize64 virtio-data scsi-*_journal"), fmt.Sprint(16<<20, "\n", 32<<20))
	check.Equal(u.t, "default routes", u.ssh(name, "ip -4 route show default | cut -d' ' -f3"), gateway)
	check.Equal(u.t, "the further address", u.ssh(name, "ip -o -4 address | grep -cF ' "+further+"/24 '"), "1")
	tool(u.t, "socat", "-u", "/dev/null", "TCP:"+further+":22,connect-timeout=10")
}
