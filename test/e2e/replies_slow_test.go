//go:build lab && slow

package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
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

// TestSlowEveryReplyIsLost runs each activity on real libvirt and a real guest, drops its first reply, and lets it run again.
func TestSlowEveryReplyIsLost(t *testing.T) {
	before := objects(t)
	u, r := newUser(t, oneOfEverything), harness.New(t, libvirt.Platform{}.Open)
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
	run := func(workflow string, set ...string) error {
		_, err := r.Run(workflow, r.Compile(text, set...))
		if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Type() == activities.NeedsConsent {
			var refused plan.Plan
			check.NoError(t, app.Details(&refused))
			_, err = r.Run(workflow, r.Compile(text, set...), refused.Consents()...)
		}
		return err
	}

	check.NoError(t, run(workflows.UpName))
	wantBoots(u, "box", 2)
	u.run("plan", "--detailed-exitcode").expect(0)
	made := objects(t)

	r.Options = plan.Options{Replace: []string{"peer"}}
	check.NoError(t, run(workflows.ReplaceName))
	wantObjects(t, made)
	u.run("plan", "--detailed-exitcode").expect(0)

	r.Options = plan.Options{Snapshot: "one"}
	for _, workflow := range []string{workflows.SaveName, workflows.RestoreName, workflows.DiscardName} {
		check.NoError(t, run(workflow))
	}
	wantObjects(t, made)

	if err := run(workflows.UpName, "groups.box.roles=null", "groups.box.wait=ssh", "groups.box.probes.login.port=1", "groups.box.timeout=1s"); err == nil {
		t.Fatal("a probe of a closed port passed")
	}
	check.Equal(t, "ready", u.machines()["once-box"].Ready, false)

	check.NoError(t, run(workflows.UpName, "groups.box.nics=[back]"))
	wantBoots(u, "box", 3)
	wantObjects(t, made)

	// A run that fails before it changes the stack still renews the ttl, counted from the failure.
	var refusedAt atomic.Pointer[time.Time]
	noImage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusedAt.Store(new(time.Now()))
		http.NotFound(w, r)
	}))
	defer noImage.Close()
	err := run(workflows.UpName, "groups.box.nics=[back]", "groups.late={guest: none, image: "+noImage.URL+"/late.qcow2}")
	if err == nil || !strings.Contains(err.Error(), "404") {
		t.Fatalf("got %v, want a 404 for the image", err)
	}
	if want := refusedAt.Load().Add(time.Hour); r.Expiry.At.Before(want) {
		t.Errorf("the stack expires at %s, want %s or later", r.Expiry.At, want)
	}
	wantObjects(t, made)

	r.Options = plan.Options{Force: true}
	check.NoError(t, run(workflows.StopName))
	check.NoError(t, run(workflows.DownName))
	wantObjects(t, before)

	for method := range reflect.TypeFor[*activities.Activities]().Methods() {
		// KeepLock first replies after 12 hours. Until then, it repeats the work of RenewLock.
		// EnsureSecurityGroup runs only on OpenStack, where TestSlowOpenStack loses the answers to its requests.
		if _, ok := lost.Load(method.Name); !ok && method.Name != "KeepLock" && method.Name != "EnsureSecurityGroup" {
			t.Errorf("%s lost no reply", method.Name)
		}
	}
}
