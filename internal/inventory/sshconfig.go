package inventory

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/transport"
)

// SSHHost says how OpenSSH logs in to one machine. A field that does not apply is empty.
type SSHHost struct {
	Machine string     `json:"machine"`
	Address netip.Addr `json:"address"`
	User    string     `json:"user"`
	// IdentityFile is the stack's login key. If there is no HostKey, it is the user's own key from the stack file.
	IdentityFile string `json:"identity_file"`
	// HostKey and KnownHostsFile are empty for a guest that Drover did not configure. The user's known_hosts then applies.
	HostKey        string `json:"host_key"`
	KnownHostsFile string `json:"known_hosts_file"`
	ProxyCommand   string `json:"proxy_command"`
}

// SSHHosts returns the login of each machine. ownKey is the key to offer to a guest that Drover did not configure, and may be empty.
func (inv Inventory) SSHHosts(ownKey string) []SSHHost {
	hosts := make([]SSHHost, len(inv.Hosts))
	for i, h := range inv.Hosts {
		hosts[i] = SSHHost{Machine: h.Name, Address: h.Address, User: h.User, IdentityFile: ownKey, ProxyCommand: inv.proxyOf(h)}
		if h.HostKey != "" {
			hosts[i].IdentityFile, hosts[i].HostKey, hosts[i].KnownHostsFile = inv.KeyFile, h.HostKey, inv.KnownHostsFile
		}
	}
	return hosts
}

// SSHConfig returns an ssh_config file with a Host block for each machine.
func SSHConfig(hosts []SSHHost) (string, error) {
	blocks := make([]string, len(hosts))
	for i, h := range hosts {
		if !plainName.MatchString(h.Machine) {
			return "", fault.Permanent("%q cannot name a host in ssh_config", h.Machine).Try("name only the other machines")
		}
		if err := checkSSHValues(h.User, h.IdentityFile, h.KnownHostsFile, h.ProxyCommand); err != nil {
			return "", err
		}
		blocks[i] = h.block()
	}
	return strings.Join(blocks, "\n"), nil
}

func (h SSHHost) block() string {
	if !h.Address.IsValid() {
		return fmt.Sprintf("# %s has no known address.\n", h.Machine)
	}
	lines := []string{"Host " + h.Machine, "HostName " + h.Address.String()}
	if h.User != "" {
		lines = append(lines, "User "+transport.QuoteValue(h.User))
	}
	if h.IdentityFile != "" {
		lines = append(lines, "IdentityFile "+transport.QuotePath(h.IdentityFile))
	}
	if h.ProxyCommand != "" {
		lines = append(lines, "ProxyCommand "+h.ProxyCommand)
	}
	if h.HostKey == "" {
		lines = append(lines, "# Drover did not set this machine's keys, so your own keys and known_hosts apply.")
	} else {
		lines = append(lines, h.pinnedOptions()...)
	}
	return strings.Join(lines, "\n  ") + "\n"
}

// pinnedOptions make ssh accept only the machine's own host key. They also override what a later `Host *` block may set for other hosts.
func (h SSHHost) pinnedOptions() []string {
	keyType, _, _ := strings.Cut(h.HostKey, " ")
	options := []string{
		"Port 22",
		"IdentitiesOnly yes",
		"HostKeyAlias " + h.Machine,
		"HostKeyAlgorithms " + keyType,
		"UserKnownHostsFile " + transport.QuotePath(h.KnownHostsFile),
		"GlobalKnownHostsFile /dev/null",
		"StrictHostKeyChecking yes",
		"UpdateHostKeys no",
		"CheckHostIP no",
		// ssh finds a shared connection by its address, and checks no host key for it. Another hypervisor may have the same address.
		"ControlPath none",
	}
	if h.ProxyCommand == "" {
		options = append(options, "ProxyCommand none")
	}
	return options
}
