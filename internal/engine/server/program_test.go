package server_test

// These tests act as a Go program outside Drover, so this file imports none of Drover's internal packages.
// They are in this folder because they need a real Temporal server, which is slow to link.

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/worker"
	"github.com/drover-vm/drover/worker/workertest"
	"github.com/drover-vm/drover/workflows"
)

// program has its own client, and its own worker with Drover registered on it.
type program struct {
	client     client.Client
	hypervisor *workertest.Hypervisor
	stack      *stack.Stack
	options    starter.RequestOptions
	// longestPage is the most events that the server has sent in one page of history, not counting long polls.
	longestPage atomic.Int64
}

func newProgram(t *testing.T, dataConverter converter.DataConverter) *program {
	_, key := share(t)
	p := &program{hypervisor: workertest.New(t), options: starter.RequestOptions{TaskQueue: os.Getenv("DROVER_TASK_QUEUE"), SealKey: key}}
	options := check.Must(envconfig.LoadDefaultClientOptions())(t)
	options.Logger, options.DataConverter = log.NewStructuredLogger(slog.New(slog.DiscardHandler)), dataConverter
	options.ConnectionOptions.DialOptions = []grpc.DialOption{worker.DialOption(), grpc.WithChainUnaryInterceptor(p.sendRawHistory)}
	p.client = check.Must(client.DialContext(t.Context(), options))(t)
	t.Cleanup(p.client.Close)

	w := sdkworker.New(p.client, p.options.TaskQueue, worker.TemporalOptions())
	w.RegisterWorkflow(RunAsChild)
	check.NoError(t, worker.Register(w, worker.Config{
		Client: p.client, DataConverter: dataConverter, TaskQueue: p.options.TaskQueue, SealKey: key, Hypervisor: p.hypervisor,
	}))
	check.NoError(t, w.Start())
	t.Cleanup(w.Stop)

	path := filepath.Join(t.TempDir(), "stack.yaml")
	check.NoError(t, os.WriteFile(path, []byte("{name: shop, ttl: 1h, groups: {web: {image: debian-12, count: 2}}}"), 0o600))
	p.stack = check.Must(stack.Load(stack.Options{Files: []string{path}}))(t)
	return p
}

// sendRawHistory changes the server's replies to what it sends when frontend.sendRawWorkflowHistory is on.
func (p *program) sendRawHistory(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	page, ok := reply.(*workflowservice.GetWorkflowExecutionHistoryResponse)
	if err != nil || !ok || len(page.GetHistory().GetEvents()) == 0 {
		return err
	}
	if !request.(*workflowservice.GetWorkflowExecutionHistoryRequest).GetWaitNewEvent() {
		p.longestPage.Store(max(p.longestPage.Load(), int64(len(page.History.Events))))
	}
	data, err := proto.Marshal(page.History)
	page.History, page.RawHistory = nil, []*common.DataBlob{{EncodingType: enums.ENCODING_TYPE_PROTO3, Data: data}}
	return err
}

func (p *program) run(t *testing.T, options client.StartWorkflowOptions, name, input any) (result *workflows.Result, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err = check.Must(p.client.ExecuteWorkflow(ctx, options, name, input))(t).Get(ctx, &result)
	return result, err
}

// RunAsChild is the program's own workflow. It gives any consent that the child asks for.
func RunAsChild(ctx workflow.Context, request *starter.Request) (result *workflows.Result, err error) {
	ctx = workflow.WithChildOptions(ctx, request.ChildOptions())
	err = workflow.ExecuteChildWorkflow(ctx, request.Workflow, request.Input).Get(ctx, &result)
	if plan, refused := starter.NeedsConsent(err); refused {
		request.Approve(plan)
		err = workflow.ExecuteChildWorkflow(ctx, request.Workflow, request.Input).Get(ctx, &result)
	}
	return result, err
}

var shopMachines = []string{"shop-web-0", "shop-web-1"}

func TestAProgramRunsTheWorkflowsWithItsOwnClientAndWorker(t *testing.T) {
	p := newProgram(t, converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})))
	up, down := check.Must(starter.UpRequest(p.stack, p.options))(t), check.Must(starter.DownRequest(p.stack, p.options))(t)

	ready := check.Must(p.run(t, up.StartOptions(), up.Workflow, up.Input))(t)
	check.Equal(t, "the machines", p.hypervisor.Hostnames(), shopMachines)
	check.NoError(t, up.WriteInventory(ready, p.options.SealKey))
	if text := check.Must(os.ReadFile(p.stack.Inventory.Path))(t); !strings.Contains(string(text), "shop-web-1") {
		t.Errorf("the inventory is %s", text)
	}
	_, err := p.run(t, down.StartOptions(), down.Workflow, down.Input)
	plan, refused := starter.NeedsConsent(err)
	if !refused {
		t.Fatalf("Down with no consent gave %v", err)
	}
	approved := *down
	approved.Approve(plan)
	check.Must(p.run(t, approved.StartOptions(), approved.Workflow, approved.Input))(t)
	check.Equal(t, "the machines after Down", p.hypervisor.Hostnames(), nil)

	parent := client.StartWorkflowOptions{TaskQueue: p.options.TaskQueue}
	ready = check.Must(p.run(t, parent, RunAsChild, up))(t)
	check.Equal(t, "the machines that the child made", len(starter.Machines(ready)), 2)
	check.Must(p.run(t, parent, RunAsChild, down))(t)
	check.Equal(t, "the machines after the child Down", p.hypervisor.Hostnames(), nil)

	// A run has five events by the time that its first step reads the request. The first batch has at most two.
	if n := p.longestPage.Load(); n < 1 || n > 2 {
		t.Errorf("the worker read %d events in one page", n)
	}
}

func TestUpAndDownReportAndAskThroughCallbacks(t *testing.T) {
	p := newProgram(t, nil)
	var text strings.Builder
	var created, succeeded []string
	ready := check.Must(starter.Up(t.Context(), p.stack, starter.Options{Progress: &text, OnEvent: func(event starter.Event) {
		if event.Step != nil && event.Step.State == starter.Succeeded && event.Step.Step == "ready" {
			succeeded = append(succeeded, event.Step.Name)
		}
		if event.Plan != nil {
			for _, c := range event.Plan.Changes {
				if c.Action == "create" && c.Kind == "machine" {
					created = append(created, c.Name)
				}
			}
		}
	}}))(t)
	slices.Sort(succeeded)
	check.Equal(t, "the planned machines", created, shopMachines)
	check.Equal(t, "the machines that were reported ready", succeeded, shopMachines)
	if len(ready.Machines) != 2 || !strings.Contains(text.String(), "shop-web-1: ready after") {
		t.Errorf("got %v, and the progress:\n%s", ready, &text)
	}

	answer, asked := false, 0
	options := starter.Options{Consent: func(_ context.Context, plan *starter.Preview) bool {
		if slices.ContainsFunc(plan.Changes, func(c starter.Change) bool { return c.Cost == starter.LosesData }) {
			asked++
		}
		return answer
	}}
	for _, options := range []starter.Options{{}, options} {
		if err := starter.Down(t.Context(), p.stack, options); !errors.Is(err, starter.ErrNoConsent) {
			t.Errorf("Down with no consent gave %v", err)
		}
	}
	check.Equal(t, "the machines after a no", p.hypervisor.Hostnames(), shopMachines)
	answer = true
	check.NoError(t, starter.Down(t.Context(), p.stack, options))
	check.Equal(t, "the questions", asked, 2)
	check.Equal(t, "the machines after a yes", p.hypervisor.Hostnames(), nil)
}
