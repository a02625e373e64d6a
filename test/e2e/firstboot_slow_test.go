//go:build lab && slow

package e2e

import (
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const brokenGuests = `
name: sad
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB}
groups:
  command:
    env: {TOKEN: {env: SAD_TOKEN}}
    run: ["true", "echo refusing $TOKEN; exit 7", "touch /srv/too-far"]
  module:
    cloud_init: [{bootcmd: ["echo the module speaks; exit 3"]}]
    run: ["seq 300"]
  later: {after: [command]}
`

func TestSlowAFailedFirstBootExplainsItself(t *testing.T) {
	u := newUser(t, brokenGuests)
	u.env = append(u.env, "SAD_TOKEN="+secretMarker)
	up := u.run("up").expect(1,
		"drover: sad-command: run[1]: the command at stack.yaml:7 exited with status 7: echo refusing $TOKEN; exit 7", "refusing ********",
		"drover: sad-module: finish provisioning: cloud-init failed in module bootcmd", "the end of its cloud-init log", "the module speaks",
		"drover: sad-later: not started, since group command is not ready",
		"next: investigate with `drover ssh sad-module`")
	t.Log(up)
	recordHistories(u, "sad", "failed")
	check.Equal(t, "the inventory exists", u.exists("sad.inventory.ini"), false)

	// The machine stays, for inspection.
	check.Equal(t, "what ran after the failure", u.ssh("command", "ls /srv"), "")
	check.Equal(t, "status", u.machines()["sad-command"].Failure, "run[1]: the command at stack.yaml:7 exited with status 7")
	check.Equal(t, "the dependent machine", u.machines()["sad-later"].Power, "absent")
	u.run("up").expect(1, "its first boot failed", "destroys the data of 1 machine", "--yes")

	wantNoSecret(t, "the output", up.stdout+up.stderr+u.must("logs", "command")+u.must("status", "--json"))
	wantNoSecretAtRest(u, "sad")
}
