package inventory

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

var formats = []stack.InventoryFormat{stack.INI, stack.YAML, stack.JSON}

func example() Inventory {
	return Inventory{
		Groups: []string{"web", "spare", "lb"},
		Hosts: []Host{
			{Name: "s-web-0", Group: "web", Address: netip.MustParseAddr("192.0.2.2"), User: "drover", HostKey: "ssh-ed25519 AAAA comment\n"},
			{
				Name: "s-web-1", Group: "web", Index: 1, Address: netip.MustParseAddr("2001:db8::3"), User: "drover", HostKey: "ssh-ed25519 BBBB",
				Vars: stack.Vars{"zone": json.RawMessage(`"west"`), "port": json.RawMessage(`"80"`)},
			},
			{Name: "s-lb", Group: "lb"},
		},
		Extra:   map[string][]string{"site": {"edge", "web", "web"}, "edge": {"lb", "s-web-0"}},
		Vars:    stack.Vars{"tls": json.RawMessage(`true`)},
		KeyFile: "/s/key", KnownHostsFile: "/s/known_hosts",
	}
}

func TestINI(t *testing.T) {
	got, err := example().Render(stack.INI)
	check.NoError(t, err)
	want := `[web]
s-web-0 ansible_host=192.0.2.2 index=0
s-web-1 ansible_host=2001:db8::3 index=1 port='"80"' zone=west

[spare]

[lb]
s-lb index=0

[edge]
s-web-0

[edge:children]
lb

[site:children]
edge
web

[web:vars]
ansible_user=drover
ansible_ssh_args="-F /dev/null -o ControlMaster=auto -o ControlPersist=60s -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile=/s/known_hosts -o IdentitiesOnly=yes -o IdentityFile=/s/key"
ansible_control_path="%(directory)s/TAG-%%h-%%p-%%r"

[all:vars]
tls=True
`
	check.Equal(t, "the inventory", regexp.MustCompile(`[0-9a-f]{8}`).ReplaceAllString(string(got), "TAG"), want)
}

func TestUserVariablesOverrideGeneratedOnes(t *testing.T) {
	inv := example()
	inv.Vars = stack.Vars{"index": json.RawMessage(`"logs"`), "ansible_host": json.RawMessage(`"gate"`)}
	inv.Hosts[1].Vars = stack.Vars{"index": json.RawMessage(`7`)}
	got, err := inv.Render(stack.INI)
	check.NoError(t, err)
	for _, want := range []string{"[web]\ns-web-0\ns-web-1 index=7\n", "[all:vars]\nansible_host=gate\nindex=logs\n"} {
		if !strings.Contains(string(got), want) {
			t.Errorf("got:\n%s\nwant it to have:\n%s", got, want)
		}
	}
}

func TestKnownHosts(t *testing.T) {
	inv := example()
	inv.Hosts[1].Address = netip.Addr{}
	check.Equal(t, "known_hosts", string(inv.KnownHosts()), "s-web-0,192.0.2.2 ssh-ed25519 AAAA\ns-web-1 ssh-ed25519 BBBB\n")
}

func TestWhatAnsibleWouldMisreadIsRefused(t *testing.T) {
	for want, invalidate := range map[string]func(*Inventory){
		"cannot name a group":       func(inv *Inventory) { inv.Extra["a:vars"] = nil },
		"cannot name a host":        func(inv *Inventory) { inv.Hosts[2].Name = "lb[0:3]" },
		"cannot name a variable":    func(inv *Inventory) { inv.Vars["a=b\n"] = json.RawMessage(`1`) },
		"already a group named all": func(inv *Inventory) { inv.Groups[1] = "all" },
		"already a group named web": func(inv *Inventory) { inv.Extra["web"] = nil },
		"two machines":              func(inv *Inventory) { inv.Hosts[1].Name = "s-lb" },
		"unknown group":             func(inv *Inventory) { inv.Hosts[1].Group = "edge" },
		"contains itself":           func(inv *Inventory) { inv.Extra["edge"] = []string{"site"} },
		"neither a group nor":       func(inv *Inventory) { inv.Extra["edge"] = []string{"s-web-2"} },
		"is not JSON":               func(inv *Inventory) { inv.Hosts[1].Vars["zone"] = json.RawMessage(`1 2`) },
		`"/${HOME}" cannot be used`: func(inv *Inventory) { inv.KeyFile = "/${HOME}" },
		`"/a\nb" cannot be used`:    func(inv *Inventory) { inv.KnownHostsFile = "/a\nb" },
	} {
		inv := example()
		invalidate(&inv)
		_, err := inv.Render(stack.YAML)
		check.Permanent(t, err, want)
	}
	_, err := example().Render("toml")
	check.Permanent(t, err, "unknown format")
}
