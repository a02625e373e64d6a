package libvirt

import (
	"bytes"
	"encoding/binary"
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lima-vm/go-qcow2reader/image/qcow2"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func withEveryFile(s *stack.Settings) {
	s.CDROM, s.Disks = pt.Image("tools.iso"), map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.SCSI}}
}

func TestAMovedDefinitionIsTheOneThatTheTargetWouldMake(t *testing.T) {
	for _, guest := range []stack.Guest{stack.CloudInit, stack.Ignition} {
		m := planned(t, withEveryFile, func(s *stack.Settings) { s.Guest = guest })
		m.Record.Base(m.Image).Parent = &record.Parent{Volume: record.Volume{Name: "parent"}, Format: "raw"}
		r := relocation{from: &hostplan.Guests{Emulator: "/qemu"}, to: &hostplan.Guests{Emulator: "/qemu-kvm"}, paths: map[string]string{}}
		want := check.Must(domainDoc(m, HostInfo{Accelerated: true, Path: func(v record.Volume) string {
			r.paths[v.Name] = "/new & <pool>/copy-of-" + v.Name
			return r.paths[v.Name]
		}}))(t)
		doc := check.Must(domainDoc(m, inFolder("/old", true)))(t)
		check.NoError(t, foreignFiles(provider.Placed{Machine: m.Machine, Record: m.Record}, doc, nil))
		doc.Devices.Emulator, want.Devices.Emulator = "/qemu", "/qemu-kvm"
		doc.SecLabel = []libvirtxml.DomainSecLabel{{Type: "dynamic", Model: "apparmor"}}
		doc.Devices.Consoles = []libvirtxml.DomainConsole{{Log: &libvirtxml.DomainChardevLog{File: path.Join(qemuLogFolder, m.Console+".log")}}}
		want.Devices.Consoles = []libvirtxml.DomainConsole{{Log: &libvirtxml.DomainChardevLog{File: r.paths[m.Console]}}}
		r.apply(doc)
		check.Equal(t, "the definition", check.Must(doc.Marshal())(t), check.Must(want.Marshal())(t))
	}
}

func TestAMoveRefusesWhatItWouldNotCopy(t *testing.T) {
	for want, edit := range map[string]func(*libvirtxml.DomainDeviceList){
		"vda uses /old/snap": func(d *libvirtxml.DomainDeviceList) { d.Disks[0].Source = fileSource("/old/snap") },
		"vda uses /old/base": func(d *libvirtxml.DomainDeviceList) { d.Disks[0].BackingStore = backingStore("/old/base", "raw") },
		"sda uses /dev/sdz": func(d *libvirtxml.DomainDeviceList) {
			d.Disks[1].Source = &libvirtxml.DomainDiskSource{Block: &libvirtxml.DomainDiskSourceBlock{Dev: "/dev/sdz"}}
		},
		"TPM is encrypted": func(d *libvirtxml.DomainDeviceList) {
			d.TPMs[0].Backend.Emulator.Encryption = &libvirtxml.DomainTPMBackendEncryption{}
		},
	} {
		m := planned(t, withEveryFile, func(s *stack.Settings) { s.TPM = true })
		doc := check.Must(domainDoc(m, inFolder("/old", true)))(t)
		edit(doc.Devices)
		check.Permanent(t, foreignFiles(provider.Placed{Machine: m.Machine, Record: m.Record}, doc), want)
	}
}

func TestAStoppedMachineGetsAProcessorThatTheTargetHas(t *testing.T) {
	host := func(kvm bool, machineType string, models ...string) *hostplan.Guests {
		g := &hostplan.Guests{Features: &hostplan.Features{}, Accelerated: kvm, HostModel: models[len(models)-1], Models: map[string][]string{}, MachineTypes: []string{machineType}}
		for i, name := range models {
			g.Models[name] = slices.Repeat([]string{"lm"}, i+1)
		}
		return g
	}
	const old, recent = "pc-i440fx-7.2", "pc-i440fx-9.2"
	good, emulated := host(true, recent, "Nehalem", "Skylake"), host(false, recent, "Nehalem")
	for _, c := range []struct {
		from, to  *hostplan.Guests
		cpu, want string
	}{
		{good, good, "Skylake", "kvm custom Skylake " + recent},
		{good, host(true, old, "Nehalem"), "Skylake", "kvm custom Nehalem pc"},
		{good, host(true, recent, "EPYC"), "Skylake", "kvm host-passthrough  " + recent},
		{good, host(true, recent, "Nehalem"), "", "kvm host-passthrough  " + recent},
		{good, emulated, "", "qemu custom Nehalem " + recent},
		{emulated, good, "Nehalem", "kvm custom Skylake " + recent},
	} {
		m, at := planned(t), inFolder("/old", c.from.Accelerated)
		at.Model = &record.Model{CPU: c.cpu, MachineType: recent}
		doc := check.Must(domainDoc(m, at))(t)
		relocation{from: c.from, to: c.to}.adapt(doc, m.Machine)
		has := processorOf(doc)
		check.Equal(t, "the processor", strings.Join([]string{doc.Type, doc.CPU.Mode, has.Model, has.MachineType}, " "), c.want)
	}
}

func TestOnlyAnAttemptsOwnCommitCounts(t *testing.T) {
	mark := moveMark{Attempt: "SECOND", Incoming: true}
	for commit, want := range map[string]bool{"": false, `<m:arrived xmlns:m="urn:drover:move:FIRST"/>`: false, `<m:arrived xmlns:m="urn:drover:move:SECOND"/>`: true} {
		doc := define(t, true)
		doc.Metadata.XML += check.Must(mark.element(moveURI))(t) + commit
		check.Equal(t, "committed by "+commit, check.Must(moveStateOf(doc))(t).committed, want)
	}
}

func TestASocketsPathFitsTheLongestHostname(t *testing.T) {
	m := planned(t)
	check.Equal(t, "it fits", len(socketPath(m.Machine, strings.Repeat("n", 63)+"-domain", diskStream)) <= maxSocketPath, true)
}

func TestTheBackingPathOfAQcow2File(t *testing.T) {
	file := func(offset uint64, backing string) []byte {
		content := append(make([]byte, 512), bytes.Repeat([]byte("data"), maxClusterSize/2)...)
		header := qcow2.HeaderFieldsV2{Magic: [4]byte{'Q', 'F', 'I', 0xfb}, Version: 3, BackingFileOffset: offset, BackingFileSize: uint32(len(backing)), ClusterBits: 9}
		check.Must(binary.Encode(content, binary.BigEndian, header))(t)
		copy(content[min(offset, 512):512], backing)
		return content
	}
	for _, backing := range []string{"", "/b", "/a/much/longer/path"} {
		changed, old, err := withBacking(bytes.NewReader(file(104, "/pool/base")), backing)
		check.NoError(t, err)
		check.Equal(t, "the old path", old, "/pool/base")
		check.Equal(t, "only the path has changed, to "+backing, bytes.Equal(check.Must(io.ReadAll(changed))(t), file(104, backing)), true)
	}
	for want, content := range map[string][]byte{"not a qcow2 file": []byte("short"), "damaged": file(1<<63, "/base"), "no room": file(500, "/base")} {
		_, _, err := withBacking(bytes.NewReader(content), "/a/much/longer/path")
		check.Permanent(t, err, want)
	}
}
