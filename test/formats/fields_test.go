package formats_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/roles"
	"github.com/drover-vm/drover/test/formats"
	"github.com/drover-vm/drover/workflows"
)

// statuses has two codes, because a single one is stored as in format 1.
var statuses = spec.Statuses{200, 204}

func stored[T record.Stored]() formats.Example {
	example := formats.Full[T]()
	example.RawMessage = []byte(record.Encode(formats.Fill(new(T))))
	example.Reread = func(text []byte) ([]byte, error) {
		doc, err := record.Decode[T](string(text))
		if err != nil {
			return nil, err
		}
		return []byte(record.Encode(doc)), nil
	}
	return example
}

// request also decodes the roles, which a spec holds as JSON.
func request() formats.Example {
	var all spec.Roles
	for _, d := range roles.InStoredOrder() {
		all = append(all, spec.Role{Key: d.StoredKey, Config: field.JSON(formats.Fill(d.New(), statuses))})
	}
	example := formats.Full[activities.Request](all, statuses)
	example.Reread = func(text []byte) ([]byte, error) {
		var r activities.Request
		if err := json.Unmarshal(text, &r); err != nil {
			return nil, err
		}
		kept := r.Stack.Profiles[0].Roles
		for i := range kept {
			decoded, err := roles.Decode(kept[i : i+1])
			if err != nil {
				return nil, err
			}
			kept[i].Config = field.JSON(decoded[0].Config)
		}
		return json.Marshal(r)
	}
	return example
}

// payload leaves out the fields of a spec and of a Step, which have fixtures of their own.
func payload[T any]() formats.Example {
	return formats.Full[T](&spec.Stack{Version: spec.Version, Name: "x"}, activities.Step{Machine: "x"})
}

// examples has each stored type, by the name of its fixture.
var examples = map[string]formats.Example{
	"record": stored[record.Record](), "lease": stored[record.Lease](), "progress": stored[record.Progress](), "cached-image": stored[record.CachedImage](),
	"settings": formats.Full[record.Settings](statuses),

	// The inputs and results of workflows, their memo, the healer's query, and the details of errors and heartbeats.
	"request": request(), "result": payload[workflows.Result](), "memo": payload[workflows.Memo](),
	"machine": payload[workflows.MachineInput](), "machine-result": payload[workflows.MachineResult](),
	"bake": payload[workflows.BakeInput](), "layer": payload[activities.Layer](),
	"expiry": payload[activities.Expiry](), "healer": payload[activities.Healer](), "healer-status": payload[workflows.HealerStatus](),
	"failure": payload[activities.Failure](), "plan": payload[plan.Plan](), "heartbeat": payload[activities.Status](),

	// A program that uses the Go API may have these in its own workflow histories.
	"api-request": payload[starter.Request](), "api-preview": payload[starter.Preview](),

	// The inputs of activities.
	"step": formats.Full[activities.Step](), "batch": payload[activities.Batch](),
	"bake-log-step": payload[activities.BakeLogStep](), "begin-step": payload[activities.BeginStep](), "claim-step": payload[activities.ClaimStep](),
	"domain-step": payload[activities.DomainStep](), "end-repair-step": payload[activities.EndRepairStep](), "end-roll-step": payload[activities.EndRollStep](),
	"failed-step": payload[activities.FailedStep](), "files-step": payload[activities.FilesStep](), "health-step": payload[activities.HealthStep](),
	"image-step": payload[activities.ImageStep](), "layer-step": payload[activities.LayerStep](), "lock-step": payload[activities.LockStep](),
	"move-step": payload[activities.MoveStep](), "network-step": payload[activities.NetworkStep](), "open-step": payload[activities.OpenStep](),
	"removal-step": payload[activities.RemovalStep](), "wait-step": payload[activities.WaitStep](),

	// Their results.
	"outline": payload[activities.Outline](), "work": payload[activities.Work](), "health": payload[activities.Health](),
	"bake-log": payload[activities.BakeLog](), "domain-result": payload[activities.DomainResult](), "fetch-result": payload[activities.FetchResult](),
	"wait-result": payload[activities.WaitResult](), "machine-list": payload[live.MachineList](),
	"kept": payload[plan.Kept](), "provisioning-step": payload[templates.Step](),
}

// These fixtures set every field. The values are arbitrary.
func TestEveryFieldOfEachReleaseIsRead(t *testing.T) { formats.EveryFieldIsRead(t, "fields", examples) }

// workflowTypes is a registry that only notes the type of each workflow's function.
type workflowTypes struct {
	worker.WorkflowRegistry
	all []reflect.Type
}

func (w *workflowTypes) RegisterWorkflowWithOptions(function any, _ workflow.RegisterOptions) {
	w.all = append(w.all, reflect.TypeOf(function))
}

// A payload that has no example would be left out when the next release is frozen.
func TestEveryPayloadHasAnExample(t *testing.T) {
	known := map[reflect.Type]bool{}
	for _, example := range examples {
		known[example.Type] = true
	}
	var functions workflowTypes
	workflows.Register(&functions)
	for _, method := range reflect.ValueOf(&activities.Activities{}).Methods() {
		functions.all = append(functions.all, method.Type())
	}
	for _, function := range functions.all {
		for _, of := range []reflect.Type{function.In(function.NumIn() - 1), function.Out(0)} {
			if of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
				of = of.Elem()
			}
			if of.Kind() == reflect.Struct && !known[of] {
				t.Errorf("%s is stored in workflow histories: add it to examples", of)
			}
		}
	}
}
