//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestUpCreatesAndStartsTheDefaultPool(t *testing.T) {
	tool(t, "virsh", "pool-destroy default; pool-undefine default")
	pools := func(flags ...string) string {
		return strings.TrimSpace(tool(t, "virsh", append([]string{"pool-list", "--name"}, flags...)...))
	}
	u := newUser(t, keepStack)
	u.run("plan").expect(0, "create  pool", "in /var/lib/libvirt/images")
	u.run("doctor").expect(0, "`drover up` creates it in /var/lib/libvirt/images")
	u.must("list")
	u.must("down", "--yes")
	u.run("status").expect(1, "no stack named keep")
	check.Equal(t, "the pools before up", pools("--all"), "")

	u.run("up").expect(0, "create  pool")
	check.Equal(t, "the pools that start with the host", pools("--autostart"), "default")
	before := u.machines()

	tool(t, "virsh", "pool-destroy", "default")
	u.run("plan").expect(0, "start   pool", "cannot be seen yet")
	u.run("doctor").expect(0, "`drover up` starts it")
	u.run("down", "--yes").expect(1, "`virsh -c qemu:///system pool-start default`")
	check.Equal(t, "the running pools", pools(), "")
	// The change that the stopped pool hid still needs consent.
	u.run("up", "--set", "groups.m.memory=96MiB").expect(1, "restarts 1 machine")
	tool(t, "virsh", "pool-destroy", "default")
	u.run("up").expect(0, "start   pool")
	check.Equal(t, "the machines", u.machines(), before)

	u.must("down", "--yes")
	check.Equal(t, "the pools after down", pools(), "default")
}
