//go:build lab && slow

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

var plugDevices = []string{"up", "-f", "stack.yaml", "-f", "plugged.yaml"}

func newDevicesCrashTest(t *testing.T) *crashTest {
	tool(t, "ip", "link", "add", "lan0", "type", "bridge")
	t.Cleanup(func() { tool(t, "ip", "link", "delete", "lan0") })
	r := newCrashTest(t)
	r.write("stack.yaml", strings.Replace(r.read("stack.yaml"), "wait: started", "guest: none", 1)+"networks: {lan: {bridge: lan0}}\n")
	r.write("plugged.yaml", "groups: {first: {disks: {data: 2GiB, logs: {size: 1GiB, bus: scsi}}, nics: [lan]}}")
	return r
}

func TestSlowCrashesWhileDevicesAndNamesChange(t *testing.T) {
	r := newDevicesCrashTest(t)
	r.write("renamed.yaml", strings.NewReplacer("first", "one", "data: 1GiB", "data: 2GiB, logs: {size: 1GiB, bus: scsi}").Replace(r.read("stack.yaml"))+"moved: {first: one}\n")
	commands := [][]string{{"up"}, plugDevices, {"up", "-f", "renamed.yaml"}, {"down", "--yes"}}
	wantRecovery(t, embeddedRecovery, r.runRounds(t, 10, commands))
}

// A random kill seldom hits this moment, so the test itself gives QEMU the first part of the new disk.
func TestSlowAHalfPluggedDiskIsAddedAfterAStop(t *testing.T) {
	r := newDevicesCrashTest(t)
	r.must("up")
	r.must(plugDevices...)
	want := hostState(t)
	r.must("down", "--yes")

	r.must("up")
	tool(t, "virsh", "qemu-monitor-command", r.machines()["crash-first-0"].Domain,
		`{"execute": "blockdev-add", "arguments": {"driver": "null-co", "node-name": "libvirt-4-storage"}}`)
	refused := r.run(plugDevices...)
	refused.expect(1, refusedDevice, "Duplicate nodes", "`drover stop crash-first-0")
	check.Equal(t, "a machine was stopped", r.stopHalfPlugged(refused), true)
	r.must(plugDevices...)
	if got := hostState(t); !sameButForSlots(want, got) {
		t.Error(difference(want, got))
	}
}
