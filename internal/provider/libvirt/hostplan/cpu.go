package hostplan

// This file chooses a CPU and a machine type with which a guest can move between hosts, and checks those that a guest has.

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/record"
)

// Guests says what a host can give to its guests.
type Guests struct {
	*Features
	Accelerated bool
	Emulator    string
	// HostModel and Vendor describe the host's own CPU. Features.CPU has its flags.
	HostModel, Vendor string
	// Models has the flags of each named CPU model that the host can run.
	Models map[string][]string
	// MachineTypes are QEMU's. Defaults maps a MachineFamily to its newest type.
	MachineTypes []string
	Defaults     map[string]string
	// Firmware has the paths of the UEFI firmware, in libvirt's order of preference.
	Firmware []string
}

// Processor is the part of a definition that not every host can run.
type Processor struct {
	KVM bool
	// Model is empty if the guest gets its host's CPU. Flags are those that it needs in addition.
	Model       string
	Flags       []string
	MachineType string
}

// extraFlags are worth adding to a CPU model that lacks them. Those for nested guests are not here, because their state may not migrate.
var extraFlags = slices.Concat(levelFlags[2], levelFlags[3], []string{
	// speed
	"adx", "aes", "fsgsbase", "invpcid", "pcid", "pclmuldq", "pdpe1gb", "rdrand", "rdseed", "rdtscp", "sha-ni", "xsaveopt",
	// the guest kernel's defences
	"amd-ssbd", "amd-stibp", "ibpb", "md-clear", "smap", "smep", "spec-ctrl", "ssbd", "stibp", "umip", "virt-ssbd",
})

// MachineFamily returns QEMU's name for the newest machine type of a chipset.
func MachineFamily(q35 bool) string {
	if q35 {
		return "q35"
	}
	return "pc"
}

// CommonModel returns the best CPU and machine type that a host shares with its peers. A part that they do not share is empty.
// It ignores the peers that differ in KVM, since no running guest can move there.
func CommonModel(own *Guests, peers []*Guests, q35 bool) *record.Model {
	hosts := append(slices.DeleteFunc(slices.Clone(peers), func(g *Guests) bool { return g == nil || g.Accelerated != own.Accelerated }), own)
	all := func(has func(*Guests) bool) bool {
		return !slices.ContainsFunc(hosts, func(g *Guests) bool { return !has(g) })
	}
	model := &record.Model{}
	for _, name := range slices.Sorted(maps.Keys(own.Models)) {
		// A model without "lm" has only 32 bits.
		if flags := own.Models[name]; len(flags) > len(own.Models[model.CPU]) && slices.Contains(flags, "lm") && all(func(g *Guests) bool { return g.hasModel(name) }) {
			model.CPU = name
		}
	}
	for _, flag := range extraFlags {
		if model.CPU != "" && !slices.Contains(own.Models[model.CPU], flag) && all(func(g *Guests) bool { return g.CPU[flag] }) {
			model.Flags = append(model.Flags, flag)
		}
	}
	prefix := map[bool]string{false: "pc-i440fx-", true: "pc-q35-"}[q35]
	shared := slices.DeleteFunc(slices.Clone(own.MachineTypes), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || !all(func(g *Guests) bool { return slices.Contains(g.MachineTypes, name) })
	})
	// Prefer a host's default: Ubuntu's has a name, and no version.
	if i := slices.IndexFunc(hosts, func(g *Guests) bool { return slices.Contains(shared, g.Defaults[MachineFamily(q35)]) }); i >= 0 {
		model.MachineType = hosts[i].Defaults[MachineFamily(q35)]
	} else if len(shared) > 0 {
		model.MachineType = slices.MaxFunc(shared, func(a, b string) int { return slices.Compare(versionOf(a[len(prefix):]), versionOf(b[len(prefix):])) })
	}
	return model
}

var number = regexp.MustCompile(`\d+`)

func versionOf(name string) (version []int) {
	for _, digits := range number.FindAllString(name, -1) {
		n, _ := strconv.Atoi(digits)
		version = append(version, n)
	}
	return version
}

func (g *Guests) hasModel(name string) bool {
	_, usable := g.Models[name]
	return usable
}

// Usable returns the parts of a recorded model that the host can run. The machine may have moved here from a better host.
func (g *Guests) Usable(model record.Model) *record.Model {
	if !g.hasModel(model.CPU) || slices.ContainsFunc(model.Flags, func(flag string) bool { return !g.CPU[flag] }) {
		model.CPU, model.Flags = "", nil
	}
	if !slices.Contains(g.MachineTypes, model.MachineType) {
		model.MachineType = ""
	}
	return &model
}

// LacksCPU says why the host cannot give a guest the same CPU as it has on another host, or returns "".
func (g *Guests) LacksCPU(from *Guests, has Processor) string {
	same := g.HostModel == from.HostModel && maps.Equal(g.CPU, from.CPU)
	switch {
	case has.KVM && !g.Accelerated:
		return "the new host has no KVM"
	case !has.KVM && g.Accelerated && !from.Accelerated:
		return "only the new host has KVM"
	case same && g.Accelerated == from.Accelerated:
		return ""
	case has.Model == "":
		return "it has its host's own CPU, and the new host's is different"
	case !g.hasModel(has.Model):
		return "the new host cannot run its CPU model, " + has.Model
	}
	if lacking := slices.DeleteFunc(slices.Clone(has.Flags), func(flag string) bool { return g.CPU[flag] }); len(lacking) > 0 {
		return "the new host's CPU lacks " + strings.Join(lacking, ", ")
	}
	return ""
}

// cannotResume says why the host cannot continue a guest whose memory was filled on another host, or returns "".
func (g *Guests) cannotResume(from *Guests, has Processor) string {
	var vendor, machine string
	if has.KVM && g.Vendor != from.Vendor {
		vendor = fmt.Sprintf("it runs on a CPU from %s, and the new host's is from %s", from.Vendor, g.Vendor)
	}
	if !slices.Contains(g.MachineTypes, has.MachineType) {
		machine = "the new host's QEMU lacks its machine type, " + has.MachineType
	}
	return cmp.Or(g.LacksCPU(from, has), vendor, machine)
}

// chooseModel gives a new machine of a stack on several hosts a model that all of them have.
func (p planner) chooseModel(m *record.Machine, q35 bool) {
	if m.Model = nil; p.host.Guests == nil || len(p.Peers) < 2 {
		return
	}
	var peers []*Guests
	for _, survey := range p.Peers {
		if host, ok := survey.Details.(*Host); ok {
			peers = append(peers, host.Guests)
		}
	}
	m.Model = CommonModel(p.host.Guests, peers, q35)
}
