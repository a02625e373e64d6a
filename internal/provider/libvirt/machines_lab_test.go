//go:build lab

package libvirt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// upload puts an image in the pool, for a stack to borrow.
func (l lab) upload(name string, content []byte) stack.Image {
	v := record.Volume{Pool: pt.Pool, Name: name}
	l.Must(l.Upload(l.T.Context(), v, bytes.NewReader(content), int64(len(content))))
	l.T.Cleanup(func() { l.virsh("vol-delete", "--pool", pt.Pool, name) })
	return stack.Image{Existing: name}
}

func (l lab) read(path ...string) []byte {
	l.T.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	l.Must(err)
	return content
}

// stateFiles lists the files in which libvirt keeps a machine's state outside the pool.
func (l lab) stateFiles(m provider.Machine) []string {
	return strings.Fields(l.run("find", "/etc/libvirt", "/var/lib/libvirt", "-type", "f", "(",
		"-path", "*"+m.Domain+"*", "-o", "-path", "*"+m.UUID+"*", ")"))
}

// greeter returns a disk image whose boot sector writes text to the serial port, and then halts.
func greeter(text string) []byte {
	code := []byte{0xba, 0xf8, 0x03} // mov dx, 0x3f8
	for _, char := range []byte(text) {
		code = append(code, 0xb0, char, 0xee) // mov al, char; out dx, al
	}
	disk := make([]byte, pt.ImageSize)
	copy(disk, append(code, 0xf4, 0xeb, 0xfd)) // hlt, for ever
	binary.LittleEndian.PutUint16(disk[510:], 0xaa55)
	return disk
}

func (l lab) awaitConsole(m provider.Machine, want string) {
	l.T.Helper()
	l.await(fmt.Sprintf("%q on the console", want), func() bool {
		log, err := l.Console(l.T.Context(), m.Machine)
		l.Must(err)
		return string(log) == want
	})
}

func TestMachinesBootFromASharedBaseAndKeepTheirConsoles(t *testing.T) {
	l := openLab(t)
	raw, qcow2 := filepath.Join(t.TempDir(), "raw"), filepath.Join(t.TempDir(), "qcow2")
	l.Must(os.WriteFile(raw, greeter("hello\n"), 0o600))
	l.run("qemu-img", "convert", "-O", "qcow2", raw, qcow2)
	image := l.upload("greeter", l.read(qcow2))

	job := l.Up(pt.Stack("s", pt.Many("box", 2, func(s *stack.Settings) { s.Image = image })))
	first, second := job.Machine(0), job.Machine(1)
	l.awaitConsole(first, "hello\n")
	l.awaitConsole(second, "hello\n")
	l.Must(l.Remove(t.Context(), job.Record, first.Machine))
	l.virsh("destroy", second.UUID)
	l.Build(second)
	l.awaitConsole(second, "hello\nhello\n")

	pid := l.run(filepath.Join(os.Getenv("LAB_SCRIPTS"), "libvirtd"), "pid")
	l.await("libvirtd to close each download", func() bool {
		return !strings.Contains(l.run("ls", "-l", "/proc/"+pid+"/fd"), second.Console) &&
			!strings.Contains(l.run("ps", "-e", "-o", "args"), "libvirt_iohelper")
	})
	l.Down("s")
	check.Equal(t, "the borrowed image", l.read(poolDir, "greeter"), l.read(qcow2))
}

func TestBootOrderStartsTheCDROMsMachineFromItsDisk(t *testing.T) {
	l := openLab(t)
	image, iso := l.upload("greeter", greeter("disk\n")), l.upload("installer.iso", make([]byte, pt.ImageSize))
	m := l.Up(pt.Stack("s", pt.One("box", func(s *stack.Settings) {
		s.Guest, s.Image, s.CDROM = stack.NoGuest, image, iso
		s.Boot = []stack.BootDevice{stack.BootCDROM, stack.BootDisk, stack.BootNetwork}
	}))).Machine(0)
	l.awaitConsole(m, "disk\n")
	doc := l.dump(m)
	check.Equal(t, "the boot order", fmt.Sprint(doc.OS.BootDevices[0].Dev, " ", doc.OS.BootDevices[1].Dev, " ", doc.OS.BootDevices[2].Dev), "cdrom hd network")
	cdrom := doc.Devices.Disks[1]
	check.Equal(t, "the CD-ROM", cdrom.Device+" "+cdrom.Source.File.File, "cdrom "+poolDir+"/installer.iso")
}

func TestEveryKindOfDevice(t *testing.T) {
	l := openLab(t)
	l.run("ip", "link", "add", "br-theirs", "type", "bridge")
	t.Cleanup(func() { l.run("ip", "link", "delete", "br-theirs") })
	l.Up(pt.Stack("other"))
	borrowed := func() string {
		return l.virsh("net-dumpxml", "--inactive", "other-network") + string(l.read("/var/lib/libvirt/dnsmasq/other-network.hostsfile"))
	}
	before := borrowed()

	source := pt.Stack("s", pt.One("box", func(s *stack.Settings) {
		s.Disks = map[string]stack.Disk{"fast": {Size: 1 << 30, Bus: stack.Virtio}, "old": {Size: 1 << 30, Bus: stack.SATA}}
		for i := range 8 {
			s.Disks[fmt.Sprint("osd", i)] = stack.Disk{Size: 1 << 30, Bus: stack.SCSI}
		}
		s.NICs = []stack.NIC{{Network: "store"}, {Network: "wire", Model: "e1000", MAC: "52:54:00:12:34:56"}, {Network: "lan"}, {Network: "theirs"}}
		s.CDROM, s.Autostart = pt.Image("tools.iso"), true
		s.XML = `<devices><watchdog model="i6300esb" action="poweroff"/></devices><title>a &amp; b</title>`
	}))
	source.Networks = map[string]stack.Network{
		"store": {Mode: stack.Isolated, CIDR: netip.MustParsePrefix("10.7.0.0/28"), MTU: 9000, Domain: "store.test"},
		"wire":  {Mode: stack.Isolated}, "lan": {Bridge: "br-theirs"}, "theirs": {Existing: "other-network"},
	}
	m := l.Up(source).Machine(0)
	l.WantChanges(l.Plan(source))

	doc := l.dump(m)
	var disks, nics, controllers []string
	for _, d := range doc.Devices.Disks {
		disks = append(disks, d.Target.Bus+":"+d.Serial)
	}
	for _, nic := range doc.Devices.Interfaces {
		if network := nic.Source.Network; network != nil {
			nics = append(nics, network.Network+":"+nic.Model.Type)
		}
	}
	for _, c := range doc.Devices.Controllers {
		if c.Type == "scsi" {
			controllers = append(controllers, c.Model)
		}
	}
	slices.Sort(disks)
	check.Equal(t, "disks", strings.Join(disks, " "),
		"sata:old scsi: scsi:osd0 scsi:osd1 scsi:osd2 scsi:osd3 scsi:osd4 scsi:osd5 scsi:osd6 scsi:osd7 virtio: virtio: virtio:fast")
	check.Equal(t, "SCSI controllers", controllers, []string{"virtio-scsi"})
	check.Equal(t, "networks", nics, []string{"s-network:virtio", "s-network-store:virtio", "s-network-wire:e1000", "other-network:virtio"})
	check.Equal(t, "the fixed MAC", doc.Devices.Interfaces[2].MAC.Address, "52:54:00:12:34:56")
	check.Equal(t, "the bridge's port", l.run("ls", "/sys/class/net/br-theirs/brif"), doc.Devices.Interfaces[3].Target.Dev)
	check.Equal(t, "the MTU", l.run("cat", "/sys/class/net/"+doc.Devices.Interfaces[1].Target.Dev+"/mtu"), "9000")
	check.Equal(t, "the fragment", doc.Title+" "+doc.Devices.Watchdogs[0].Action, "a & b poweroff")
	check.Equal(t, "machines that start with the host", l.virsh("list", "--autostart", "--name"), m.Domain)
	check.Equal(t, "the borrowed network, in use", borrowed(), before)
	l.Down("s")
	check.Equal(t, "the borrowed network, afterwards", borrowed(), before)
	check.Equal(t, "leftover files", l.stateFiles(m), []string{})
}

func TestUEFIAndTPMSurviveAResizeAndAreFullyRemoved(t *testing.T) {
	l := openLab(t)
	source := func(memory stack.Size) *stack.Stack {
		return pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Firmware, s.TPM, s.Memory = stack.UEFI, true, memory }))
	}
	m := l.Up(source(128 << 20)).Machine(0)
	nvram := l.dump(m).OS.NVRam.NVRam
	l.virsh("destroy", m.UUID)
	state := []string{nvram, "/var/lib/libvirt/swtpm/" + m.UUID + "/tpm2"}
	inodes := l.run("stat", append([]string{"--format=%i %W"}, state...)...)

	l.Up(source(160 << 20))
	check.Equal(t, "the resized machine", fmt.Sprint(l.State(m).Power, " ", l.dump(m).Memory.Value>>10), "running 160")
	check.Equal(t, "its NVRAM and TPM", l.run("stat", append([]string{"--format=%i %W"}, state...)...), inodes)
	if !slices.Contains(l.stateFiles(m), nvram) {
		t.Errorf("%s is not among %q", nvram, l.stateFiles(m))
	}
	l.Down("s")
	check.Equal(t, "leftover files", l.stateFiles(m), []string{})
}

func TestASavedMachineWithSnapshots(t *testing.T) {
	l := openLab(t)
	m := l.Up(pt.Stack("s", pt.One("box"))).Machine(0)
	l.virsh("snapshot-create-as", m.UUID, "one")
	l.virsh("managedsave", m.UUID)

	// A saved guest has not shut down. So a resize needs a restart, and resuming the guest does not change its size.
	job := l.Plan(pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Memory, s.Disk = 64<<20, 11<<30 })))
	l.WantChanges(job, "restart s-box")
	l.Build(job.Machine(0))
	seen := l.Observe(job.Record).Machines[m.UUID]
	check.Equal(t, "the resumed machine", fmt.Sprint(seen.Power, " ", seen.Memory>>20, seen.Disk>>30), "running 32 10")

	l.virsh("managedsave", m.UUID)
	l.Down("s")
	check.Equal(t, "leftover files", l.stateFiles(m), []string{})
}

func TestRemoveHandlesManualChanges(t *testing.T) {
	l := openLab(t)
	job := l.Up(pt.Stack("s", pt.Many("box", 2)))
	first, second := job.Machine(0), job.Machine(1)
	l.virsh("checkpoint-create-as", first.UUID, "one")
	l.Must(os.WriteFile(filepath.Join(poolDir, first.Console+".0"), []byte("a rotated log"), 0o600))
	l.virsh("undefine", second.UUID) // it keeps running, with no definition
	for _, v := range second.Volumes() {
		l.Must(os.Remove(filepath.Join(poolDir, v.Name))) // the pool still lists it
	}
	l.Must(l.Remove(t.Context(), job.Record, second.Machine))
	l.virsh("net-destroy", "s-network")

	l.Down("s")
	check.Equal(t, "the pool's folder", l.run("ls", "-A", poolDir), "")
	check.Equal(t, "leftover files", append(l.stateFiles(first), l.stateFiles(second)...), []string{})
}

func TestALargeIgnitionSeedReachesQEMU(t *testing.T) {
	l := openLab(t)
	config := []byte(`{"padding":"` + strings.Repeat("0123456789", 30_000) + `"}`)
	m := l.Prepare(pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Guest = stack.Ignition }))).Machine(0)
	l.Build(m, provider.File{Name: "config.ign", Content: config})
	l.Build(m, provider.File{Name: "config.ign", Content: []byte("too late")})

	path := filepath.Join(poolDir, m.Seed)
	if !bytes.Equal(l.read(path), config) {
		t.Error("the seed is not the configuration")
	}
	check.Equal(t, "its mode", l.run("stat", "--format=%a", path), "600")
	arguments := l.run("pgrep", "--list-full", "qemu-system")
	for _, key := range []string{"opt/com.coreos/config", "opt/org.flatcar-linux/config"} {
		if !strings.Contains(arguments, "-fw_cfg name="+key+",file="+path) {
			t.Errorf("QEMU lacks %s: %s", key, arguments)
		}
	}
}
