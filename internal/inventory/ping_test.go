package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func TestPing(t *testing.T) {
	for format, jumps := range map[stack.InventoryFormat]bool{stack.INI: true, stack.YAML: true, stack.JSON: false} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			guest, jump := sshtest.Start(t), sshtest.Start(t)
			scratch := sshtest.Dir(t)
			dir := filepath.Join(scratch, `my stack's "100%h" \ {{ x }} #$y é`)
			inv := Inventory{
				Groups:  []string{"web"},
				Hosts:   []Host{{Name: "s-web", Group: "web", Address: guest.Address.Addr(), User: guest.User, HostKey: guest.HostKey}},
				Vars:    stack.Vars{"ansible_port": json.RawMessage(fmt.Sprint(guest.Address.Port()))},
				KeyFile: dir + "/key", KnownHostsFile: dir + "/known hosts",
			}
			sshtest.Write(t, inv.KnownHostsFile, string(inv.KnownHosts()))
			check.NoError(t, os.Link(guest.KeyFile, inv.KeyFile))
			if jumps {
				check.NoError(t, os.Link(jump.KeyFile, dir+"/jump"))
				var err error
				inv.ProxyCommand, err = transport.ProxyCommand(spec.Target{URI: "qemu+ssh://kvm/system", JumpKey: dir + "/jump"})
				check.NoError(t, err)
			}

			// The inventory must override the user's SSH settings. These ones would block the connection, reject the guest's key,
			// and trust any other key.
			otherKey := sshtest.NewKey(t, scratch+"/stranger")
			sshtest.Write(t, scratch+"/stale", strings.Replace(guest.KnownHost(), guest.HostKey, otherKey, 1))
			path := sshtest.Path(t, strings.Replace(jump.Alias(t, "kvm"), jump.KeyFile, "none", 1),
				"Host 127.0.0.1", "ProxyCommand false", "HostKeyAlias other", "HostKeyAlgorithms rsa-sha2-512", "RemoteCommand false",
				"UserKnownHostsFile "+scratch+"/stale", "StrictHostKeyChecking no")
			ping := func() (string, error) {
				cmd := ansible(t, inv, format, "ansible", "all", "-m", "ping")
				cmd.Env = append(cmd.Env, "PATH="+path, "ANSIBLE_HOST_KEY_CHECKING=False", "ANSIBLE_SSH_ARGS=-o UserKnownHostsFile=/dev/null",
					"ANSIBLE_SSH_CONTROL_PATH_DIR="+scratch, "ANSIBLE_REMOTE_TMP="+scratch+"/remote", "ANSIBLE_PYTHON_INTERPRETER=python3",
					"ANSIBLE_TIMEOUT=120") // a busy machine can take more than the default 10 seconds to log in
				out, err := cmd.Output()
				return string(out), err
			}

			if out, err := ping(); err != nil || !strings.Contains(out, `"ping": "pong"`) {
				t.Fatalf("%v\n%s", err, out)
			}
			if guests, hops := guest.Connections.Load(), jump.Connections.Load(); guests != 1 || (hops == 1) != jumps {
				t.Errorf("%d logins to the guest, and %d to the jump host", guests, hops)
			}

			// The machine is replaced, but the old one still answers, on a connection that Ansible still holds.
			inv.Hosts[0].HostKey = otherKey
			sshtest.Write(t, inv.KnownHostsFile, string(inv.KnownHosts()))
			if out, err := ping(); err == nil || !strings.Contains(out, "Host key verification failed") {
				t.Errorf("with the wrong host key: %v\n%s", err, out)
			}
		})
	}
}
