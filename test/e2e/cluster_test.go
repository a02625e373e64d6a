//go:build lab

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// TestGuestCluster boots two web servers, one of which also runs their balancer, and checks them from `up` to `down`.
// The steps share these guests, and each step depends on the steps before it.
func TestGuestCluster(t *testing.T) {
	before := objects(t)
	u := newUser(t, testdata(t, "cluster.yaml"))
	u.env = append(u.env, "FARM_PASSWORD=correct-horse")

	u.run("plan", "--detailed-exitcode").expect(2, "create", "farm-app")
	up := u.run("up", "--verbose").expect(0, "The run took", "farm-app: reboot", "farm-lb: push configuration", "farm-lb: probes", "Stack farm is ready")
	t.Log(up)
	machines := u.machines()
	balancer := machines["farm-lb"].Address
	recordHistories(u, "farm", "cluster")

	step := func(name string, test func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) { test(t, u.in(t)) })
	}
	step("traffic reaches each server through HAProxy", func(t *testing.T, _ *user) {
		wantServers(t, "http://"+balancer, "farm-app", "farm-lb")
	})
	step("the fixed address is the guest's", func(t *testing.T, u *user) {
		check.Equal(t, "status", machines["farm-app"].Address, "10.99.0.250")
		check.Equal(t, "in the guest", u.ssh("app", "hostname -I | cut -d' ' -f1"), "10.99.0.250")
		check.Equal(t, "output", jsonOf[map[string]string](u, "output", "ip_app")["farm-app"], "10.99.0.250")
	})
	step("a package is installed", func(t *testing.T, u *user) {
		check.Equal(t, "drover-hello", u.ssh("app", "drover-hello"), "hello from drover-hello")
	})
	step("status --check runs the probes now, and start needs no file", testStatusCheck)
	step("only the machine that asks is rebooted, and once", func(_ *testing.T, u *user) {
		wantBoots(u, "app", 2)
		wantBoots(u, "lb", 1)
	})
	step("first-boot inputs add up, and stay text", func(t *testing.T, u *user) {
		check.Equal(t, "files", u.ssh("app", "cat /etc/from-defaults /etc/from-group"), "defaultsgroup")
		check.Equal(t, "commands", u.ssh("app", "cat /var/log/order"), "runcmd\nrun it's $HOME; `id`")
	})
	step("ssh_password decides whether the password logs in by SSH, whatever ssh_pwauth says", func(t *testing.T, u *user) {
		check.Equal(t, "for the console", u.hasPassword("app"), true)
		check.Equal(t, "by default", logsInByPassword(t, machines["farm-app"].Address, "drover"), false)
		check.Equal(t, "with ssh_password", logsInByPassword(t, machines["farm-lb"].Address, "drover"), true)
	})
	step("exit status 2 of cloud-init is a warning", func(t *testing.T, _ *user) {
		up.t = t
		up.expect(0, "warning: farm-lb: cloud-init finished with recoverable errors")
	})
	step("Ansible takes the inventory as it is", func(_ *testing.T, u *user) {
		wantPings(u, "farm.inventory.ini", 2)
	})
	step("ssh, scp and rsync work from ssh-config", testOpenSSHTools)
	step("Drover's flags end at the guest's command", testFlagsEndAtTheCommand)
	step("exec labels each line, and fails if one machine fails", testExec)
	step("cp copies in both directions", testCopy)
	step("forward reaches the guest's loopback", testForward)
	step("the console takes a login", testConsole)
	step("a second up changes nothing", func(t *testing.T, u *user) {
		fingerprint := func() string {
			inventory, err := os.Stat(filepath.Join(u.dir, "farm.inventory.ini"))
			check.NoError(t, err)
			return inventory.ModTime().String() + strings.Join(objects(t), "\n") +
				tool(t, "sh", "-c", "cat /etc/libvirt/qemu/*.xml /etc/libvirt/qemu/networks/*.xml /etc/libvirt/secrets/*; virsh list") +
				u.ssh("lb", "stat -c %y /etc/haproxy/haproxy.cfg; pgrep -n haproxy")
		}
		was := fingerprint()
		u.run("plan", "--detailed-exitcode").expect(0, "No changes.")
		u.run("up").expect(0, "No changes.")
		check.Equal(t, "the hypervisor, the inventory and the balancer", fingerprint(), was)
		wantBoots(u, "app", 2)
	})
	step("a configuration that HAProxy refuses leaves the old one serving", func(t *testing.T, u *user) {
		u.run("up", "--set", "groups.lb.roles.haproxy.extra=no-such-keyword").
			expect(1, "farm-lb: push configuration: haproxy refused its new configuration", "no-such-keyword")
		wantServers(t, "http://"+balancer, "farm-app", "farm-lb")
		check.Equal(t, "ready", u.machines()["farm-lb"].Ready, false)
	})
	step("a changed configuration is pushed to the same machine", func(t *testing.T, u *user) {
		u.run("up", "--set", "groups.lb.roles.haproxy.listeners.web.backends=[app]").expect(0)
		wantServers(t, "http://"+balancer, "farm-app")
		check.Equal(t, "the machines", u.machines(), machines)
	})
	step("a file, a key, an output and a mended command reach the same machine", testProvisioningInPlace)
	step("a report has every log and no secret", testReport)
	step("Drover's own folder is not needed", func(t *testing.T, u *user) {
		u.must("up")
		u.must("engine", "stop")
		check.NoError(t, os.RemoveAll(u.home))
		check.Equal(t, "the machines", u.machines(), machines)
		u.run("plan", "--detailed-exitcode").expect(0)
		u.run("ssh", "farm-lb", "--", "exit 7").expect(7)
		u.run("logs", "lb").expect(0, "Cloud-init")
		check.Equal(t, "inventory", u.must("inventory"), u.read("farm.inventory.ini"))
	})
	step("down leaves nothing", func(t *testing.T, u *user) {
		u.run("down").expect(1, "--yes")
		u.must("down", "--yes")
		recordHistories(u, "farm", "cluster-down")
		wantObjects(t, before)
		check.Equal(t, "the inventory exists", u.exists("farm.inventory.ini"), false)
		check.Equal(t, "the saved output exists", u.exists("saved"), false)
	})
}

// wantBoots checks how often a machine has booted. Its bootcmd must append the boot ID to /var/log/boots.
func wantBoots(u *user, name string, want int) {
	u.t.Helper()
	boots := strings.Fields(u.ssh(name, "sort -u /var/log/boots"))
	check.Equal(u.t, name+"'s boots", len(boots), want)
	if now := u.ssh(name, "cat /proc/sys/kernel/random/boot_id"); !slices.Contains(boots, now) {
		u.t.Errorf("the current boot %s is not among %v", now, boots)
	}
}

func wantPings(u *user, inventory string, want int) {
	u.t.Helper()
	cmd := u.command("ansible", "all", "-i", inventory, "-m", "ping")
	cmd.Env = append(cmd.Env, "LC_ALL=C.UTF-8")
	pings := launch(u.t, cmd).wait().expect(0)
	check.Equal(u.t, "pongs", strings.Count(pings.stdout, `"ping": "pong"`), want)
}

// wantServers waits until a balancer sends requests to exactly these servers.
func wantServers(t *testing.T, url string, want ...string) {
	t.Helper()
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	eventually(t, time.Minute, "answers from "+strings.Join(want, " and "), func() bool {
		var got []string
		for range 4 {
			response, err := client.Get(url)
			if err != nil {
				return false
			}
			page, _ := io.ReadAll(response.Body)
			response.Body.Close()
			got = append(got, strings.TrimSpace(string(page)))
		}
		slices.Sort(got)
		return slices.Equal(slices.Compact(got), want)
	})
}
