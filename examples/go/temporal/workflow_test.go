package main

import (
	"testing"
	"time"

	"go.temporal.io/sdk/testsuite"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/worker/workertest"
)

func TestWithClusterRemovesItsStack(t *testing.T) {
	hypervisor := workertest.New(t)
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	hypervisor.Register(env, sdkworker.Options{})

	job := check.Must(newJob(stack.Options{Files: []string{"../../single.yaml"}, Name: "ci"}, hypervisor.SealKey()))(t)
	env.ExecuteWorkflow(WithCluster, job)

	var hostnames []string
	check.NoError(t, env.GetWorkflowResult(&hostnames))
	check.Equal(t, "the machines", hostnames, []string{"ci-box"})
	check.Equal(t, "the machines that are left", hypervisor.Hostnames(), nil)
}
