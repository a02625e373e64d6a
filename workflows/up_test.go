package workflows_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

// everyStep is a run that replaces a machine, and needs an image and a network.
func everyStep(t *testing.T) *scene {
	s := newScene(t, full("a", "web"))
	s.changes = []plan.Change{{Action: plan.Replace, Kind: plan.Machine, Name: "a"}, {Action: plan.Create, Kind: plan.Network, Name: "net"}}
	s.work.Images, s.work.Networks, s.work.SecurityGroup = debian, []string{"net"}, "group"
	return s
}

// upSteps pairs each call of everyStep, in order, with the name that its failure gets.
var upSteps = [][2]string{
	{"Lock", "lock"}, {"PlanUp", "plan"}, {"FetchImage debian", "a: fetch debian"}, {"Remove a", "remove machine a"},
	{"Claim", "record the stack"}, {"UploadImage debian", "a: upload debian"}, {"EnsureVolumes a", "a: volumes"},
	{"EnsureSeed a", "a: cloud-init disk"}, {"EnsureDomain a", "a: domain"}, {"WaitForAddress a", "a: address"},
	{"WaitForFirstBoot a", "a: wait for cloud-init"}, {"Reboot a", "a: reboot"}, {"Push a", "a: push configuration"},
	{"Probe a", "a: probes"}, {"MarkReady a", "a: mark as ready"},
}

func TestUpRunsItsStepsInOrderAndTheInventoryLast(t *testing.T) {
	s := everyStep(t)
	result := s.mustRun(workflows.UpName)
	var order []string
	for _, step := range upSteps {
		order = append(order, step[0])
	}
	s.wantOrder(append(order, "Unlock", "WriteInventory")...)
	s.wantOrder("Claim", "EnsureNetwork net", "EnsureVolumes a")
	s.wantOrder("Claim", "EnsureSecurityGroup", "EnsureVolumes a")
	if len(s.calls) != len(order)+4 || result.MachineList.Groups[0] != "listed" {
		t.Errorf("calls %q gave %+v", s.calls, result)
	}
}

func TestNamesComeFirstAndAnInterfaceGoesBeforeItsNetwork(t *testing.T) {
	task := blank("a", "web")
	task.Plug, task.ConfigureDevices, task.Rename, task.Provision = true, true, true, true
	s := newScene(t, task)
	s.changes = []plan.Change{
		{Action: plan.Remove, Kind: plan.Network, Name: "net"}, {Action: plan.Remove, Kind: plan.Interface, Name: "a/1"}, {Action: plan.Rename, Kind: plan.Machine, Name: "a"},
	}
	s.mustRun(workflows.UpName)
	s.wantOrder("Rename", "RemoveNIC a/1", "Remove net", "Claim", "Plug a", "EnsureDomain a", "ConfigureDevices a", "RenameGuest a", "BeginProvisioning a")
}

func TestAPermanentFailureAtAnyStepIsNamedAndEndsTheRun(t *testing.T) {
	for i, step := range upSteps {
		t.Run(step[0], func(t *testing.T) {
			s := everyStep(t)
			s.fail = failing(step[0], permanent("no"))
			s.wantFailures(step[1] + ": no")
			s.wantCount(step[0], 1)
			for _, later := range upSteps[i+1:] {
				s.wantCount(later[0], 0)
			}
		})
	}
	t.Run("EnsureNetwork", func(t *testing.T) {
		s := everyStep(t)
		s.fail = failing("EnsureNetwork net", permanent("no"))
		s.wantFailures("network net: no")
		s.wantCount("EnsureVolumes a", 0)
	})
	t.Run("WriteInventory", func(t *testing.T) {
		s := everyStep(t)
		s.fail = failing("WriteInventory", permanent("no"))
		if _, err := s.run(workflows.UpName); err == nil || workflows.Failures(err)[0].String() != "inventory: no" {
			t.Errorf("got %v", err)
		}
	})
}

func TestEveryStepIsRetried(t *testing.T) {
	s := everyStep(t)
	s.fail = func(_ string, attempt int) error {
		if attempt < 3 {
			return errors.New("libvirt is restarting")
		}
		return nil
	}
	s.mustRun(workflows.UpName)
	for _, call := range s.calls {
		s.wantCount(call, 3)
	}
}

func TestRetriesEnd(t *testing.T) {
	s := newScene(t, blank("a", "web"))
	s.fail = failing("EnsureDomain a", temporal.NewApplicationError("libvirt is away", activities.Transient))
	began := s.env.Now()
	s.wantFailures("a: domain: libvirt is away")
	if took := s.env.Now().Sub(began); took < 4*time.Minute || took > 6*time.Minute {
		t.Errorf("it gave up after %s", took)
	}
}

func TestWarningsReachTheResult(t *testing.T) {
	s := newScene(t, full("a", "web"))
	s.waited = func(call string, _ activities.WaitStep) activities.WaitResult {
		return activities.WaitResult{Done: true, Warning: map[string]string{"WaitForFirstBoot a": "degraded"}[call]}
	}
	if got := s.mustRun(workflows.UpName).Warnings; !slices.Equal(got, []string{"a: degraded"}) {
		t.Errorf("got %q", got)
	}
}

func TestCancellationRemovesNothingAndUnlocks(t *testing.T) {
	task := full("a", "web")
	task.Settle = time.Hour
	s := newScene(t, task, blank("b", "later", "web"))
	s.env.RegisterDelayedCallback(s.env.CancelWorkflow, 10*time.Second)
	if _, err := s.run(workflows.UpName); !temporal.IsCanceledError(err) {
		t.Fatalf("got %v", err)
	}
	if last := s.calls[len(s.calls)-2:]; !slices.Equal(last, []string{"Push a", "Unlock"}) {
		t.Errorf("the calls were %q", s.calls)
	}
}

func TestTheLockIsRenewedBeforeItLapses(t *testing.T) {
	task := blank("a", "web")
	task.Settle = 10 * activities.LeaseTime
	s := newScene(t, task)
	s.mustRun(workflows.UpName)
	if got := s.count("RenewLock") + s.count("KeepLock"); got < 20 {
		t.Errorf("%d renewals in ten terms", got)
	}
}

func TestALostLockStopsTheRun(t *testing.T) {
	for _, call := range []string{"RenewLock", "EnsureDomain a"} {
		task := blank("a", "web")
		task.Settle = time.Hour
		s := newScene(t, task)
		s.fail = failing(call, temporal.NewNonRetryableApplicationError("lost", activities.LockLost, nil))
		if _, err := s.run(workflows.UpName); !workflows.IsType(err, activities.LockLost) {
			t.Errorf("%s: got %v", call, err)
		}
		s.wantCount("MarkReady a", 0)
	}
}

func TestDownRemovesMachinesFirstAndTheRecordLast(t *testing.T) {
	down := func(t *testing.T) *scene {
		s := newScene(t)
		for _, object := range []string{"network net", "image base", "machine a", "machine b"} {
			kind, name, _ := strings.Cut(object, " ")
			s.changes = append(s.changes, plan.Change{Action: plan.Remove, Kind: plan.Kind(kind), Name: name})
		}
		return s
	}
	s := down(t)
	s.mustRun(workflows.DownName)
	s.wantOrder("Lock", "PlanDown", "Remove a", "Remove net", "Forget", "Unlock")
	s.wantOrder("Remove b", "Remove base", "Forget")

	s = down(t)
	s.fail = failing("Remove a", permanent("stuck"))
	if _, err := s.run(workflows.DownName); err == nil {
		t.Fatal("it succeeded")
	}
	s.wantCount("Remove b", 1)
	s.wantCount("Remove base", 0)
	s.wantCount("Forget", 0)
}
