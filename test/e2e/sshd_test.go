//go:build lab

package e2e

import (
	"net/netip"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/test/sshtest"
)

const remoteURI = "qemu+ssh://kvm1/system"

// serveSSH starts an SSH server on one of the lab's addresses. It returns a $PATH in which `ssh kvm1` logs in to it.
func serveSSH(t *testing.T, address string) string {
	t.Helper()
	dir := sshtest.Dir(t)
	server := &sshtest.Server{
		Address: netip.AddrPortFrom(netip.MustParseAddr(address), 2222),
		HostKey: sshtest.NewKey(t, filepath.Join(dir, "host")),
		KeyFile: filepath.Join(dir, "user"),
	}
	sshtest.Write(t, filepath.Join(dir, "authorized"), sshtest.NewKey(t, server.KeyFile))
	sshtest.Write(t, filepath.Join(dir, "config"), "ListenAddress "+server.Address.String(), "HostKey "+dir+"/host",
		"AuthorizedKeysFile "+dir+"/authorized", "StrictModes no", "PidFile none", "PermitUserRC no", "PasswordAuthentication no")
	launch(t, exec.Command("/usr/sbin/sshd", "-D", "-e", "-f", filepath.Join(dir, "config"))).await("Server listening")
	return sshtest.Path(t, server.Alias(t, "kvm1"))
}
