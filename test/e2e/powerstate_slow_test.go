//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// rebootsFourTimes reboots in bootcmd, after its packages, in runcmd, and for its power_state.
const rebootsFourTimes = `
name: again
groups:
  box:
    image: $LAB_IMAGES/$IMAGE
    memory: 768MiB
    timeout: 30m
    run: ["echo run >>/var/log/order"]
    cloud_init:
      - bootcmd:
          - cat /proc/sys/kernel/random/boot_id >>/var/log/boots
          - test -e /var/log/order || { echo bootcmd >/var/log/order; reboot; sleep 600; }
          - touch /run/reboot-required
        packages: [haproxy]
        package_reboot_if_required: true
        runcmd: ["echo runcmd >>/var/log/order", reboot]
        power_state: {mode: reboot, delay: $DELAY, condition: "sleep 5; echo condition >>/var/log/order"}
`

func upWithReboots(t *testing.T, image, delay string) *user {
	t.Helper()
	u := newUser(t, strings.NewReplacer("$IMAGE", image, "$DELAY", delay).Replace(rebootsFourTimes))
	up := u.start("up")
	for up.await("again-box: wait for cloud-init"); up.running() && !strings.Contains(up.stderr.String(), "will reboot"); {
		time.Sleep(time.Second)
	}
	if up.running() { // The retry finds a guest that refuses logins until it has rebooted.
		killEngine(u)
	}
	eventually(t, 30*time.Minute, "the run ends", func() bool { return !up.running() })
	t.Log(up.wait().expect(0))
	wantBoots(u, "box", 5)
	check.Equal(t, "what ran", strings.Fields(u.ssh("box", "cat /var/log/order")), []string{"bootcmd", "runcmd", "run", "condition"})
	return u
}

func TestSlowAGuestThatRebootsItself(t *testing.T) {
	t.Run("cloud-init 22.4", func(t *testing.T) { upWithReboots(t, "cloud.qcow2", "1") })
	t.Run("cloud-init 25.1", func(t *testing.T) {
		u := upWithReboots(t, "debian13/netplan.qcow2", "now")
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
