package templates_test

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestPackagesUnderEachManager(t *testing.T) {
	t.Parallel()
	m := first(t, loadBox(t, `packages: [a, -b, -absent, c, -c, -d, d], roles: {dnsmasq: {}}`))
	for manager, want := range map[string][]string{
		"zypper": {zypperInstall + "dnsmasq a -b -c d"},
		"dnf":    {"dnf -y install dnsmasq a d", "dnf -y remove b c"},
		"yum":    {"yum -y install dnsmasq a d", "yum -y remove b c"},
		"apt-get": {
			"apt-get -q update",
			"apt-get -q -y -o 'DPkg::Lock::Timeout=300' -o 'Dpkg::Options::=--force-confold' install dnsmasq-base a b- c- d",
		},
	} {
		g := newStandIn(t, manager, "systemctl")
		g.record("rpm", `[ "$3" != absent ]`)
		g.record("dpkg-query", `[ "$3" = absent ] || echo installed`)
		console := g.boot(m)
		check.Equal(t, "the outcome of\n"+console, g.outcome(), "done")
		check.Equal(t, manager, callsOf(g, manager), want)
	}
}

func callsOf(g *standIn, program string) (calls []string) {
	for _, call := range g.calls() {
		if strings.HasPrefix(call, program+" ") {
			calls = append(calls, call)
		}
	}
	return calls
}

func TestARoleInstallsNothingThatTheImageHas(t *testing.T) {
	t.Parallel()
	g := newStandIn(t, "chronyd", "systemctl")
	g.boot(first(t, loadBox(t, `roles: {chrony: {servers: [{host: a.invalid, options: [iburst, maxpoll 6]}], pools: [b.invalid]}}`)))
	check.Equal(t, "outcome, with no package manager", g.outcome(), "done")
	check.Equal(t, "commands", g.calls(), []string{"systemctl --quiet is-enabled chronyd", "systemctl restart chronyd"})
	wantLines(t, g.read("/etc/chrony.conf"), "server a.invalid iburst maxpoll 6", "pool b.invalid", "makestep 1 3", "rtcsync")
}

func TestCommandsRunOnceAndTheFirstFailureStopsThem(t *testing.T) {
	t.Parallel()
	g := newStandIn(t, "mine")
	m := first(t, loadBox(t, `run: ['mine "$DROVER_HOSTS_BOX" "$DROVER_ADDRESS"', "false\nmine the rest", mine later]`))
	g.boot(m)
	g.boot(m)
	check.Equal(t, "outcome", g.outcome(), "run[1] exited with status 1")
	check.Equal(t, "commands", g.calls(), []string{"mine s-box 10.9.0.5"})
}

func TestAStepThatARestartCutShortIsNotRunAgain(t *testing.T) {
	t.Parallel()
	g := newStandIn(t, "mine")
	write(t, g.root+"/var/lib/drover/step", "run[0]\n")
	g.boot(first(t, loadBox(t, `run: [mine]`)))
	check.Equal(t, "outcome", g.outcome(), "run[0] was cut short by a restart")
	check.Equal(t, "commands", g.calls(), nil)
}

func TestAFileGoesToItsOwnerOnceThatUserExists(t *testing.T) {
	t.Parallel()
	g := newStandIn(t)
	g.record("useradd", ": >/etc/passwd")
	g.record("chown", "[ -e /etc/passwd ]")
	g.boot(first(t, loadBox(t, `files: {/etc/tool: {content: x, owner: "late:staff", mode: "4750"}}, run: [useradd late, useradd other]`)))
	const chown = "chown -h -- late:staff /etc/tool"
	check.Equal(t, "commands", g.calls(), []string{chown, chown, "useradd late", chown, "useradd other"})
	info, err := os.Stat(g.root + "/etc/tool")
	check.NoError(t, err)
	check.Equal(t, "mode", info.Mode(), os.ModeSetuid|0o750)

	g = newStandIn(t)
	g.record("chown", "false")
	g.boot(first(t, loadBox(t, `files: {/etc/tool: {content: x, owner: nobody-at-all}}`)))
	check.Equal(t, "outcome, with no such user", g.outcome(), "files: setting an owner exited with status 1")
}
