// Package workertest runs Drover's real workflows and activities in a Go test, on a hypervisor that exists only in memory.
// The test needs no libvirt, no images and no network. docs/go.md has an example.
package workertest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/testenv"
)

// guestSteps are the activities that wait for a guest or log in to it. No guest runs in a test, so they succeed at once.
var guestSteps = []string{"WaitForAddress", "WaitForSSH", "WaitForFirstBoot", "Reboot", "SetClock", "WireNICs", "Push", "Probe", "Balance", "Drain", "JoinTunnel", "CheckTunnels"}

// Hypervisor is a simulated libvirt host. It keeps its stacks from one test environment to the next.
// To use it with a real Temporal server, put it in worker.Config.
type Hypervisor struct {
	t        testing.TB
	dir      string
	key      seal.Key
	provider *memory.Provider
}

// New returns a hypervisor that has no stacks.
func New(t testing.TB) *Hypervisor {
	t.Helper()
	h := &Hypervisor{t: t, dir: t.TempDir(), key: seal.NewKey(), provider: memory.New()}
	if err := os.WriteFile(h.blankImage(), make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	return h
}

// SealKey returns the key to build requests with.
func (h *Hypervisor) SealKey() string { return h.key.Encode() }

// Register adds Drover's workflows and activities to a test environment. It also sets the environment's worker options,
// so pass yours here, and do not call env.SetWorkerOptions.
func (h *Hypervisor) Register(env *testsuite.TestWorkflowEnvironment, options sdkworker.Options) {
	h.RegisterActivities(env, testenv.New(env, options, h.dir, h.key))
}

// RegisterActivities implements worker.Hypervisor. A test does not need to call it.
func (h *Hypervisor) RegisterActivities(r sdkworker.ActivityRegistry, engine activities.Engine) {
	steps := activities.New(offlineEngine{engine, h}, h.provider.Open)
	r.RegisterActivity(steps)
	r.RegisterActivityWithOptions(&activities.WithoutGuests{Activities: steps}, activity.RegisterOptions{DisableAlreadyRegisteredCheck: true})
	succeed := func(context.Context, activities.WaitStep) (activities.WaitResult, error) {
		return activities.WaitResult{Done: true}, nil
	}
	for _, name := range guestSteps {
		r.RegisterActivityWithOptions(succeed, activity.RegisterOptions{Name: name, DisableAlreadyRegisteredCheck: true})
	}
}

// Hostnames returns the hostnames of the machines of all stacks on the hypervisor, sorted.
func (h *Hypervisor) Hostnames() []string {
	h.t.Helper()
	records, err := h.provider.List(context.Background())
	if err != nil {
		h.t.Fatal(err)
	}
	var hostnames []string
	for _, rec := range records {
		for _, m := range rec.Machines {
			hostnames = append(hostnames, m.Hostname)
		}
	}
	slices.Sort(hostnames)
	return hostnames
}

func (h *Hypervisor) blankImage() string { return filepath.Join(h.dir, "blank.img") }
