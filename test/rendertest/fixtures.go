package rendertest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// VaultKeys are the keys that the role vault requires. The loader uses a placeholder for each file that is missing.
const VaultKeys = `tls: {certificate: {file: none}, key: {file: none}}, etcd: {urls: "https://etcd.invalid:2379"}`

// ZypperInstall starts the command with which first boot installs packages on SUSE.
const ZypperInstall = "zypper --non-interactive install --auto-agree-with-licenses --no-recommends -- "

// UtilityStack has a machine with the roles dnsmasq and haproxy, and the groups that they name.
const UtilityStack = `
name: s
network: {cidr: 10.9.0.0/24, domain: lab.test}
defaults: {image: debian-12}
groups:
  utility:
    address: 10.9.0.2
    addressing: static
    roles:
      dnsmasq:
        dhcp: [master]
        forward: [127.0.0.1]
        records: {api: utility, "*.apps": utility, masters: master, "42": 10.9.0.42}
      haproxy:
        stats: {}
        listeners:
          api: {port: 6443, backends: [master], check: {https: /healthz}}
          web: {port: 80, backend_port: 8080, backends: [worker], fallback: [master], balance: source}
          idle: {port: 81, backends: [worker]}
  master:
    machines:
      m0: {address: 10.9.0.10, mac: "52:54:00:00:00:10"}
      12h: {address: 10.9.0.11, mac: "52:54:00:00:00:11"}
  worker: {count: 0}
`

// Serve runs a daemon in the foreground until the test ends. It inherits the files, from descriptor 3.
func Serve(t *testing.T, files []*os.File, program string, args ...string) {
	var log strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &log, &log, files
	check.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", program, &log)
		}
	})
}
