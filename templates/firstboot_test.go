package templates_test

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestPackagesUnderEachManager(t *testing.T) {
	t.Parallel()
	m := rt.First(t, rt.LoadBox(t, `packages: [a, -b, -absent, c, -c, -d, d], roles: {dnsmasq: {}}`))
	for manager, want := range map[string][]string{
		"zypper": {rt.ZypperInstall + "dnsmasq a -b -c d"},
		"dnf":    {"dnf -y install dnsmasq a d", "dnf -y remove b c"},
		"yum":    {"yum -y install dnsmasq a d", "yum -y remove b c"},
		"apt-get": {
			"apt-get -q update",
			"apt-get -q -y -o 'DPkg::Lock::Timeout=300' -o 'Dpkg::Options::=--force-confold' install dnsmasq-base a b- c- d",
		},
	} {
		g := rt.NewGuest(t, manager, "systemctl")
		g.Fake("rpm", `[ "$3" != absent ]`)
		g.Fake("dpkg-query", `[ "$3" = absent ] || echo installed`)
		console := g.Boot(m)
		check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
		check.Equal(t, manager, callsOf(g, manager), want)
	}
}

func callsOf(g *rt.Guest, program string) (calls []string) {
	for _, call := range g.Calls() {
		if strings.HasPrefix(call, program+" ") {
			calls = append(calls, call)
		}
	}
	return calls
}

func TestCommandsRunOnceAndTheFirstFailureStopsThem(t *testing.T) {
	t.Parallel()
	g := rt.NewGuest(t, "mine")
	m := rt.First(t, rt.LoadBox(t, `run: ['mine "$DROVER_HOSTS_BOX" "$DROVER_ADDRESS"', "false\nmine the rest", mine later]`))
	g.Boot(m)
	g.Boot(m)
	check.Equal(t, "outcome", g.Outcome(), "run[1] exited with status 1")
	check.Equal(t, "commands", g.Calls(), []string{"mine s-box 10.9.0.5"})
}

func TestAStepThatARestartCutShortIsNotRunAgain(t *testing.T) {
	t.Parallel()
	g := rt.NewGuest(t, "mine")
	rt.Write(t, g.Root+"/var/lib/drover/step", "run[0]\n")
	g.Boot(rt.First(t, rt.LoadBox(t, `run: [mine]`)))
	check.Equal(t, "outcome", g.Outcome(), "run[0] was cut short by a restart")
	check.Equal(t, "commands", g.Calls(), nil)
}

func TestAFileGoesToItsOwnerOnceThatUserExists(t *testing.T) {
	t.Parallel()
	g := rt.NewGuest(t)
	g.Fake("useradd", ": >/etc/passwd")
	g.Fake("chown", "[ -e /etc/passwd ]")
	g.Boot(rt.First(t, rt.LoadBox(t, `files: {/etc/tool: {content: x, owner: "late:staff", mode: "4750"}}, run: [useradd late, useradd other]`)))
	const chown = "chown -h -- late:staff /etc/tool"
	check.Equal(t, "commands", g.Calls(), []string{chown, chown, "useradd late", chown, "useradd other"})
	info, err := os.Stat(g.Root + "/etc/tool")
	check.NoError(t, err)
	check.Equal(t, "mode", info.Mode(), os.ModeSetuid|0o750)

	g = rt.NewGuest(t)
	g.Fake("chown", "false")
	g.Boot(rt.First(t, rt.LoadBox(t, `files: {/etc/tool: {content: x, owner: nobody-at-all}}`)))
	check.Equal(t, "outcome, with no such user", g.Outcome(), "files: setting an owner exited with status 1")
}
