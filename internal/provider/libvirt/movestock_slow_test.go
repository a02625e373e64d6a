//go:build lab && slow

package libvirt

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// The stock host has KVM, a security module, and a newer libvirt and QEMU than the lab.
func TestStockMoves(t *testing.T) {
	module := os.Getenv("LAB_STOCK")
	if module == "" {
		t.Fatal("this test runs only under test/lab/stock: use `make test-stock`")
	}
	l, stock := openLab(t), openHost(t, "qemu+ssh://stock/system")
	onStock := func(script string) string { return l.run("ssh", "root@stock", script) }
	if module == "selinux" { // Debian's policy stops every domain that has its own mount namespace.
		onStock(`echo 'namespaces = [ ]' >>/etc/libvirt/qemu.conf && systemctl restart libvirtd`)
	}
	l.Must(stock.EnsurePool(t.Context(), pt.Pool, nil))
	job := l.Prepare(pt.Stack("s", pt.One("box", withDataDisk, func(s *stack.Settings) { s.TPM = true })))
	m := job.Machine(0)
	// An emulated guest with an old CPU can run on both hosts.
	m.Model, m.XML, m.Inputs["xml"] = &record.Model{CPU: "Nehalem"}, "<domain type='qemu'/>", "set"
	l.Build(m)
	trip := pt.TripOf(l.Runner, pt.NewRunner(t, stock.parts()), job.Record)

	if module == "apparmor" {
		back := trip.Finish(true)
		check.Equal(t, "its QEMU is confined", strings.Contains(onStock("virsh dominfo "+m.Domain), "libvirt-"+m.UUID+" (enforcing)"), true)
		check.Equal(t, "after the move back", back.Finish(true).State().Power, provider.Running)
	}

	delete(m.Inputs, "xml")
	l.Must(l.PowerOff(t.Context(), m.Machine))
	back := trip.Finish(false)
	l.Must(stock.PowerOn(t.Context(), m.Machine, 0))
	check.Equal(t, "it runs with KVM", strings.Contains(onStock("virsh dumpxml "+m.Domain), "<domain type='kvm'"), true)
	guests := check.Must(stock.Survey(t.Context(), provider.Query{Pool: pt.Pool, SeveralHosts: true}))(t).Details.(*hostplan.Host).Guests
	t.Logf("new machines there get %+v", *hostplan.CommonModel(guests, nil, false))

	l.Must(stock.PowerOff(t.Context(), m.Machine))
	back.Finish(false)
	l.Must(l.libvirt.PowerOn(t.Context(), m.Machine, 0))
	check.Equal(t, "back in the lab", trip.State().Power, provider.Running)
	check.Equal(t, "what the stock host has left", strings.Fields(onStock("virsh -q pool-list --all --name; find /run/libvirt /var/lib/libvirt/swtpm -name 'drover*' -o -name '*permall'")), []string{pt.Pool})
}
