package provider

import (
	"context"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Devices changes a machine's devices without a restart.
type Devices interface {
	// Plug gives a running machine the disks and interfaces that it lacks, and grows its disks if the provider can.
	// Call EnsureVolumes first. It does nothing to a machine that is not running.
	Plug(ctx context.Context, m Machine) error
	// RemoveNIC removes the interface with that index from a machine, in whatever state the machine is.
	// The interface carries no traffic afterwards, but a guest may list it until its next boot.
	RemoveNIC(ctx context.Context, rec *record.Record, m *record.Machine, index int) error
}

// Additions are the devices that a machine is to get, and the extra disks that are to grow.
type Additions struct {
	NewDisks, GrownDisks []spec.Disk
	NICs                 []record.NIC
}

// PlugRemedy is the remedy for a device that a running machine does not take.
func PlugRemedy(m *record.Machine) string {
	return "add it while the machine is off: run `drover stop " + m.Hostname + "`, and then `drover up`"
}
