package terraform

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// estate is a state, joined with what the hypervisor holds.
type estate struct {
	// machines are the state's. The rest is all that the hypervisor has.
	machines []*machine
	// volumes are by path, and networks by name.
	volumes  map[string]*volume
	networks map[string]*network
}

type machine struct {
	provider.DomainInfo
	from *instance
}

type volume struct {
	provider.VolumeInfo
	// from is nil for a volume that the state lacks.
	from *instance
	// sharedWith names something that is not the state's, and needs the volume.
	sharedWith string
	// users counts the state's machines that read it.
	users int
	// base says that another volume is built on it.
	base bool
	// loose says that it is an extra disk that no new machine could take over, and so must outlive its own.
	loose bool
}

func (v *volume) owned() bool { return v != nil && v.from != nil && v.sharedWith == "" }

// private reports whether the volume is one machine's alone, and so goes with it.
func (v *volume) private() bool { return v.owned() && v.users == 1 && !v.base && !v.loose }

type network struct {
	provider.NetworkInfo
	from       *instance
	sharedWith string
}

// join finds the state's objects, and refuses a state that does not describe this hypervisor.
func join(state *State, held *provider.Resources, others []*record.Record) (*estate, error) {
	e := &estate{volumes: map[string]*volume{}, networks: map[string]*network{}}
	var mismatches []string
	differs := func(i *instance, what string) {
		if what != "" {
			mismatches = append(mismatches, i.address()+": "+what)
		}
	}

	byKey := map[string]*volume{}
	for _, v := range held.Volumes {
		e.volumes[v.Path] = &volume{VolumeInfo: v}
		byKey[v.Key] = e.volumes[v.Path]
	}
	for _, i := range state.volumes {
		if pool, exists := held.Pools[i.Pool]; exists && !pool.Active {
			return nil, hostplan.PoolStopped(i.Pool)
		}
		if v := byKey[i.volumeKey()]; v != nil {
			v.from = i
		} else {
			differs(i, "the hypervisor has no volume "+i.volumeKey())
		}
	}
	for _, n := range held.Networks {
		e.networks[n.Name] = &network{NetworkInfo: n}
	}
	for _, i := range state.networks {
		if n := e.networks[i.Name]; n == nil || !strings.EqualFold(n.UUID, i.ID) {
			differs(i, absent("network", i, n != nil))
		} else {
			n.from = i
		}
	}
	strangers := map[string]provider.DomainInfo{}
	for _, d := range held.Domains {
		strangers[d.Name] = d
	}
	for _, i := range state.domains {
		d, exists := strangers[i.Name]
		if !exists || !strings.EqualFold(d.UUID, i.ID) {
			differs(i, absent("domain", i, exists))
			continue
		}
		delete(strangers, i.Name)
		m := &machine{DomainInfo: d, from: i}
		differs(i, m.drift(byKey))
		e.machines = append(e.machines, m)
	}
	if len(mismatches) > 0 {
		return nil, mismatch(state, mismatches)
	}
	e.findUsers(strangers, others)
	return e, nil
}

func absent(kind string, i *instance, namesake bool) string {
	if namesake {
		return fmt.Sprintf("the hypervisor's %s %s is another one, since its UUID is not %s", kind, i.Name, i.ID)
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
	const most = 12
	if len(causes) > most {
		causes = append(causes[:most], fmt.Sprintf("and %d more", len(causes)-most))
	}
	return &fault.Error{
		Cause:  errors.New(state.path + " does not match the hypervisor, so nothing was changed:\n" + strings.Join(causes, "\n")),
		Remedy: "check --uri, which a state does not record; if the objects have changed, `terraform refresh` brings the state up to date",
	}
}

// findUsers notes who needs each volume and network.
func (e *estate) findUsers(strangers map[string]provider.DomainInfo, others []*record.Record) {
	for _, m := range e.machines {
		for path := range m.Files {
			if v := e.volumes[path]; v != nil {
				v.users++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(strangers)) {
		for path := range strangers[name].Files {
			e.share(e.volumes[path], "domain "+name)
		}
		for _, nic := range strangers[name].NICs {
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

// share gives up a volume, and all that it is built on.
func (e *estate) share(v *volume, with string) {
	for ; v != nil && v.sharedWith == "" && with != ""; v = e.volumes[v.Backing] {
		v.sharedWith = with
	}
}

func (e *estate) shareNetwork(name, bridge, with string) {
	for _, n := range e.networks {
		if n.Name == name || bridge != "" && n.Bridge == bridge {
			n.sharedWith = with
		}
	}
}
