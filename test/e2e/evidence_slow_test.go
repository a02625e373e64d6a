//go:build lab && slow

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

// brokenStack's last command prints a generated secret and the value of an output, and then fails.
const brokenStack = `
name: far
libvirt: {uri: "` + remoteURI + `"}
groups:
  app:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 30m
    env: {MADE: {generate: db}}
    outputs: {join: {file: /etc/join}}
    run:
      - printf '%s\n' "$(cat /proc/sys/kernel/random/uuid)" "two words" >/etc/join
      - echo "$MADE"; cat /etc/join | tee /dev/ttyS0; exit 3
`

func TestSlowAReportFromBehindAJumpHost(t *testing.T) {
	useRemoteClient(t)
	u := newUser(t, brokenStack)
	u.run("up").expect(1, "exited with status 3")
	secrets := []string{u.must("output", "--raw", "generate.db"), u.ssh("app", "head -n 1 /etc/join"), "two words"}
	report := func(args ...string) savedReport {
		t.Helper()
		r := u.report(args...)
		for _, secret := range secrets {
			check.Equal(t, "the report has "+secret, holds(r.text(), secret), false)
		}
		return r
	}

	t.Log("A step has failed, so no run has read the output. There is no stack file.")
	dir := u.dir
	u.dir = scratch(t)
	r := report("--name", "far", "--uri", remoteURI)
	u.dir = dir
	check.Equal(t, "the gaps", r.gaps("far-app"), "")
	wantIn(t, "the steps", r.content["machines/far-app/steps.log"], "==> run[1] (exit status 3) <==\n"+strings.Repeat("********\n", 3))
	wantIn(t, "the journal", r.content["machines/far-app/journal.log"], "Provisioning by Drover")

	t.Log("The guest accepts connections, but never answers. Only it has the output's value.")
	u.edit("exit 3", "true")
	u.must("up")
	u.ssh("app", `sudo sh -c 'kill -STOP "$(cat /run/sshd.pid)"'`)
	wantIn(t, "the gaps", report().gaps("far-app"), "logs in the guest: no answer on SSH within 20s", "console.log: Drover cannot mask the output app.join")
	wantIn(t, "the gaps", report("--timeout", "5s").gaps("far-app"), "logs in the guest: the time ran out")
}

func TestSlowHistoryHasTheRunsOfTheLastRelease(t *testing.T) {
	u := newUser(t, "name: old\ngroups: {box: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB, timeout: 1s, password: "+secretMarker+"}}")
	u.released("up", "--set", "groups.box.wait=started").expect(0)
	u.released("replace", "box", "--yes").expect(1, "not done after 1s")

	runs := jsonOf[[]pastRun](u, "history")
	check.Equal(t, "the number of runs", len(runs), 2)
	check.Equal(t, "the runs", []string{runs[0].Command, runs[0].Outcome, runs[0].Failures[0].Machine, runs[1].Command, runs[1].Outcome},
		[]string{"replace", "failed", "old-box", "up", "succeeded"})
	wantIn(t, "who", runs[1].By, "root@")
	u.run("list").expect(0, "old")

	printOnConsole(t, "old-box", "it is "+secretMarker+"\n")
	u.dir = scratch(t)
	defer u.must("down", "--yes", "--name", "old")
	check.Equal(t, "the log", u.report("--name", "old").content["machines/old-box/console.log"], "it is ********\n")
}

func TestSlowHistoryOnASharedTemporal(t *testing.T) {
	shared := sharedSetup{pki: startTemporal(t), workerPath: os.Getenv("PATH")}
	shared.env = append(clientEnv(shared.pki, "member"), "DROVER_SEAL_KEY="+seal.NewKey().Encode())
	queue := `DROVER_TASK_QUEUE=Ann's "desk"`
	shared.startWorker(t, queue)
	ann := shared.newMember(t, "name: ours\ngroups: {box: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB, wait: started, password: "+secretMarker+"}}", queue)
	ann.must("up")
	defer ann.must("down", "--yes")
	printOnConsole(t, "ours-box", "it is "+secretMarker+"\n")
	ann.must("up")

	bob := shared.newMember(t, "", queue, "DROVER_UI_URL=http://127.0.0.1:8080")
	bob.dir = scratch(t)
	runs := jsonOf[[]pastRun](bob, "history", "--name", "ours")
	check.Equal(t, "the number of runs", len(runs), 2)
	wantIn(t, "the link", runs[1].URL, "http://127.0.0.1:8080/namespaces/", runs[1].ID)
	check.Equal(t, "the log", bob.report("--name", "ours").content["machines/ours-box/console.log"], "it is ********\n")

	elsewhere := shared.newMember(t, "", "DROVER_TASK_QUEUE=another-host")
	elsewhere.dir = bob.dir
	check.Equal(t, "the runs on another host", elsewhere.must("history", "--name", "ours", "--json"), "[]\n")
}
