package live

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestEachGuestIsReachedThroughItsOwnHost(t *testing.T) {
	list := &MachineList{Groups: []string{"web"}, Sealed: seal.NewBox(), Hypervisors: []spec.Host{
		{Name: "here", URI: "qemu:///system"}, {Name: "kvm2", URI: "qemu+ssh://ann@kvm2/system"}, {Name: "kvm3", URI: "qemu+ssh://ann@kvm3/system"},
	}}
	for i, host := range list.Hypervisors {
		list.Hosts = append(list.Hosts, Host{
			ID: spec.ID{Group: "web", Key: host.Name}, Name: "on-" + host.Name, Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)}),
			User: "drover", HostKey: "ssh-ed25519 AAAA", On: host.Name,
		})
	}
	// This user logs in to kvm2 under another name than the record has, and the file does not list kvm3.
	own := spec.Host{Name: "kvm2", URI: "qemu+ssh://bob@kvm2/system"}
	target := spec.Target{URI: own.URI, Jump: "auto", Hosts: []spec.Host{own}}
	key, dir := seal.NewKey(), t.TempDir()
	proxies := func(target spec.Target) (all []string) {
		for _, host := range check.Must(list.SSHHosts(target, key, dir))(t) {
			all = append(all, strings.TrimPrefix(host.ProxyCommand, "ssh -o BatchMode=yes -W '[%h]:%p' "))
		}
		return all
	}
	check.Equal(t, "the hops", proxies(target), []string{"", "-l bob kvm2", "-l ann kvm3"})
	check.Equal(t, "the hops with ssh.jump", proxies(spec.Target{URI: own.URI, Jump: "bastion"}), []string{"bastion", "bastion", "bastion"})

	want := &spec.Stack{Target: target, Sealed: seal.NewBox(), Inventory: spec.Inventory{Format: stack.INI}}
	hops := map[string]string{}
	for line := range strings.Lines(string(check.Must(list.Inventory(want, key, dir))(t))) {
		if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, "on-") {
			_, hops[name], _ = strings.Cut(line, " -l ")
			hops[name], _, _ = strings.Cut(hops[name], "'")
		}
	}
	check.Equal(t, "the inventory's hops", hops, map[string]string{"on-here": "", "on-kvm2": "bob kvm2", "on-kvm3": "ann kvm3"})
}
