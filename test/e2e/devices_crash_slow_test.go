//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
)

func TestSlowCrashesWhileDevicesAndNamesChange(t *testing.T) {
	tool(t, "ip", "link", "add", "lan0", "type", "bridge")
	t.Cleanup(func() { tool(t, "ip", "link", "delete", "lan0") })
	r := newCrashTest(t)
	r.write("stack.yaml", strings.Replace(r.read("stack.yaml"), "wait: started", "guest: none", 1)+"networks: {lan: {bridge: lan0}}\n")
	r.write("plugged.yaml", "groups: {first: {disks: {data: 2GiB, logs: {size: 1GiB, bus: scsi}}, nics: [lan]}}")
	r.write("renamed.yaml", strings.NewReplacer("first", "one", "data: 1GiB", "data: 2GiB, logs: {size: 1GiB, bus: scsi}").Replace(r.read("stack.yaml"))+"moved: {first: one}\n")
	commands := [][]string{{"up"}, {"up", "-f", "stack.yaml", "-f", "plugged.yaml"}, {"up", "-f", "renamed.yaml"}, {"down", "--yes"}}
	wantRecovery(t, embeddedRecovery, r.runRounds(t, 10, commands))
}
