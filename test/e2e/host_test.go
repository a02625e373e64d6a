//go:build lab

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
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

func TestASparseImageFitsInAPoolThatIsSmallerThanItsLength(t *testing.T) {
	folder := newPool(t, "thin", "64m")
	u := newUser(t, "{name: thin, libvirt: {pool: thin}, groups: {m: {image: ./thin.raw, guest: none, memory: 64MiB}}}")
	image := filepath.Join(u.dir, "thin.raw")
	check.NoError(t, os.WriteFile(image, bytes.Repeat([]byte{1}, 80<<20), 0o644))
	u.run("up").expect(1, "pool thin is too full: it has 64MiB free, and needs 80MiB")

	check.NoError(t, os.Truncate(image, 1<<20))
	check.NoError(t, os.Truncate(image, 512<<20))
	u.must("up")
	tool(t, "cmp", image, filepath.Join(folder, "thin-base-0"))
}
