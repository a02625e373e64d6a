package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/inventory"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
)

// MachineList is everything that the inventory needs from the hypervisor. It is safe to keep in workflow history.
type MachineList struct {
	Groups []string `json:"groups"`
	Hosts  []Host   `json:"hosts"`
	// Hypervisors is set for a stack on several hosts.
	Hypervisors []spec.Host `json:"hypervisors,omitempty"`
	// LoginKey names the stack's private login key in Sealed.
	LoginKey seal.Ref `json:"loginKey"`
	// Outputs names the value of each saved output in Sealed, by GROUP.NAME.
	Outputs map[string]seal.Ref `json:"outputs,omitempty"`
	Sealed  seal.Box            `json:"sealed"`
	// Recorded is set by `start` and `restart`, whose commands have no stack file. It has the inventory's settings from the record.
	Recorded *spec.Stack `json:"recorded,omitempty"`
}

// Host is one machine of a MachineList.
type Host struct {
	spec.ID
	Name    string     `json:"name"`
	Index   int        `json:"index"`
	Address netip.Addr `json:"address,omitzero"`
	User    string     `json:"user,omitempty"`
	HostKey string     `json:"hostKey,omitempty"`
	// On names one of the Hypervisors.
	On string `json:"on,omitempty"`
}

// ListMachines lists the stack's machines, and seals its login key with key.
func (s *Stack) ListMachines(ctx context.Context, key seal.Key) (*MachineList, error) {
	if s.Secret.Lost() {
		return nil, s.Provider.Store.KeyLost(s.Record)
	}
	rec, err := s.WithPublicAddresses(ctx)
	if err != nil {
		return nil, err
	}
	list := &MachineList{Groups: rec.Groups, Hosts: []Host{}, Hypervisors: s.Provider.Hosts(), Sealed: seal.NewBox()}
	list.LoginKey = list.Sealed.Put(key, seal.Secret, s.Secret.LoginKey().Private())
	for _, m := range rec.Machines {
		host := Host{ID: m.ID, Name: m.Hostname, Index: m.Index, Address: m.NICs[0].Address, User: m.User, On: m.Host()}
		if m.User != "" {
			host.HostKey = s.Secret.HostKey(&m).Public()
		} else if m.Adopted != nil {
			host.User = m.Adopted.User
		}
		list.Hosts = append(list.Hosts, host)
	}
	return list, nil
}

// Inventory renders the inventory that want describes. It first writes the login key and the
// known_hosts file that the inventory refers to, in the private folder dir.
func (l *MachineList) Inventory(want *spec.Stack, key seal.Key, dir string) ([]byte, error) {
	inv, err := l.inventory(want, key)
	if err != nil {
		return nil, err
	}
	if err := l.writeKeys(&inv, key, dir); err != nil {
		return nil, err
	}
	return inv.Render(want.Inventory.Format)
}

func (l *MachineList) inventory(want *spec.Stack, key seal.Key) (inventory.Inventory, error) {
	inv := inventory.Inventory{Groups: l.Groups, Extra: map[string][]string{}}
	texts, err := want.Sealed.Open(key)
	if err != nil {
		return inv, err
	}
	proxies := map[string]string{}
	if len(l.Hypervisors) == 0 {
		inv.ProxyCommand, err = transport.ProxyCommand(want.Target)
	} else {
		proxies, err = l.proxyCommands(want.Target)
	}
	if err != nil {
		return inv, err
	}
	vars := func(ref seal.Ref) (vars stack.Vars) {
		_ = json.Unmarshal([]byte(texts[ref]), &vars) // it is JSON that Compile wrote, or empty
		return vars
	}
	inv.Vars = vars(want.Inventory.Vars)
	wanted := make(map[spec.ID]spec.Machine, len(want.Machines))
	for _, m := range want.Machines {
		wanted[m.ID()] = m
	}
	// A machine keeps the hostname that it was created with, even if the stack file now gives it another.
	names := map[string]string{}
	for _, group := range l.Groups {
		names[group] = group
	}
	for _, h := range l.Hosts {
		names[wanted[h.ID].Hostname] = h.Name
		inv.Hosts = append(inv.Hosts, inventory.Host{
			Name: h.Name, Group: h.Group, Index: h.Index, Address: h.Address, User: h.User, HostKey: h.HostKey, Vars: vars(wanted[h.ID].Vars),
			ProxyCommand: proxies[h.On],
		})
	}
	for group := range want.Inventory.Groups {
		inv.Extra[group], names[group] = []string{}, group
	}
	for group, members := range want.Inventory.Groups {
		for _, member := range members {
			if name := names[member]; name != "" {
				inv.Extra[group] = append(inv.Extra[group], name)
			}
		}
	}
	return inv, nil
}

// proxyCommands returns the ProxyCommand for the guests of each hypervisor. The user's own URI for a host comes before the recorded one.
func (l *MachineList) proxyCommands(target spec.Target) (proxies map[string]string, err error) {
	proxies = map[string]string{}
	for _, host := range l.Hypervisors {
		if proxies[host.Name], err = transport.ProxyCommand(target.On(*cmp.Or(target.Host(host.Name), &host))); err != nil {
			return nil, err
		}
	}
	return proxies, nil
}

// WriteInventory writes the inventory to the path that want gives, and the outputs that want saves.
// It writes nothing if want has no path or no format, as can happen for a command that has no stack file.
func (l *MachineList) WriteInventory(want *spec.Stack, key seal.Key, dir string) error {
	if want.Inventory.Path == "" || want.Inventory.Format == "" {
		return nil
	}
	text, err := l.Inventory(want, key, dir)
	if err != nil {
		return err
	}
	path := want.Inventory.Path
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), replaceFile(path, text)); err != nil {
		return fault.Permanent("write the inventory: %w", err).Try("set inventory.path to a place that you can write")
	}
	if err := replaceFile(filepath.Join(dir, lastPathFile), []byte(path)); err != nil {
		return fault.Permanent("note the inventory's path: %w", err).Try("set DROVER_HOME to a folder that you can write")
	}
	return l.saveOutputs(want, key, dir)
}

// lastPathFile holds the path to which this user last wrote the inventory. The record does not, because a path differs between users.
const lastPathFile = "inventory-path"

// LastInventory returns the path of the inventory that WriteInventory last wrote with this dir, or "" if that file is gone.
func LastInventory(dir string) string {
	path, _ := os.ReadFile(filepath.Join(dir, lastPathFile))
	if _, err := os.Stat(string(path)); err != nil {
		return ""
	}
	return string(path)
}

// RemoveInventory deletes the files that WriteInventory wrote. gone lists the hostnames of the removed machines.
// If the file at path mentions none of them, it is kept.
func RemoveInventory(path, dir string, gone []string) error {
	text, _ := os.ReadFile(path)
	words := strings.FieldsFunc(string(text), func(r rune) bool { return strings.ContainsRune(" \n\":", r) })
	if slices.ContainsFunc(gone, func(hostname string) bool { return slices.Contains(words, hostname) }) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := removeSavedOutputs(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// replaceFile writes a file atomically, with mode 0600. It does not touch a file that already has this content.
func replaceFile(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
}
