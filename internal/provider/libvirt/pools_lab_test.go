//go:build lab

package libvirt

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// undefineDefaultPool makes the lab look like a new host, until the test ends.
func (l lab) undefineDefaultPool() {
	l.virsh("pool-destroy default; pool-undefine default")
	l.T.Cleanup(func() {
		l.virsh("pool-destroy default; pool-undefine default; pool-define-as default dir --target " + poolDir + "; pool-autostart default; pool-start default")
	})
}

// paste runs the first command in an error's remedy, as a user would.
func (l lab) paste(err error) {
	l.T.Helper()
	command := regexp.MustCompile("`(virsh [^`]*)`").FindStringSubmatch(fault.Remedy(err))
	if command == nil {
		l.T.Fatalf("%v has no virsh command in its remedy %q", err, fault.Remedy(err))
	}
	l.run("env", "--unset=LIBVIRT_DEFAULT_URI", "sh", "-c", command[1])
}

func (l lab) wantRunningPools(want string) {
	l.T.Helper()
	check.Equal(l.T, "the pools that run and start with the host", l.virsh("pool-list", "--name", "--autostart", "--persistent"), want)
}

func TestStacksRaceToCreateTheDefaultPool(t *testing.T) {
	l := openLab(t)
	l.undefineDefaultPool()
	var group errgroup.Group
	for range 6 {
		group.Go(func() error { return l.libvirt.EnsurePool(t.Context(), pt.Pool, nil) })
	}
	l.Must(group.Wait())
	l.wantRunningPools("default")
}

func TestTheDefaultPoolAvoidsAnotherPoolsFolderAndAnInterruptedCreationIsFinished(t *testing.T) {
	l := openLab(t)
	l.undefineDefaultPool()
	l.virsh("pool-define-as", "images", "dir", "--target", poolDir)
	folder := poolDir + "/default"
	t.Cleanup(func() {
		l.virsh("pool-undefine", "images")
		l.Must(os.Remove(folder))
	})
	source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.Image = stack.Image{Existing: "unseen"} }))
	check.Equal(t, "the pool's details", l.Plan(source).Changes[0].Reasons[0], "in "+folder)

	l.Must(l.libvirt.do(t.Context(), l.libvirt.quickTimeout, func(c *conn) error {
		_, err := c.defineDefaultPool()
		return err
	}))
	l.WantChanges(l.Plan(source), "start default", "create s-network", "create s-box")
	l.Must(l.libvirt.EnsurePool(t.Context(), pt.Pool, nil))
	l.wantRunningPools("default")
	_, err := l.TryPlan(source)
	check.Permanent(t, err, `pool default has no volume "unseen"`)
}

func TestAPoolWhoseDiskIsNotMountedStaysStopped(t *testing.T) {
	l := openLab(t)
	const name = "ann's disk"
	source := pt.Stack("s", pt.One("box"))
	source.Libvirt.Pool = name
	_, err := l.TryPlan(source)
	l.paste(err)
	folder, away := filepath.Join(poolDir, name), filepath.Join(os.Getenv("LAB_DIR"), "away")
	t.Cleanup(func() {
		l.virsh("pool-destroy", name)
		l.virsh("pool-undefine", name)
		l.Must(os.Remove(folder))
	})
	rec := l.Prepare(source).Record

	l.virsh("pool-destroy", name)
	l.run("mv", folder, away)
	check.Permanent(t, l.libvirt.EnsurePool(t.Context(), name, rec), "does not start: cannot open directory")
	l.Must(os.Mkdir(folder, 0o755))
	check.Permanent(t, l.libvirt.EnsurePool(t.Context(), name, rec), "has none of the stack's volumes")
	_, err = l.Survey(t.Context(), provider.Query{Record: rec})
	check.Permanent(t, err, "is not running")
	check.Permanent(t, l.CheckSpace(t.Context(), name, 1), "is not running")

	l.run("mv", "--no-target-directory", away, folder)
	l.paste(err)
	l.WantChanges(l.Plan(source), "create s-box")
}
