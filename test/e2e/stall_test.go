//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/command/v1"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// startForeignDown starts a stack's `down` as another version of Drover might. Its first step is a timer, which this version never takes.
func (u *user) startForeignDown(stack, queue string) {
	u.t.Helper()
	u.must("cancel") // starts the engine
	conn := u.connect()
	defer conn.Close()
	memo, err := converter.GetDefaultDataConverter().ToPayload(workflows.Memo{Operation: "down", Holder: "another version"})
	check.NoError(u.t, err)
	input, err := converter.GetDefaultDataConverter().ToPayloads(activities.Request{})
	check.NoError(u.t, err)
	started, err := conn.Client.WorkflowService().StartWorkflowExecution(u.t.Context(), &workflowservice.StartWorkflowExecutionRequest{
		Namespace: conn.Namespace, WorkflowId: stack + "@local", WorkflowType: &common.WorkflowType{Name: workflows.DownName}, Input: input,
		TaskQueue: &taskqueue.TaskQueue{Name: queue}, Memo: &common.Memo{Fields: map[string]*common.Payload{workflows.MemoKey: memo}},
		WorkflowTaskTimeout: durationpb.New(workflows.TaskTimeout), RequestEagerExecution: true,
	})
	check.NoError(u.t, err)
	_, err = conn.Client.WorkflowService().RespondWorkflowTaskCompleted(u.t.Context(), &workflowservice.RespondWorkflowTaskCompletedRequest{
		Namespace: conn.Namespace, TaskToken: started.GetEagerWorkflowTask().GetTaskToken(),
		Commands: []*command.Command{{CommandType: enums.COMMAND_TYPE_START_TIMER, Attributes: &command.Command_StartTimerCommandAttributes{
			StartTimerCommandAttributes: &command.StartTimerCommandAttributes{TimerId: "foreign", StartToFireTimeout: durationpb.New(time.Millisecond)},
		}}},
	})
	check.NoError(u.t, err)
}

// The cases mostly wait, so they run in parallel. Each has its own engine and stack.
func TestNoCommandHangsOnARunThatCannotContinue(t *testing.T) {
	begin := func(t *testing.T, stack, queue string) *user {
		t.Parallel()
		u := newUser(t, strings.Replace(raceStack, "race", stack, 1))
		u.startForeignDown(stack, queue)
		return u
	}
	t.Run("it cannot replay", func(t *testing.T) {
		u := begin(t, "broken", engine.DefaultTaskQueue)
		t.Log(u.run("down", "--yes").expect(1, "Joining", "cannot replay", "`drover cancel`"))
		t.Log(u.run("cancel").expect(0, "cannot replay", "by force", "The run has stopped"))
		u.must("up")
	})
	t.Run("Ctrl-C", func(t *testing.T) {
		u := begin(t, "interrupted", engine.DefaultTaskQueue)
		down := u.start("down", "--yes")
		down.await("Joining")
		check.NoError(t, down.cmd.Process.Signal(os.Interrupt))
		ended := down.wait().expect(130, "cannot replay", "`drover cancel`")
		check.Equal(t, "it claims that the run was cancelled", strings.Contains(ended.stderr, "Cancelled"), false)
		u.must("cancel")
	})
	t.Run("it has no worker", func(t *testing.T) {
		u := begin(t, "alone", "nobody")
		down := u.start("down", "--yes")
		down.await("no worker on task queue nobody")
		t.Log(u.run("cancel").expect(0, "no worker", "by force"))
		t.Log(down.wait().expect(1, "`drover cancel`", "the run was cancelled"))
		u.must("up")
	})
}
