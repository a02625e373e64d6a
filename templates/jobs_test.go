package templates_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

const withSecrets = `password: planted, env: {A: planted}, files: {/etc/a: {content: planted, owner: late}}, run: [echo planted], packages: [jq]`

// everythingToDo returns what provisioning does on a new machine.
func everythingToDo(m templates.Machine) templates.Todo {
	todo := templates.Todo{HostKey: m.Self.BootHostKey, InFirstBoot: true}
	for _, item := range plan.Want(plan.Sources{Texts: m.Texts}, m.Profile).Pending(record.Applied{}) {
		todo.Items = append(todo.Items, item.Item)
	}
	return todo
}

func onOpenStack(t *testing.T, keys string) templates.Machine {
	return rt.Planned(t, rt.Load(t, "{name: s, openstack: {}, groups: {box: {image: debian-12, "+keys+"}}}"))[0]
}

func TestASeedOnOpenStackHasNoSecretUnlessDroverNeverLogsIn(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{
		withSecrets + ", roles: {suse: {registration_code: planted}}",
		"guest: ignition, password: planted, env: {A: planted}, files: {/etc/a: {content: planted}}, run: [echo planted]",
	} {
		for wait, secret := range map[string]bool{"provisioned": false, "started": true} {
			m := onOpenStack(t, keys+", wait: "+wait)
			m.HostKey.Private = map[bool]string{true: "lasting-key", false: "boot-key"}[m.HostKey.Public == m.LastingHostKey.Public]
			files := rt.Render(t, m)
			seed := files["user-data"] + files["config.ign"]
			for _, text := range []string{"planted", "$2a$", "lasting-key", "169.254.169.254"} {
				check.Equal(t, "with wait: "+wait+", the seed has "+text, strings.Contains(seed, text), secret)
			}
		}
	}
}

func TestTheStepsOfProvisioningKeepTheOrderOfFirstBoot(t *testing.T) {
	t.Parallel()
	m := onOpenStack(t, withSecrets+", roles: {suse: {registration_code: c}, chrony: {servers: [a]}, haproxy: {stats: {}}}")
	todo, dir := everythingToDo(m), t.TempDir()
	var names, scripts []string
	for _, step := range check.Must(templates.Steps(m, todo))(t) {
		names = append(names, step.Name)
		job, ok, err := templates.JobOf(m, todo, step)
		check.NoError(t, err)
		check.Equal(t, step.Name+" has a log", templates.IsJobStep(step.Name), ok && step.Kind != templates.HostKeyStep)
		if ok {
			scripts = append(scripts, rt.Write(t, filepath.Join(dir, job.ID), job.Script))
		}
	}
	check.Equal(t, "the steps", names, []string{
		"replace the host key", "env", "files", "authorized_keys", "password", "roles.suse", "packages", "roles.chrony", "roles.haproxy",
		"cloud_init scripts", "run[0]", "owners of files", "finish provisioning",
	})
	if out, err := exec.Command("shellcheck", append([]string{"--severity=warning"}, scripts...)...).CombinedOutput(); err != nil {
		t.Errorf("shellcheck: %v\n%s", err, out)
	}
}

func TestPackagesAreInstalledInPlaceUnderEachManager(t *testing.T) {
	t.Parallel()
	const apt = "apt-get -q -y -o 'DPkg::Lock::Timeout=300' -o 'Dpkg::Options::=--force-confold' install "
	for manager, want := range map[string][]string{
		"apt-get": {apt + "--reinstall --allow-downgrades -o 'APT::Sandbox::User=root' FILE", "apt-get -q update", apt + "absent"},
		"dnf":     {"dnf -y reinstall FILE", "dnf -y install FILE", "dnf -y install absent"},
		"zypper":  {strings.Replace(rt.ZypperInstall, "-- ", "--force --allow-unsigned-rpm -- FILE", 1), rt.ZypperInstall + "absent"},
	} {
		file := map[bool]string{true: "my app.deb", false: "my app.rpm"}[manager == "apt-get"]
		m := rt.Planned(t, rt.LoadBox(t, "packages: [installed, absent, ./"+file+"]", file, ""))[0]
		todo := everythingToDo(m)
		todo.WasReady = true
		g := rt.NewGuest(t, manager)
		g.Fake("rpm", `[ "$3" != absent ]`)
		g.Fake("dpkg-query", `[ "$3" = absent ] || echo installed`)
		g.RunStep(m, todo, templates.Step{Kind: templates.PackagesStep, Name: "packages"})
		got := strings.ReplaceAll(strings.Join(callsOf(g, manager), "\n"), m.StagedPath(m.Staged(todo)[0]), "FILE")
		check.Equal(t, manager, got, strings.Join(want, "\n"))
	}
}

func TestOnlyDroversOwnKeysAreTakenAway(t *testing.T) {
	t.Parallel()
	keys := map[string]string{}
	for _, name := range []string{"removed", "stays", "added", "by hand", "from cloud_init"} {
		keys[name] = record.NewSecret().LoginKey().Public()
	}
	const file = "/home/drover/.ssh/authorized_keys"
	// The seed of the first release did not list its keys for Drover.
	for _, list := range []string{templates.StateFolder + "/authorized_keys", "/var/lib/cloud/instance/cloud-config.txt"} {
		m := rt.Planned(t, rt.LoadBox(t, "authorized_keys: ["+keys["stays"]+", "+keys["added"]+"], cloud_init: [{ssh_authorized_keys: ["+keys["from cloud_init"]+"]}]"))[0]
		g := rt.NewGuest(t)
		g.Fake("getent", "echo drover:x:1:1::/home/drover:/bin/sh")
		g.Fake("id", "")
		g.Fake("install", `cat "$7" >"$8"`)
		seeded := keys["removed"] + "\n" + keys["stays"] + "\n" + keys["from cloud_init"] + "\n"
		rt.Write(t, g.Root+list, strings.ReplaceAll(seeded, "ssh-ed25519 ", ""))
		rt.Write(t, g.Root+file, seeded+keys["by hand"])
		g.RunStep(m, templates.Todo{}, templates.Step{Kind: templates.KeysStep, Name: "keys"})
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			check.Equal(t, "lines with the key "+name, strings.Count(g.Read(file), keys[name]), map[bool]int{true: 0, false: 1}[name == "removed"])
		}
		check.Equal(t, "lines with Drover's key", strings.Count(g.Read(file), m.LoginKey), 1)
	}
}
