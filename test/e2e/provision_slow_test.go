//go:build lab && slow

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const guestWithATypo = `name: one
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 768MiB
    timeout: 30m
    run:
      - echo first >>/var/log/order
      - echo second >>/var/log/order
      - ecoh third >>/var/log/order
`

// TestSlowProvisioningInPlace changes one guest again and again. Each step depends on the steps before it.
func TestSlowProvisioningInPlace(t *testing.T) {
	u := newUser(t, guestWithATypo)
	var was string
	step := func(name string, test func(*testing.T, *user)) {
		if !t.Run(name, func(t *testing.T) { test(t, u.in(t)) }) {
			t.FailNow()
		}
	}
	addCommands := func(u *user, commands ...string) {
		u.ssh("box", "sudo rm /var/log/order")
		u.write("stack.yaml", u.read("stack.yaml")+"      - "+strings.Join(commands, "\n      - ")+"\n")
	}
	step("a mended command goes on from where it failed", func(t *testing.T, u *user) {
		t.Log(u.run("up").expect(1, "one-box: run[2]: the command at stack.yaml:10 exited with status 127: ecoh third", "ecoh: not found"))
		was = u.identity("one-box")
		u.edit("ecoh", "echo")
		t.Log(u.run("up", "--verbose").expect(0, "run[2] (stack.yaml:10)"))
		wantOrder(u, "first", "second", "third")
		check.Equal(t, "the UUID and the boot ID", u.identity("one-box"), was)
	})
	step("kills of the engine neither repeat nor skip a command", func(t *testing.T, u *user) {
		var commands, want []string
		for i := range 24 {
			commands, want = append(commands, fmt.Sprintf("echo %d >>/var/log/order; sleep %d", i, i%3)), append(want, fmt.Sprint(i))
		}
		addCommands(u, commands...)
		random, kills := rand.New(rand.NewPCG(1, 1)), 0
		up := u.start("up", "--allow", "run")
		for up.await("one-box: run[3]"); up.running() && kills < 30; kills++ {
			time.Sleep(time.Duration((5 + 7*random.Float64()) * float64(time.Second)))
			if killEngine(u); kills%3 == 2 { // The next command must join the run, or start a new one.
				up.kill()
				up = u.start("up", "--allow", "run")
			}
		}
		up.wait()
		u.run("up", "--allow", "run").expect(0)
		t.Logf("the engine was killed %d times", kills)
		check.Equal(t, "there were at least 5 kills", kills >= 5, true)
		wantOrder(u, want...)
	})
	step("a command that hangs is ended once it is mended", func(_ *testing.T, u *user) {
		addCommands(u, "echo hangs >>/var/log/order; sleep 9999")
		u.run("up", "--allow", "run", "--set", "groups.box.timeout=20s").expect(1, "run[27]: not done after 20s: it is still running")
		u.edit("echo hangs >>/var/log/order; sleep 9999", "pgrep -x sleep >>/var/log/order || echo mended >>/var/log/order")
		u.must("up", "--allow", "run")
		wantOrder(u, "hangs", "mended")
	})
	step("a command that is changed back after a failure runs again", func(_ *testing.T, u *user) {
		addCommands(u, "echo v1 >>/var/log/order")
		u.must("up", "--allow", "run")
		u.edit("echo v1 >>/var/log/order", "echo v2 >>/var/log/order; false")
		u.run("up", "--allow", "run").expect(1)
		u.edit("echo v2 >>/var/log/order; false", "echo v1 >>/var/log/order")
		u.must("up", "--allow", "run")
		wantOrder(u, "v1", "v2", "v1")
	})
	step("a folder of 1 GiB arrives intact, and only once", testALargeFolder)
	step("a role, a package, a variable and a password are added", func(t *testing.T, u *user) {
		u.edit("    run:\n", `    packages: [drover-hello]
    env: {A: b}
    password: correct-horse
    roles: {haproxy: {listeners: {ssh: {port: 2222, backend_port: 22, backends: [box]}}}}
    probes: {balancer: {port: 2222}}
    run:
`)
		t.Log(u.run("up").expect(0, "env; password; packages: drover-hello; roles.haproxy"))
		check.Equal(t, "the guest", u.ssh("box", "drover-hello; sudo grep ^A= /etc/drover/env"), "hello from drover-hello\nA=b")
		check.Equal(t, "the password is set", u.hasPassword("box"), true)
		check.Equal(t, "it logs in by SSH", logsInByPassword(t, u.machines()["one-box"].Address, "drover"), false)
		u.must("up", "--set", "groups.box.ssh_password=true")
		check.Equal(t, "with ssh_password", logsInByPassword(t, u.machines()["one-box"].Address, "drover"), true)
		u.edit("    password: correct-horse\n", "")
		u.must("up")
		check.Equal(t, "the removed password is set", u.hasPassword("box"), false)
		check.Equal(t, "the UUID and the boot ID", u.identity("one-box"), was)
	})
	step("a restored snapshot gets the later changes again", func(_ *testing.T, u *user) {
		addCommands(u, "echo later >>/var/log/order")
		u.must("snapshot", "save")
		for range 2 {
			u.run("up", "--allow", "run").expect(0, "run[29]")
			wantOrder(u, "later")
			u.must("snapshot", "restore", "--yes")
		}
		u.must("snapshot", "delete", "--yes")
		u.must("up", "--allow", "run")
	})
	step("a command may reboot the guest", func(t *testing.T, u *user) {
		addCommands(u, "reboot", "cat /proc/sys/kernel/random/boot_id >/var/log/order")
		t.Log(u.run("up", "--allow", "run").expect(0))
		now := u.identity("one-box")
		check.Equal(t, "it has rebooted", now != was, true)
		wantOrder(u, strings.Fields(now)[1])
	})
}

func testALargeFolder(t *testing.T, u *user) {
	dir, random := filepath.Join(u.dir, "build"), rand.NewChaCha8([32]byte{})
	for i := range 504 {
		path, size := filepath.Join(dir, fmt.Sprint(i%10), fmt.Sprint("file ", i)), int64(1000)
		if i < 4 {
			size = 256 << 20
		}
		check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
		file := check.Must(os.OpenFile(path, os.O_CREATE|os.O_WRONLY, []os.FileMode{0o644, 0o755, 0o600}[i%3]))(t)
		check.Must(io.CopyN(file, random, size))(t)
		check.NoError(t, file.Close())
	}
	check.NoError(t, os.Symlink("0/file 0", filepath.Join(dir, "link")))
	const describe = `{ find . -printf '%p %y %m %l\n'; find . -type f -exec cksum {} +; } | LC_ALL=C sort | cksum`
	wantSame := func() {
		check.Equal(t, "the folder", u.ssh("box", "cd /opt/app && "+describe), strings.TrimSpace(tool(t, "sh", "-c", "cd "+dir+" && "+describe)))
	}
	received := func() (bytes int64) {
		check.Must(fmt.Sscan(u.ssh("box", "cat /sys/class/net/e*/statistics/rx_bytes"), &bytes))(t)
		return bytes
	}
	u.edit("    run:\n", "    files: {/opt/app: {file: build/, owner: drover}}\n    run:\n")

	up := u.start("up")
	up.await("MiB of 1.0 GiB")
	up.kill()
	killEngine(u)
	eventually(t, time.Minute, "no half file is left", func() bool { return u.ssh("box", "sudo find /opt/app -name '.drover*' -o -size +1M -size -256M") == "" })
	began := time.Now()
	t.Log(u.run("up").expect(0))
	t.Logf("the folder took %s, and the engine's peak memory is %s", time.Since(began).Round(time.Second),
		tool(t, "awk", "/VmHWM/ { print $2, $3 }", fmt.Sprintf("/proc/%d/status", u.engine().PID)))
	wantSame()

	before := received()
	u.run("up").expect(0, "No changes.")
	u.write("build/5/file 5", "changed")
	check.NoError(t, os.Remove(filepath.Join(dir, "6", "file 6")))
	u.run("up").expect(0, "files: /opt/app")
	t.Logf("two more runs sent %d bytes", received()-before)
	check.Equal(t, "they sent less than 500 kB", received()-before < 500_000, true)
	wantSame()
	u.ssh("box", "rm /opt/app/[0-3]/file\\ [0-3]") // They would make the snapshots slow.
}

// The packages fail while cloud-init holds back the user's scripts, and a command fails while it holds back its end.
func TestSlowAFirstBootThatWaitsSurvivesARestart(t *testing.T) {
	u := newUser(t, `name: gate
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 30m
    packages: [drover-helo]
    cloud_init: [{runcmd: [drover-hello >>/var/log/order]}]
    run: ["echo run >>/var/log/order", "false"]
`)
	u.run("up").expect(1, "gate-box: packages: the step exited with status 100", "drover-helo")
	uuid := u.machines()["gate-box"].UUID
	u.must("stop")
	u.edit("helo", "hello")
	u.run("up").expect(1, "gate-box: run[1]")
	u.must("stop")
	u.edit(`"false"`, `"true"`)
	t.Log(u.run("up").expect(0))
	wantOrder(u, "hello", "from", "drover-hello", "run")
	check.Equal(t, "the machine", u.machines()["gate-box"].UUID, uuid)
}

func TestSlowAMachineOfTheReleaseIsProvisionedAndRepeatsNoCommand(t *testing.T) {
	u := newUser(t, strings.Replace(guestWithATypo, "ecoh", "echo", 1)+"    files: {/etc/motd: {content: old}, /srv/db: {content: \"seed\\0\"}}\n")
	u.released("up").expect(0)
	was := u.identity("one-box")
	u.ssh("box", "echo rows | sudo tee /srv/db")
	u.edit("echo second", "echo changed")
	u.edit("content: old", "content: new")
	u.run("up").expect(1, "--allow run")
	t.Log(u.run("up", "--allow", "run").expect(0))
	wantOrder(u, "first", "second", "third", "changed")
	check.Equal(t, "the changed file, and the one that only the guest has changed", u.ssh("box", "cat /etc/motd /srv/db"), "newrows")
	check.Equal(t, "the UUID and the boot ID", u.identity("one-box"), was)
	u.wantEmptyPlan()
}

func TestSlowAChangedOutputReachesItsUsersAndCommandsTakeTurns(t *testing.T) {
	u := newUser(t, `name: pair
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 30m}
groups:
  server:
    files: {/etc/token: {content: `+secretMarker+`-1}}
    outputs: {token: {command: rev /etc/token | rev}}
  agent:
    count: 2
    env: {TOKEN: {output: server.token}}
    run:
      - echo "$TOKEN" >>/var/log/order
`)
	u.must("up")
	u.edit("-1}}", "-2}}")
	t.Log(u.run("up").expect(0, "settings that use server.token, if its value changes"))
	check.Equal(t, "the variable, and what has run", u.ssh("agent-1", "sudo grep TOKEN /etc/drover/env; cat /var/log/order"),
		"TOKEN="+secretMarker+"-2\n"+secretMarker+"-1")

	u.ssh("server", "echo "+secretMarker+"-3 | sudo tee /etc/token")
	u.write("stack.yaml", u.read("stack.yaml")+"      - touch /tried; echo \"$TOKEN\"; false\n")
	failed := u.run("up", "--yes", "--verbose").expect(1, "pair-agent-0 run[1] | ********", "pair-agent-1: left as it is")
	check.Equal(t, "the second agent has tried", u.run("ssh", "agent-1", "--", "test -e /tried").status == 0, false)
	wantNoSecret(t, "the failure", failed.String()+u.must("plan")+u.must("status"))
	wantNoSecretAtRest(u, "pair")
}
