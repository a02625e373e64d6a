package inventory

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func TestOpenSSHTakesTheConfigAsItIs(t *testing.T) {
	for _, uri := range []string{"qemu:///system", "qemu+ssh://kvm/system"} {
		guest, jump, scratch := sshtest.Start(t), sshtest.Start(t), sshtest.Dir(t)
		dir := filepath.Join(scratch, `my stack's "100%h" \ #$y é`)
		inv := Inventory{
			Hosts:   []Host{{Name: "s-web", Address: guest.Address.Addr(), User: guest.User, HostKey: guest.HostKey}},
			KeyFile: dir + "/key", KnownHostsFile: dir + "/known hosts",
			ProxyCommand: check.Must(transport.ProxyCommand(spec.Target{URI: uri, JumpKey: dir + "/jump"}))(t),
		}
		sshtest.Write(t, inv.KnownHostsFile, string(inv.KnownHosts()))
		check.NoError(t, os.Link(guest.KeyFile, inv.KeyFile))
		check.NoError(t, os.Link(jump.KeyFile, dir+"/jump"))
		sshtest.Write(t, scratch+"/stack.conf", check.Must(SSHConfig(inv.SSHHosts("")))(t))

		// The user's own settings come after the Include. These would block the connection, reject the guest's key, and trust any other.
		path := sshtest.Path(t, "Include "+scratch+"/stack.conf", strings.Replace(jump.Alias(t, "kvm"), jump.KeyFile, "none", 1),
			"Host * !kvm", "User nobody", "ProxyCommand false", "HostKeyAlias other", "HostKeyAlgorithms rsa-sha2-512", "StrictHostKeyChecking no")
		ssh := func() string {
			cmd := exec.Command("sh", "-c", fmt.Sprintf("ssh -p %d s-web echo hello", guest.Address.Port()))
			cmd.Env = append(os.Environ(), "PATH="+path)
			out, _ := cmd.CombinedOutput()
			return string(out)
		}
		check.Equal(t, "the output", ssh(), "hello\n")
		check.Equal(t, "the jump host was used", jump.Connections.Load() == 1, inv.ProxyCommand != "")

		inv.Hosts[0].HostKey = sshtest.NewKey(t, scratch+"/stranger")
		sshtest.Write(t, inv.KnownHostsFile, string(inv.KnownHosts()))
		if out := ssh(); !strings.Contains(out, "Host key verification failed") {
			t.Errorf("with the wrong host key: %s", out)
		}
	}
}

func TestTheConfigLeavesAnImportedMachineToTheUsersKeys(t *testing.T) {
	inv := Inventory{
		Hosts:   []Host{{Name: "old", Address: netip.MustParseAddr("192.0.2.7"), User: "first last"}, {Name: "booting"}},
		KeyFile: "/stack/key", KnownHostsFile: "/stack/known_hosts",
	}
	check.Equal(t, "the config", check.Must(SSHConfig(inv.SSHHosts("/my/key")))(t), `Host old
  HostName 192.0.2.7
  User "first last"
  IdentityFile /my/key
  # Drover did not set this machine's keys, so your own keys and known_hosts apply.

# booting has no known address.
`)
	_, err := SSHConfig([]SSHHost{{Machine: "*"}})
	check.Permanent(t, err, "cannot name a host")
	_, err = SSHConfig([]SSHHost{{Machine: "old", User: "a\nProxyCommand b"}})
	check.Permanent(t, err, "cannot be used in an ssh option")
}
