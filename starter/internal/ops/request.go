package ops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// maxRequestSize is Temporal's limit on a payload, minus some space for the payload's metadata.
const maxRequestSize = 2<<20 - 4<<10

// maxHealedSize leaves room in a healer's input for what it remembers of each machine.
const maxHealedSize = 1 << 20

// Request is everything that is needed to start one of a stack's workflows.
type Request struct {
	// Workflow is the workflow's name, and ID is its workflow ID.
	Workflow  string `json:"workflow"`
	ID        string `json:"id"`
	TaskQueue string `json:"taskQueue"`
	// Machines is how many machines the run may work on. A larger run gets a longer workflow task timeout.
	Machines int                `json:"machines"`
	Memo     workflows.Memo     `json:"memo"`
	Input    activities.Request `json:"input"`
}

// UpRequest returns a request for the Up workflow, for a program that has its own Temporal client.
func UpRequest(s *stack.Stack, options Options, taskQueue string, key seal.Key) (Request, error) {
	if err := checkComplete(s); err != nil {
		return Request{}, err
	}
	desired, err := desiredState(s, key)
	if err != nil {
		return Request{}, err
	}
	desired.Stack.Target.Without = options.without()
	request := newRequest(workflows.UpName, "up", desired.Stack, options.Options, true, taskQueue)
	return request, cmp.Or(checkPortable(desired.Stack, taskQueue), request.checkSize())
}

// DownRequest is UpRequest for the Down workflow.
func DownRequest(s *stack.Stack, options Options, taskQueue string) (Request, error) {
	located := options.locate(s)
	return newRequest(workflows.DownName, "down", located, options.Options, true, taskQueue), checkPortable(located, taskQueue)
}

func newRequest(workflow, command string, s *spec.Stack, options plan.Options, shared bool, taskQueue string) Request {
	memo := workflows.Memo{Operation: command, Holder: Holder(), Owner: s.Owner}
	if workflow != workflows.DownName || options.KeepImages { // any plain `down` may join another
		memo.Digest = fmt.Sprint(s.Digest(), options)
	}
	if without := s.Target.Without; len(without) > 0 { // A run that waits for a host is not the one that this command asks for.
		memo.Digest += fmt.Sprint(without)
	}
	return Request{
		Workflow: workflow, ID: workflowID(s, shared, taskQueue), TaskQueue: taskQueue, Machines: machinesIn(s, nil), Memo: memo,
		Input: activities.Request{Holder: memo.Holder, Options: options, Stack: s},
	}
}

// StartOptions returns the options for a Temporal client's ExecuteWorkflow.
func (r Request) StartOptions() client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: r.ID, TaskQueue: r.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeoutFor(r.Machines), WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:          map[string]any{workflows.MemoKey: r.Memo},
		StaticSummary: fmt.Sprintf("drover %s of %s, by `%s`", r.Memo.Operation, r.Input.Stack.Name, r.Memo.Holder),
	}
}

// machinesIn returns how many machines a run may work on. The plan is nil if it is not known yet.
func machinesIn(s *spec.Stack, p *plan.Plan) int {
	if p == nil {
		return cmp.Or(len(s.Machines), stack.MaxMachines)
	}
	return max(len(s.Machines), len(p.Tasks), len(p.Changes))
}

func (r Request) checkSize() error {
	encoded, err := json.Marshal(r.Input)
	limit, limitText := maxRequestSize, "for a run is 2 MiB"
	if r.Input.Stack.Heal != nil {
		limit, limitText = maxHealedSize, "with `heal` is 1 MiB"
	}
	if err == nil && len(encoded) > limit {
		return fault.Permanent("the compiled stack is %s, and the limit %s", humanize.IBytes(uint64(len(encoded))), limitText).
			Try("split it into several stacks, or put the larger files in a folder, and list that under `files`")
	}
	return err
}

// checkPortable refuses a stack that would mean something different on each worker of a shared server's default task queue.
func checkPortable(s *spec.Stack, taskQueue string) error {
	if taskQueue != engine.DefaultTaskQueue {
		return nil
	}
	const remedy = "or set the same DROVER_TASK_QUEUE here and on the workers of one host"
	for _, host := range hostsOf(s.Target) {
		if !transport.IsLocal(host.URI) {
			continue
		}
		err := fault.Permanent("%s names no host, so each worker of the shared Temporal would use its own host", host.URI)
		if host.Name != "" {
			return err.Try("give libvirt.hosts.%s.uri a host, %s", host.Name, remedy)
		}
		return err.Try("give libvirt.uri a host or set openstack.cloud, %s", remedy)
	}
	var images []spec.Image
	if s.Gateway != nil {
		images = append(images, s.Gateway.Image)
	}
	for i, profile := range s.Profiles {
		if len(profile.Streamed()) > 0 {
			m := s.Machines[slices.IndexFunc(s.Machines, func(m spec.Machine) bool { return m.Profile == i })]
			return fault.Permanent("%s needs a local folder, package or large file, which the workers of the shared Temporal may not have", m.Hostname).
				Try("let the guest download it, %s", remedy)
		}
		images = append(images, profile.Image, profile.CDROM)
	}
	for _, image := range images {
		if image.Local {
			return fault.Permanent("%s is a local file, which the workers of the shared Temporal may not have", image.Label).
				Try("give the image by URL, %s", remedy)
		}
	}
	return nil
}
