package hostplan_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

var modelFlags = map[string]string{
	"coreduo": "pni a b c d e f g", "Nehalem": "lm sse4.2", "Haswell": "lm sse4.2 aes avx2", "Skylake": "lm sse4.2 aes avx2 adx", "EPYC": "lm sse4.2 aes avx2 adx sha-ni",
}

// guests describes a KVM host that can run those CPU models, the last of which is its own. It has the given flags too.
func guests(models, flags string, versions ...string) *hostplan.Guests {
	g := &hostplan.Guests{
		Features: &hostplan.Features{UEFI: true, TPM: true, CPU: map[string]bool{}}, Accelerated: true, Vendor: "Intel",
		Models: map[string][]string{}, Defaults: map[string]string{}, Firmware: []string{"/ovmf"},
	}
	for name := range strings.FieldsSeq(models) {
		g.HostModel, g.Models[name] = name, strings.Fields(modelFlags[name])
	}
	for flag := range strings.FieldsSeq(modelFlags[g.HostModel] + " " + flags) {
		g.CPU[flag] = true
	}
	for _, version := range versions {
		g.Defaults["pc"], g.Defaults["q35"] = "pc-i440fx-"+version, "pc-q35-"+version
		g.MachineTypes = append(g.MachineTypes, g.Defaults["pc"], g.Defaults["q35"])
	}
	return g
}

func TestTheCommonModel(t *testing.T) {
	own := guests("coreduo Nehalem Haswell Skylake", "spec-ctrl pcid vmx", "7.2", "9.2", "10.0", "10.1")
	emulated := guests("Nehalem", "", "6.2")
	emulated.Accelerated = false
	for name, c := range map[string]struct {
		peer *hostplan.Guests
		want record.Model
	}{
		"the same host":      {own, record.Model{CPU: "Skylake", Flags: []string{"pcid", "spec-ctrl"}, MachineType: "pc-i440fx-10.1"}},
		"a host with no KVM": {emulated, record.Model{CPU: "Skylake", Flags: []string{"pcid", "spec-ctrl"}, MachineType: "pc-i440fx-10.1"}},
		"an older host":      {guests("coreduo Nehalem Haswell", "spec-ctrl vmx", "6.2", "7.2"), record.Model{CPU: "Haswell", Flags: []string{"spec-ctrl"}, MachineType: "pc-i440fx-7.2"}},
		"another vendor":     {guests("Nehalem EPYC", "", "9.2", "10.0", "noble"), record.Model{CPU: "Nehalem", Flags: []string{"avx2", "adx", "aes"}, MachineType: "pc-i440fx-10.0"}},
		"nothing in common":  {guests("EPYC", "", "rhel7.6.0"), record.Model{}},
	} {
		check.Equal(t, name, *hostplan.CommonModel(own, []*hostplan.Guests{c.peer, own}, false), c.want)
	}
	check.Equal(t, "for UEFI", hostplan.CommonModel(own, nil, true).MachineType, "pc-q35-10.1")
	check.Equal(t, "what an older host can use of it", *guests("Haswell", "", "7.2").Usable(record.Model{CPU: "Haswell", Flags: []string{"adx"}, MachineType: "pc-q35-7.2"}),
		record.Model{MachineType: "pc-q35-7.2"})
}

func TestOnlyAMachineOnSeveralHostsGetsAModel(t *testing.T) {
	s := pt.NewRunner(t, memory.New().Parts()).Plan(pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Firmware = stack.UEFI }))).Desired.Stack
	own := hostplan.NewSurvey(&hostplan.Host{Guests: guests("Haswell Skylake", "", "7.2", "9.2")})
	other := hostplan.NewSurvey(&hostplan.Host{Guests: guests("Haswell", "", "7.2")})
	model := func(peers ...*provider.Survey) *record.Model {
		var m record.Machine
		own.Details.Planner(&provider.Draft{Stack: s, Old: &record.Record{}, Survey: own, Peers: peers}).NewMachine(&m, nil, s.Machines[0])
		return m.Model
	}
	check.Equal(t, "on one host", model(), nil)
	check.Equal(t, "on two", model(own, other), &record.Model{CPU: "Haswell", MachineType: "pc-q35-7.2"})
}

func TestCheckMove(t *testing.T) {
	type move struct {
		*hostplan.Needs
		machine  *record.Machine
		from, to *hostplan.Host
	}
	older := func(m move) { m.to.Guests = guests("Nehalem", "", "7.2") }
	snapshot := func(m move) { m.Snapshots = []hostplan.Snapshot{{Name: "before", Processor: m.Processor}} }
	pool := func(m move, pool provider.Pool) { m.to.Pools["p"] = pool }
	for _, c := range []struct {
		edit             func(move)
		notLive, refusal string
	}{
		{edit: func(move) {}},
		{edit: func(m move) { m.Model, m.UEFI, m.TPM = "", true, true }},
		{edit: func(m move) { m.to.Guests = guests("Haswell", "adx", "7.2") }},
		{edit: func(m move) { m.to.Security = hostplan.AppArmor }},
		{edit: func(m move) { pool(m, provider.Pool{Active: true, Volumes: map[string]bool{"root": true}}) }},
		{edit: snapshot, notLive: "it has snapshots"},
		{edit: func(m move) { m.Mounts = true }, notLive: "mounts"},
		{edit: func(m move) { m.HostDevices = true }, notLive: "a device of its host"},
		{edit: func(m move) { m.Asleep = true }, notLive: "sleep"},
		{edit: func(m move) { m.LongName = true }, notLive: "too long"},
		{edit: older, notLive: "its CPU model, Haswell"},
		{edit: func(m move) { m.to.Guests = guests("Haswell", "", "7.2") }, notLive: "CPU lacks adx"},
		{edit: func(m move) { m.Model, m.to.Guests.CPU["sha-ni"] = "", true }, notLive: "its host's own CPU"},
		{edit: func(m move) { m.to.Guests.Vendor = "AMD" }, notLive: "from AMD"},
		{edit: func(m move) { m.MachineType = "pc-i440fx-9.2" }, notLive: "machine type, pc-i440fx-9.2"},
		{edit: func(m move) { m.to.Guests.Accelerated = false }, notLive: "has no KVM"},
		{edit: func(m move) { m.KVM, m.from.Guests.Accelerated = false, false }, notLive: "only the new host has KVM"},
		{edit: func(m move) { m.from.Access = hostplan.TLS }, notLive: "qemu+tls"},
		{edit: func(m move) { m.to.Access = hostplan.TCP }, notLive: "unencrypted"},
		{edit: func(m move) { m.from.Security = hostplan.SELinux }, notLive: "SELinux"},
		{edit: func(m move) { m.machine.Adopted = &record.Adoption{} }, refusal: "imported"},
		{edit: func(m move) { m.Foreign = fault.Permanent("%w", errors.New("its disk vdz")).Try("detach it") }, refusal: "vdz"},
		{edit: func(m move) { m.Saved = true }, refusal: "saved to disk"},
		{edit: func(m move) { snapshot(m); m.Snapshots[0].External = true }, notLive: "snapshots", refusal: "snapshot before is external"},
		{edit: func(m move) { snapshot(m); older(m) }, notLive: "snapshots", refusal: "could not be restored there"},
		{edit: func(m move) { m.UEFI, m.to.Guests.UEFI = true, false }, refusal: "no UEFI"},
		{edit: func(m move) { m.UEFI, m.to.Guests.Firmware = true, []string{"/edk2"} }, refusal: "lacks the firmware /ovmf"},
		{edit: func(m move) { m.TPM, m.to.Guests.TPM = true, false }, refusal: "no TPM"},
		{edit: func(m move) { pool(m, provider.Pool{Active: true, Free: 1 << 20}) }, refusal: "has 1MiB free, and needs 1GiB"},
		{edit: func(m move) { m.machine.Guest = stack.Ignition; pool(m, provider.Pool{Folder: "/a,b"}) }, refusal: "has the character ,"},
	} {
		t.Run(c.notLive+c.refusal, func(t *testing.T) {
			host := func() *hostplan.Host { return &hostplan.Host{Pool: "p", Guests: guests("Haswell Skylake", "", "7.2")} }
			m := move{
				&hostplan.Needs{Processor: hostplan.Processor{KVM: true, Model: "Haswell", Flags: []string{"adx"}, MachineType: "pc-i440fx-7.2"}, Space: 1 << 30},
				&record.Machine{UUID: "id", Root: "root"}, host(), host(),
			}
			from, to := hostplan.NewSurvey(m.from), hostplan.NewSurvey(m.to)
			m.from.Domains["id"] = hostplan.Domain{Needs: m.Needs}
			c.edit(m)
			got := m.from.Planner(&provider.Draft{Survey: from}).(provider.MovePlanner).CheckMove(m.machine, to)
			if reasons := strings.Join(got.NotLive, "; "); !strings.Contains(reasons, c.notLive) || (reasons == "") != (c.notLive == "") {
				t.Errorf("it cannot move live because %q", reasons)
			}
			if c.refusal == "" {
				check.NoError(t, got.Refusal)
				return
			}
			check.Permanent(t, got.Refusal, c.refusal)
			check.Equal(t, "it has a remedy", fault.Remedy(got.Refusal) != "", true)
		})
	}
}
