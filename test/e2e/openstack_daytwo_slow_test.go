//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	lab "github.com/drover-vm/drover/internal/openstack/openstacktest"
)

func dayTwo(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	u.furnish()
	before := u.Objects(t)
	u.must("up")
	first := u.server("s-box")

	u.must("stop")
	equal(t, "after stop", u.server("s-box").Status, "SHUTOFF")
	u.must("start")
	equal(t, "after start", u.server("s-box").Status+u.server("s-box").ID, "ACTIVE"+first.ID)

	u.run("snapshot", "save").expect(1, "snapshot: only libvirt can")

	u.must("replace", "box", "--yes")
	equal(t, "it is a new server", u.server("s-box").ID != first.ID, true)

	u.must("up", "--set", "ttl=2s")
	eventually(t, 2*time.Minute, "the expiry ends", func() bool { return u.engine().OpenWorkflows == 0 })
	u.holds(before...)
}
