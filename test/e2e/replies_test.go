//go:build lab

package e2e

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/libvirt"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/test/rig"
	"github.com/drover-vm/drover/workflows"
)

const oneOfEverything = `
name: once
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    reboot: true
    cloud_init: [{bootcmd: [cat /proc/sys/kernel/random/boot_id >>/var/log/boots]}]
    roles: {haproxy: {listeners: {login: {port: 2222, backend_port: 22, backends: [box]}}}}
    probes: {login: {port: 2222}}
`

// TestEveryReplyIsLost has each activity do its work on real libvirt and a real guest, lose its reply, and run again.
func TestEveryReplyIsLost(t *testing.T) {
	before := objects(t)
	u, r := newUser(t, oneOfEverything), rig.New(t, libvirt.Open)
	var lost sync.Map
	r.Around = func(ctx context.Context, attempt func() error) error {
		info := activity.GetInfo(ctx)
		if err := attempt(); err != nil || info.Attempt > 1 {
			return err
		}
		lost.Store(info.ActivityType.Name, true)
		return errors.New("the reply was lost")
	}
	text := strings.ReplaceAll(oneOfEverything, "$LAB_IMAGES", os.Getenv("LAB_IMAGES"))
	run := func(workflow string, action plan.Action, set ...string) error {
		var consent []plan.Consent
		if action != "" {
			consent = []plan.Consent{{Action: action, UUID: u.machines()["once-box"].UUID}}
		}
		_, err := r.Run(workflow, r.Compile(text, set...), consent...)
		return err
	}

	check(t, run(workflows.UpName, ""))
	wantBoots(u, "box", 2)
	u.run("plan", "--detailed-exitcode").expect(0)
	made := objects(t)

	if err := run(workflows.UpName, "", "groups.box.probes.login.port=1", "groups.box.timeout=1s"); err == nil {
		t.Fatal("a probe of a closed port passed")
	}
	equal(t, "ready", u.machines()["once-box"].Ready, false)

	check(t, run(workflows.UpName, plan.Restart, "groups.box.memory=480MiB",
		"groups.box.reboot=false", "groups.box.wait=ssh", "groups.box.roles=null", "groups.box.probes=null"))
	wantBoots(u, "box", 3)
	wantObjects(t, made)

	check(t, run(workflows.DownName, plan.Remove))
	wantObjects(t, before)

	for method := range reflect.TypeFor[*activities.Activities]().Methods() {
		if _, ok := lost.Load(method.Name); !ok {
			t.Errorf("%s lost no reply", method.Name)
		}
	}
}
