//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const powerGuest = `
name: farm
groups:
  app:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 30m
    env: {TOKEN: {env: FARM_TOKEN}}
    packages: [drover-hello]
    files:
      /etc/systemd/system/page.service:
        content: |
          [Service]
          ExecStartPre=/bin/sleep 15
          ExecStart=/usr/bin/python3 -m http.server --directory /srv 8080
          [Install]
          WantedBy=multi-user.target
    run: [systemctl enable --now page.service]
    probes:
      page: {port: 8080, http: "/?token=open-sesame"}
      hello: {command: drover-hello}
      token: {command: 'test ! -e /hang || sleep 600; test "$TOKEN" = open-sesame'}
`

func TestSlowAGuestIsCheckedStoppedAndRestartedWithoutItsFile(t *testing.T) {
	u := newUser(t, powerGuest)
	u.env = append(u.env, "FARM_TOKEN=open-sesame")
	u.must("up")
	testStatusCheck(t, u)
	away := u.elsewhere()

	t.Run("through a jump host", func(t *testing.T) {
		useRemoteClient(t)
		away.in(t).run("status", "--check", "--name", "farm", "--uri", remoteURI).expect(0, "page", "token", "passed")
	})

	u.ssh("app", "sudo touch /hang")
	hung := u.run("status", "--check").expect(1, "probe token: its command did not finish within 20s")
	check.Equal(t, "the check shows the secret", strings.Contains(hung.stdout+hung.stderr, "open-sesame"), false)
	check.Equal(t, "commands left in the guest", u.ssh("app", "sudo rm /hang; pgrep -cx sleep; true"), "0")

	const bootID = "cat /proc/sys/kernel/random/boot_id"
	first := u.ssh("app", bootID)
	away.run("restart", "--name", "farm").expect(0).wantInOrder("farm-app: shut down", "farm-app: wait for cloud-init", "farm-app: probes", "farm-app: ready")
	recordHistories(u, "farm", "restart-guest")
	u.must("status", "--check")
	check.Equal(t, "it is the same boot", u.ssh("app", bootID) == first, false)
	for id, history := range u.histories("farm") {
		check.Equal(t, "the history of "+id+" shows the secret", strings.Contains(string(history), "open-sesame"), false)
	}

	u.must("stop", "app")
	check.Equal(t, "stopped on purpose", u.stoppedOnPurpose(), []string{"farm-app"})
	tool(t, "virsh", "start farm-app-domain; destroy farm-app-domain")
	u.run("status", "--check").expect(1, "`drover stop` did not stop it")
}

func TestSlowPowerOnOpenStack(t *testing.T) {
	u := newTenant(t, lab.Start(t, lab.Fake), plainCloudStack)
	u.createImageAndNetwork()
	u.must("up", "--set", "groups.box.count=2")
	first, second := u.server("s-box-0").ID, u.server("s-box-1").ID

	u.must(forced("restart", "box-0")...)
	check.Equal(t, "what Nova did to the other server", u.Actions(t, second), "create")
	u.must(forced("stop", "box-0")...)
	check.Equal(t, "stopped on purpose", u.stoppedOnPurpose(), []string{"s-box-0"})
	u.must("status", "--check")

	check.NoError(t, servers.Start(t.Context(), u.Nova, first).ExtractErr())
	u.Await(t, "servers", "s-box-0", "ACTIVE")
	check.NoError(t, servers.Stop(t.Context(), u.Nova, first).ExtractErr())
	u.Await(t, "servers", "s-box-0", "SHUTOFF")
	u.run("status", "--check").expect(1, "s-box-0: power: it is stopped")

	u.must(forced("stop")...)
	check.Equal(t, "stopped on purpose", u.stoppedOnPurpose(), []string{"s-box-0", "s-box-1"})
	u.must("start")
	u.run("plan", "--detailed-exitcode", "--set", "groups.box.count=2").expect(0)

	t.Log("a healer starts a server that was stopped, and leaves alone one that was shelved")
	u.must("up", "--set", "groups.box.count=2", "--set", "heal.every=1s", "--set", "heal.after=2s")
	check.NoError(t, servers.Shelve(t.Context(), u.Nova, second).ExtractErr())
	u.Await(t, "servers", "s-box-1", "SHELVED_OFFLOADED")
	check.NoError(t, servers.Stop(t.Context(), u.Nova, first).ExtractErr())
	u.awaitReport(3*time.Minute, "Last repair: start s-box-0, at")
	u.run("status").expect(0, "It succeeded", "s-box-1: left alone: it is shelved")
	check.Equal(t, "the servers", []string{u.server("s-box-0").Status, u.server("s-box-1").Status}, []string{"ACTIVE", "SHELVED_OFFLOADED"})
}

func TestSlowAStackOfTheReleaseStartsWithAndWithoutItsFile(t *testing.T) {
	u := newUser(t, blankTiers)
	u.released("up").expect(0)
	u.released(cutPower("stop")...).expect(0)
	u.released("engine", "stop").expect(0)
	inventory, away := u.read("tiers.inventory.ini"), u.elsewhere()

	away.run("start", "--name", "tiers").expect(0, "no probe is run").wantInOrder("tiers-db: ready", "tiers-web-0: power on")
	away.run("status", "--check", "--name", "tiers").expect(1, "does not have its probes", "`drover up")
	u.run("status", "--check", "--set", "groups.db.probes.sql.port=5432").expect(1, "tiers-db: probe sql: ")
	u.write("tiers.inventory.ini", "")
	u.run(cutPower("restart", "db", "--set", "groups.db.settle=1s", "--set", "groups.db.memory=96MiB")...).expect(0, "tiers-db: settle")
	check.Equal(t, "the inventory", u.read("tiers.inventory.ini"), inventory)
	u.run("plan", "--detailed-exitcode").expect(0)
}
