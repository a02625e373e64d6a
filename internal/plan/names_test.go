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
	runner, p := newRunner(t)
	runner.Up(pt.Stack("a-b", pt.One("c")))
	before := p.Objects()
	refuses(runner, pt.Stack("a", pt.One("b-c")), "domain a-b-c-domain belongs to stack a-b")

	runner.Up(pt.Stack("a", pt.One("b")))
	runner.Down("a")
	check.Equal(t, "the other stack", p.Objects(), before)
}

func TestNamesClashWithinAStack(t *testing.T) {
	runner, _ := newRunner(t)
	data := func(s *settings) { s.Disks = map[string]stack.Disk{"volume": {Size: 1 << 30}} }
	refuses(runner, pt.Stack("s", pt.One("a", data), pt.One("a-disk")), "two machines would have a volume named s-a-disk-volume")

	runner.Up(box())
	named := pt.Stack("s", pt.Many("box", 1), pt.One("other"))
	named.Groups[1].Machines[0].Name, named.Groups[1].Machines[0].Hostname = "s-box", "s-box"
	refuses(runner, named, "machines of the groups box and other would both be named s-box")
}

func TestABorrowedImage(t *testing.T) {
	runner, _ := newRunner(t)
	borrow := func(s *settings) { s.Image = stack.Image{Existing: "golden"} }
	refuses(runner, box(borrow), `pool default has no volume "golden"`)

	runner.Must(runner.Upload(t.Context(), record.Volume{Pool: pt.Pool, Name: "golden"}, bytes.NewReader(make([]byte, 2<<20)), 2<<20))
	refuses(runner, box(borrow, func(s *settings) { s.Disk = 1 << 20 }), "disk is 1MiB, but the image golden needs 2MiB")
	runner.WantChanges(runner.Up(box(borrow)), "create s-network", "create s-box")
	runner.Down("s")
	runner.WantObjects("volume golden")
}

func TestABaseStaysWhileAnotherStackIsBuiltOnIt(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box())
	other := pt.Stack("other", pt.One("box", func(s *settings) { s.Image = stack.Image{Existing: "s-base-0"} }))
	runner.Up(other)
	runner.Down("s")
	runner.WantChanges(runner.Plan(other))
	runner.WantChanges(runner.Plan(box()), "create s-network", "create s-base-1", "create s-box")
}

func TestLostAndUnfinishedBases(t *testing.T) {
	runner, _ := newRunner(t)
	job := runner.Prepare(box())
	job.Record.Bases[0].Complete = false
	runner.Must(runner.Save(t.Context(), job.Record, job.Actual.Secret))
	cdrom := func(name string) pt.Edit { return func(s *settings) { s.CDROM = pt.Image(name) } }
	job = runner.Up(box(cdrom("a.iso")))
	runner.WantChanges(job, "create s-base-0", "create s-base-1", "create s-box")

	runner.Must(runner.RemoveVolume(t.Context(), job.Record.Bases[1].Volume))
	runner.WantChanges(runner.Plan(box(cdrom("a.iso"))), "create s-base-1")
	stale := runner.Plan(box(cdrom("b.iso")))
	runner.WantChanges(stale) // b.iso must not be uploaded in place of a.iso.
	check.Equal(t, "warnings", stale.Warnings, []string{"volume s-base-1 is gone, and the stack file no longer names its source, a.iso"})

	runner.Must(runner.RemoveVolume(t.Context(), job.Record.Bases[0].Volume))
	refuses(runner, box(), "volume s-base-0, which its disk is built on, is gone")
}
