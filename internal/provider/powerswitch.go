package provider

import (
	"context"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// PowerSwitch starts machines for the commands that have no stack file.
type PowerSwitch interface {
	// PowerOn starts or resumes a machine that exists, and changes none of its devices. The machine is then no longer marked as Ready.
	// It does nothing to a machine that is running. A cloud gets timeout to do its part.
	PowerOn(ctx context.Context, m *record.Machine, timeout time.Duration) error
	// LastRun identifies the last time that a stopped machine ran. The text changes when the machine runs again, whoever starts it.
	// It is empty if the machine cannot be marked now, such as a shelved server.
	LastRun(ctx context.Context, m *record.Machine) (string, error)
}

// PowerSwitchOf returns the driver's PowerSwitch, or an error for the user if it has none.
func PowerSwitchOf(d Driver) (PowerSwitch, error) {
	if power, ok := d.(PowerSwitch); ok {
		return power, nil
	}
	return nil, fault.Permanent("this provider cannot start a machine without the stack file").Try("run `drover up`")
}
