//go:build lab

package e2e

import (
	"strings"
	"testing"
)

func TestARunThatFailsAfterARenameKeepsTheProbes(t *testing.T) {
	const stackFile = `
name: half
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, disks: {data: 1GiB}}
groups:
  web: {timeout: 1s, probes: {home: {port: 80}}}
  other: {}
`
	u := newUser(t, stackFile)
	u.run("up").expect(1, "half-web")

	// The replacement fails before the run has written its own record, because the machine ignores the request to shut down.
	u.write("stack.yaml", strings.Replace(stackFile, "web:", "app:", 1)+"moved: {web: app}\n")
	u.run("up", "--yes", "--timeout", "1s", "--set", "groups.other.address_offset=9").expect(1, "rename machines", "half-other: shut down")
	u.run("status", "--check").expect(1, "half-app", "probe home")
}
