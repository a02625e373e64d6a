package plan_test

import (
	"bytes"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestNamesAreNotOwnedByTheirPrefix(t *testing.T) {
	site, p := newSite(t)
	site.Up(pt.Stack("a-b", pt.One("c")))
	before := p.Objects()
	refuses(site, pt.Stack("a", pt.One("b-c")), "domain a-b-c-domain belongs to stack a-b")

	site.Up(pt.Stack("a", pt.One("b")))
	site.Down("a")
	check.Equal(t, "the other stack", p.Objects(), before)
}

func TestNamesClashWithinAStack(t *testing.T) {
	site, _ := newSite(t)
	data := func(s *settings) { s.Disks = map[string]stack.Disk{"volume": {Size: 1 << 30}} }
	refuses(site, pt.Stack("s", pt.One("a", data), pt.One("a-disk")), "two machines would have a volume named s-a-disk-volume")

	site.Up(box())
	named := pt.Stack("s", pt.Many("box", 1), pt.One("other"))
	named.Groups[1].Machines[0].Name, named.Groups[1].Machines[0].Hostname = "s-box", "s-box"
	refuses(site, named, "machines of the groups box and other would both be named s-box")
}

func TestABorrowedImage(t *testing.T) {
	site, _ := newSite(t)
	borrow := func(s *settings) { s.Image = stack.Image{Existing: "golden"} }
	refuses(site, box(borrow), `pool default has no volume "golden"`)

	site.Must(site.Upload(t.Context(), record.Volume{Pool: pt.Pool, Name: "golden"}, bytes.NewReader(make([]byte, 2<<20)), 2<<20))
	refuses(site, box(borrow, func(s *settings) { s.Disk = 1 << 20 }), "disk is 1MiB, but the image golden needs 2MiB")
	site.WantChanges(site.Up(box(borrow)), "create s-network", "create s-box")
	site.Down("s")
	site.WantObjects("volume golden")
}

func TestABaseStaysWhileAnotherStackIsBuiltOnIt(t *testing.T) {
	site, _ := newSite(t)
	site.Up(box())
	other := pt.Stack("other", pt.One("box", func(s *settings) { s.Image = stack.Image{Existing: "s-base-0"} }))
	site.Up(other)
	site.Down("s")
	site.WantChanges(site.Plan(other))
	site.WantChanges(site.Plan(box()), "create s-network", "create s-base-1", "create s-box")
}

func TestLostAndUnfinishedBases(t *testing.T) {
	site, _ := newSite(t)
	job := site.Prepare(box())
	job.Record.Bases[0].Complete = false
	site.Must(site.Save(t.Context(), job.Record, job.Actual.Secret))
	cdrom := func(name string) pt.Edit { return func(s *settings) { s.CDROM = pt.Image(name) } }
	job = site.Up(box(cdrom("a.iso")))
	site.WantChanges(job, "create s-base-0", "create s-base-1", "create s-box")

	site.Must(site.RemoveVolume(t.Context(), job.Record.Bases[1].Volume))
	site.WantChanges(site.Plan(box(cdrom("a.iso"))), "create s-base-1")
	stale := site.Plan(box(cdrom("b.iso")))
	site.WantChanges(stale) // b.iso must not pass for a.iso
	check.Equal(t, "warnings", stale.Warnings, []string{"volume s-base-1 is gone, and the stack file no longer names its source, a.iso"})

	site.Must(site.RemoveVolume(t.Context(), job.Record.Bases[0].Volume))
	refuses(site, box(), "volume s-base-0, which its disk is built on, is gone")
}
