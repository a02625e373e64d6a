package hostplan

// This file checks that the host has what the machines need: firmware, a TPM emulator, a new enough CPU, and bridges.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// The remedies for a missing package.
const (
	InstallUEFI = "on the hypervisor, run `sudo apt install ovmf`, or `sudo dnf install edk2-ovmf`"
	InstallTPM  = "on the hypervisor, run `sudo apt install swtpm swtpm-tools`, or `sudo dnf install swtpm swtpm-tools`"
	newerCPU    = "use a hypervisor with a newer CPU; if the hypervisor is itself a virtual machine, give it its host's CPU model"
)

// Features says what the host's guests can have.
type Features struct {
	UEFI, TPM bool
	// CPU has the flags of a guest's CPU, by libvirt's names. It is nil if libvirt did not report them.
	CPU map[string]bool
}

// Presence says whether the host has a network interface.
type Presence int

// The presences.
const (
	Unknown Presence = iota
	Present
	Missing
	// Unseen means that the interface was not found, in a list that may be incomplete.
	Unseen
)

// levelFlags has the CPU flags that each level of x86-64 adds to the level before it.
var levelFlags = map[int][]string{
	2: {"cx16", "lahf_lm", "pni", "popcnt", "sse4.1", "sse4.2", "ssse3"},
	3: {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"},
}

// ImageLevels has the level of x86-64 that a catalog image needs, if that is above 1.
var ImageLevels = map[string]int{"rocky-9": 2, "alma-9": 2, "opensuse-leap-16.0": 2, "rocky-10": 3, "alma-10": 3}

// lacks returns the flags that the CPU lacks for a level of x86-64.
func (f *Features) lacks(level int) (flags []string) {
	for l := 2; l <= level && f.CPU != nil; l++ {
		flags = append(flags, levelFlags[l]...)
	}
	return slices.DeleteFunc(flags, func(flag string) bool { return f.CPU[flag] })
}

func levelOf(image spec.Image) int {
	if image.Local || image.Existing != "" {
		return 0
	}
	return ImageLevels[image.Label]
}

// NeedsFeatures reports whether a plan for the stack needs Host.Features.
func NeedsFeatures(s *spec.Stack) bool {
	return slices.ContainsFunc(s.Machines, func(m spec.Machine) bool {
		profile := s.ProfileOf(m)
		return profile.Hardware.Firmware == stack.UEFI || profile.Hardware.TPM || levelOf(profile.Image) > 0
	})
}

// checkFeatures refuses a new machine that needs something which the host lacks.
func (p planner) checkFeatures(group string, profile *spec.Profile) {
	has := p.host.Features
	if has == nil {
		return
	}
	// The user's `xml` may name other firmware, or another CPU.
	report := func(err error) { p.refuseOrWarn(profile.XML == "", err) }
	if profile.Hardware.Firmware == stack.UEFI && !has.UEFI {
		report(fault.Permanent("group %s has firmware: uefi, and the hypervisor has no UEFI firmware", group).Try(InstallUEFI))
	}
	if profile.Hardware.TPM && !has.TPM {
		p.Refuse(fault.Permanent("group %s has tpm: true, and the hypervisor has no TPM emulator", group).Try(InstallTPM))
	}
	level := levelOf(profile.Image)
	if flags := has.lacks(level); len(flags) > 0 {
		other := "debian-13"
		if nine, isTen := strings.CutSuffix(profile.Image.Label, "-10"); isTen && len(has.lacks(2)) == 0 {
			other = nine + "-9"
		}
		report(fault.Permanent("group %s: image %s needs an x86-64-v%d CPU, and the hypervisor's guests lack %s", group, profile.Image.Label, level, strings.Join(flags, ", ")).
			Try("set image to %s, or %s", other, newerCPU))
	}
}

// checkBridge refuses a network whose bridge does not exist.
func (p planner) checkBridge(n spec.Network) {
	if seen := p.host.Interfaces[n.Bridge]; seen == Missing || seen == Unseen {
		p.refuseOrWarn(seen == Missing,
			fault.Permanent("%s: the hypervisor has no bridge %q", record.NetworkPath(n.Key), n.Bridge).Try("%s", BridgeRemedy(n.Bridge)))
	}
}

// BridgeRemedy is the remedy for a bridge that does not exist.
func BridgeRemedy(name string) string {
	return "add bridge " + shell.Quote(name) + " to the hypervisor's network settings, or name another one: `ip -brief link show type bridge` lists them there"
}

// refuseOrWarn refuses the plan if the problem is certain, and otherwise warns of it.
func (p planner) refuseOrWarn(certain bool, err error) {
	if certain {
		p.Refuse(err)
	} else {
		p.Warn("%v: %s", err, fault.Remedy(err))
	}
}

// findings returns the features' part of `drover doctor`. A missing one is only a warning, since most stacks need none.
func (f *Features) findings() []provider.Finding {
	row := func(check string, ok bool, detail, lack, remedy string) provider.Finding {
		if ok {
			return provider.Finding{Check: check, Level: provider.OK, Detail: detail}
		}
		return provider.Finding{Check: check, Level: provider.Warning, Detail: lack, Remedy: remedy}
	}
	findings := []provider.Finding{
		row("UEFI", f.UEFI, "installed", "not installed, so no machine can have firmware: uefi", InstallUEFI),
		row("TPM", f.TPM, "installed", "no emulator is installed, so no machine can have tpm: true", InstallTPM),
	}
	if f.CPU == nil {
		return findings
	}
	level, images := 3, "Rocky and AlmaLinux 10"
	if len(f.lacks(2)) > 0 {
		level, images = 2, "Rocky, AlmaLinux and openSUSE Leap 16"
	}
	lack := fmt.Sprintf("older than x86-64-v%d, so %s cannot boot", level, images)
	return append(findings, row("CPU", len(f.lacks(3)) == 0, "x86-64-v3 or newer", lack, newerCPU))
}
