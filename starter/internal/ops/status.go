package ops

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// StackStatus is the current state of a stack.
type StackStatus struct {
	Stack string `json:"stack"`
	// Owner is empty, and Created is left out, for a stack that was made before Drover recorded them.
	Owner   string    `json:"owner"`
	Created time.Time `json:"created,omitzero"`
	// Restoring names the snapshot of a restore that has not finished.
	Restoring string `json:"restoring,omitempty"`
	// LockedBy describes the run in progress, if there is one.
	LockedBy string `json:"locked_by"`
	// Expires is when its ttl runs out, if it has one.
	Expires  time.Time       `json:"expires,omitzero"`
	Machines []MachineStatus `json:"machines"`
}

// MachineStatus is the current state of one machine. Memory and Disk are in bytes.
type MachineStatus struct {
	Hostname string         `json:"hostname"`
	Group    string         `json:"group"`
	Index    int            `json:"index"`
	Domain   string         `json:"domain"`
	UUID     string         `json:"uuid"`
	Address  netip.Addr     `json:"address"`
	MAC      string         `json:"mac"`
	Power    provider.Power `json:"power"`
	Ready    bool           `json:"ready"`
	// StoppedOnPurpose is true if `drover stop` has stopped the machine, and it has not run since.
	StoppedOnPurpose bool `json:"stopped_on_purpose"`
	// Failure says why it is not ready: a failed first boot, the step that failed at the last `up`, or a problem that has appeared since.
	Failure string `json:"failure"`
	CPUs    int    `json:"cpus"`
	Memory  int64  `json:"memory"`
	Disk    int64  `json:"disk"`
}

// Status reads the state of a stack's machines from its hypervisor.
func Status(ctx context.Context, s *stack.Stack) (StackStatus, error) {
	p, err := open(spec.Locate(s).Target)
	if err != nil {
		return StackStatus{}, err
	}
	defer p.Close()
	current, err := live.Load(ctx, p, s.Name)
	if err != nil {
		return StackStatus{}, err
	}
	return statusOf(ctx, p, current.Record)
}

func statusOf(ctx context.Context, p *provider.Provider, rec *record.Record) (StackStatus, error) {
	status := StackStatus{Stack: rec.Stack, Owner: rec.Owner, Created: rec.Created, Restoring: rec.Restoring, Expires: rec.Expires, Machines: []MachineStatus{}}
	survey, err := live.Survey(ctx, p.Driver, provider.Query{Record: rec})
	if err != nil {
		return status, err
	}
	lease, err := p.Store.Lease(ctx, rec.Stack)
	if err != nil {
		return status, err
	}
	if lease != nil && time.Now().Before(lease.Expires) {
		status.LockedBy = lease.String()
	}
	for _, m := range rec.Machines {
		seen := survey.Machines[m.UUID]
		address := live.Address(&m, seen.State)
		if !address.IsValid() && seen.Power == provider.Running {
			if address, err = p.Driver.FindAddress(ctx, &m); err != nil {
				return status, err
			}
		}
		failure := cmp.Or(plan.DataLoss(rec, survey, &m), failureOf(seen))
		status.Machines = append(status.Machines, MachineStatus{
			Hostname: m.Hostname, Group: m.Group, Index: m.Index, Domain: cmp.Or(seen.Renamed, m.Domain), UUID: m.UUID, Address: address, MAC: m.NICs[0].MAC,
			Power: seen.Power, Ready: seen.Progress.Ready && seen.Power == provider.Running && failure == "", Failure: failure,
			StoppedOnPurpose: seen.Progress.Stopped != "", CPUs: seen.CPUs, Memory: seen.Memory, Disk: seen.Disk,
		})
	}
	return status, nil
}

func failureOf(seen provider.Observed) string {
	if seen.PoolFull {
		return "it is paused " + seen.Why
	}
	return cmp.Or(seen.Progress.Failed, seen.Progress.Unready, strings.Join(seen.Unplugged, "; "))
}
