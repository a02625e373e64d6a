package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// resources are the hypervisor's objects, each matched to its entry in the Terraform state, if it has one.
type resources struct {
	// machines has only the domains that are in the state.
	machines []*machine
	// volumes (by path) and networks (by name) have everything on the hypervisor.
	volumes  map[string]*volume
	networks map[string]*network
}

type machine struct {
	provider.DomainInfo
	from *instance
}

type volume struct {
	provider.VolumeInfo
	// from is the volume's entry in the state, or nil if it has none.
	from *instance
	// sharedWith names something outside the state that needs the volume, such as "domain web".
	sharedWith string
	// users counts the machines in the state that use the volume.
	users int
	// base is true if the volume is the backing file of another volume.
	base bool
	// keepUntilDown is true for a CD, and for an extra disk that a replacement machine could not take over. It must not be deleted
	// with its machine.
	keepUntilDown bool
}

// owned reports whether the stack will own the volume: it is in the state, and nothing outside the state needs it.
func (v *volume) owned() bool { return v != nil && v.from != nil && v.sharedWith == "" }

// exclusive reports whether the volume belongs to exactly one machine, and so is deleted with that machine.
func (v *volume) exclusive() bool { return v.owned() && v.users == 1 && !v.base && !v.keepUntilDown }

type network struct {
	provider.NetworkInfo
	from       *instance
	sharedWith string
}

// matchState finds each object of the state on the hypervisor. It fails if any is missing or has changed.
func matchState(state *State, current *provider.Resources, others []*record.Record) (*resources, error) {
	e := &resources{volumes: map[string]*volume{}, networks: map[string]*network{}}
	var mismatches []string
	differs := func(i *instance, what string) {
		if what != "" {
			mismatches = append(mismatches, i.address()+": "+what)
		}
	}

	byKey := map[string]*volume{}
	for _, v := range current.Volumes {
		e.volumes[v.Path] = &volume{VolumeInfo: v}
		byKey[v.Key] = e.volumes[v.Path]
	}
	for _, i := range state.volumes {
		if pool, exists := current.Pools[i.Pool]; exists && !pool.Active {
			return nil, hostplan.PoolStopped(i.Pool)
		}
		if v := byKey[i.volumeKey()]; v != nil {
			v.from = i
		} else {
			differs(i, "the hypervisor has no volume "+i.volumeKey())
		}
	}
	for _, n := range current.Networks {
		e.networks[n.Name] = &network{NetworkInfo: n}
	}
	for _, i := range state.networks {
		if n := e.networks[i.Name]; n == nil || !strings.EqualFold(n.UUID, i.ID) {
			differs(i, describeMissing("network", i, n != nil))
		} else {
			n.from = i
		}
	}
	otherDomains := map[string]provider.DomainInfo{}
	for _, d := range current.Domains {
		otherDomains[d.Name] = d
	}
	for _, i := range state.domains {
		d, exists := otherDomains[i.Name]
		if !exists || !strings.EqualFold(d.UUID, i.ID) {
			differs(i, describeMissing("domain", i, exists))
			continue
		}
		delete(otherDomains, i.Name)
		m := &machine{DomainInfo: d, from: i}
		differs(i, m.drift(byKey))
		e.machines = append(e.machines, m)
	}
	if len(mismatches) > 0 {
		return nil, mismatch(state, mismatches)
	}
	e.findUsers(otherDomains, others)
	return e, nil
}

func describeMissing(kind string, i *instance, nameExists bool) string {
	if nameExists {
		return fmt.Sprintf("the hypervisor's %s %s is another one with the same name: its UUID is not %s", kind, i.Name, i.ID)
	}
	return fmt.Sprintf("the hypervisor has no %s %s", kind, i.Name)
}

// drift says how the domain has changed since the state was written, or returns "".
func (m *machine) drift(volumes map[string]*volume) string {
	switch i := m.from; {
	case i.CPUs != m.CPUs:
		return fmt.Sprintf("vcpu is %d, and domain %s has %d", i.CPUs, m.Name, m.CPUs)
	case i.Memory != m.Memory/mebibyte:
		return fmt.Sprintf("memory is %d, and domain %s has %d", i.Memory, m.Name, m.Memory/mebibyte)
	}
	for _, nic := range m.from.Interfaces {
		if nic.MAC != "" && !slices.ContainsFunc(m.NICs, func(n provider.NICInfo) bool { return strings.EqualFold(n.MAC, nic.MAC) }) {
			return fmt.Sprintf("domain %s has no interface with the MAC %s", m.Name, nic.MAC)
		}
	}
	for _, disk := range m.from.Disks {
		if v := volumes[disk.VolumeID]; v != nil && !m.Files[v.Path] {
			return fmt.Sprintf("domain %s does not have the disk %s", m.Name, v.Name)
		}
	}
	return ""
}

func mismatch(state *State, causes []string) error {
	const maxShown = 12
	if len(causes) > maxShown {
		causes = append(causes[:maxShown], fmt.Sprintf("and %d more", len(causes)-maxShown))
	}
	return fault.Permanent("%s does not match the hypervisor, so nothing was changed:\n%s", state.path, strings.Join(causes, "\n")).
		Try("check --uri, which a state does not record; if the objects have changed, `terraform refresh` brings the state up to date")
}

// findUsers records what uses each volume and network.
func (e *resources) findUsers(otherDomains map[string]provider.DomainInfo, others []*record.Record) {
	for _, m := range e.machines {
		for path := range m.Files {
			if v := e.volumes[path]; v != nil {
				v.users++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(otherDomains)) {
		for path := range otherDomains[name].Files {
			e.share(e.volumes[path], "domain "+name)
		}
		for _, nic := range otherDomains[name].NICs {
			e.shareNetwork(nic.Network, nic.Bridge, "domain "+name)
		}
	}
	borrowers := map[record.Volume]string{}
	for _, other := range others {
		for _, base := range other.Bases {
			borrowers[base.Volume] = "stack " + other.Stack
		}
		for _, n := range other.Networks {
			e.shareNetwork(n.Existing, n.Bridge, "stack "+other.Stack)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(e.volumes)) {
		v := e.volumes[path]
		e.share(v, borrowers[v.Volume])
		if base := e.volumes[v.Backing]; base != nil {
			if base.base = true; v.from == nil {
				e.share(base, "volume "+v.Name)
			}
		}
	}
}

// share marks a volume and its whole backing chain as needed by something outside the state, so the stack will not own them.
func (e *resources) share(v *volume, with string) {
	for ; v != nil && v.sharedWith == "" && with != ""; v = e.volumes[v.Backing] {
		v.sharedWith = with
	}
}

func (e *resources) shareNetwork(name, bridge, with string) {
	for _, n := range e.networks {
		if n.Name == name || bridge != "" && n.Bridge == bridge {
			n.sharedWith = with
		}
	}
}
