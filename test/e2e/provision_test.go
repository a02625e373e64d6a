//go:build lab

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// identity returns a machine's UUID and boot ID. One of them changes if the machine is replaced or restarted.
func (u *user) identity(hostname string) string {
	u.t.Helper()
	return u.machines()[hostname].UUID + " " + u.ssh(hostname, "cat /proc/sys/kernel/random/boot_id")
}

// edit replaces a text in the stack file.
func (u *user) edit(old, next string) {
	u.t.Helper()
	text := u.read("stack.yaml")
	if !strings.Contains(text, old) {
		u.t.Fatalf("the stack file does not have %q", old)
	}
	u.write("stack.yaml", strings.Replace(text, old, next, 1))
}

// testProvisioningInPlace is a step of TestGuestCluster. It changes the machine app, whose last command so far enables page.service.
func testProvisioningInPlace(t *testing.T, u *user) {
	const lastCommand = "      - systemctl enable page.service\n"
	was, key := u.identity("farm-app"), filepath.Join(u.dir, "key")
	logsIn := func() bool {
		return launch(t, u.command("ssh", "-F", "/dev/null", "-i", key, "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
			"-o", "BatchMode=yes", "drover@10.99.0.250", "true")).wait().status == 0
	}
	u.write("motd", secretMarker+"-file\n")
	u.edit(lastCommand, lastCommand+"      - echo once >>/var/log/later\n      - cat /etc/motd; no-such-program\n"+
		"    files: {/etc/motd: {file: motd}}\n    outputs: {motd: {file: /etc/motd, save: saved}}\n    authorized_keys: ["+sshtest.NewKey(t, key)+"]\n")
	u.run("up").expect(1, "files: /etc/motd; authorized_keys; run[3] (stack.yaml:33), run[4] (stack.yaml:34)", "add --allow run to agree")
	failed := u.run("up", "--allow", "run", "--verbose").expect(1, "farm-app run[4] | ********",
		"farm-app: run[4]: the command at stack.yaml:34 exited with status 127: cat /etc/motd; no-such-program", "no-such-program: not found")
	check.Equal(t, "the added key logs in", logsIn(), true)

	u.edit("no-such-program", "echo mended >>/var/log/later")
	u.edit("    authorized_keys: [", "    authorized_keys: [] # ")
	mended := u.run("up", "--allow", "restart,run").expect(0, "farm-app: run[4]")
	recordHistories(u, "farm", "provision")
	check.Equal(t, "what has run", u.ssh("app", "cat /var/log/later"), "once\nmended")
	check.Equal(t, "the removed key logs in", logsIn(), false)
	check.Equal(t, "the UUID and the boot ID", u.identity("farm-app"), was)
	check.Equal(t, "the output, printed and saved", u.must("output", "app.motd")+u.read("saved"), strings.Repeat(secretMarker+"-file\n", 2))

	wantNoSecret(t, "the commands' output", failed.String()+mended.String()+u.must("plan", "--json")+u.must("logs", "app"))
	wantNoSecretAtRest(u, "farm")
}
