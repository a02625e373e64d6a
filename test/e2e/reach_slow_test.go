//go:build lab && slow

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const farGuest = `
name: far
libvirt: {uri: "` + remoteURI + `"}
groups:
  app:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 30m
    password: correct-horse
    files:
      /srv/index.html: {content: private}
      /etc/systemd/system/page.service:
        content: |
          [Service]
          ExecStart=/usr/bin/python3 -m http.server --bind 127.0.0.1 --directory /srv 8080
          [Install]
          WantedBy=multi-user.target
    run: [systemctl enable --now page.service]
`

func TestSlowReachingAGuestBehindARemoteHypervisor(t *testing.T) {
	useRemoteClient(t)
	u := newUser(t, farGuest)
	u.must("up")
	guest := u.machines()["far-app"]
	launch(t, u.command("socat", "/dev/null", "TCP:"+guest.Address+":22")).wait().expect(1, "Network is unreachable")

	step := func(name string, test func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) { test(t, u.in(t)) })
	}
	step("ssh, scp and rsync", testOpenSSHTools)
	step("exec", testExec)
	step("cp", testCopy)
	step("forward", testForward)
	step("the console repairs a broken network", func(t *testing.T, u *user) {
		const blockHypervisor = "sudo ip route %s blackhole $(ip route | awk '/^default/ {print $3}')/32; echo route-$?\r"
		console, keyboard := logInOnConsole(t, u)
		press(t, keyboard, fmt.Sprintf(blockHypervisor, "add"))
		console.await("route-0")
		u.run("exec", "app", "--", "true").expect(1, "no answer on SSH", "`drover console far-app`")
		press(t, keyboard, fmt.Sprintf(blockHypervisor, "delete"))
		eventually(t, time.Minute, "a login", func() bool { return u.run("exec", "app", "--", "true").status == 0 })
		press(t, keyboard, "\x1d")
		console.wait().expect(0)
	})

	u.write("ssh.conf", u.must("ssh-config"))
	forward, url := forwardTo(u, "app", "8080")
	for i, outage := range []struct {
		name  string
		cause func(*user)
	}{
		{"a reboot", func(u *user) { u.run("ssh", "app", "sudo", "reboot") }}, // the reboot may cut the connection
		{"a reset", func(u *user) { u.ssh("app", "sync"); tool(u.t, "virsh", "reset", guest.Domain) }},
		{"a replacement", func(u *user) { u.must("replace", "app", "--yes") }},
	} {
		step("forward and a saved ssh-config outlive "+outage.name, func(t *testing.T, u *user) {
			outage.cause(u)
			eventually(t, 10*time.Minute, "a new login", func() bool { return strings.Count(forward.stderr.String(), "Connected to far-app again") > i })
			eventually(t, 3*time.Minute, "the page", func() bool { return u.serves(url, "private") })
			check.Equal(t, "ssh", u.shell("ssh -F ssh.conf far-app hostname"), "far-app\n")
		})
	}
	u.must("down", "--yes")
	t.Log(forward.waitFor(2*time.Minute).expect(1, "far-app has been removed"))
}
