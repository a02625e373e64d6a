//go:build lab && slow

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// In stockHealed, both the file and the alphabet have the groups in the wrong order.
const stockHealed = `
name: kept
heal: {every: 20s, after: 20s}
defaults: {image: $LAB_HTTP/blank.qcow2, guest: none, memory: 64MiB}
groups:
  app: {count: 2, after: [db]}
  db: {settle: 20s}
`

const stockBrief = `
name: brief
ttl: 4m
groups:
  box: {image: $LAB_HTTP/blank.qcow2, guest: none, memory: 64MiB}
`

// TestStockReboot runs on the same hypervisor as TestStockHost, or alone. The engine runs on the hypervisor.
func TestStockReboot(t *testing.T) {
	if os.Getenv("LAB_STOCK") == "" {
		t.Fatal("this test needs the stock hypervisor: use `make test-stock`")
	}
	const warning = "Run `drover engine enable`"
	h := stockHost{t}
	h.prepareForReboot()
	h.member(os.ExpandEnv("cat >stack.yaml <<END" + stockHealed + "END\ncat >brief.yaml <<END" + stockBrief + "END")).expect(0)

	t.Log(h.member("drover up").expect(0, warning, "Stack kept is ready"))
	h.member("drover engine enable; drover engine enable").expect(0, "The engine starts with the computer")
	if r := h.member("drover up").expect(0); strings.Contains(r.stderr, warning) {
		t.Errorf("up still warns: %s", r)
	}
	h.killEngine() // A command has started this one.
	h.member("drover stop app-1 --force --timeout=0; drover up -f brief.yaml").expect(0)

	// Nobody but root logs in until the stack is back.
	booted := h.reboot()
	const back = "kept-app-domain-0 kept-db-domain"
	h.await("the ttl removes its stack, and the other is back", "test \"$(virsh -q list --name | sort | xargs)\" = '"+back+"'; "+
		"test $(virsh -q list --all --name | grep -c brief) = 0")
	check.Equal(t, "the network", h.root("virsh -q net-list --name | grep kept"), "kept-network")
	db, app := h.startOf("kept-db-domain"), h.startOf("kept-app-domain-0")
	t.Logf("after the boot, db started at %s and app at %s", db.Sub(booted), app.Sub(booted))
	check.Equal(t, "app has waited for db to settle", app.Sub(db) >= 20*time.Second, true)
	h.wantConfinedUnderKVM("kept-app-domain-0")

	h.killEngine() // The unit has started this one.
	h.root("virsh destroy kept-app-domain-0")
	h.await("the new engine heals", "virsh domstate kept-app-domain-0 | grep running")
	check.Equal(t, "the machine that was stopped on purpose", h.root("virsh domstate kept-app-domain-1"), "shut off")

	t.Log(h.member("drover status").expect(0, "stopped on purpose"))

	type status struct {
		Ready         bool
		OpenWorkflows int `json:"open_workflows"`
		Autostart     struct{ Enabled bool }
	}
	check.Equal(t, "the engine starts with the computer", stockJSON[status](h, "engine status").Autostart.Enabled, true)
	h.member("drover engine disable; drover engine disable").expect(0, "no longer starts", "nothing to remove")
	after := stockJSON[status](h, "engine status")
	check.Equal(t, "the healer still has an engine", after.Ready && after.OpenWorkflows > 0, true)
	check.Equal(t, "the engine starts with the computer", after.Autostart.Enabled, false)
	check.Equal(t, "what is left of the unit", h.root("find /home/member/.config -name 'drover*'; pgrep -af 'engine [s]upervise' || true"), "")
	h.member("drover down --yes").expect(0, "Stack kept is gone")
	h.wantNothingLeft()

	type run struct {
		Command string
		Ended   time.Time
	}
	runs := stockJSON[[]run](h, "history --name brief")
	check.Equal(t, "the ttl ran out after the boot", slices.ContainsFunc(runs, func(r run) bool { return r.Command == "down" && r.Ended.After(booted) }), true)
}

func (h stockHost) prepareForReboot() {
	t := h.t
	if hasSELinux() && h.root("grep -c '^namespaces' /etc/libvirt/qemu.conf || true") == "0" {
		testStockNamespaces(t)
	}
	h.copy("/root", "../../dist/drover_*_amd64.deb")
	// wantNothingLeft reads the two folders.
	// At a reboot, libvirt waits five minutes for each guest that does not shut down. TestStockHost leaves a worker enabled.
	h.root(`mkdir -p /vms /var/lib/libvirt/swtpm; dpkg --install drover_*.deb
		echo SHUTDOWN_TIMEOUT=1 >>/etc/default/libvirt-guests
		systemctl disable drover-worker@member`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.run("root", "virsh list --all; journalctl --boot --lines 40 _UID=1000; tail -n 40 ~member/.local/state/drover/engine/engine.log"))
			t.Log(h.member("drover status; drover history"))
		}
		h.member("drover engine disable; drover engine stop; loginctl disable-linger; rm stack.yaml brief.yaml")
	})
}

// await runs a script as root until it succeeds. It pauses between tries, since the hypervisor has one slow CPU.
func (h stockHost) await(what, script string) {
	h.t.Helper()
	eventually(h.t, 20*time.Minute, what, func() bool {
		time.Sleep(10 * time.Second)
		return h.run("root", script).status == 0
	})
}

// reboot returns the time at which the new kernel started.
func (h stockHost) reboot() time.Time {
	h.t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	old := h.root(bootID)
	h.run("root", "systemctl reboot") // The connection may end first.
	h.await("the hypervisor boots", "test $("+bootID+") != "+old)
	return h.timeFrom("sed -n 's/^btime //p' /proc/stat")
}

func (h stockHost) startOf(domain string) time.Time {
	h.t.Helper()
	return h.timeFrom("stat --format %Y /run/libvirt/qemu/" + domain + ".pid")
}

func (h stockHost) timeFrom(script string) time.Time {
	h.t.Helper()
	return time.Unix(check.Must(strconv.ParseInt(h.root(script), 10, 64))(h.t), 0)
}

// killEngine kills the member's engine, and waits until the unit has started another.
func (h stockHost) killEngine() {
	h.t.Helper()
	const find = "pgrep --uid member --full --exact '/usr/bin/drover engine serve'"
	h.root("kill -KILL $(" + find + ")")
	h.await("the engine comes back", "pid=$("+find+"); grep drover-engine- /proc/$pid/cgroup; "+
		`grep "engine ready.* pid=$pid " ~member/.local/state/drover/engine/engine.log`)
}

func stockJSON[T any](h stockHost, command string) (value T) {
	h.t.Helper()
	check.NoError(h.t, json.Unmarshal([]byte(h.member("drover "+command+" --json").expect(0).stdout), &value))
	return value
}
