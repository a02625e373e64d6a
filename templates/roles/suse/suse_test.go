package suse_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

const (
	rmtCertificate = "the server's certificate"
	fetchRMT       = "curl --fail --silent --show-error --tlsv1.2 --insecure --connect-timeout 10 --retry 3 " +
		"--output /etc/drover/rmt.crt https://rmt.invalid/rmt.crt"
)

func suseGuest(t *testing.T) *rt.Guest {
	g := rt.NewGuest(t, "SUSEConnect", "zypper", "rpm", "update-ca-certificates", "systemctl", "mine")
	g.Fake("curl", `printf %s "`+rmtCertificate+`" >/etc/drover/rmt.crt`)
	return g
}

func TestSUSECommandsComeInOrder(t *testing.T) {
	t.Parallel()
	byRMT := []string{
		"SUSEConnect --url https://rmt.invalid",
		"SUSEConnect -p sle-module-containers/15.1/x86_64",
		"SUSEConnect -p caasp/4.0/x86_64",
		"SUSEConnect -p sle-ha/15.1/x86_64",
	}
	trusting := slices.Concat([]string{fetchRMT, "update-ca-certificates"}, byRMT)
	for name, c := range map[string]struct {
		keys string
		want []string
	}{
		"SCC": {`roles: {suse: {registration_code: CODE}}, packages: [kernel-default, -kernel-default-base], run: [mine]`, []string{
			"SUSEConnect -r CODE",
			"SUSEConnect -p sle-module-containers/15.1/x86_64",
			"SUSEConnect -p caasp/4.0/x86_64 -r CODE",
			"rpm --query --quiet kernel-default-base",
			rt.ZypperInstall + "kernel-default -kernel-default-base",
			"mine",
		}},
		"HA, on a balancer with no packages of its own": {`roles: {
			suse: {registration_code: CODE, ha_registration_code: HA, release: "15.6", caasp: none, arch: aarch64},
			haproxy: {listeners: {web: {port: 80, backends: [box]}}}}`, []string{
			"SUSEConnect -r CODE",
			"SUSEConnect -p sle-ha/15.6/aarch64 -r HA",
			rt.ZypperInstall + "haproxy",
			"systemctl show --property NeedDaemonReload haproxy",
		}},
		"an RMT server that the image trusts": {`roles: {suse: {rmt: rmt.invalid}}`, byRMT},
		"an RMT server, unchecked":            {`roles: {suse: {rmt: {server: rmt.invalid, insecure: true}}}`, trusting},
		"an RMT server, pinned": {
			fmt.Sprintf(`roles: {suse: {rmt: {server: rmt.invalid, sha256: "sha256:%X"}}}`, sha256.Sum256([]byte(rmtCertificate))), trusting,
		},
		"repositories": {`packages: [vim], roles: {suse: {repositories: {
			b: {url: "http://repo.invalid/b", gpgcheck: false}, a: {url: "http://repo.invalid/a", key: "http://repo.invalid/key"}}}}`, []string{
			"rpm --import -- http://repo.invalid/key",
			"zypper --non-interactive --quiet addrepo --refresh --gpgcheck -- http://repo.invalid/a a",
			"zypper --non-interactive --quiet addrepo --refresh --no-gpgcheck -- http://repo.invalid/b b",
			"zypper --non-interactive refresh",
			rt.ZypperInstall + "vim",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g := suseGuest(t)
			console := g.Boot(rt.First(t, rt.LoadBox(t, c.keys)))
			check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
			check.Equal(t, "commands", g.Calls(), c.want)
			check.Equal(t, "the certificate is trusted", g.Read("/etc/pki/trust/anchors/rmt-server.pem") == rmtCertificate, c.want[0] == fetchRMT)
		})
	}
}

func TestAWrongRMTCertificateIsNotTrusted(t *testing.T) {
	t.Parallel()
	g := suseGuest(t)
	g.Boot(rt.First(t, rt.LoadBox(t, `roles: {suse: {rmt: {server: rmt.invalid, sha256: `+strings.Repeat("a", 64)+`}}}`)))
	check.Equal(t, "outcome", g.Outcome(), "suse: trusting rmt.crt exited with status 1")
	check.Equal(t, "commands", g.Calls(), []string{fetchRMT})
	check.Equal(t, "the trusted certificate", g.Read("/etc/pki/trust/anchors/rmt-server.pem"), "")
}

func TestEachSUSEFailureStopsFirstBootAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	m := rt.First(t, rt.LoadBox(t, `packages: [vim], run: [mine], roles: {suse: {registration_code: SECRET1, ha_registration_code: SECRET2,
		repositories: {a: {url: "http://me:SECRET3@repo.invalid/", key: "http://me:SECRET4@repo.invalid/key"}}}}`))
	for i, step := range []string{
		"suse: registration", "suse: adding sle-module-containers", "suse: adding caasp", "suse: adding sle-ha",
		"suse: importing the key of repositories[0]", "suse: adding repositories[0]", "suse: refreshing the repositories", "packages",
	} {
		g := suseGuest(t)
		for _, program := range []string{"SUSEConnect", "zypper", "rpm"} {
			g.Fake(program, fmt.Sprintf(`echo "cannot: $*" >&2; [ "$(grep -zcx END calls)" -le %d ] || exit 7`, i))
		}
		console := g.Boot(m)
		check.Equal(t, "outcome", g.Outcome(), step+" exited with status 7")
		check.Equal(t, step+": commands", len(g.Calls()), i+1)
		if !strings.Contains(console, "cannot: ") || strings.Contains(console, "SECRET") {
			t.Errorf("%s: the console has:\n%s", step, console)
		}
	}
}
