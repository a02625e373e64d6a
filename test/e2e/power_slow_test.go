//go:build lab && slow

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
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
