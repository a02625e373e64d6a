//go:build lab && slow

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

// Nova's fake hypervisors run no guest, so the test answers the probes.
const healedCloudStack = `
name: s
openstack: {}
network: {cidr: 10.219.0.0/24}
heal: {every: 1s, after: 2s, replace: true}
groups:
  db:
    image: {existing: stock}
    guest: none
    address: 10.219.0.20
    disks: {data: 1GiB}
    probes: {page: {port: 8080, http: /}}
    openstack: {flavor: small}
`

func TestSlowAHealerRestartsAndReplacesAServer(t *testing.T) {
	u, guests := newTenant(t, lab.Start(t, lab.Fake), healedCloudStack), newServices(t)
	u.createImageAndNetwork()
	before := u.Objects(t)
	u.must("up")
	first, disk := u.server("s-db"), u.List(t, "volumes")[0].ID

	// heals lets the probe fail until the cloud shows the repair.
	heals := func(action string, done func() bool) {
		guests.failing.Store("10.219.0.20", true)
		eventually(t, 5*time.Minute, "the cloud shows the "+action, done)
		guests.failing.Clear()
		u.awaitReport(5*time.Minute, "Last repair: "+action+" s-db")
		wantIn(t, "the report", strings.Join(u.healing().Report, "\n"), "HTTP status 503", "It succeeded")
	}

	heals("restart", func() bool { return strings.Contains(u.Actions(t, first.ID), "start") })
	check.Equal(t, "what Nova did", u.Actions(t, first.ID), "create stop start")
	heals("replace", func() bool {
		return slices.ContainsFunc(u.List(t, "servers"), func(server lab.Object) bool { return server.ID != first.ID })
	})

	second := u.server("s-db")
	check.Equal(t, "the new server's state and image", []string{second.Status, imageID(second)}, []string{"ACTIVE", imageID(first)})
	check.Equal(t, "its address", u.machines()["s-db"].Address, "10.219.0.20")
	check.Equal(t, "the server that has the extra disk", u.AwaitVolume(t, disk, "in-use").Attachments[0].ServerID, second.ID)
	u.run("plan", "--detailed-exitcode").expect(0)
	u.must("down", "--yes")
	u.wantProject(before...)
}
