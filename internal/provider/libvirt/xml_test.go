package libvirt

import (
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"
	"pgregory.net/rapid"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// planned returns the only machine of a stack that has every kind of network.
func planned(t *testing.T, edits ...pt.Edit) provider.Machine {
	source := pt.Stack("s", pt.One("box", edits...))
	source.Network.Domain = "s.test"
	source.Networks = map[string]stack.Network{
		"routed": {Mode: stack.Route, CIDR: netip.MustParsePrefix("10.1.0.0/24"), MTU: 9000},
		"closed": {Mode: stack.Isolated, CIDR: netip.MustParsePrefix("10.2.0.0/24")},
		"wire":   {Mode: stack.Isolated}, "lan": {Bridge: "br0"},
	}
	job := pt.NewRunner(t, memory.New().Parts()).Plan(source)
	for i := range job.Record.Bases {
		job.Record.Bases[i].Format = "qcow2"
	}
	return job.Machine(0)
}

func inFolder(dir string, accelerated bool) HostInfo {
	return HostInfo{Accelerated: accelerated, Path: func(v record.Volume) string { return dir + "/" + v.Name }}
}

func define(t *testing.T, accelerated bool, edits ...pt.Edit) *libvirtxml.Domain {
	t.Helper()
	doc, err := domainDoc(planned(t, edits...), inFolder("/pool", accelerated))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func validate(t rapid.TB, dir, schema, text string) {
	path := filepath.Join(dir, schema+".xml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("virt-xml-validate", path, schema).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, out, text)
	}
}

func allOptions(s *stack.Settings) {
	s.Firmware, s.TPM, s.CDROM, s.VNC = stack.UEFI, true, pt.Image("a.iso"), netip.IPv6Loopback()
	s.Boot = []stack.BootDevice{stack.BootNetwork, stack.BootCDROM, stack.BootDisk}
	s.Disks = map[string]stack.Disk{"a": {Bus: stack.Virtio}, "b": {Bus: stack.SCSI}, "c": {Bus: stack.SATA}}
	s.NICs = []stack.NIC{{Network: "routed"}, {Network: "routed"}, {Network: "closed"}, {Network: "wire", Model: "e1000"}, {Network: "lan"}}
}

func TestDefinitionsPassLibvirtsSchemas(t *testing.T) {
	for name, edit := range map[string]pt.Edit{
		"plain":       func(*stack.Settings) {},
		"all options": allOptions,
		"ignition":    func(s *stack.Settings) { s.Guest = stack.Ignition },
		"installer":   func(s *stack.Settings) { s.Guest, s.Image, s.CDROM = stack.NoGuest, stack.Image{}, pt.Image("a.iso") },
		"fragment": func(s *stack.Settings) {
			s.XML = `<devices><sound model="ich9"/></devices><qemu:commandline><qemu:arg value="-no-reboot"/></qemu:commandline>`
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := DomainXML(planned(t, edit), inFolder("/pool", name == "all options"))
			if err != nil {
				t.Fatal(err)
			}
			validate(t, t.TempDir(), "domain", text)
		})
	}
	rec := planned(t, allOptions).Record
	for _, n := range rec.Networks {
		if !n.Borrowed() {
			text, err := NetworkXML(rec, &n)
			if err != nil {
				t.Fatal(err)
			}
			validate(t, t.TempDir(), "network", text)
		}
	}
}

func TestSpecialCharactersAreEscaped(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"<", ">", "&", `"`, "'", "]]>", "<!--", "&amp;", "</name>", `"/><disk/>`, "é", " ", "\t", `\`, "%s", "a"})
	special := rapid.Map(rapid.SliceOfN(pieces, 1, 6), func(parts []string) string { return strings.Join(parts, "") })
	dir, checked := t.TempDir(), 0
	rapid.Check(t, func(r *rapid.T) {
		m, text := planned(t, func(s *stack.Settings) { s.Guest = stack.Ignition }), special.Draw(r, "text")
		m.Hostname, m.Record.Stack = text, text
		network := m.Record.Network("")
		network.Name, network.Domain = strings.ReplaceAll(text, "/", ""), text // the schema allows no slash in a name

		domainText, err := DomainXML(m, inFolder("/"+text, false))
		if err != nil {
			r.Fatal(err)
		}
		var domain libvirtxml.Domain
		if err := domain.Unmarshal(domainText); err != nil {
			r.Fatal(err)
		}
		if _, err := readProgress(&domain); err != nil {
			r.Fatal(err)
		}
		if domain.Description != text+" of Drover stack "+text || len(domain.Devices.Disks) != 1 ||
			domain.Devices.Disks[0].Source.File.File != "/"+text+"/s-box-volume" ||
			domain.SysInfo[0].FWCfg.Entry[0].File != "/"+text+"/s-box-ignition" ||
			domain.Devices.Interfaces[0].Source.Network.Network != network.Name {
			r.Fatal(domainText)
		}
		if checked++; checked <= 10 { // the validator is slow
			validate(r, dir, "domain", domainText)
		}

		networkText, err := NetworkXML(m.Record, network)
		if err != nil {
			r.Fatal(err)
		}
		var doc libvirtxml.Network
		if err := doc.Unmarshal(networkText); err != nil || doc.Name != network.Name || doc.Domain.Name != text || doc.DNS.Host[0].Hostnames[0].Hostname != text {
			r.Fatal(err, networkText)
		}
	})
}

func TestTheCPUFitsTheHypervisor(t *testing.T) {
	describe := func(doc *libvirtxml.Domain) string { return doc.Type + " " + doc.CPU.Mode }
	check.Equal(t, "on KVM", describe(define(t, true)), "kvm host-passthrough")
	check.Equal(t, "emulated", describe(define(t, false)), "qemu maximum")
	var features []string
	for _, feature := range define(t, false).CPU.Features {
		features = append(features, feature.Policy+" "+feature.Name)
	}
	check.Equal(t, "features that slow the emulator", features, []string{"disable mpx", "disable la57", "disable erms", "disable smap", "disable pku"})
	check.Equal(t, "where KVM is broken", describe(define(t, true, func(s *stack.Settings) { s.XML = "<domain type='qemu'/>" })), "qemu maximum")
}

func TestAPlainMachine(t *testing.T) {
	devices := define(t, true).Devices
	var disks []string
	for _, d := range devices.Disks {
		disks = append(disks, d.Target.Bus+" "+d.Source.File.File)
	}
	check.Equal(t, "disks, by path and on a bus that cloud kernels have", disks, []string{"virtio /pool/s-box-volume", "virtio /pool/s-box-cloudinit-disk"})
	backing := devices.Disks[0].BackingStore
	check.Equal(t, "the declared base", backing.Format.Type+" "+backing.Source.File.File, "qcow2 /pool/s-base-0")
	check.Equal(t, "controllers", devices.Controllers, []libvirtxml.DomainController{{Type: "usb", Model: "none"}})
}

func TestDisksAreNamedBeyondZ(t *testing.T) {
	check.Equal(t, "names", []string{diskLetters(1), diskLetters(26), diskLetters(27), diskLetters(52), diskLetters(703)}, []string{"a", "z", "aa", "az", "aaa"})
}

func TestAMachineWithPeerDHCPHasNoReservation(t *testing.T) {
	m := planned(t)
	m.PeerDHCP = true
	doc := networkDoc(m.Record, m.Record.Network(""))
	check.Equal(t, "reservations and names", []int{len(doc.IPs[0].DHCP.Hosts), len(doc.DNS.Host)}, []int{0, 1})
}

func TestAFragmentAppendsDevicesAndReplacesTheRest(t *testing.T) {
	const elements = `<cpu mode="host-model"/><devices><rng model="virtio"><backend model="builtin"/></rng></devices>`
	for _, text := range []string{elements, "<domain>" + elements + "</domain>", "<?xml version=\"1.0\"?>\r\n<!-- note -->\r\n<domain>" + elements + "</domain>\r\n"} {
		doc := define(t, true, func(s *stack.Settings) { s.XML = text })
		check.Equal(t, text, doc.Type+" "+doc.CPU.Mode, "kvm host-model")
		check.Equal(t, "random sources and disks", []int{len(doc.Devices.RNGs), len(doc.Devices.Disks)}, []int{2, 2})
	}
}

func TestBadFragments(t *testing.T) {
	for text, want := range map[string]string{
		"<devices>":                       "syntax error",
		"<memory>1</memory>":              "<memory> is set by `memory`",
		"<domain><uuid>1</uuid></domain>": "<uuid> is set by Drover",
		`<sound model="ich9"/>`:           "<domain> has no element <sound>",
		"<devices><watchdgo/></devices>":  "<devices> has no element <watchdgo>",
		"<domain/><title>lost</title>":    "<domain> has no element <domain>",
		"extra.xml":                       "holds the text \"extra.xml\"",
	} {
		_, err := DomainXML(planned(t, func(s *stack.Settings) { s.XML = text }), inFolder("/pool", true))
		check.Permanent(t, err, want)
	}
}
