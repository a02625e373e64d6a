package plan

import (
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Finding is what a healer's check has read from one machine.
type Finding struct {
	provider.State
	// Unknown says why the machine could not be inspected or probed. Failed says which probe it has failed, and why.
	Unknown, Failed string
	// Shelved is true if the machine is off in a way that `drover stop` cannot mark, such as a shelved server.
	Shelved bool
}

// Health gives each machine and gateway its condition. findings has one entry for each, by UUID. The record must have Heal.
// answered is true if any guest has accepted or refused a connection.
func Health(s *spec.Stack, rec *record.Record, findings map[string]Finding, answered bool) heal.View {
	if !answered {
		findings = blameNetwork(findings)
	}
	balancers := balancersByGroup(s, rec, func(m *record.Machine) record.Progress { return findings[m.UUID].Progress })
	view := heal.View{OnlyStarts: !rec.Heal.Applied, Needs: groupNeeds(rec, balancers)}
	repairing, replacing := setOf(rec.Heal.Repairing), setOf(rec.Heal.Replacing)
	// A balancer that is off keeps its list of backends. So a machine can rejoin only when that balancer runs again.
	cannotAdmit := func(b *record.Machine) bool {
		return mayLeaveOut(findings[b.UUID].State) && findings[b.UUID].Power != provider.Running
	}
	inUse := false
	for _, m := range rec.Machines {
		found := findings[m.UUID]
		seen := heal.Seen{Name: m.Hostname, Group: m.Group, UUID: m.UUID, OnlyStart: found.Power == provider.Paused}
		seen.HalfReplaced = replacing[m.Hostname] && found.Unknown == "" && found.Progress.Stopped == "" && !found.Progress.Finished
		if seen.Condition, seen.Cause = conditionOf(&m, found); seen.HalfReplaced {
			seen.Condition, seen.Cause = heal.Failing, "its replacement did not finish"
		}
		if seen.Condition == heal.Healthy && repairing[m.Hostname] && rec.Heal.Applied && !slices.ContainsFunc(balancers[m.Group], cannotAdmit) {
			seen.Rejoins, seen.Cause = true, "it has recovered, and is not back in service"
		}
		view.Machines, inUse = append(view.Machines, seen), inUse || found.Progress.Stopped == ""
	}
	for _, m := range rec.Gateways {
		seen := heal.Seen{Name: m.Hostname, Group: m.Group, UUID: m.UUID, Condition: heal.Healthy, OnlyStart: true}
		switch found := findings[m.UUID]; {
		case found.Unknown != "":
			seen.Condition, seen.Cause = heal.Unknown, found.Unknown
		case found.Power != provider.Running && inUse:
			seen.Condition, seen.Cause = heal.Off, whyOff(found.State)
			view.Held = "the gateway " + m.Hostname + " is not running"
		}
		view.Machines = append(view.Machines, seen)
	}
	return view
}

// blameNetwork is for a check in which no guest has answered. If several have failed, the cause is more likely a firewall or a VPN on the way.
func blameNetwork(findings map[string]Finding) map[string]Finding {
	blamed, failed := maps.Clone(findings), 0
	for uuid, found := range findings {
		if found.Failed != "" {
			found.Unknown, failed = "no machine of the stack answers, so the fault may be in the network", failed+1
			blamed[uuid] = found
		}
	}
	if failed > 1 {
		return blamed
	}
	return findings
}

// mayLeaveOut reports whether a balancer that cannot be updated now may be leaving a backend out.
func mayLeaveOut(balancer provider.State) bool {
	return balancer.Power == provider.Unknown || balancer.Progress.Draining
}

func conditionOf(m *record.Machine, found Finding) (_ heal.Condition, cause string) {
	switch {
	case found.Unknown != "":
		return heal.Unknown, found.Unknown
	case found.Progress.Stopped != "":
		return heal.LeftAlone, ""
	case found.Shelved:
		return heal.LeftAlone, "it is shelved, and `drover start` starts it"
	case found.Power == provider.Absent:
		return heal.LeftAlone, "it does not exist, and `drover up` creates it"
	case !found.Progress.Finished:
		return heal.LeftAlone, "it has never been ready, and `drover up` finishes it"
	case m.Destination != nil:
		return heal.LeftAlone, "its move did not finish, and `drover up` settles it"
	case found.Power != provider.Running:
		return heal.Off, whyOff(found.State)
	case found.Failed != "":
		return heal.Failing, found.Failed
	}
	return heal.Healthy, ""
}

// balancersByGroup lists, for each group, the machines of other groups that send requests to it as load balancers.
func balancersByGroup(s *spec.Stack, rec *record.Record, progressOf func(*record.Machine) record.Progress) map[string][]*record.Machine {
	profiles, balancers := s.ProfilesByID(), map[string][]*record.Machine{}
	for i := range rec.Machines {
		m := &rec.Machines[i]
		if profiles[m.ID] == nil || m.User == "" {
			continue
		}
		applied := record.Applied{Inputs: m.Inputs}
		if stored := progressOf(m).Applied; stored != nil {
			applied = *stored
		}
		groups, _ := balancedGroups(m, profiles[m.ID], applied)
		for _, group := range groups {
			if group != m.Group {
				balancers[group] = append(balancers[group], m)
			}
		}
	}
	return balancers
}

// groupNeeds lists, for each group, the groups that it comes after or balances, directly or through others. No two groups need each other.
func groupNeeds(rec *record.Record, balancers map[string][]*record.Machine) map[string][]string {
	direct := afterByGroup(rec)
	for _, group := range slices.Sorted(maps.Keys(balancers)) {
		for _, balancer := range balancers[group] {
			if !reaches(direct, group, balancer.Group) {
				direct[balancer.Group] = union(direct[balancer.Group], group)
			}
		}
	}
	needs := map[string][]string{}
	for group := range direct {
		needs[group] = reachable(direct, group)[1:]
	}
	return needs
}
