//go:build lab && slow

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

const oneOfEverything = `
name: once
ttl: 1h
networks: {back: {}}
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    reboot: true
    disks: {data: 1GiB}
    cloud_init: [{bootcmd: [cat /proc/sys/kernel/random/boot_id >>/var/log/boots]}]
    roles: {haproxy: {listeners: {login: {port: 2222, backend_port: 22, backends: [box, peer]}}}}
    probes: {login: {port: 2222}}
  peer: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
`

// provisionedBox adds the keys of provisioning to oneOfEverything's guest.
const provisionedBox = `    files: {/etc/token: {content: sent}}
    run: [echo run >>/var/log/order]
    outputs: {token: {command: cat /etc/token}}
`

// forgetfulEngine runs a stack's workflows on the lab's libvirt, and loses the first reply of each activity.
type forgetfulEngine struct {
	*harness.Harness
	t    *testing.T
	u    *user
	lost harness.LostReplies
}

// try runs a workflow with the user's stack file, and says yes if it asks.
func (e *forgetfulEngine) try(name string, options plan.Options, set ...string) error {
	e.Options = options
	want := e.Compile(e.u.read("stack.yaml"), set...)
	_, err := e.Run(name, want)
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Type() == activities.NeedsConsent {
		var refused plan.Plan
		check.NoError(e.t, app.Details(&refused))
		_, err = e.Run(name, want, refused.Consents()...)
	}
	return err
}

func (e *forgetfulEngine) must(name string, options plan.Options, set ...string) {
	e.t.Helper()
	if err := e.try(name, options, set...); err != nil {
		e.t.Fatalf("%s %q: %v", name, set, workflows.Failures(err))
	}
}

// runHealer runs a healer until it ends, or continues as a new run. It does the latter after each repair.
func (e *forgetfulEngine) runHealer(healer activities.Healer) error {
	env := e.NewEnvironment(activities.HealerID(healer.Workflow))
	env.ExecuteWorkflow(workflows.HealName, healer)
	return env.GetWorkflowError()
}

func (e *forgetfulEngine) repairOnce(healer activities.Healer) heal.Outcome {
	e.t.Helper()
	err := e.runHealer(healer)
	var next activities.Healer
	if continued, ok := errors.AsType[*workflow.ContinueAsNewError](err); ok {
		check.NoError(e.t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))
	}
	if next.Outcome == nil {
		e.t.Fatalf("the healer made no repair: %v\n%+v", err, next.State)
	}
	return *next.Outcome
}

// TestSlowEveryReplyIsLost runs each activity on real libvirt and a real guest, drops its first reply, and lets it run again.
// Package activities does the same in memory for bakes and for several hosts.
func TestSlowEveryReplyIsLost(t *testing.T) {
	before := objects(t)
	u := newUser(t, strings.Replace(oneOfEverything, "  peer:", provisionedBox+"  peer:", 1))
	e := &forgetfulEngine{Harness: harness.New(t, libvirt.Platform{}.Open), t: t, u: u}
	e.Around = e.lost.Around
	up := func(set ...string) { t.Helper(); e.must(workflows.UpName, plan.Options{}, set...) }
	onlyBox := plan.Options{Machines: []string{"box"}, OnlyStart: true}

	t.Log("first boot and provisioning")
	up()
	wantBoots(u, "box", 2)
	wantOrder(u, "run")
	check.Equal(t, "the output", u.must("output", "--raw", "box.token"), "sent")
	u.run("plan", "--detailed-exitcode").expect(0)
	made := objects(t)

	t.Log("a roll and a snapshot")
	e.must(workflows.ReplaceName, plan.Options{Replace: []string{"peer"}})
	wantObjects(t, made)
	u.run("plan", "--detailed-exitcode").expect(0)
	for _, name := range []string{workflows.SaveName, workflows.RestoreName, workflows.DiscardName} {
		e.must(name, plan.Options{Snapshot: "one"})
	}
	wantObjects(t, made)

	t.Log("the healer starts a machine that is off")
	up("heal={}")
	healer, peer := *e.Healer, u.machines()["once-peer"].Domain
	earlier := starts(t, peer)
	tool(t, "virsh", "destroy", peer)
	outcome := e.repairOnce(healer)
	check.Equal(t, "the repair", fmt.Sprint(outcome.Repair.Action, outcome.Repair.Machines, outcome.Skipped, outcome.Failures), "start[once-peer] false []")
	check.Equal(t, "the starts of the machine", starts(t, peer), earlier+1)

	t.Log("an interface is added, and healing ends")
	up("groups.box.nics=[back]")
	// The second attempt at Claim finds no healer in the record. So the run does not cancel it, and it must end by itself.
	check.NoError(t, e.runHealer(healer))
	wantInterfaces := func(want string) {
		t.Helper()
		check.Equal(t, "the number of interfaces", u.ssh("box", "ip -o link | grep -c link/ether"), want)
	}
	wantInterfaces("2")
	wantBoots(u, "box", 2)

	t.Log("a start that succeeds, one that fails, and a restart")
	e.must(workflows.StartName, onlyBox, "groups.box.wait=ssh")
	err := e.try(workflows.StartName, onlyBox, "groups.box.wait=started", "groups.box.probes.login.port=1", "groups.box.timeout=5s")
	if err == nil || !strings.Contains(fmt.Sprint(workflows.Failures(err)), "probe login") {
		t.Fatalf("got %v, want a failed probe", err)
	}
	check.Equal(t, "ready after a failed probe", u.machines()["once-box"].Ready, false)
	e.must(workflows.RestartName, onlyBox)
	check.Equal(t, "ready after the restart", u.machines()["once-box"].Ready, true)
	wantBoots(u, "box", 3)
	wantInterfaces("2")

	t.Log("the interface is removed")
	up()
	wantInterfaces("1")
	wantOrder(u, "run")
	wantObjects(t, made)

	t.Log("the guest is renamed")
	u.write("stack.yaml", strings.NewReplacer("  box:", "  dev:", "[box,", "[dev,").Replace(u.read("stack.yaml"))+"moved: {box: dev}\n")
	up()
	check.Equal(t, "the guest", u.ssh("dev", "hostname; cat /var/log/order"), "once-dev\nrun")
	wantBoots(u, "dev", 3)
	wantObjects(t, made)
	u.run("plan", "--detailed-exitcode").expect(0)

	t.Log("a run that fails before it changes the stack still renews the ttl, counted from the failure")
	var refusedAt atomic.Pointer[time.Time]
	noImage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusedAt.Store(new(time.Now()))
		http.NotFound(w, r)
	}))
	defer noImage.Close()
	err = e.try(workflows.UpName, plan.Options{}, "groups.late={guest: none, image: "+noImage.URL+"/late.qcow2}")
	if err == nil || !strings.Contains(err.Error(), "404") {
		t.Fatalf("got %v, want a 404 for the image", err)
	}
	if want := refusedAt.Load().Add(time.Hour); e.Expiry.At.Before(want) {
		t.Errorf("the stack expires at %s, want %s or later", e.Expiry.At, want)
	}
	wantObjects(t, made)

	e.must(workflows.StopName, plan.Options{Force: true})
	e.must(workflows.DownName, plan.Options{Force: true})
	wantObjects(t, before)
	e.lost.Want(t, harness.LostOnLibvirt)
}
