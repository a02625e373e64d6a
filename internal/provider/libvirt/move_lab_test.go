//go:build lab

package libvirt

import (
	"context"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
	pt "github.com/drover-vm/drover/test/providertest"
)

func openHost(t *testing.T, uri string) *Provider {
	p := check.Must(open(spec.Target{URI: uri, Pool: pt.Pool, Jump: "none"}, session.Env{"PATH": os.Getenv("PATH")}))(t)
	t.Cleanup(func() { check.NoError(t, p.Close()) })
	return p
}

// wantClean fails the test if a move has left a file, a pool or a socket on the hosts.
func wantClean(t *testing.T, hosts ...labhosts.Host) {
	t.Helper()
	for _, host := range hosts {
		check.Equal(t, "the objects of "+string(host), host.Objects(t), nil)
		wantNoSockets(t, host)
	}
}

func wantNoSockets(t *testing.T, host labhosts.Host) {
	t.Helper()
	check.Equal(t, "the pools and sockets of "+string(host),
		strings.Fields(host.Run(t, "sh", "-ec", "virsh -q pool-list --all --name; find /run/libvirt -name 'drover*'")), []string{"default"})
}

func TestMoveContract(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	a, b := openHost(t, hosts[0].URI()), openHost(t, hosts[1].URI())
	pt.RunMoves(t, func(*testing.T) (source, target pt.Subject) {
		return pt.Subject{Store: a, Driver: a}, pt.Subject{Store: b, Driver: b}
	})
	wantClean(t, hosts...)
}

// hostTrip is a trip between two of the lab's hosts.
type hostTrip struct {
	pt.Trip
	t        *testing.T
	from, to labhosts.Host
}

// newHostTrip starts a machine on the first host. prepare, if it is set, can change the job before the machine is built.
func newHostTrip(t *testing.T, hosts []labhosts.Host, prepare func(pt.Runner, pt.Job), edits ...pt.Edit) hostTrip {
	source, target := pt.NewRunner(t, openHost(t, hosts[0].URI()).parts()), pt.NewRunner(t, openHost(t, hosts[1].URI()).parts())
	t.Cleanup(func() { wantClean(t, hosts...) })
	job := source.Prepare(pt.Stack("s", pt.One("box", edits...)))
	if prepare != nil {
		prepare(source, job)
	}
	source.Build(job.Machine(0))
	return hostTrip{pt.TripOf(source, target, job.Record), t, hosts[0], hosts[1]}
}

func (h hostTrip) back() hostTrip { return hostTrip{h.Back(), h.t, h.to, h.from} }

func (h hostTrip) finish(live bool) hostTrip {
	h.t.Helper()
	h.Finish(live)
	wantNoSockets(h.t, h.from)
	wantNoSockets(h.t, h.to)
	return h.back()
}

func (h hostTrip) source() *Provider { return h.Source.Driver.(*Provider) }

// sh runs a script as root on the source. $0 is the machine's domain.
func (h hostTrip) sh(script string, args ...string) string {
	h.t.Helper()
	return strings.TrimSpace(h.from.Run(h.t, "sh", append([]string{"-ec", script, h.From.Domain}, args...)...))
}

func (h hostTrip) file(volume string) string { return path.Join(h.from.Pool(), volume) }

// write makes QEMU write a pattern to a disk, as the guest would.
func (h hostTrip) write(disk int, offset, size string) {
	h.t.Helper()
	h.sh(`virsh qemu-monitor-command "$0" --hmp "qemu-io -d /machine/peripheral/virtio-disk$1/virtio-backend \"write -P 77 $2 $3\""`, strconv.Itoa(disk), offset, size)
}

// wantWritten checks the pattern of write. The machine must be off.
func (h hostTrip) wantWritten(volume, offset, size string) {
	h.t.Helper()
	h.sh(`qemu-io -r -c "read -P 77 $2 $3" "$1"`, h.file(volume), offset, size)
}

func (h hostTrip) powerOff() { h.Source.Must(h.Source.PowerOff(h.t.Context(), h.From.Machine)) }

func (h hostTrip) powerOn() { h.Source.Must(h.source().PowerOn(h.t.Context(), h.From.Machine, 0)) }

func withDataDisk(s *stack.Settings) {
	s.Disks = map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.Virtio}}
}

func TestAMoveCarriesEveryFile(t *testing.T) {
	h := newHostTrip(t, labhosts.Start(t, 2), nil, withDataDisk, func(s *stack.Settings) {
		s.Firmware, s.TPM, s.Guest, s.CDROM, s.Memory = stack.UEFI, true, stack.Ignition, pt.Image("tools.iso"), 128<<20
	})
	m := h.From.Machine
	h.Source.Must(h.source().Pause(t.Context(), m)) // so that the firmware changes nothing
	h.write(0, "5G", "1M")
	h.write(1, "512M", "1M")
	h.sh(`echo early >>"$1"`, h.file(m.Console))
	h.source().moves.reached = func(step moveStep) {
		if step == stepPrepared {
			h.sh(`echo late >>"$1"`, h.file(m.Console))
		}
	}
	variables, tpm := path.Join(nvramFolder, m.Domain+"_VARS.fd"), path.Join(tpmFolder, m.UUID, "tpm2/tpm2-00.permall")
	// The end of the variables' file is unused, so this tells it from its template.
	h.sh(`printf mine | dd of="$1" bs=1 seek=$(($(stat -c %s "$1") - 4)) conv=notrunc`, variables)
	sums := func(files ...string) string { return h.sh(`cat "$@" | sha256sum`, files...) }
	want := sums(variables, h.file(m.Seed))

	h = h.finish(true)
	check.Equal(t, "the variables and the seed", sums(variables, h.file(m.Seed)), want)
	check.Equal(t, "the end of the console log", h.sh(`tail -c 11 "$1"`, h.file(m.Console)), "early\nlate")
	check.Equal(t, "the definitions name the old pool", strings.Contains(h.sh(`virsh dumpxml "$0"; virsh dumpxml --inactive "$0"`), h.to.Pool()), false)
	h.powerOff()
	want = sums(variables, tpm)
	made := func(h hostTrip) string {
		return h.sh(`cat /var/log/swtpm/libvirt/qemu/* | grep -c 'Starting vTPM manufacturing' || true`)
	}
	check.Equal(t, "how often each host has made a TPM", []string{made(h.back()), made(h)}, []string{"1", "0"})
	h.back().sh(`rm /var/log/swtpm/libvirt/qemu/*`)

	h = h.finish(false)
	check.Equal(t, "the variables and the TPM", sums(variables, tpm), want)
	h.wantWritten(m.Root, "5G", "1M")
	h.wantWritten(m.Disks["data"], "512M", "1M")
	for _, volume := range []string{m.Root, m.Disks["data"]} {
		if length := check.Must(strconv.Atoi(h.sh(`stat -c %s "$1"`, h.file(volume))))(t); length > 2<<20 {
			t.Errorf("volume %s has grown to %d bytes", volume, length)
		}
	}
	h.powerOn()
	check.Equal(t, "how often a TPM was made again", made(h), "0")
}

func TestAMoveOnALayerWithACommonModel(t *testing.T) {
	h := newHostTrip(t, labhosts.Start(t, 2), func(source pt.Runner, job pt.Job) {
		parent := job.Record.Bases[0]
		layer := record.Base{Key: "layer", Volume: record.Volume{Pool: pt.Pool, Name: "layer"}, Format: "qcow2", Size: parent.Size, Complete: true}
		layer.Parent = &record.Parent{Volume: parent.Volume, Format: parent.Format}
		labhosts.Host("kvm1").Run(t, "virsh", "vol-create-as", pt.Pool, "layer", "1M", "--format", "qcow2", "--backing-vol", parent.Volume.Name, "--backing-vol-format", "raw")
		t.Cleanup(func() { source.Must(source.RemoveImage(context.Background(), layer)) })
		job.Record.Bases, job.Record.Machines[0].Image = append(job.Record.Bases, layer), layer.Key

		survey := check.Must(source.Survey(t.Context(), provider.Query{Pool: pt.Pool, SeveralHosts: true}))(t)
		check.Equal(t, "the survey has an identity and room", survey.Identity != "" && survey.Room.FreeMemory > 0 && survey.Room.FreeSpace > 0, true)
		job.Record.Machines[0].Model = hostplan.CommonModel(survey.Details.(*hostplan.Host).Guests, nil, false)
	})
	digest := func(h hostTrip) string {
		return check.Must(h.source().ImageDigest(t.Context(), h.From.Record.Bases[1]))(t)
	}
	check.Equal(t, "the digest of the layer's copy", digest(h.back()), digest(h))
	t.Logf("the model is %+v", *h.From.Model)

	h = h.finish(true)
	doc := &libvirtxml.Domain{}
	check.NoError(t, doc.Unmarshal(h.sh(`virsh dumpxml --inactive "$0"`)))
	has := processorOf(doc)
	check.Equal(t, "its CPU and machine type", []string{has.Model, has.MachineType}, []string{h.From.Model.CPU, h.From.Model.MachineType})
	check.Equal(t, "it has a named CPU", has.Model != "", true)
	h.powerOff()
	check.Equal(t, "the root disk's chain", strings.Fields(h.sh(`qemu-img info --backing-chain "$1" | sed -n 's/^image: //p'`, h.file(h.From.Root))),
		[]string{h.file(h.From.Root), h.file("layer-copy"), h.file("s-base-0-copy")})
}

func TestOnlyTheUserAndQEMUCanOpenAMigrationsSockets(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	h := newHostTrip(t, hosts, nil)
	// The script prints the sockets that the user can connect to. It does not connect, since QEMU would take that for the migration.
	const script = `for socket in $(find /run/libvirt/drover-* -type s); do if setpriv --reuid "$0" --regid "$1" --clear-groups test -w "$socket"; then echo "$socket"; fi; done`
	var open []int
	h.source().moves.reached = func(step moveStep) {
		for _, host := range hosts {
			for _, id := range [][]string{{"libvirt-qemu", "kvm"}, {"nobody", "nogroup"}, {"nobody", "kvm"}, {"nobody", "libvirt-qemu"}} {
				if step == stepPrepared {
					open = append(open, len(strings.Fields(host.Run(t, "sh", "-ec", script, id[0], id[1]))))
				}
			}
		}
	}
	h.finish(true)
	check.Equal(t, "the sockets that QEMU and three strangers can open, on each host", open, []int{2, 0, 0, 0, 2, 0, 0, 0})
}

func TestAMoveToAndFromTheLocalHost(t *testing.T) {
	host, l := labhosts.Start(t, 1)[0], openLab(t)
	t.Cleanup(func() { wantClean(t, host) })
	trip := pt.NewTrip(l.Runner, pt.NewRunner(t, openHost(t, host.URI()).parts()), pt.Stack("s", pt.One("box")))
	trip.Finish(true).Finish(true)
	check.Equal(t, "its state", l.virsh("domstate", trip.From.UUID), "running")
	check.Equal(t, "the folders for sockets", l.run("find", "/run/libvirt", "-name", "drover*"), "")
}
