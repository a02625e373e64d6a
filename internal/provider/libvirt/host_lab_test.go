//go:build lab

package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestReservationsAreLiveAndPersistent(t *testing.T) {
	l := openLab(t)
	names := func(text string) []string {
		found := regexp.MustCompile(`s-(web|db)-\d`).FindAllString(text, -1)
		slices.Sort(found)
		return found
	}
	wantReservations := func(want ...string) {
		t.Helper()
		check.Equal(t, "dnsmasq's reservations", names(string(l.read("/var/lib/libvirt/dnsmasq/s-network.hostsfile"))), want)
		check.Equal(t, "dnsmasq's names", names(string(l.read("/var/lib/libvirt/dnsmasq/s-network.addnhosts"))), want)
		check.Equal(t, "the definition on disk", names(string(l.read("/etc/libvirt/qemu/networks/s-network.xml"))), slices.Sorted(slices.Values(slices.Repeat(want, 2))))
	}
	l.Prepare(pt.Stack("s", pt.Many("web", 2)))
	wantReservations("s-web-0", "s-web-1")
	bridge := l.run("ip", "-brief", "-4", "address", "show", "type", "bridge")
	index := l.run("cat", "/sys/class/net/"+strings.Fields(bridge)[0]+"/ifindex")

	// s-db-0 takes over the address and the MAC of s-web-1.
	source := pt.Stack("s", pt.Many("web", 1), pt.Many("db", 2))
	m := l.Prepare(source).Machine(0)
	wantReservations("s-db-0", "s-db-1", "s-web-0")

	l.virsh("net-update", "s-network", "delete", "ip-dhcp-host", "<host mac='"+m.NICs[0].MAC+"'/>", "--live")
	l.Prepare(source)
	wantReservations("s-db-0", "s-db-1", "s-web-0")
	check.Equal(t, "the bridge", l.run("cat", "/sys/class/net/"+strings.Fields(bridge)[0]+"/ifindex"), index)

	l.virsh("net-destroy", "s-network")
	l.WantChanges(l.Prepare(pt.Stack("s", pt.Many("web", 1))), "start s-network", "create s-web-0")
	wantReservations("s-web-0")
}

func TestAHostnameMayStartWithADigit(t *testing.T) {
	l := openLab(t)
	job := l.Prepare(pt.Stack("3tier", pt.One("web")))
	check.Equal(t, "the name", strings.Fields(string(l.read("/var/lib/libvirt/dnsmasq/3tier-network.addnhosts"))),
		[]string{job.Tasks[0].Address.String(), "3tier-web"})
}

func TestTheSurveySeesTheHost(t *testing.T) {
	l := openLab(t)
	host := l.Observe(nil).Details.(*hostplan.Host)
	if host.Accelerated || host.CPUs < 1 || host.FreeMemory <= 0 || host.FreeMemory > host.Memory {
		t.Errorf("the lab is described as %+v", host)
	}
	source := pt.Stack("s")
	source.Network.CIDR = netip.MustParsePrefix("198.18.0.0/24")
	_, err := l.TryPlan(source)
	check.Permanent(t, err, "the hypervisor's interface lo")
}

func TestPools(t *testing.T) {
	l := openLab(t)
	dir := filepath.Join(os.Getenv("LAB_DIR"), "small")
	l.Must(os.Mkdir(dir, 0o755))
	l.run("mount", "-t", "tmpfs", "-o", "size=2m", "small", dir)
	l.virsh("pool-define-as", "small", "dir", "--target", dir)
	t.Cleanup(func() {
		l.virsh("pool-destroy small; pool-undefine small")
		l.run("umount", "--lazy", dir)
	})
	source := pt.Stack("s", pt.One("box"))
	refused := func(pool, text string) {
		t.Helper()
		source.Libvirt.Pool = pool
		_, err := l.TryPlan(source)
		check.Permanent(t, err, text)
	}
	refused("nowhere", `no storage pool "nowhere"`)
	l.Must(l.libvirt.EnsurePool(t.Context(), "small", nil))
	refused("small", "has 2MiB free")

	const size = 64 << 20
	err := l.Upload(t.Context(), record.Volume{Pool: "small", Name: "big"}, bytes.NewReader(bytes.Repeat([]byte{1}, size)), size)
	check.Permanent(t, err, "No space left")
}

func TestAPoolThatLibvirtCannotReadSaysWhy(t *testing.T) {
	l := openLab(t)
	dir := filepath.Join(os.Getenv("LAB_DIR"), "unplugged")
	l.virsh("pool-define-as", "unplugged", "dir", "--target", dir)
	t.Cleanup(func() { l.virsh("pool-undefine unplugged") })
	l.virsh("pool-start", "--build", "unplugged")
	l.Must(os.Remove(dir))

	source := pt.Stack("s", pt.One("box"))
	source.Libvirt.Pool = "unplugged"
	_, err := l.TryPlan(source)
	check.Permanent(t, err, "has stopped it: cannot open directory")
}

func TestVolumesAreCreatedConcurrentlyWithSurveys(t *testing.T) {
	l := openLab(t)
	job := l.Prepare(pt.Stack("s", pt.Many("box", 16)))
	each := func(step func(context.Context, provider.Machine) error) {
		t.Helper()
		var group errgroup.Group
		for i := range job.Tasks {
			group.Go(func() error { return step(t.Context(), job.Machine(i)) })
			if i%4 == 0 {
				group.Go(func() error {
					_, err := l.Survey(t.Context(), provider.Query{Record: job.Record})
					return err
				})
			}
		}
		l.Must(group.Wait())
	}
	each(func(ctx context.Context, m provider.Machine) error {
		if err := l.EnsureVolumes(ctx, m); err != nil {
			return err
		}
		return l.EnsureSeed(ctx, m, []provider.File{{Name: "user-data", Content: []byte(m.Hostname)}})
	})
	check.Equal(t, "volumes", len(l.Observe(nil).Volumes[pt.Pool]), 1+16*3)
	each(func(ctx context.Context, m provider.Machine) error { return l.Remove(ctx, job.Record, m.Machine) })
	l.WantObjects("record s", "network s-network", "volume s-base-0")
}

func TestTheRecordOfTheLargestStackFits(t *testing.T) {
	l := openLab(t)
	source := pt.Stack(strings.Repeat("s", 25), pt.Many(strings.Repeat("g", 25), 2000, func(s *stack.Settings) {
		s.Password, s.Packages, s.Run, s.AuthorizedKeys = stack.NewSecret("p"), []string{"a"}, []stack.Command{{Text: "b"}}, []string{"c"}
		s.CloudInit, s.Env = []stack.Document{{Text: "d"}}, map[string]stack.Secret{"E": stack.NewSecret("e")}
		s.Roles, s.Disks = stack.Roles{SUSE: &stack.SUSE{}, Chrony: &stack.Chrony{}}, map[string]stack.Disk{}
		for i := range 8 {
			s.Disks[fmt.Sprint("disk", i)] = stack.Disk{Size: 1 << 30, Bus: stack.Virtio}
		}
	}))
	source.Network.CIDR = netip.MustParsePrefix("10.8.0.0/16")
	job := l.Plan(source)
	l.Must(l.Save(t.Context(), job.Record, job.Actual.Secret))
	l.daemon("kill")
	l.daemon("start")
	rec, _, err := l.Load(t.Context(), source.Name)
	l.Must(err)
	if record.Encode(rec) != record.Encode(job.Record) {
		t.Error("the record came back changed")
	}
	l.Must(l.Forget(t.Context(), source.Name))
}

func TestNewerAndPartlySavedRecords(t *testing.T) {
	l := openLab(t)
	job := l.Plan(pt.Stack("s", pt.One("box")))
	define := func(text string) {
		l.Must(l.libvirt.do(t.Context(), l.libvirt.quickTimeout, func(c *conn) error {
			_, err := c.defineSecret(job.Record.ID, recordUsage+"s", text)
			return err
		}))
	}
	define(`{"version": 99}`)
	_, _, err := l.Load(t.Context(), "s")
	check.Permanent(t, err, "drover/s: it is in format 99")
	check.Equal(t, "the remedy", fault.Remedy(err), "upgrade Drover")

	// The first Save stopped before it stored the secret.
	define(record.Encode(job.Record))
	again := l.Prepare(pt.Stack("s", pt.One("box")))
	_, secret, err := l.Load(t.Context(), "s")
	l.Must(err)
	check.Equal(t, "the secret", secret, again.Actual.Secret)
}
