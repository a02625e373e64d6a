package activities_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

const shop = `
name: shop
libvirt: {uri: "qemu:///system"}
defaults: {image: disk.raw, wait: started}
groups:
  db: {disks: {data: 1GiB}}
  web: {count: 2, after: [db]}
`

// fixture is an engine and a hypervisor in memory.
type fixture struct {
	*harness.Harness
	t    *testing.T
	host *memory.Provider
}

func newFixture(t *testing.T) fixture {
	host := memory.New()
	s := fixture{harness.New(t, host.Open), t, host}
	if err := os.WriteFile(filepath.Join(s.Dir, "disk.raw"), make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// withDriver opens host with another driver, which a test uses to inject a fault.
func withDriver(host *memory.Provider, driver provider.Driver) provider.Opener {
	p := host.Parts()
	p.Driver = driver
	return func(spec.Target, session.Env) (*provider.Provider, error) { return p, nil }
}

func (s fixture) record() *record.Record {
	rec, _, _ := s.host.Load(s.t.Context(), "shop")
	return rec
}

// removals returns consent to remove every machine that the stack has now.
func (s fixture) removals() []plan.Consent { return s.consent(plan.Remove) }

func (s fixture) consent(action plan.Action) (consent []plan.Consent) {
	if rec, _ := provider.CurrentRecord(s.t.Context(), s.host, s.record()); rec != nil {
		for _, m := range rec.Machines {
			consent = append(consent, plan.Consent{Action: action, UUID: m.UUID})
		}
	}
	return consent
}

func (s fixture) must(workflow string) *workflows.Result {
	s.t.Helper()
	result, err := s.Run(workflow, s.Compile(shop), s.removals()...)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

func (s fixture) wantObjects(want []string) {
	s.t.Helper()
	if got := s.host.Objects(); !slices.Equal(got, want) {
		s.t.Errorf("the hypervisor holds %q, want %q", got, want)
	}
}

// before calls do before each attempt of the named activity.
func (s fixture) before(name string, do func(context.Context) error) {
	s.Around = func(ctx context.Context, attempt func() error) error {
		if activity.GetInfo(ctx).ActivityType.Name == name {
			if err := do(ctx); err != nil {
				return err
			}
		}
		return attempt()
	}
}

func TestConsentDoesNotCoverARecreatedMachine(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	earlier := s.removals()
	s.must(workflows.DownName)
	s.wantObjects(nil)
	s.must(workflows.UpName)
	made := s.host.Objects()

	if _, err := s.Run(workflows.DownName, s.Compile(shop), earlier...); !workflows.IsType(err, activities.NeedsConsent) {
		t.Errorf("got %v", err)
	}
	s.wantObjects(made)
}

func TestARunThatLostItsLockChangesNothingMore(t *testing.T) {
	s := newFixture(t)
	s.before("EnsureDomain", func(ctx context.Context) error {
		lease, err := s.host.Lease(ctx, "shop")
		if lease == nil {
			return err
		}
		return s.host.Release(ctx, "shop", lease.ID)
	})
	if _, err := s.Run(workflows.UpName, s.Compile(shop)); !workflows.IsType(err, activities.LockLost) {
		t.Errorf("got %v", err)
	}
	if objects := fmt.Sprint(s.host.Objects()); strings.Contains(objects, "domain ") {
		t.Errorf("it went on to make %s", objects)
	}
}

func TestABadImageIsFoundBeforeAnythingIsRemoved(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	made := s.host.Objects()
	_, err := s.Run(workflows.UpName, s.Compile(shop, "groups.web.count=0", "groups.cache.image=./none.raw"), s.removals()...)
	if got := fmt.Sprint(workflows.Failures(err)); !strings.Contains(got, "shop-cache: fetch ./none.raw") {
		t.Errorf("got %s", got)
	}
	s.wantObjects(made)
}
