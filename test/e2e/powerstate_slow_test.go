//go:build lab && slow

package e2e

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const rebootsItself = `
name: again
groups:
  box:
    image: $LAB_IMAGES/%s
    memory: 768MiB
    timeout: 30m
    run: ["echo run >>/var/log/order"]
    cloud_init:
      - bootcmd: ["cat /proc/sys/kernel/random/boot_id >>/var/log/boots"]
      - %s
`

// These images have cloud-init 22.4, and 25.1. Since 24.3, one process runs all its stages.
const oldCloudInit, newCloudInit = "cloud.qcow2", "debian13/netplan.qcow2"

func wantOrder(u *user, want ...string) {
	u.t.Helper()
	check.Equal(u.t, "what ran", strings.Fields(u.ssh("box", "cat /var/log/order")), want)
}

func TestSlowRebootsDuringFirstBoot(t *testing.T) {
	const config = `bootcmd:
          - test -e /var/log/order || { echo bootcmd >/var/log/order; reboot; sleep 600; }
          - touch /run/reboot-required
        packages: [haproxy]
        package_reboot_if_required: true
        runcmd: ["echo runcmd >>/var/log/order", reboot]`
	for _, image := range []string{oldCloudInit, newCloudInit} {
		t.Run(path.Base(image), func(t *testing.T) {
			u := newUser(t, fmt.Sprintf(rebootsItself, image, config))
			t.Log(u.run("up").expect(0))
			wantBoots(u, "box", 4)
			wantOrder(u, "bootcmd", "runcmd", "run")
		})
	}
}

func TestSlowPowerStateReboot(t *testing.T) {
	const config = `power_state: {mode: reboot, condition: "sleep 10; echo condition >>/var/log/order", delay: `
	t.Run("after a delay, with an engine that is killed", func(t *testing.T) {
		u := newUser(t, fmt.Sprintf(rebootsItself, oldCloudInit, config+"1}"))
		up := u.start("up")
		up.await("the guest will reboot in 1 min")
		killEngine(u) // the retry finds a guest that refuses logins until it has rebooted
		t.Log(up.wait().expect(0))
		wantBoots(u, "box", 2)
		wantOrder(u, "run", "condition")
	})
	t.Run("at once", func(t *testing.T) {
		u := newUser(t, fmt.Sprintf(rebootsItself, newCloudInit, config+"now}"))
		t.Log(u.run("up").expect(0))
		wantBoots(u, "box", 2)
		wantOrder(u, "run", "condition")
		t.Run("failed logins and probes do not trip sshd's penalties", func(t *testing.T) { wantNoPenalty(u.in(t)) })
	})
}

// wantNoPenalty needs a ready guest with OpenSSH 9.8 or later.
func wantNoPenalty(u *user) {
	u.ssh("box", `mv .ssh/authorized_keys keys && sudo systemd-run sh -c "sleep 45; mv $HOME/keys $HOME/.ssh/authorized_keys"`)
	u.run("up").expect(0, "SSH login failed")
	u.run("up", "--set", "groups.box.timeout=20s", "--set", "groups.box.probes={a: {port: 22}, b: {port: 1}}").expect(1, "probe b")
	log := u.ssh("box", "sudo journalctl --boot --unit ssh --output cat")
	if !strings.Contains(log, "Connection closed by authenticating user") || strings.Contains(log, "activating") || strings.Contains(log, "drop connection") {
		u.t.Errorf("sshd's log must have failed logins, and no penalty:\n%s", log)
	}
}

func TestSlowARebootDoesNotHideAFailedFirstBoot(t *testing.T) {
	u := newUser(t, `
name: hidden
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    cloud_init:
      - bootcmd: ["test -e /var/log/once || { touch /var/log/once; exit 3; }"]
        runcmd: [reboot]
`)
	// Nobody watches the first boot, so only the guest's disk can tell of the failure.
	u.must("up", "--set", "groups.box.wait=started")
	eventually(t, 10*time.Minute, "the second boot ends", func() bool {
		time.Sleep(5 * time.Second)
		return u.run("ssh", "box", "--", "test -e /var/lib/drover/done -a -e /run/cloud-init/result.json").status == 0
	})
	check.Equal(t, "what cloud-init remembers", u.ssh("box", "grep -c bootcmd /run/cloud-init/status.json || true"), "0")
	u.run("up").expect(1, "cloud-init failed in module bootcmd")
}

func TestSlowAGuestThatTurnsItselfOff(t *testing.T) {
	u := newUser(t, `
name: "off"
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    cloud_init:
      - power_state: {mode: poweroff}
        write_files:
          - path: /var/lib/cloud/scripts/per-boot/schedule
            permissions: "0755"
            content: |
              #!/bin/sh
              echo >>/var/log/boots
              case $(wc -l </var/log/boots) in 2) shutdown -P +10 ;; 3) shutdown -r +60 ;; esac
`)
	t.Log(u.run("up").expect(1, "the guest has powered off", "`power_state`"))
	t.Log(u.run("up").expect(1, "the guest will power off in"))
	u.run("ssh", "box", "--", "sudo shutdown -c && sudo shutdown -H now") // the shutdown may cut the connection
	t.Log(u.run("up").expect(1, "the guest has halted", "`drover replace off-box`"))
	u.must("stop", "--force", "--timeout", "0")
	t.Log(u.run("up").expect(0, "warning: off-box: the guest will reboot in "))
}
