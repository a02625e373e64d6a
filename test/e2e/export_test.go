//go:build lab

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/providertest"
)

// layerForger gives the cache layers that no guest has baked. They pass for the bake of the first machine in a user's stack file.
type layerForger struct {
	*provider.Provider
	t           *testing.T
	pool, steps string
}

// The layers belong to this owner.
const forgedOwner = "baker"

func newLayerForger(u *user, env session.Env) layerForger {
	u.env = append(u.env, "DROVER_OWNER="+forgedOwner)
	key := seal.NewKey()
	s := compile.Stack(check.Must(stack.Load(stack.Options{Files: []string{filepath.Join(u.dir, "stack.yaml")}}))(u.t), key)
	p := check.Must(registry.Open(spec.Target{URI: s.Target.URI, Pool: s.Target.Pool, Jump: "none"}, env))(u.t)
	u.t.Cleanup(func() { p.Close() })
	return layerForger{p, u.t, s.Target.Pool, plan.StepsDigest(s.ProfileOf(s.Machines[0]).Bake.Steps, check.Must(s.Sealed.Open(key))(u.t), nil)}
}

// add makes a volume that exists into a layer, baked on an image with that content.
func (f layerForger) add(name, content string, parent *record.Parent) {
	entry := &record.CachedImage{Volume: record.Volume{Pool: f.pool, Name: name}, Owner: forgedOwner, Content: content, Steps: f.steps, Parent: parent}
	check.NoError(f.t, imagecache.Finish(f.t.Context(), f.Driver, entry))
	check.NoError(f.t, f.Store.SaveCachedImage(f.t.Context(), entry))
}

// addOverlay adds a layer on a raw base image of the cache. fill is the byte that the layer writes in its second MiB.
func (f layerForger) addOverlay(name, base string, fill int) (file string) {
	t, parent := f.t, record.Volume{Pool: f.pool, Name: base}
	below := strings.TrimSpace(tool(t, "virsh", "vol-path", "--pool", f.pool, base))
	file = filepath.Join(filepath.Dir(below), name)
	tool(t, "virsh", "vol-create-as", f.pool, name, "1G", "--format", "qcow2", "--backing-vol", base, "--backing-vol-format", "raw")
	tool(t, "qemu-io", "-c", fmt.Sprintf("write -P %d 1M 1M", fill), file)
	seen := check.Must(f.Driver.DescribeImages(t.Context(), record.Base{Volume: parent}))(t)[parent]
	content := fmt.Sprintf("sha256:%x", sha256.Sum256(check.Must(os.ReadFile(below))(t)))
	f.add(name, content, &record.Parent{Volume: parent, Format: "raw", Size: seen.Size, Version: seen.Version})
	return file
}

type exported struct {
	File, Layer string
	Bytes       int64
}

// wantFlatCopy checks that a file in the user's folder is a sound qcow2 with no backing file, and has the same data as an image.
func (u *user) wantFlatCopy(name, image string) {
	u.t.Helper()
	file := filepath.Join(u.dir, name)
	tool(u.t, "qemu-img", "check", "-f", "qcow2", file)
	tool(u.t, "qemu-img", "compare", "-U", file, image)
	if info := tool(u.t, "qemu-img", "info", file); strings.Contains(info, "backing") {
		u.t.Error(info)
	}
}

const exportStack = `
name: shop
defaults: {image: base.raw, memory: 64MiB, wait: started}
groups:
  web: {bake: {run: [make], max_age: 1h}}
  plain: {}
  mixed: {machines: {a: {bake: {run: [make]}}, b: {}}}
`

func TestExport(t *testing.T) {
	before := objects(t)
	u := newUser(t, exportStack)
	check.NoError(t, os.WriteFile(filepath.Join(u.dir, "base.raw"), slices.Repeat(rawImage(7), 8), 0o644))
	forger := newLayerForger(u, session.Current())
	export := func(more ...string) []string {
		return append([]string{"images", "export", "web", "-o", "web.qcow2"}, more...)
	}
	wantNoFile := func(u *user) {
		u.t.Helper()
		check.Equal(u.t, "the files", check.Must(filepath.Glob(filepath.Join(u.dir, "*web.qcow2*")))(u.t), nil)
	}

	u.run(export()...).expect(1, "no layer of web has been baked", "`drover up` bakes it")
	u.run("images", "export", "wbe", "-o", "web.qcow2").expect(1, `no group or machine "wbe"`, "web, plain, mixed")
	u.run("images", "export", "plain", "-o", "web.qcow2").expect(1, "plain has no `bake`")
	u.run("images", "export", "mixed", "-o", "web.qcow2").expect(1, "different layers", "drover images export a")
	u.run("images", "export", "web").expect(1, "-o web.qcow2")
	u.run(export("-o", "no/web.qcow2")...).expect(1, "write no/web.qcow2: no such file")
	u.run(export("-o", "/dev/null", "--force")...).expect(1, "not a regular file")
	wantNoFile(u)

	u.must("up", "--set", "groups.web=null", "--set", "groups.mixed=null")
	old := forger.addOverlay("old-layer", "shop-base-0", 1)
	u.must("up", "--set", "groups.mixed=null")
	fresh := forger.addOverlay("fresh-layer", "shop-base-0", 2)
	running := objects(t)

	t.Run("the newest layer that fits the file, or else the machine's", func(t *testing.T) {
		u := u.in(t)
		got := jsonOf[exported](u, export("--set", "groups.web.bake.max_age=1s")...)
		check.Equal(t, "the result", got, exported{"web.qcow2", "fresh-layer", int64(len(u.read("web.qcow2")))})
		u.wantFlatCopy("web.qcow2", fresh)
		u.run(export()...).expect(1, "web.qcow2 already exists", "--force")
		u.run(export("--force", "--set", "groups.web.bake.run=[other]")...).expect(0, "the older layer", "from old-layer")
		u.wantFlatCopy("web.qcow2", old)
		u.run("images", "export", "a", "-o", "web.qcow2", "--force").expect(0, "from fresh-layer")
		check.NoError(t, os.Remove(filepath.Join(u.dir, "web.qcow2")))

		elsewhere := *u
		elsewhere.dir, elsewhere.env = scratch(t), append(slices.Clone(u.env), "PATH="+serveSSH(t, "127.0.0.1"))
		elsewhere.run(export("--name", "shop", "--uri", remoteURI)...).expect(0, "flatten", "download", "from old-layer")
		elsewhere.wantFlatCopy("web.qcow2", old)
		elsewhere.run("images", "export", "plain", "-o", "plain.qcow2", "--name", "shop").expect(1, "made without `bake`")
		wantObjects(t, running)
	})

	u.must("down", "--yes")
	cached := objects(t)

	t.Run("a full disk", func(t *testing.T) {
		u, small := u.in(t), scratch(t)
		tool(t, "mount", "-t", "tmpfs", "-o", "size=1m", "small", small)
		defer tool(t, "umount", small)
		u.run(export("-o", small+"/web.qcow2")...).expect(1, "web.qcow2: no space left on device", "another disk")
		check.Equal(t, "the files", len(check.Must(os.ReadDir(small))(t)), 0)
		wantObjects(t, cached)
	})

	t.Run("a prune removes nothing of a running export, and Ctrl-C leaves nothing", func(t *testing.T) {
		u := u.in(t)
		begun, release := providertest.HoldCopies(t)
		p := u.start(export()...)
		eventually(t, time.Minute, "the copy begins", begun)
		u.run("images", "prune").expect(0, "no unused image")
		u.run("images", "list").expect(0, "export (unfinished)", "a running export")
		u.run(export()...).expect(1, "another command is writing web.qcow2")
		check.NoError(t, p.cmd.Process.Signal(os.Interrupt))
		p.await("cannot stop its copy")
		release()
		if r := p.wait(); r.status == 0 {
			t.Error(r)
		}
		wantNoFile(u)
		wantObjects(t, cached)
	})

	t.Run("a prune removes what a killed export has left", func(t *testing.T) {
		u := u.in(t)
		begun, release := providertest.HoldCopies(t)
		p := u.start(export()...)
		eventually(t, time.Minute, "the copy begins", begun)
		p.kill()
		release()
		check.Equal(t, "the file exists", u.exists("web.qcow2"), false)
		u.must(export()...)
		u.wantFlatCopy("web.qcow2", fresh)
		check.NoError(t, os.Remove(filepath.Join(u.dir, "web.qcow2")))
		wantNoFile(u)
		eventually(t, 2*time.Minute, "the lock expires", func() bool { return len(u.images("export")[0].UsedBy) == 0 })
		u.run("images", "prune").expect(0, "drover-export-", "fresh-layer", "Removed 3 images")
	})
	wantObjects(t, before)
}

func TestAnExportNeedsRoomInThePool(t *testing.T) {
	folder, before := newPool(t, "small", "64m"), objects(t)
	u := newUser(t, exportStack+"libvirt: {pool: small}\n")
	check.NoError(t, os.WriteFile(filepath.Join(u.dir, "base.raw"), rawImage(7), 0o644))
	forger := newLayerForger(u, session.Current())
	u.must("up", "--set", "groups.web=null", "--set", "groups.mixed=null")
	forger.addOverlay("layer", "shop-base-0", 1)
	u.must("down", "--yes")
	cached, export := objects(t), []string{"images", "export", "web", "-o", "web.qcow2"}

	free := fill(t, folder)
	u.run(export...).expect(1, "no room for a temporary copy", "pool small is too full")
	free()

	begun, release := providertest.HoldCopies(t)
	p := u.start(export...)
	eventually(t, time.Minute, "the copy begins", begun)
	free = fill(t, folder)
	release()
	p.wait().expect(1, `storage pool "small" is full`)
	free()
	wantObjects(t, cached)
	u.run("images", "prune").expect(0, "Removed 2 images")
	check.Equal(t, "the pool's files", len(check.Must(os.ReadDir(folder))(t)), 0)
	wantObjects(t, before)
}
