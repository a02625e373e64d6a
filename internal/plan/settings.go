package plan

import (
	"reflect"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// recordSettings stores in the record what the commands that have no stack file need.
func (p *planner) recordSettings() {
	var fits bool
	if p.plan.Record.Checks, fits = SettingsOf(p.Stack, p.Texts, p.plan.Record).Seal(p.Secret); !fits {
		p.warn("the probes and Ansible variables are too large for the stack's record, so `start`, `restart` and `status --check` need the stack file")
	}
}

// SettingsOf returns the settings that a stack file gives the machines of a record.
func SettingsOf(s *spec.Stack, texts seal.Texts, rec *record.Record) *record.Settings {
	settings := &record.Settings{Inventory: inventorySettings(s, texts, rec)}
	for _, m := range s.Machines {
		next, hasGroup := machineSettings(m, s.ProfileOf(m), texts), false
		i := slices.IndexFunc(settings.Machines, func(other record.MachineSettings) bool {
			other.Keys, hasGroup = nil, hasGroup || other.Group == m.Group
			return other.Group == next.Group && other.Vars == next.Vars && reflect.DeepEqual(other, next)
		})
		switch {
		case !hasGroup:
			settings.Machines = append(settings.Machines, next)
		case i < 0:
			next.Keys = []string{m.ID().Key}
			settings.Machines = append(settings.Machines, next)
		case len(settings.Machines[i].Keys) > 0:
			settings.Machines[i].Keys = append(settings.Machines[i].Keys, m.ID().Key)
		}
	}
	return settings
}

func machineSettings(m spec.Machine, profile *spec.Profile, texts seal.Texts) record.MachineSettings {
	want := profile.Readiness
	settings := record.MachineSettings{Group: m.Group, Wait: want.Wait, Timeout: want.Timeout, Settle: want.Settle, Vars: texts[m.Vars]}
	if Provisions(profile) || len(m.Outputs) > 0 {
		settings.Wait = stack.WaitProvisioned
	}
	for _, probe := range want.Probes {
		settings.Probes = append(settings.Probes, record.Probe{
			Name: probe.Name, Port: probe.Port, Path: texts[probe.Path], TLS: probe.TLS, Verify: probe.Verify, Status: probe.Status, Command: texts[probe.Command],
		})
	}
	return settings
}

func inventorySettings(s *spec.Stack, texts seal.Texts, rec *record.Record) record.InventorySettings {
	settings := record.InventorySettings{Format: s.Inventory.Format, Vars: texts[s.Inventory.Vars], Groups: map[string][]string{}}
	// A machine keeps the hostname that it was created with, even if the stack file now gives it another.
	recorded, renamed := map[spec.ID]string{}, map[string]string{}
	for _, m := range rec.Machines {
		recorded[m.ID] = m.Hostname
	}
	for _, m := range s.Machines {
		renamed[m.Hostname] = recorded[m.ID()]
	}
	for group, members := range s.Inventory.Groups {
		settings.Groups[group] = slices.Clone(members)
		for i, member := range members {
			if hostname := renamed[member]; hostname != "" {
				settings.Groups[group][i] = hostname
			}
		}
	}
	return settings
}

// WithSettings returns a copy of located that also has the record's machines, their waits and probes, and the inventory's content.
// Such a spec is enough to start and check machines, but not to create or change one. Its texts are sealed with key.
//
// A machine that has no settings gets an empty Wait, and settings with no inventory give an empty Inventory.Format.
func WithSettings(located *spec.Stack, rec *record.Record, settings *record.Settings, key seal.Key) *spec.Stack {
	s := *located
	s.Sealed, s.Groups, s.TTL = seal.NewBox(), rec.Groups, rec.TTL
	put := func(text string) seal.Ref { return s.Sealed.Put(key, seal.Code, text) }
	s.Inventory.Format, s.Inventory.Vars, s.Inventory.Groups = settings.Inventory.Format, put(settings.Inventory.Vars), settings.Inventory.Groups
	profiles := map[*record.MachineSettings]int{}
	for _, m := range rec.Machines {
		own := settings.Of(m.ID)
		if _, listed := profiles[own]; !listed {
			profiles[own], s.Profiles = len(s.Profiles), append(s.Profiles, spec.Profile{Readiness: readinessOf(own, put)})
		}
		machine := spec.Machine{Hostname: m.Hostname, Group: m.Group, Index: m.Index, Suffix: m.Key, Profile: profiles[own]}
		if own != nil {
			machine.Vars = put(own.Vars)
		}
		s.Machines = append(s.Machines, machine)
	}
	return &s
}

func readinessOf(settings *record.MachineSettings, put func(string) seal.Ref) spec.Readiness {
	if settings == nil {
		return spec.Readiness{Timeout: UnknownTimeout}
	}
	want := spec.Readiness{Wait: settings.Wait, Timeout: settings.Timeout, Settle: settings.Settle}
	for _, probe := range settings.Probes {
		want.Probes = append(want.Probes, spec.Probe{
			Name: probe.Name, Port: probe.Port, Path: put(probe.Path), TLS: probe.TLS, Verify: probe.Verify, Status: probe.Status, Command: put(probe.Command),
		})
	}
	return want
}
