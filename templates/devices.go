package templates

import (
	"strconv"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
)

// The names of the steps that adapt a guest to a change outside it. Each runs a job.
const (
	DevicesStepName = "configure devices"
	RenameStepName  = "set the hostname"
)

// DevicesJob returns the job that follows a change of a machine's devices. It waits until the guest sees each device,
// removes the settings of the interfaces that are gone, and grows the root file system.
func DevicesJob(m Machine) Job {
	var p phase
	p.use(guestFiles.Script("devices/adapt.sh"))
	for _, nic := range m.Self.NICs {
		if nic.Added {
			p.step("interfaces", "await", "has_interface", nic.MAC)
		}
	}
	for _, disk := range m.Profile.Hardware.Disks {
		if m.Self.Server == nil { // Nova chooses a disk's serial itself.
			p.step("disks", "await", "has_disk", disk.Name, strconv.FormatInt(disk.Size, 10))
		}
	}
	p.step("interfaces", "forget_interfaces", nicsPath)
	if m.Self.Guest == stack.CloudInit {
		p.step("root file system", "grow_root")
	}
	return Job{ID: "devices", Name: DevicesStepName, Script: p.jobScript()}
}

// RenameJob returns the job that tells a guest the new name of its machine.
func RenameJob(m Machine) Job {
	var p phase
	p.use(guestFiles.Script("provision/rename.sh"))
	p.step("hostname", "rename_host", m.Self.FirstHostname, m.Self.Hostname)
	p.step("env", "set_variables", stack.EnvPath, "DROVER_GROUP="+shell.Quote(m.Self.Group), "DROVER_INDEX="+strconv.Itoa(m.Self.Index), "DROVER_HOSTNAME="+shell.Quote(m.Self.Hostname))
	return Job{ID: "rename", Name: RenameStepName, Script: p.jobScript()}
}
