package hostplan

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

// spacePerMachine is the minimum that a guest writes to its disk during its first boot.
const spacePerMachine = 16 << 20

const enableKVM = "turn on virtualization in the host's firmware, and check /dev/kvm"

// checkCapacity refuses machines that cannot fit on the host, and warns about those that may not fit.
func (p planner) checkCapacity() {
	host, name := p.host, p.Stack.Target.Pool
	var memory, disk, minSpace int64
	for i, want := range p.Stack.Machines {
		m, size := &p.Next.Machines[i], p.Stack.ProfileOf(want).Size
		seen := p.Survey.Machines[m.UUID]
		if seen.PoolFull && p.host.Pools[m.Pool].Free < spacePerMachine {
			p.Refuse(provider.PoolFull(m.Pool, fmt.Errorf("%s is paused until it can write to its disk", m.Hostname)))
			return
		}
		if slices.Contains([]provider.Power{provider.Running, provider.Paused}, seen.Power) && size.Memory <= seen.Memory {
			continue
		}
		if size.Memory > host.Memory {
			p.Refuse(fault.Permanent("%s: memory is %s, and the hypervisor has %s", m.Hostname, provider.FormatSize(size.Memory), provider.FormatSize(host.Memory)).
				Try("set memory to a smaller value"))
			return
		}
		memory += size.Memory
		if seen.Disk == 0 {
			disk += size.Disk
			minSpace += spacePerMachine
		}
	}
	if memory == 0 {
		return
	}
	if pool := p.host.Pools[name]; pool.Active { // only a running pool reports its free space
		p.Refuse(CheckSpace(name, pool, minSpace))
		if disk > pool.Free {
			p.Warn("the new disks can grow to %s, and pool %s has %s free: guests pause if it fills", provider.FormatSize(disk), name, provider.FormatSize(pool.Free))
		}
	}
	if memory > host.FreeMemory {
		p.Warn("the machines to start have %s of memory, and the hypervisor has %s free: reduce memory or count", provider.FormatSize(memory), provider.FormatSize(host.FreeMemory))
	}
	if !host.Accelerated {
		p.Warn("the hypervisor has no KVM, so guests are emulated and slow: %s", enableKVM)
	}
}

// Findings returns the host's part of `drover doctor`: KVM, the guests' features, free memory, the pool and the firewall.
func (h *Host) Findings(pool string) []provider.Finding {
	// With less free memory than this, even one ordinary guest may not fit.
	const lowMemory = 1 << 30

	kvm := provider.Finding{Check: "KVM", Level: provider.OK, Detail: english.Plural(h.CPUs, "CPU", "CPUs")}
	if !h.Accelerated {
		kvm.Level, kvm.Detail, kvm.Remedy = provider.Warning, "not available, so guests are emulated and slow", enableKVM
	}
	findings := []provider.Finding{kvm, checkFree("memory", "", h.FreeMemory, lowMemory, "stop some guests")}
	if h.Features != nil {
		findings = slices.Insert(findings, 1, h.Features.findings()...)
	}
	return slices.Concat(findings, h.poolFindings(pool), h.dockerFindings())
}

func checkFree(check, subject string, free, low int64, remedy string) provider.Finding {
	finding := provider.Finding{Check: check, Level: provider.OK, Detail: subject + humanize.IBytes(uint64(free)) + " free"}
	if free < low {
		finding.Level, finding.Remedy = provider.Warning, remedy
	}
	return finding
}
