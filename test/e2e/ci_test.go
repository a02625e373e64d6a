//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// TestTheRecipeForCI runs the two scripts of docs/ci.md as they are written there.
func TestTheRecipeForCI(t *testing.T) {
	page := check.Must(os.ReadFile("../../docs/ci.md"))(t)
	scripts := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	check.Equal(t, "the number of scripts", len(scripts), 2)
	bin := scratch(t)
	check.NoError(t, os.Symlink(os.Getenv("DROVER_BIN"), filepath.Join(bin, "drover")))
	newJob := func(t *testing.T, probes, tests string) *user {
		u := newUser(t, "name: shop\ngroups: {box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, timeout: 1s, probes: "+probes+"}}")
		u.env = append(u.env, "PATH="+bin+":"+os.Getenv("PATH"), "JOB_ID=4711")
		check.NoError(t, os.WriteFile(filepath.Join(u.dir, "test.sh"), []byte("#!/bin/sh\n"+tests), 0o755))
		return u
	}
	before := objects(t)

	for _, job := range []struct {
		name, probes, tests string
		status              int
		says                string
	}{
		{"the tests pass", "{}", `grep ci-4711-box "$1" && drover list --json`, 0, `"expires"`},
		{"the tests fail", "{}", "exit 7", 7, "Wrote"},
		{"up fails", "{never: {port: 9}}", "", 1, "probe never"},
		{"the job is cancelled during a run", "{}",
			"drover up --detach --name ci-4711 --set groups.box.timeout=1h --set groups.box.probes.never.port=9; kill -TERM $PPID", 1, "Cancelling"},
	} {
		t.Run(job.name, func(t *testing.T) {
			u := newJob(t, job.probes, job.tests)
			launch(t, u.command("sh", "-c", scripts[0][1])).wait().expect(job.status, job.says, "Stack ci-4711 is gone")
			check.Equal(t, "there is a report", u.exists("report/machines/ci-4711-box/domain.xml"), job.status != 0)
			wantObjects(t, before)
		})
	}

	t.Run("a scheduled job removes the expired stacks", func(t *testing.T) {
		runner, janitor := newJob(t, "{}", ""), newJob(t, "{}", "")
		runner.env = append(runner.env, "DROVER_OWNER=ci")
		runner.must("up", "--set", "ttl=2h")
		runner.must("up", "--name", "ci-1", "--set", "ttl=10s")
		runner.must("engine", "stop")
		eventually(t, time.Minute, "the ttl runs out", func() bool { return strings.Contains(janitor.must("list"), "overdue") })
		time.Sleep(time.Second) // jq compares whole seconds
		launch(t, janitor.command("sh", "-ec", scripts[1][1])).wait().expect(0, "Stack ci-1 is gone")
		check.Equal(t, "the stacks that are left", jsonOf[[]struct{ Stack string }](janitor, "list"), []struct{ Stack string }{{"shop"}})
	})
}
