//go:build lab && slow

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

func dayTwo(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	u.createImageAndNetwork()
	before := u.Objects(t)
	u.must("up")
	first := u.server("s-box")

	u.must(forced("stop")...)
	check.Equal(t, "after stop", u.server("s-box").Status, "SHUTOFF")
	u.must("start")
	check.Equal(t, "after start", u.server("s-box").Status+u.server("s-box").ID, "ACTIVE"+first.ID)

	u.run("snapshot", "save").expect(1, "snapshot: only libvirt can")

	u.must("replace", "box", "--yes")
	check.Equal(t, "it is a new server", u.server("s-box").ID != first.ID, true)

	u.must("up", "--set", "ttl=2s")
	eventually(t, 2*time.Minute, "the expiry ends", func() bool { return u.engine().OpenWorkflows == 0 })
	u.wantProject(before...)
}

// No guest answers here. TestSlowOpenStackGuest has one that does.
func cloudShutdowns(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, dataStack)
	u.createImageAndNetwork()
	u.must("up")
	id := u.server("s-db").ID
	for _, command := range [][]string{{"stop"}, {"replace", "db"}, {"up", "--set", "groups.db.memory=48MiB"}} {
		u.run(append(command, "--yes", "--timeout", "2s")...).expect(1, "cannot log in to shut the guest down: no answer on SSH", "--force")
	}
	check.Equal(t, "what Nova was asked to do", u.Actions(t, id), "create")
	u.must("stop", "--force", "--timeout", "2s")
	check.Equal(t, "with --force", u.Actions(t, id)+" "+u.server("s-db").Status, "create stop SHUTOFF")

	// With no login, waiting could not help.
	u.must(forced("replace", "db", "--set", "groups.db.guest=none")...)
	u.run("stop").expect(1, "has `guest: none`", "shut it down yourself")
	u.must("stop", "--force", "--timeout", "1h")
	check.Equal(t, "a machine with no login", u.Actions(t, u.server("s-db").ID), "create stop")
}

func floatingIPs(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, strings.Replace(plainCloudStack, "flavor: small", "flavor: small, floating_ip: public", 1))
	u.createImageAndNetwork()
	u.must("up")
	first := u.List(t, "floatingips")[0]
	kept := func(what string, args ...string) {
		t.Helper()
		old := u.server("s-box").ID
		u.run(append([]string{"plan", "--replace", "box"}, args...)...).expect(0, "keeps its floating IP "+first.Address)
		u.must(append([]string{"replace", "box", "--yes"}, args...)...)
		ips, ports, next := u.List(t, "floatingips"), u.List(t, "ports"), u.server("s-box").ID
		port := ports[slices.IndexFunc(ports, func(o lab.Object) bool { return o.Device == next })]
		check.Equal(t, what, fmt.Sprint(len(ips), ips[0].ID, ips[0].Port, next != old), fmt.Sprint(1, first.ID, port.ID, true))
	}
	move := func(port string) {
		check.NoError(t, floatingips.Update(t.Context(), u.Neutron, first.ID, floatingips.UpdateOpts{PortID: &port}).Err)
	}
	move(u.Named(t, "ports", "spare").ID)
	u.run("replace", "box", "--yes").expect(1, "was moved to another port")
	move(first.Port)
	kept("a running machine")
	u.must(forced("stop")...)
	kept("a stopped machine")
	kept("onto a borrowed port", "--set", "groups.box.openstack.port=spare")
	kept("off a borrowed port")

	u.run("plan", "--replace", "box", "--set", "groups.box.openstack.floating_ip=null").expect(0, "releases its floating IP "+first.Address)
	u.must("replace", "box", "--yes", "--set", "groups.box.openstack.floating_ip=null")
	check.Equal(t, "floating IPs that are left", len(u.List(t, "floatingips")), 0)

	u.must("replace", "box", "--yes")
	first = u.List(t, "floatingips")[0]
	kept("now borrowed", "--set", "groups.box.openstack.floating_ip="+first.Address)
	u.must("down", "--yes")
	check.Equal(t, "a borrowed address stays", u.List(t, "floatingips")[0].ID, first.ID)
}

func fullBackEnd(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, dataStack)
	u.createImageAndNetwork()
	u.must("up")
	// The project's quota is 1,000 GiB, and the lab's back end has 900.
	r := u.run(forced("up", "--set", "groups.db.disks.data=950GiB")...).expect(1, "Cinder did not grow volume s-db-disk-data to 950GiB", "set the size back to 1GiB")
	check.Equal(t, "it tried again", strings.Contains(r.stderr, "try 2"), false)
	u.must("up")
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	check.Equal(t, "the server", u.server("s-db").Status, "ACTIVE")
}
