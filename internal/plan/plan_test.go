package plan_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

type settings = stack.Settings

func newRunner(t testing.TB) (pt.Runner, *memory.Provider) {
	p := memory.New()
	return pt.NewRunner(t, p.Parts()), p
}

func box(edits ...pt.Edit) *stack.Stack { return pt.Stack("s", pt.One("box", edits...)) }

func ip(text string) netip.Addr { return netip.MustParseAddr(text) }

func withCIDR(s *stack.Stack, cidr string) *stack.Stack {
	s.Network.CIDR = netip.MustParsePrefix(cidr)
	return s
}

func refuses(runner pt.Runner, source *stack.Stack, text string) {
	runner.T.Helper()
	_, err := runner.TryPlan(source)
	check.Permanent(runner.T, err, text)
}

// summary gives a plan's changes to machines, each with its cost and its reasons.
func summary(job pt.Job) string {
	var lines []string
	for _, c := range job.Changes {
		if c.Kind == plan.Machine {
			lines = append(lines, fmt.Sprintf("%s (%s): %s", c.Action, c.Cost, strings.Join(c.Reasons, "; ")))
		}
	}
	return strings.Join(lines, "\n")
}

func balancer(groups ...string) pt.Edit {
	return func(s *settings) {
		s.Roles.HAProxy = &stack.HAProxy{
			Listeners: map[string]stack.Listener{"api": {Port: 443, Backends: groups}},
			Stats:     &stack.Stats{Password: stack.NewSecret("stats password")},
		}
	}
}

// everything sets every kind of first-boot input.
func everything(s *settings) {
	s.Password, s.Packages, s.Run = stack.NewSecret("planted password"), []string{"jq"}, []stack.Command{{Text: "true"}}
	s.CloudInit, s.NetworkConfig = []stack.Document{{Text: "#cloud-config"}}, stack.Document{Text: "version: 2"}
	s.Env = map[string]stack.Secret{"TOKEN": stack.NewSecret("planted token")}
	s.Files = map[string]stack.File{"/etc/key": {Content: stack.NewSecret("planted file")}}
	s.Roles.SUSE, s.XML = &stack.SUSE{RegistrationCode: stack.NewSecret("planted code")}, "<title>x</title>"
	s.CDROM = stack.Image{Source: "https://user:planted@images.example/tools.iso"}
}

func TestCreate(t *testing.T) {
	runner, _ := newRunner(t)
	job := runner.Plan(pt.Stack("s", pt.Many("web", 2), pt.One("lb", everything)))
	runner.WantChanges(job, "create s-network", "create s-base-0", "create s-base-1", "create s-web-0", "create s-web-1", "create s-lb")
	check.Equal(t, "changes that need consent", len(job.Unconsented(nil)), 0)
	check.Equal(t, "uploads", len(job.Uploads), 2)
	runner.WantObjects()

	var got []string
	for _, m := range job.Record.Machines[1:] {
		got = append(got, fmt.Sprintln(m.Domain, m.Root, m.Seed, m.NICs[0].Address, m.NICs[0].MAC))
	}
	check.Equal(t, "machines", got, []string{
		"s-web-domain-1 s-web-volume-1 s-web-cloudinit-disk-1 10.213.0.3 52:54:0a:d5:00:03\n",
		"s-lb-domain s-lb-volume s-lb-cloudinit-disk 10.213.0.4 52:54:0a:d5:00:04\n",
	})
	shown, err := json.Marshal(job.Plan)
	runner.Must(err)
	if text := string(shown) + record.Encode(job.Record); strings.Contains(text, "planted") {
		t.Errorf("a secret shows in %s", text)
	}
}

func TestAnotherUsersPlanHasNoChanges(t *testing.T) {
	runner, _ := newRunner(t)
	source := func(home, key string) *stack.Stack {
		s := pt.Stack("s", pt.Many("web", 2, everything, func(s *settings) {
			s.OnChange, s.Image = stack.Replace, stack.Image{Source: home + "/os.qcow2", Written: "os.qcow2"}
		}), pt.One("lb", balancer("web")))
		s.OwnKeys = []string{key}
		return s
	}
	first, second := runner.Up(source("/home/a", "ssh-ed25519 A")), runner.Plan(source("/home/b", "ssh-ed25519 B"))
	runner.WantChanges(second)
	check.Equal(t, "stale machines", second.Stale, []plan.Stale{})
	check.Equal(t, "the record", second.Record, first.Record)
	check.Equal(t, "a plain machine is idle", second.Tasks[0].Idle(), true)
}

func TestFirstBootInputIsStaleOrReplaced(t *testing.T) {
	for key, edit := range map[string]pt.Edit{
		"image":           func(s *settings) { s.Image = pt.Image("other.img") },
		"cdrom":           func(s *settings) { s.CDROM = stack.Image{} },
		"boot":            func(s *settings) { s.Boot = []stack.BootDevice{stack.BootNetwork} },
		"firmware":        func(s *settings) { s.Firmware = stack.UEFI },
		"tpm":             func(s *settings) { s.TPM = true },
		"xml":             func(s *settings) { s.XML = "<title>y</title>" },
		"guest":           func(s *settings) { s.Guest = stack.Ignition },
		"addressing":      func(s *settings) { s.Addressing = stack.Static },
		"user":            func(s *settings) { s.User = "ops" },
		"password":        func(s *settings) { s.Password = stack.NewSecret("new") },
		"ssh_password":    func(s *settings) { s.SSHPassword = true },
		"authorized_keys": func(s *settings) { s.AuthorizedKeys = []string{"key"} },
		"packages":        func(s *settings) { s.Packages = nil },
		"cloud_init":      func(s *settings) { s.CloudInit[0].Text += "\n" },
		"network_config":  func(s *settings) { s.NetworkConfig.Text = "version: 1" },
		"ignition":        func(s *settings) { s.Ignition.Text = "{}" },
		"env":             func(s *settings) { s.Env["TOKEN"] = stack.NewSecret("new") },
		"files":           func(s *settings) { s.Files["/etc/key"] = stack.File{Content: stack.NewSecret("new")} },
		"run":             func(s *settings) { s.Run = []stack.Command{{Text: "false"}} },
		"roles.suse":      func(s *settings) { s.Roles.SUSE.RegistrationCode = stack.NewSecret("new") },
		"roles.chrony":    func(s *settings) { s.Roles.Chrony = &stack.Chrony{} },
	} {
		t.Run(key, func(t *testing.T) {
			runner, _ := newRunner(t)
			old := runner.Up(box(everything))
			kept := runner.Plan(box(everything, edit))
			runner.WantChanges(kept)
			check.Equal(t, "stale machines", kept.Stale, []plan.Stale{{Machine: "s-box", Keys: []string{key}, Accepted: true}})
			check.Equal(t, "the record", kept.Record, old.Record)

			replaced := runner.Up(box(everything, edit, func(s *settings) { s.OnChange = stack.Replace }))
			check.Equal(t, "the plan", summary(replaced), "replace (data): "+key+" changed")
			check.Equal(t, "the interfaces", replaced.Machine(0).NICs, old.Machine(0).NICs)
			check.Equal(t, "the old machine", runner.State(old.Machine(0)).Power, provider.Absent)
			check.Equal(t, "stale machines afterwards", runner.Plan(box(everything, edit)).Stale, []plan.Stale{})
		})
	}
}

func TestChangesToAReadyMachine(t *testing.T) {
	for want, edit := range map[string]pt.Edit{
		"": func(s *settings) { s.Reboot, s.Timeout, s.Vars = true, time.Hour, stack.Vars{"a": []byte("1")} },

		"update (live): autostart: false -> true":                     func(s *settings) { s.Autostart = true },
		"restart (restart): cpus: 1 -> 2; memory: 32MiB -> 2GiB":      func(s *settings) { s.CPUs, s.Memory = 2, 2<<30 },
		"restart (restart): disk: 10GiB -> 20GiB":                     func(s *settings) { s.Disk = 20 << 30 },
		"replace (data): mac: 52:54:0a:d5:00:02 -> 02:00:00:00:00:01": func(s *settings) { s.MAC = "02:00:00:00:00:01" },
		"replace (data): address: 10.213.0.2 -> 10.213.0.9":           func(s *settings) { s.AddressOffset = 9 },
		"update (live): disks.d: none -> 1GiB":                        func(s *settings) { s.Disks = map[string]stack.Disk{"d": {Size: 1 << 30}} },
		"update (live): interface 1: added on networks.wire":          func(s *settings) { s.NICs = []stack.NIC{{Network: "wire"}} },
	} {
		runner, _ := newRunner(t)
		runner.Up(box())
		source := box(edit)
		source.Networks = map[string]stack.Network{"wire": {}}
		job := runner.Plan(source)
		check.Equal(t, "the plan", summary(job), want)
		check.Equal(t, want+": stop", job.Tasks[0].Stop, strings.HasPrefix(want, "restart"))
		check.Equal(t, want+": reboot", job.Tasks[0].Reboot, false)
	}
}

func TestADiskNeverShrinks(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box(func(s *settings) { s.Disk = 20 << 30 }))
	runner.WantChanges(runner.Plan(box()))
	refuses(runner, box(func(s *settings) { s.Disk = 15 << 30 }), "s-box: disk is 15GiB, and its disk of 20GiB cannot shrink")
}

func TestAnExtraDiskNeverShrinksAndGoesOnlyWithItsMachine(t *testing.T) {
	runner, _ := newRunner(t)
	data := func(size stack.Size) pt.Edit {
		return func(s *settings) { s.Disks = map[string]stack.Disk{"data": {Size: size, Bus: stack.Virtio}} }
	}
	replace := func(s *settings) { s.OnChange, s.User = stack.Replace, "ops" }
	runner.Up(box(data(2 << 30)))
	refuses(runner, box(data(1<<30)), "s-box: disks.data is 1GiB, and its disk of 2GiB cannot shrink")
	refuses(runner, box(data(1<<30), replace), "cannot shrink")
	check.Equal(t, "stale machines", runner.Plan(box()).Stale, []plan.Stale{{Machine: "s-box", Keys: []string{"disks.data"}, Accepted: true}})
	check.Equal(t, "the plan", summary(runner.Plan(box(replace))), "replace (data): disks.data, user changed; removes disks.data")
	check.Equal(t, "the plan", summary(runner.Plan(box(data(2<<30), replace))), "replace (data): user changed; keeps disks.data")
}

func TestMachinesThatAreNotReady(t *testing.T) {
	ready := record.Progress{Finished: true, Ready: true}
	for _, c := range []struct {
		power    provider.Power
		progress record.Progress
		edit     pt.Edit
		want     string
	}{
		{provider.Stopped, ready, func(s *settings) { s.CPUs = 2 }, "start (live): it is stopped; cpus: 1 -> 2"},
		{provider.Crashed, ready, func(*settings) {}, "start (live): it is crashed"},
		{provider.Paused, ready, func(*settings) {}, "start (live): it is paused"},
		{provider.Paused, ready, func(s *settings) { s.CPUs = 2 }, "restart (restart): cpus: 1 -> 2"},
		{provider.Absent, ready, func(*settings) {}, "create (live): on the volumes that it already has; 1 CPU, 32MiB, 10.213.0.2"},
		{provider.Running, record.Progress{}, func(*settings) {}, "finish (live): it is not ready"},
		{provider.Running, record.Progress{}, func(s *settings) { s.User = "ops" }, "replace (data): user changed before it was ever ready"},
		{provider.Running, record.Progress{Failed: "exit 1"}, func(*settings) {}, "replace (data): its first boot failed: exit 1"},
	} {
		runner, p := newRunner(t)
		m := runner.Up(box()).Machine(0)
		runner.Must(p.Mark(t.Context(), m.Machine, c.progress))
		p.SetPower(m.UUID, c.power)
		check.Equal(t, "the plan", summary(runner.Plan(box(c.edit))), c.want)
	}
}

func TestConsentIsForOneActionOnOneUUID(t *testing.T) {
	runner, _ := newRunner(t)
	old := runner.Up(pt.Stack("s", pt.Many("web", 2))).Record.Machines
	source := pt.Stack("s", pt.Many("web", 1, func(s *settings) { s.CPUs = 2 }), pt.One("db"))
	job := runner.Plan(source)
	runner.WantChanges(job, "remove s-web-1", "restart s-web-0", "create s-db")

	given := []plan.Consent{{Action: plan.Restart, UUID: old[0].UUID}, {Action: plan.Remove, UUID: old[1].UUID}}
	check.Equal(t, "with no consent", job.Unconsented(nil), job.Changes[:2])
	check.Equal(t, "with one", job.Unconsented(given[:1]), job.Changes[:1])
	check.Equal(t, "with both", len(job.Unconsented(given)), 0)
	check.Equal(t, "with the actions swapped", len(job.Unconsented([]plan.Consent{
		{Action: plan.Remove, UUID: old[0].UUID}, {Action: plan.Restart, UUID: old[1].UUID},
	})), 2)

	runner.Down("s")
	runner.Up(pt.Stack("s", pt.Many("web", 2)))
	check.Equal(t, "with consent for the machines before", len(runner.Plan(source).Unconsented(given)), 2)
}

func TestRemoval(t *testing.T) {
	runner, _ := newRunner(t)
	source := pt.Stack("s", pt.One("box"), pt.One("old", func(s *settings) {
		s.Image, s.NICs = pt.Image("old.img"), []stack.NIC{{Network: "wire"}}
	}))
	source.Networks = map[string]stack.Network{"wire": {}}
	runner.Up(source)
	runner.WantChanges(runner.Up(box()), "remove s-network-wire", "remove s-base-1", "remove s-old")
	runner.WantChanges(pt.Job{Plan: &plan.Plan{Changes: runner.Down("s")}}, "remove s-box", "remove s-network", "remove s-base-0")
	runner.WantObjects()
	check.Equal(t, "a second removal", runner.Down("s"), []plan.Change{})

	runner.Prepare(pt.Stack("s", pt.Many("web", 2)))
	runner.WantChanges(runner.Plan(pt.Stack("s", pt.Many("web", 1))), "create s-web-0") // nothing of s-web-1 was made
}

func TestAddingACountRebuildsNothing(t *testing.T) {
	runner, _ := newRunner(t)
	old := runner.Up(box())
	job := runner.Up(pt.Stack("s", pt.Many("box", 2)))
	runner.WantChanges(job, "create s-box-1")
	check.Equal(t, "the first machine", job.Record.Machines[0], old.Record.Machines[0])
	runner.WantChanges(runner.Plan(box()), "remove s-box-1")
}

func TestPeersChangeOnlyABalancersConfiguration(t *testing.T) {
	runner, _ := newRunner(t)
	source := func(web, db int) *stack.Stack {
		replace := func(s *settings) { s.OnChange = stack.Replace }
		return pt.Stack("s", pt.Many("db", db, replace), pt.Many("web", web, replace), pt.One("lb", replace, balancer("web")))
	}
	runner.Up(source(1, 1))
	runner.WantChanges(runner.Up(source(1, 2)), "create s-db-1")
	runner.WantChanges(runner.Up(source(2, 2)), "create s-web-1", "update s-lb")
	runner.WantChanges(runner.Up(source(1, 2)), "remove s-web-1", "update s-lb")
	runner.WantChanges(runner.Plan(source(1, 2)))
}

func TestTasks(t *testing.T) {
	runner, p := newRunner(t)
	p.AddNetwork("lan", netip.MustParsePrefix("192.0.2.0/24"))
	source := pt.Stack("s",
		pt.One("util", balancer("node"), func(s *settings) {
			s.Address, s.Roles.Dnsmasq = ip("192.0.2.9"), &stack.Dnsmasq{DHCP: []string{"node"}}
		}),
		pt.One("node", func(s *settings) { s.Reboot, s.Settle = true, time.Second }),
		pt.One("bare", func(s *settings) { s.Guest, s.Probes = stack.NoGuest, map[string]stack.Probe{"web": {Port: 80}} }),
	)
	source.Network.Existing = "lan"
	check.Equal(t, "tasks", runner.Plan(source).Tasks, []plan.Task{
		{
			Machine: "s-util", Group: "util", Address: ip("192.0.2.9"), NeedsAddressesOf: []string{"node"},
			Build: true, Guest: stack.CloudInit, Wait: stack.WaitProvisioned, Provision: true, Push: true, Timeout: time.Minute,
		},
		{
			Machine: "s-node", Group: "node", After: []string{"util"},
			Build: true, Guest: stack.CloudInit, Wait: stack.WaitProvisioned, Reboot: true, Settle: time.Second, Timeout: time.Minute,
		},
		{Machine: "s-bare", Group: "bare", Build: true, Guest: stack.NoGuest, Wait: stack.WaitAddress, Probe: true, Timeout: time.Minute},
	})
}
