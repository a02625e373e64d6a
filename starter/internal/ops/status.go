package ops

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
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
	// Hosts is set for a stack on several hypervisors.
	Hosts []HostStatus `json:"hosts,omitempty"`
	// Heal is set for a stack with `heal`.
	Heal *HealStatus `json:"heal,omitempty"`
}

// HostStatus is the current state of one of a stack's several hypervisors.
type HostStatus struct {
	Name string `json:"name"`
	URI  string `json:"uri"`
	// Unreachable says why the host is out of reach. It is empty if the host has answered.
	Unreachable string `json:"unreachable"`
	// Gateway is the hostname of the guest that joins this host to the stack's networks, if there is one. GatewayPower is its state.
	Gateway      string         `json:"gateway,omitempty"`
	GatewayPower provider.Power `json:"gateway_power,omitempty"`
}

// Warnings has a line for each host that is out of reach, and for each gateway that should run and does not.
func (s StackStatus) Warnings() (warnings []string) {
	for _, h := range s.Hosts {
		if h.Unreachable != "" {
			warnings = append(warnings, fmt.Sprintf("host %s is out of reach, so the state of its machines is unknown: %s", h.Name, h.Unreachable))
		} else if s.cutOff(h) {
			warnings = append(warnings, fmt.Sprintf("%s; `drover up` %s it", gatewayProblem(h), live.UpVerb(h.GatewayPower)))
		}
	}
	return warnings
}

// cutOff reports whether a host's gateway does not run, although the stack is not stopped on purpose.
func (s StackStatus) cutOff(h HostStatus) bool {
	return h.Gateway != "" && h.Unreachable == "" && h.GatewayPower != provider.Running &&
		slices.ContainsFunc(s.Machines, func(m MachineStatus) bool { return !m.StoppedOnPurpose })
}

func gatewayProblem(h HostStatus) string {
	return fmt.Sprintf("the gateway %s is %s, so the machines on %s cannot reach those on other hosts", h.Gateway, h.GatewayPower, h.Name)
}

func hostStatuses(rec *record.Record, survey *provider.Survey) (hosts []HostStatus) {
	for _, h := range survey.Hosts {
		host := HostStatus{Name: h.Name, URI: hypervisor(spec.Target{URI: h.URI})}
		if h.Unreachable != nil {
			host.Unreachable = h.Unreachable.Error()
		}
		for _, gateway := range rec.Gateways {
			if gateway.Host() == h.Name {
				host.Gateway, host.GatewayPower = gateway.Hostname, survey.Machines[gateway.UUID].Power
			}
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// MachineStatus is the current state of one machine. Memory and Disk are in bytes.
type MachineStatus struct {
	Hostname string `json:"hostname"`
	Group    string `json:"group"`
	Index    int    `json:"index"`
	// Host is empty, unless the stack has several hypervisors. If that host is out of reach, Power is "unknown".
	Host    string         `json:"host"`
	Domain  string         `json:"domain"`
	UUID    string         `json:"uuid"`
	Address netip.Addr     `json:"address"`
	MAC     string         `json:"mac"`
	Power   provider.Power `json:"power"`
	Ready   bool           `json:"ready"`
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
	p, err := openStack(ctx, s.Name, spec.Locate(s).Target)
	if err != nil {
		return StackStatus{}, err
	}
	defer p.Close()
	current, err := live.Load(ctx, p, s.Name)
	if err != nil {
		return StackStatus{}, err
	}
	status, err := statusOf(ctx, p, current.Record)
	if err == nil {
		status.addHealing(ctx, current.Record.Heal)
	}
	return status, err
}

func statusOf(ctx context.Context, p *provider.Provider, rec *record.Record) (StackStatus, error) {
	status := StackStatus{Stack: rec.Stack, Owner: rec.Owner, Created: rec.Created, Restoring: rec.Restoring, Expires: rec.Expires, Machines: []MachineStatus{}}
	survey, err := live.Survey(ctx, p.Driver, provider.Query{Record: rec})
	if err != nil {
		return status, err
	}
	lease, err := p.Store.Lease(ctx, rec.Stack)
	if err != nil && survey.NoMajority == nil { // With too few hosts, no one can tell who has the lock.
		return status, err
	}
	if lease != nil && time.Now().Before(lease.Expires) {
		status.LockedBy = lease.String()
	}
	status.Hosts = hostStatuses(rec, survey)
	for _, m := range rec.Machines {
		seen := survey.Machines[m.UUID]
		address := live.Address(&m, seen.State)
		if !address.IsValid() && seen.Power == provider.Running {
			if address, err = p.Driver.FindAddress(ctx, &m); err != nil {
				return status, err
			}
		}
		failure := "its host is out of reach"
		if seen.Power != provider.Unknown {
			failure = cmp.Or(plan.DataLoss(rec, survey, &m), failureOf(seen))
		}
		status.Machines = append(status.Machines, MachineStatus{
			Hostname: m.Hostname, Group: m.Group, Index: m.Index, Host: m.Host(), Domain: cmp.Or(seen.Renamed, m.Domain), UUID: m.UUID, Address: address, MAC: m.NICs[0].MAC,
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
