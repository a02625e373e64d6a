package libvirt

// This file finds out what a host's guests can have, and writes a guest's CPU.

import (
	"cmp"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// guests is not cached, so that it sees a package that the user has just installed.
func (p *Provider) guests(c *conn) (*hostplan.Guests, error) {
	caps, err := p.capabilities(c)
	if err != nil {
		return nil, err
	}
	doc, err := c.domainCapabilities(caps.accelerated)
	if err != nil {
		return nil, err
	}
	guests := &hostplan.Guests{Accelerated: caps.accelerated, Emulator: doc.Path, Defaults: map[string]string{}, Models: map[string][]string{}}
	if guests.Features, err = c.featuresFrom(doc, caps.accelerated); err != nil {
		return nil, err
	}
	for _, machine := range caps.machines {
		if guests.MachineTypes = append(guests.MachineTypes, machine.Name); machine.Canonical != "" {
			guests.Defaults[machine.Name] = machine.Canonical
		}
	}
	if doc.OS != nil && doc.OS.Loader != nil {
		guests.Firmware = doc.OS.Loader.Values
	}
	if model := hostModel(doc); model != nil {
		guests.HostModel, guests.Vendor = model.Model.Value, model.Vendor
	}
	for _, mode := range cmp.Or(doc.CPU, &libvirtxml.DomainCapsCPU{}).Modes {
		for _, model := range mode.Models {
			if model.Usable == "yes" && model.Deprecated != "yes" {
				if guests.Models[model.Name], err = p.modelFlags(c, model.Name); err != nil {
					return nil, err
				}
			}
		}
	}
	return guests, nil
}

// modelFlags returns the flags of a named CPU model, or none if libvirt cannot tell. They never change, so it asks once.
func (p *Provider) modelFlags(c *conn, name string) ([]string, error) {
	if flags, known := p.models.Load(name); known {
		return flags.([]string), nil
	}
	text, err := (&libvirtxml.CapsHostCPU{Arch: guestArch, Model: name}).Marshal()
	if err != nil {
		return nil, err
	}
	expanded, err := parseXML[libvirtxml.DomainCPU](c.ConnectBaselineCPU([]string{text}, golibvirt.ConnectBaselineCPUExpandFeatures))
	if err != nil {
		return nil, ignoreAnswer(err)
	}
	flags := requiredFlags(expanded)
	p.models.Store(name, flags)
	return flags, nil
}

func requiredFlags(cpu *libvirtxml.DomainCPU) (names []string) {
	for _, flag := range cpu.Features {
		if flag.Policy == "require" {
			names = append(names, flag.Name)
		}
	}
	return names
}

// processorOf returns what a definition asks of its host.
func processorOf(doc *libvirtxml.Domain) hostplan.Processor {
	has := hostplan.Processor{KVM: doc.Type == "kvm", MachineType: doc.OS.Type.Machine}
	switch cpu := doc.CPU; {
	case cpu == nil:
		has.Model = "qemu64"
	case cpu.Model != nil && cmp.Or(cpu.Mode, "custom") == "custom":
		has.Model, has.Flags = cpu.Model.Value, requiredFlags(cpu)
	}
	return has
}

// setCPU sets a domain's accelerator and CPU. kvm says whether the domain uses KVM, and accelerated whether the host has it.
// model applies only if the two agree. Otherwise, or if model is nil, the guest gets all that the host has.
func setCPU(doc *libvirtxml.Domain, kvm bool, model *record.Model, accelerated bool) {
	old := doc.CPU
	doc.Type, doc.CPU = "kvm", &libvirtxml.DomainCPU{Mode: "host-passthrough"}
	if !kvm {
		// QEMU's default CPU model lacks x86-64-v2, and newer distributions panic without it.
		doc.Type, doc.CPU.Mode = "qemu", "maximum"
	}
	if model != nil && model.CPU != "" && kvm == accelerated {
		doc.CPU = &libvirtxml.DomainCPU{Mode: "custom", Model: &libvirtxml.DomainCPUModel{Value: model.CPU, Fallback: "forbid"}}
		for _, name := range model.Flags {
			if kvm || !slices.Contains(slowToEmulate, name) {
				doc.CPU.Features = append(doc.CPU.Features, libvirtxml.DomainCPUFeature{Policy: "require", Name: name})
			}
		}
	}
	if !kvm {
		for _, name := range slowToEmulate {
			doc.CPU.Features = append(doc.CPU.Features, libvirtxml.DomainCPUFeature{Policy: "disable", Name: name})
		}
	}
	if old != nil {
		doc.CPU.Topology, doc.CPU.Numa = old.Topology, old.Numa
	}
}
