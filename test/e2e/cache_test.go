//go:build lab

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

type cachedImage struct {
	Name, Kind, Owner, State string
	Bytes                    int64
	UsedBy                   []string `json:"used_by"`
}

// images returns the entries of `drover images list` that are of one kind.
func (u *user) images(kind string) []cachedImage {
	u.t.Helper()
	return slices.DeleteFunc(jsonOf[[]cachedImage](u, "images", "list"), func(image cachedImage) bool { return image.Kind != kind })
}

// newUserWithImage returns a user whose stack has one machine, on a local image whose content is the same for every such user.
func newUserWithImage(t *testing.T, name string) *user {
	u := newUser(t, "{name: "+name+", groups: {m: {image: "+name+".raw, guest: none, memory: 64MiB}}}")
	check.NoError(t, os.WriteFile(filepath.Join(u.dir, name+".raw"), slices.Repeat(rawImage(7), 16), 0o644))
	return u
}

// pruneUntil prunes again and again, until stop is called.
func pruneUntil(u *user) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var pruning sync.WaitGroup
	pruning.Go(func() {
		for ctx.Err() == nil {
			if out, err := u.command(os.Getenv("DROVER_BIN"), "images", "prune").CombinedOutput(); err != nil {
				u.t.Errorf("prune: %v\n%s", err, out)
				return
			}
		}
	})
	stop = func() {
		cancel()
		pruning.Wait()
	}
	u.t.Cleanup(stop)
	return stop
}

func TestStacksShareABaseImage(t *testing.T) {
	before := objects(t)
	one, two := newUserWithImage(t, "one"), newUserWithImage(t, "two")
	for _, up := range []*process{one.start("up"), two.start("up")} {
		up.wait().expect(0)
	}
	bases := one.images("base")
	check.Equal(t, "the copies after two stacks started at once", len(bases), 1)
	check.Equal(t, "the users", bases[0].UsedBy, []string{"stack one", "stack two"})
	one.run("images", "list").expect(0, bases[0].Name, "16MiB", "stack one, stack two")

	one.run("down", "--yes").expect(0, bases[0].Name+" (16MiB) stays cached, for stack two")
	wantContent(t, "two-m-volume", 7)
	if plan := one.must("plan"); strings.Contains(plan, "image") {
		t.Errorf("the plan uploads an image that is cached:\n%s", plan)
	}
	one.must("up")
	for _, down := range []*process{one.start("down", "--yes"), two.start("down", "--yes")} {
		down.wait().expect(0)
	}
	wantObjects(t, before)

	t.Run("a kept image stays for a volume that is built on it, and is not shared once it has changed", func(t *testing.T) {
		u := one.in(t)
		u.must("up")
		u.run("down", "--yes", "--keep-images").expect(0, "one-base-0 (16MiB) stays cached, for later stacks", "drover images prune")
		tool(t, "virsh", "vol-create-as default mine 1G --format qcow2 --backing-vol one-base-0 --backing-vol-format raw")
		u.run("images", "prune").expect(0, "no unused image")
		check.Equal(t, "the users", u.images("base")[0].UsedBy, []string{"volume mine"})
		tool(t, "virsh", "vol-delete --pool default mine")

		tool(t, "qemu-io", "-f", "raw", "-c", "write -P 9 512k 4k", "/var/lib/libvirt/images/one-base-0")
		check.Equal(t, "the state", u.images("base")[0].State, "changed")
		u.run("up").expect(0, "one-base-1")
		wantContent(t, "one-m-volume", 7)
		u.run("images", "prune", "--dry-run").expect(0, "one-base-0", "Would remove 1 image")
		u.run("images", "prune").expect(0, "one-base-0", "Removed 1 image")
		u.must("down", "--yes", "--keep-images")
	})

	t.Run("someone else's image is pruned only with a yes", func(t *testing.T) {
		u := two.in(t)
		u.env = append(slices.Clone(u.env), "DROVER_OWNER=someone-else")
		u.run("images", "prune", "--yes").expect(0, "no unused image")
		u.run("images", "prune", "--all").expect(1, "one-base-1", "this removes images of", "--yes")
		u.run("images", "prune", "--all", "--yes").expect(0, "Removed 1 image")
		wantObjects(t, before)
	})

	t.Run("a prune that races an up removes nothing that it needs", func(t *testing.T) {
		u := one.in(t)
		for range 5 {
			u.must("up")
			u.must("down", "--yes", "--keep-images")
			up := u.start("up")
			stop := pruneUntil(u)
			up.wait().expect(0)
			stop()
			wantContent(t, "one-m-volume", 7)
			u.must("down", "--yes")
			wantObjects(t, before)
		}
	})
}
