package activities_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

const bakery = `
name: shop
libvirt: {uri: "qemu:///system"}
defaults: {image: disk.raw, wait: started, env: {TOKEN: planted-token}, bake: {packages: [git]}}
groups:
  db: {disk: 20GiB}
  web: {count: 2}
`

// bakeFixture is a fixture whose builders need no guest.
type bakeFixture struct {
	fixture
	// bakes counts the builders that were cleaned.
	bakes *atomic.Int32
}

func newBakeFixture(t *testing.T) bakeFixture {
	s := bakeFixture{newFixture(t), new(atomic.Int32)}
	t.Chdir(s.Dir) // A path in an override is relative to the working folder.
	s.CleanGuest = func(ctx context.Context, hostname string) error {
		s.bakes.Add(1)
		rec, _, err := s.host.Load(ctx, strings.TrimSuffix(hostname, "-"+plan.BuilderGroup))
		if err != nil {
			return err
		}
		for _, file := range s.host.Seed(rec.Machines[0].UUID) {
			if bytes.Contains(file.Content, []byte("planted-token")) {
				t.Errorf("the builder's %s has a secret of the stack", file.Name)
			}
		}
		return s.host.Mark(ctx, &rec.Machines[0], record.Progress{Cleaned: true})
	}
	return s
}

func (s bakeFixture) try(workflow string, set ...string) (*workflows.Result, error) {
	return s.Run(workflow, s.Compile(bakery, set...), slices.Concat(s.removals(), s.consent(plan.Replace))...)
}

func (s bakeFixture) up(set ...string) *workflows.Result {
	s.t.Helper()
	return check.Must(s.try(workflows.UpName, set...))(s.t)
}

func (s bakeFixture) down(set ...string) *workflows.Result {
	s.t.Helper()
	return check.Must(s.try(workflows.DownName, set...))(s.t)
}

func (s bakeFixture) wantBakes(want int32) {
	s.t.Helper()
	check.Equal(s.t, "the number of bakes", s.bakes.Load(), want)
}

func (s bakeFixture) layerOf(hostname string) string {
	rec := s.record()
	return rec.Base(rec.Machine(hostname).Image).Volume.Name
}

// layers lists the cache's layers.
func (s bakeFixture) layers() (names []string) {
	for _, image := range check.Must(s.host.CachedImages(s.t.Context()))(s.t) {
		if image.Steps != "" {
			names = append(names, image.Volume.Name)
		}
	}
	return names
}

func (s bakeFixture) prune() imagecache.Unused {
	pruned, err := imagecache.Command{Provider: s.host.Parts()}.Prune(s.t.Context(), func(string) bool { return true })
	if err != nil {
		s.t.Error(err)
	}
	return pruned
}

func TestGroupsShareALayerThatOutlivesTheirStack(t *testing.T) {
	s := newBakeFixture(t)
	s.up()
	layer := s.layerOf("shop-db")
	check.Equal(t, "the layer of the other group", s.layerOf("shop-web-1"), layer)
	check.Equal(t, "the changes of another up", s.up().Changes, []plan.Change{})
	check.Equal(t, "what stays", s.down().Cached, []plan.Kept{
		{Name: layer, Bytes: 10 << 30, UsedBy: []string{}}, {Name: "shop-base-0", Bytes: 1 << 20, UsedBy: []string{"layer " + layer}},
	})
	s.wantObjects([]string{"cached " + layer, "cached shop-base-0", "volume " + layer, "volume shop-base-0"})

	// The same content under another name is the same image.
	check.NoError(t, os.Rename(filepath.Join(s.Dir, "disk.raw"), filepath.Join(s.Dir, "other.raw")))
	for _, change := range s.up("defaults.image=other.raw").Changes {
		if change.Kind == plan.Image || change.Kind == plan.Layer {
			t.Errorf("a later stack plans %+v", change)
		}
	}
	check.NoError(t, os.Remove(filepath.Join(s.Dir, "other.raw")))
	s.up("defaults.image=other.raw", "groups.web.count=3")
	check.Equal(t, "the layer of a machine that is added once the image's file is gone", s.layerOf("shop-web-2"), layer)
	s.wantBakes(1)
	check.Equal(t, "what a prune removes while the stack exists", s.prune(), imagecache.Unused{})
	s.down()
	s.prune()
	s.wantObjects(nil)
}

func TestWhatNeedsANewLayer(t *testing.T) {
	for name, c := range map[string]struct {
		set    string
		change func(bakeFixture)
		bakes  int32
	}{
		"another command":  {set: "defaults.bake.run=[true]", bakes: 2},
		"a smaller disk":   {set: "groups.db.disk=5GiB", bakes: 2},
		"an old layer":     {set: "defaults.bake.max_age=0.001s", bakes: 2},
		"a young layer":    {set: "defaults.bake.max_age=1h", bakes: 1},
		"another machine":  {set: "defaults.memory=2GiB", bakes: 1},
		"a rebake":         {change: func(s bakeFixture) { s.Options.Rebake = true }, bakes: 2},
		"another image":    {change: func(s bakeFixture) { s.write("disk.raw", strings.Repeat("x", 1<<20)) }, bakes: 2},
		"another file":     {change: func(s bakeFixture) { s.write("site/index.html", "new") }, bakes: 2},
		"a rewritten file": {change: func(s bakeFixture) { s.write("site/index.html", "old") }, bakes: 1},
		"a changed parent": {change: func(s bakeFixture) {
			check.NoError(s.t, s.host.Upload(s.t.Context(), record.Volume{Pool: "default", Name: "shop-base-0"}, bytes.NewReader(make([]byte, 1<<20)), 1<<20))
		}, bakes: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, set := newBakeFixture(t), []string{"defaults.bake.files={/srv: {file: site}}"}
			s.write("site/index.html", "old")
			s.up(set...)
			s.down(set...)
			if c.change == nil {
				set = append(set, c.set)
			} else {
				c.change(s)
			}
			s.up(set...)
			s.wantBakes(c.bakes)
			s.down(set...)
			s.prune()
			s.wantObjects(nil)
		})
	}
}

func (s fixture) write(name, content string) {
	path := filepath.Join(s.Dir, name)
	check.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
}

func TestARebakeLeavesExistingMachinesAlone(t *testing.T) {
	s := newBakeFixture(t)
	s.up()
	old, before := s.layerOf("shop-db"), s.host.Generations()
	s.Options.Rebake = true
	s.up()
	s.up()
	s.Options.Rebake = false
	s.wantBakes(3)
	check.Equal(t, "the layers: the one in use, and the newest", len(s.layers()), 2)
	s.up("groups.web.count=3")
	if s.layerOf("shop-db") != old || s.layerOf("shop-web-2") == old {
		t.Errorf("the old machine is on %s and the new one on %s; the first layer is %s", s.layerOf("shop-db"), s.layerOf("shop-web-2"), old)
	}
	for object, generation := range before {
		check.Equal(t, object, s.host.Generations()[object], generation)
	}
	fresh := s.layerOf("shop-web-2")
	s.down()
	check.Equal(t, "the layers after down", s.layers(), []string{fresh})
}

func TestOnlyATrustedOwnersLayerIsUsed(t *testing.T) {
	s := newBakeFixture(t)
	upAs := func(owner string, set ...string) {
		want := s.Compile(bakery, set...)
		want.Owner = owner
		check.Must(s.Run(workflows.UpName, want))(t)
		check.Must(s.Run(workflows.DownName, want, s.removals()...))(t)
	}
	upAs("ana")
	upAs("bo", "defaults.bake.trust=[ana]")
	s.wantBakes(1)
	upAs("bo")
	s.wantBakes(2)
}

func TestALayerOnABorrowedImage(t *testing.T) {
	s, golden := newBakeFixture(t), record.Volume{Pool: "default", Name: "golden"}
	const borrow = "defaults.image={existing: golden}"
	if _, err := s.try(workflows.UpName, borrow); !strings.Contains(fmt.Sprint(err), `no volume "golden"`) {
		t.Errorf("got %v", err)
	}
	for version := range int32(2) {
		check.NoError(t, s.host.Upload(t.Context(), golden, bytes.NewReader(make([]byte, 1<<20)), 1<<20))
		for range 2 {
			s.up(borrow)
			s.down(borrow)
		}
		s.wantBakes(version + 1)
	}
	s.prune()
	s.wantObjects([]string{"volume golden"})
}

func TestAFailedBakeChangesNothing(t *testing.T) {
	s := newBakeFixture(t)
	s.up()
	before := s.host.Objects()
	s.CleanGuest = func(context.Context, string) error {
		return temporal.NewNonRetryableApplicationError("it broke", activities.Permanent, nil)
	}
	_, err := s.try(workflows.UpName, "defaults.bake.run=[false]", "defaults.on_change=replace", "groups.web.count=1")
	check.Equal(t, "the failures", fmt.Sprint(workflows.Failures(err)), "[shop-web-0: bake: clean: it broke]")
	s.wantObjects(before)
}

func TestABuilderThatWasNotCleanedIsNeverALayer(t *testing.T) {
	s := newBakeFixture(t)
	clean := s.CleanGuest
	s.CleanGuest = func(context.Context, string) error { return nil }
	if _, err := s.try(workflows.UpName); !strings.Contains(fmt.Sprint(workflows.Failures(err)), "not clean") {
		t.Errorf("got %v", err)
	}
	s.wantObjects([]string{"cached shop-base-0", "volume shop-base-0"})
	s.down()
	s.wantObjects(nil)

	var tries atomic.Int32
	s.CleanGuest = func(ctx context.Context, hostname string) error {
		if tries.Add(1) == 1 {
			return nil
		}
		return clean(ctx, hostname)
	}
	s.up()
	check.Equal(t, "the layers after a second builder", s.layers(), []string{s.layerOf("shop-db")})
}

func TestABakeAbandonedAfterAnyStepIsFinishedOrUndone(t *testing.T) {
	for _, next := range []string{workflows.UpName, workflows.DownName, "prune"} {
		for n, more := int32(1), true; more; n++ {
			t.Run(fmt.Sprintf("%s after %d steps", next, n), func(t *testing.T) {
				more = false
				s := newBakeFixture(t)
				s.interruptAfter(n, func() { _, _ = s.try(workflows.UpName) })
				more = s.record() == nil
				if next != workflows.DownName {
					s.expireLocks()
				}
				switch next {
				case workflows.UpName:
					s.up()
					check.Equal(t, "the layers", s.layers(), []string{s.layerOf("shop-db")})
					s.down()
				case workflows.DownName:
					s.down()
					s.expireLocks()
				default:
					s.prune()
					if more {
						s.wantObjects(nil)
					}
					s.down()
				}
				for _, object := range s.host.Objects() {
					if !strings.Contains(object, "-layer-") && !strings.Contains(object, "-base-") || len(s.layers()) == 0 || s.bakes.Load() == 0 {
						t.Errorf("%s is left", object)
					}
				}
				s.prune()
				s.wantObjects(nil)
			})
		}
	}
}

// expireLocks ends the leases that an abandoned run has left.
func (s fixture) expireLocks() {
	for _, object := range s.host.Objects() {
		if name, isLease := strings.CutPrefix(object, "lease "); isLease {
			check.NoError(s.t, s.host.Release(s.t.Context(), name, check.Must(s.host.Lease(s.t.Context(), name))(s.t).ID))
		}
	}
}

func TestAPruneBetweenAnyTwoStepsDoesNotBreakAnUp(t *testing.T) {
	s := newBakeFixture(t)
	pruneAfter := func(from string) {
		var begun atomic.Bool
		s.Around = func(ctx context.Context, attempt func() error) error {
			err := attempt()
			if activity.GetInfo(ctx).ActivityType.Name == from || begun.Load() {
				begun.Store(true)
				s.prune()
			}
			return err
		}
	}
	pruneAfter("Lock")
	s.up()
	s.wantBakes(1)
	s.Around = nil
	s.down()

	pruneAfter("PlanUp")
	s.up()
	s.wantBakes(1)
	check.Equal(t, "the layers", s.layers(), []string{s.layerOf("shop-db")})
}

func TestALayerThatIsDeletedAfterThePlanIsBakedAgain(t *testing.T) {
	s := newBakeFixture(t)
	s.up()
	old := record.Volume{Pool: "default", Name: s.layerOf("shop-db")}
	s.down()
	s.before("Claim", func(ctx context.Context) error { return s.host.RemoveImage(ctx, record.Base{Volume: old}) })
	s.up()
	s.wantBakes(2)
	fresh := s.layerOf("shop-db")
	s.down()
	check.Equal(t, "the layers", s.layers(), []string{fresh})
}

func TestNewStepsAreBakedOnTheImageThatTheServerHasNow(t *testing.T) {
	var build atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, build.Load()))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(bytes.Repeat([]byte{byte(build.Load())}, 1<<20)))
	}))
	defer server.Close()
	s, image := newBakeFixture(t), "defaults.image="+server.URL+"/disk.raw"
	s.up(image)
	build.Store(1)
	s.up(image, "defaults.bake.run=[true]", "groups.web.count=3")
	rec := s.record()
	check.Equal(t, "what the new machine's layer was baked on", rec.Base(rec.Machine("shop-web-2").Image).Content,
		fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.Repeat([]byte{1}, 1<<20))))
	s.up(image, "defaults.bake.run=[true]", "groups.web.count=4")
	s.wantBakes(2)
}

func TestALayerThatThePlanAcceptedDoesNotGetTooOldDuringTheRun(t *testing.T) {
	s := newBakeFixture(t)
	s.up()
	s.down()
	entries := check.Must(s.host.CachedImages(t.Context()))(t)
	layer := entries[slices.IndexFunc(entries, func(e *record.CachedImage) bool { return e.Steps != "" })]
	s.Around = func(ctx context.Context, attempt func() error) error {
		if activity.GetInfo(ctx).ActivityType.Name == "Claim" {
			// By now the layer is older than max_age. When the plan was made, it was not.
			layer.Created = time.Now().Add(-time.Hour)
			return errors.Join(s.host.SaveCachedImage(ctx, layer), attempt())
		}
		return attempt()
	}
	s.up("defaults.bake.max_age=1h")
	s.wantBakes(1)
}

func TestAnUploadThatWasNotPublishedIsSharedAfterTheNextUp(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	entry := check.Must(s.host.CachedImages(t.Context()))(t)[0]
	version := entry.Version
	entry.Version = ""
	check.NoError(t, s.host.SaveCachedImage(t.Context(), entry))
	s.must(workflows.UpName)
	check.Equal(t, "the entry's version", check.Must(s.host.CachedImages(t.Context()))(t)[0].Version, version)
}
