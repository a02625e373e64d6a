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

const blankChain = `
name: chain
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
groups:
  db: {}
  app: {after: [db]}
  web: {count: 2, after: [app]}
inventory:
  vars: {token: {env: CHAIN_TOKEN}}
`

// cutPower adds the flags that stop a machine which has no operating system.
func cutPower(args ...string) []string { return append(args, "--force", "--timeout=0") }

// stoppedOnPurpose lists the machines that `drover status` shows so.
func (u *user) stoppedOnPurpose() (names []string) {
	u.t.Helper()
	type marked struct {
		Hostname string
		Stopped  bool `json:"stopped_on_purpose"`
	}
	for _, m := range jsonOf[struct{ Machines []marked }](u, "status").Machines {
		if m.Stopped {
			names = append(names, m.Hostname)
		}
	}
	return names
}

// elsewhere returns the same user in an empty folder, with none of the variables that the stack file needs.
func (u *user) elsewhere() *user {
	other := *u
	other.dir, other.env = scratch(u.t), u.env[:2]
	return &other
}

// TestPower checks stop, start and restart on blank machines. Each step depends on the steps before it.
func TestPower(t *testing.T) {
	u := newUser(t, blankChain)
	u.env = append(u.env, "CHAIN_TOKEN=open-sesame")
	u.must("up", "--set", "groups.db.memory=96MiB", "--set", "groups.db.settle=1s", "--set", "ttl=1h")
	inventory := u.read("chain.inventory.ini")
	boot := func(domain string) string { return tool(t, "virsh", "domid", domain) }
	step := func(name string, test func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) { test(t, u.in(t)) })
	}

	step("a restart keeps the order through a group that is not named, and leaves that group alone", func(t *testing.T, u *user) {
		app, db, web := boot("chain-app-domain"), boot("chain-db-domain"), boot("chain-web-domain-1")
		u.run(cutPower("restart", "db", "web-0")...).expect(0, "db and web-0 are ready.").
			wantInOrder("chain-web-0: cut the power", "chain-db: cut the power", "chain-db: settle", "chain-db: ready", "chain-web-0: power on")
		recordHistories(u, "chain", "restart")
		check.Equal(t, "the other machines' boots", boot("chain-app-domain")+boot("chain-web-domain-1"), app+web)
		check.Equal(t, "db has the same boot", boot("chain-db-domain") == db, false)
		check.Equal(t, "stopped on purpose", u.stoppedOnPurpose(), nil)
	})
	step("a guest that does not shut down keeps running, and stays ready", func(t *testing.T, u *user) {
		u.run("restart", "db", "--timeout=1s").expect(1, "chain-db: shut down: not done after 1s", "--force")
		u.run("stop", "db", "--timeout=1s").expect(1, "--force")
		check.Equal(t, "ready", u.machines()["chain-db"].Ready, true)
	})
	step("only a machine that `stop` stopped is marked, and only until it runs again", func(t *testing.T, u *user) {
		u.must("snapshot", "save")
		u.must(cutPower("stop", "web")...)
		u.must("snapshot", "delete", "--yes") // this writes to the stopped machines' disks
		recordHistories(u, "chain", "delete-snapshot-stopped")
		tool(t, "virsh", "destroy", "chain-app-domain")
		libvirtd(t, "kill")
		libvirtd(t, "start")
		check.Equal(t, "after a restart of libvirtd", u.stoppedOnPurpose(), []string{"chain-web-0", "chain-web-1"})
		u.run("plan").expect(0, "it was stopped on purpose", "it is stopped")
		failed := u.run("status", "--check").expect(1, "chain-app: power: it is stopped", "`drover start chain-app`")
		check.Equal(t, "a machine that is off on purpose fails the check", strings.Contains(failed.stderr, "chain-web"), false)
		tool(t, "virsh", "start", "chain-web-domain-0")
		check.Equal(t, "after a start by hand", u.stoppedOnPurpose(), []string{"chain-web-1"})
		tool(t, "virsh", "destroy", "chain-web-domain-0")
		check.Equal(t, "after it went off again", u.stoppedOnPurpose(), []string{"chain-web-1"})
		u.run("start", "web-1").expect(0, "group web comes after group app, which is not running")
		check.Equal(t, "the power of app", u.machines()["chain-app"].Power, "stopped")
		tool(t, "virsh", "destroy", "chain-web-domain-1")
		check.Equal(t, "after a start by Drover", u.stoppedOnPurpose(), nil)
	})
	step("start needs no file, --set or secret, and starts the network and the pool", func(t *testing.T, u *user) {
		u.must(cutPower("stop")...)
		tool(t, "virsh", "net-destroy chain-network; pool-destroy default")
		check.NoError(t, os.WriteFile(filepath.Join(u.dir, "chain.inventory.ini"), nil, 0o600))
		away := u.elsewhere()
		away.run("start", "--name", "chain").expect(0, "chain-db: settle", "renew the ttl", "Its inventory is "+filepath.Join(u.dir, "chain.inventory.ini"))
		check.Equal(t, "the inventory", u.read("chain.inventory.ini"), inventory)
		check.Equal(t, "an inventory in the other folder", away.exists("chain.inventory.ini"), false)
		away.run("status", "--check", "--name", "chain").expect(0)
		u.run("plan", "--detailed-exitcode", "--set", "groups.db.memory=96MiB", "--set", "ttl=1h").expect(0)
		check.Equal(t, "the record shows the secret", strings.Contains(tool(t, "sh", "-c", "cat /etc/libvirt/secrets/*.xml"), "open-sesame"), false)
	})
	step("a restart applies no edit of the file", func(t *testing.T, u *user) {
		u.write("stack.yaml", strings.NewReplacer("64MiB", "128MiB", "count: 2", "count: 3", "token:", "other:").Replace(blankChain))
		restarted := jsonOf[struct{ Machines []machine }](u, cutPower("restart", "db")...)
		check.Equal(t, "the machines in the result", len(restarted.Machines), 1)
		u.run("status").expect(0, "96 MiB", "Its ttl has")
		check.Equal(t, "the inventory", u.read("chain.inventory.ini"), inventory)
	})
	step("a machine that has never been ready needs `up`", func(_ *testing.T, u *user) {
		u.write("stack.yaml", blankChain+"\n")
		u.run(cutPower("up", "--yes", "--set", "groups.late={timeout: 1s, probes: {web: {port: 80}}}")...).expect(1, "chain-late")
		u.run("start", "late").expect(1, "chain-late has never been ready", "`drover up`")
		u.run("status", "--check").expect(1, "chain-late: probe web: ")
		u.must("start", "web")
	})
}

// checkReport is what `drover status --check --json` prints.
type checkReport struct {
	Machines []machine
	Probes   []struct {
		Machine, Probe, Cause string
		Passed                bool
	}
	Failures []struct{ Machine, Step string }
}

// testStatusCheck needs the machine app, with an HTTP probe `page` of /srv and a command probe `hello` that runs drover-hello.
func testStatusCheck(t *testing.T, u *user) {
	away := u.elsewhere()
	command := []string{"status", "--check", "--name", "farm"}
	away.run(command...).expect(0, "page", "hello", "passed")

	u.ssh("app", `sudo sh -c 'mv /srv /srv.off; mv "$(command -v drover-hello)" /root/'`)
	failed := away.run(append(command, "--json")...)
	u.ssh("app", "sudo sh -c 'mv /srv.off /srv; mv /root/drover-hello /usr/bin/'")
	failed.expect(1, "farm-app: probe page: HTTP status 404", "farm-app: probe hello: its command exited with status 127")
	var report checkReport
	check.NoError(t, json.Unmarshal([]byte(failed.stdout), &report))
	check.Equal(t, "ready, in the check", report.Machines[0].Ready, false)
	check.Equal(t, "the second result", report.Probes[1].Probe+": "+report.Probes[1].Cause, "page: HTTP status 404")
	check.Equal(t, "the first failure", report.Failures[0].Step, "probe hello")
	check.Equal(t, "ready, on the hypervisor", u.machines()["farm-app"].Ready, true)
	away.run("start", "app", "--name", "farm").expect(0, "farm-app: probes")
}
