//go:build lab && slow

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// The bake plants a secret where a layer must not keep one. It also notes the builder's identity backwards, which no search finds.
const bakedStack = `
name: oven
defaults:
  image: $LAB_IMAGES/cloud.qcow2
  memory: 512MiB
  password: planted-password
  env: {TOKEN: planted-token, GENERATED: {generate: db}}
  files: {/etc/app.conf: {content: planted-file-content}}
  bake:
    packages: [drover-hello]
    files:
      /opt/site: {file: site}
      "/etc/baked é.conf": {content: "it's $HOME"}
    run:
      - cat /proc/sys/kernel/random/uuid >>/opt/baked; echo baking now
      - mkdir -p /root/.ssh; printf 'planted-%s\n' by-a-command | tee /etc/drover/extra /root/.ssh/authorized_keys >/dev/null
      - (cat /etc/machine-id; cut -d ' ' -f 2 /etc/ssh/ssh_host_ed25519_key.pub; sed -n 5p /etc/ssh/ssh_host_ed25519_key) | rev >/opt/builder
groups:
  web: {}
  db: {disk: 12GiB}
`

func TestSlowBake(t *testing.T) {
	before := objects(t)
	u := newUser(t, bakedStack)
	check.NoError(t, os.Mkdir(filepath.Join(u.dir, "site"), 0o755))
	u.write("site/index.html", "hello")
	u.run("plan").expect(0, "layer", "baked on")
	u.run("up", "--verbose").expect(0, "bake:web run[0] | baking now", "bake:web: baked")
	recordHistories(u, "oven", "bake")
	layers := u.images("layer")
	check.Equal(t, "the layers of two groups that bake the same", len(layers), 1)
	layer := layers[0]
	check.Equal(t, "its users", layer.UsedBy, []string{"stack oven"})

	t.Run("each machine has its own identity, and the baked command ran once", func(t *testing.T) {
		u := u.in(t)
		const identity = "cat /etc/machine-id; sudo cut -d ' ' -f 2 /etc/ssh/ssh_host_*_key.pub"
		seen := strings.Fields(u.ssh("web", identity) + "\n" + u.ssh("db", identity) + "\n" + u.ssh("web", "rev /opt/builder"))
		if len(seen) != 7 || len(slices.Compact(slices.Sorted(slices.Values(seen)))) != 7 {
			t.Errorf("the machine IDs and host keys of two machines and their builder are %q", seen)
		}
		baked := u.ssh("web", "cat /opt/baked")
		check.Equal(t, "the lines that the command has written", len(strings.Fields(baked)), 1)
		check.Equal(t, "what it wrote for the other machine", u.ssh("db", "cat /opt/baked"), baked)
		check.Equal(t, "the baked files", u.ssh("db", `drover-hello; cat /opt/site/index.html '/etc/baked é.conf'`), "hello from drover-hello\nhelloit's $HOME")
		check.Equal(t, "the guest", u.ssh("db", "hostname; id -u; systemctl is-system-running --wait; ! grep bake /etc/passwd /etc/group /etc/hosts"), "oven-db\n1000\nrunning")
		check.Equal(t, "the file system has grown to the disk", u.ssh("db", "df --output=size -BG / | tail -1 | tr -d ' '"), "12G")
	})

	t.Run("the layer has no secret and no identity", func(t *testing.T) {
		u := u.in(t)
		content := check.Must(os.ReadFile("/var/lib/libvirt/images/" + layer.Name))(t)
		if !bytes.Contains(content, []byte(u.ssh("web", "cat /opt/baked"))) {
			t.Fatal("a search of the layer does not find what was baked")
		}
		const keys = `sudo sh -c 'sed -n 5p /etc/ssh/ssh_host_ed25519_key; cut -d " " -f 2 /etc/ssh/ssh_host_ed25519_key.pub /home/drover/.ssh/authorized_keys; . /etc/drover/env; echo $GENERATED'`
		secrets := strings.Fields("planted-password planted-token planted-file-content planted-by-a-command " +
			u.ssh("web", keys) + " " + u.ssh("db", keys) + " " + u.ssh("web", "sed 1d /opt/builder | rev"))
		for _, secret := range secrets {
			if bytes.Contains(content, []byte(secret)) || bytes.Contains(content, []byte(base64.RawStdEncoding.EncodeToString([]byte(secret))[:16])) {
				t.Errorf("the layer has %s", secret)
			}
		}
		debugfs := readLayer(u, layer.Name)
		list := func(folder string) string { return debugfs("ls -p " + folder) }
		if !strings.Contains(list("/opt"), "/baked/") || !strings.Contains(list("/etc"), "/machine-id/0/") {
			t.Errorf("the layer has no baked file, or no empty machine ID:\n%s%s", list("/opt"), list("/etc"))
		}
		for folder, names := range map[string]string{
			"/etc": "drover hostname", "/etc/ssh": "ssh_host_", "/home": "drover", "/root/.ssh": "authorized_keys", "/var/lib": "drover",
			"/var/lib/cloud": "instance data sem", "/var/lib/systemd": "random-seed", "/var/lib/dhcp": "dhclient", "/etc/sudoers.d": "90-cloud-init",
			"/etc/network/interfaces.d": "50-cloud-init",
		} {
			for name := range strings.FieldsSeq(names) {
				if strings.Contains(list(folder), "/"+name) {
					t.Errorf("the layer has %s/%s", folder, name)
				}
			}
		}
	})

	t.Run("the definition has the whole chain", func(t *testing.T) {
		definition := tool(t, "virsh", "dumpxml", "--inactive", "oven-web-domain")
		if i := strings.Index(definition, layer.Name); i < 0 || !strings.Contains(definition[i:], "oven-base-0") {
			t.Error(definition)
		}
	})

	check.Equal(t, "the changes of another up", len(jsonOf[struct{ Changes []struct{} }](u, "up").Changes), 0)
	u.run("up", "--set", "defaults.bake.max_age=1s").expect(0, "No changes")
	u.run("plan", "--set", "defaults.bake.max_age=1s", "--set", "groups.new={}").expect(0, "older than max_age")
	u.run("plan", "--set", "defaults.bake.run=[true]").expect(0, "oven-web is stale: bake changed")
	u.run("down", "--yes").expect(0, layer.Name, "stays cached, for later stacks", "oven-base-0", "for layer "+layer.Name)

	t.Run("the layer serves a later stack, but not another owner's", func(t *testing.T) {
		u := u.in(t)
		second := []string{"--name", "second", "--set", "defaults.wait=started", "--set", "groups.db=null"}
		other := *u
		other.env = append(slices.Clone(u.env), "DROVER_OWNER=someone-else")
		other.run(append([]string{"plan"}, second...)...).expect(0, "who is not in bake.trust")
		if out := other.must(append([]string{"plan", "--set", fmt.Sprintf("defaults.bake.trust=[%s]", layer.Owner)}, second...)...); strings.Contains(out, "layer") {
			t.Errorf("a trusted layer is baked again:\n%s", out)
		}
		other.run("images", "prune").expect(0, "no unused image")
		if out := u.run(append([]string{"up"}, second...)...).expect(0).stderr; strings.Contains(out, "bake") || strings.Contains(out, "upload") {
			t.Errorf("the second stack did not use the cache:\n%s", out)
		}
		u.run("images", "prune").expect(0, "no unused image")
		u.must("down", "--name", "second", "--yes")
	})

	u.run("images", "prune").expect(0, layer.Name, "Removed 2 images")
	wantObjects(t, before)
}

// readLayer checks a layer's root file system, and returns a function that runs a command of debugfs on it.
func readLayer(u *user, name string) func(command string) string {
	u.t.Helper()
	raw := filepath.Join(u.dir, "layer.raw")
	tool(u.t, "qemu-img", "convert", "-U", "-O", "raw", "/var/lib/libvirt/images/"+name, raw)
	root := raw + "?offset=" + strings.TrimSpace(tool(u.t, "sh", "-c", `echo $(($(partx -go START "$0" | tail -1) * 512))`, raw))
	tool(u.t, "sh", "-c", `e2fsck -p "$0"; e2fsck -fn "$0"`, root) // The first run frees the deleted files that were open, as a mount does.
	return func(command string) string { return tool(u.t, "debugfs", "-R", command, root) }
}
