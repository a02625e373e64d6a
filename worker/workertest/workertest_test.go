package workertest_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/worker/workertest"
	"github.com/drover-vm/drover/workflows"
)

// shop needs an image from the catalog, a guest that boots, a probe and a balancer. A test has none of these.
const shop = `
name: shop
defaults: {image: debian-12}
groups:
  web: {count: 2, on_change: replace, env: {VERSION: "1"}, probes: {home: {port: 80}}}
  lb: {roles: {haproxy: {listeners: {web: {port: 80, backends: [web]}}}}}
`

func load(t *testing.T, set ...string) *stack.Stack {
	path := filepath.Join(t.TempDir(), "stack.yaml")
	check.NoError(t, os.WriteFile(path, []byte(shop), 0o600))
	return check.Must(stack.Load(stack.Options{Files: []string{path}, Set: set}))(t)
}

func run(hypervisor *workertest.Hypervisor, request *starter.Request) (result *workflows.Result, err error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	hypervisor.Register(env, sdkworker.Options{})
	env.SetStartWorkflowOptions(request.StartOptions())
	env.ExecuteWorkflow(request.Workflow, request.Input)
	err = env.GetWorkflowResult(&result)
	return result, err
}

// refusedPlan runs a request that must fail for lack of consent, and returns its plan.
func refusedPlan(t *testing.T, hypervisor *workertest.Hypervisor, request *starter.Request) *starter.Preview {
	t.Helper()
	_, err := run(hypervisor, request)
	plan, refused := starter.NeedsConsent(err)
	if !refused {
		t.Fatalf("got %v, want a run that needs consent", err)
	}
	return plan
}

func machineIDs(plan *starter.Preview) (ids []string) {
	for _, c := range plan.Changes {
		if c.Kind == "machine" && c.Cost == starter.LosesData {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func TestUpReplaceAndDownRunInTheTestsuite(t *testing.T) {
	hypervisor := workertest.New(t)
	options := starter.RequestOptions{TaskQueue: "test", SealKey: hypervisor.SealKey()}
	all := []string{"shop-lb", "shop-web-0", "shop-web-1"}

	s := load(t)
	up := check.Must(starter.UpRequest(s, options))(t)
	result := check.Must(run(hypervisor, up))(t)
	check.Equal(t, "the machines", hypervisor.Hostnames(), all)
	if machines := starter.Machines(result); len(machines) != 3 || !machines[0].Address.IsValid() {
		t.Errorf("the result has %v", machines)
	}
	if _, err := os.Stat(s.Inventory.Path); err == nil {
		t.Error("the test wrote an inventory")
	}
	// No guest confirms the balancer's configuration, so every run sends it again. Nothing else is repeated.
	var repeated []string
	for _, c := range check.Must(run(hypervisor, up))(t).Changes {
		repeated = append(repeated, string(c.Action)+" "+c.Name)
	}
	check.Equal(t, "the changes of a second run", repeated, []string{"update shop-lb"})

	change := check.Must(starter.UpRequest(load(t, "groups.web.env.VERSION=2"), options))(t)
	replacement := refusedPlan(t, hypervisor, change)
	check.Equal(t, "machines to replace", len(machineIDs(replacement)), 2)
	change.Approve(replacement)
	check.Must(run(hypervisor, change))(t)

	down := check.Must(starter.DownRequest(s, options))(t)
	down.Approve(replacement) // consent to one plan is not consent to another
	removal := refusedPlan(t, hypervisor, down)
	check.Equal(t, "the machines after a refusal", hypervisor.Hostnames(), all)
	if slices.Contains(machineIDs(removal), machineIDs(replacement)[0]) {
		t.Error("a replaced machine kept its UUID")
	}
	down.Approve(removal)
	check.Must(run(hypervisor, down))(t)
	check.Equal(t, "the machines after Down", hypervisor.Hostnames(), nil)
}

func TestProvisioningAndOutputsNeedNoGuest(t *testing.T) {
	hypervisor := workertest.New(t)
	changes := func(version string) (list []string) {
		s := load(t, "groups.lb.roles=null", "groups.lb.outputs={token: {file: /etc/token}}", "groups.web.count=1", "groups.web.on_change=provision",
			"groups.web.run=[hostname]", "groups.web.env.TOKEN={output: lb.token}", "groups.web.env.VERSION="+version)
		up := check.Must(starter.UpRequest(s, starter.RequestOptions{TaskQueue: "test", SealKey: hypervisor.SealKey()}))(t)
		for _, c := range check.Must(run(hypervisor, up))(t).Changes {
			list = append(list, string(c.Action)+" "+c.Name)
		}
		return list
	}
	changes("a")
	check.Equal(t, "the changes of a second run", changes("a"), nil)
	check.Equal(t, "the changes for a new variable", changes("b"), []string{"provision shop-web-0"})
	check.Equal(t, "the changes after that", changes("b"), nil)
}

func TestARequestIsChecked(t *testing.T) {
	if _, err := starter.UpRequest(load(t), starter.RequestOptions{TaskQueue: "test"}); err == nil || !strings.Contains(err.Error(), "SealKey") {
		t.Errorf("with no key, got %v", err)
	}
	_, err := starter.UpRequest(load(t, "libvirt.uri=qemu:///system"), starter.RequestOptions{SealKey: workertest.New(t).SealKey()})
	check.Permanent(t, err, "names no host")
}
