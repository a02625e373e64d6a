package workflows_test

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// callsAfterDomain runs a machine whose step "domain" marks it as ready whenever it is asked to.
func callsAfterDomain(t *testing.T, task plan.Task) (marked bool, calls []string, waited time.Duration) {
	s := newScene(t)
	var before int
	var started time.Time
	s.env.RegisterActivityWithOptions(func(_ context.Context, in activities.DomainStep) (activities.DomainResult, error) {
		marked, before, started = in.ThenReady, len(s.calls), s.env.Now()
		return activities.DomainResult{Ready: in.ThenReady}, nil
	}, activity.RegisterOptions{Name: "EnsureDomain", DisableAlreadyRegisteredCheck: true})
	s.env.ExecuteWorkflow(workflows.MachineName, workflows.MachineInput{Task: task})
	check.NoError(t, s.env.GetWorkflowError())
	return marked, s.calls[before:], s.env.Now().Sub(started)
}

func TestAMachineThatOnlyStartsIsMarkedByItsDomainStep(t *testing.T) {
	marked, calls, _ := callsAfterDomain(t, blank("a", "a"))
	check.Equal(t, "marked", marked, true)
	check.Equal(t, "later steps", len(calls), 0)
}

// This test tries every field of a task, so that it also covers a step that is added later.
func TestAMachineIsNotMarkedBeforeItsLastStep(t *testing.T) {
	tasks := map[string]plan.Task{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[plan.Task]()) {
		task := blank("a", "a")
		switch value := reflect.ValueOf(&task).Elem().FieldByIndex(field.Index).Addr().Interface().(type) {
		case *bool:
			*value = true
		case *time.Duration:
			*value = time.Hour
		case *stack.Wait:
			*value = stack.WaitAddress
		default:
			continue
		}
		tasks[field.Name] = task
	}
	for field, task := range tasks {
		marked, calls, waited := callsAfterDomain(t, task)
		if marked && (len(calls) > 0 || waited >= time.Hour) {
			t.Errorf("with %s, the machine was marked before %q and a wait of %s", field, calls, waited)
		}
		if !marked && !task.WasReady && !task.StayStopped && !slices.Contains(calls, "MarkReady a") {
			t.Errorf("with %s, the machine was never marked", field)
		}
	}
}
