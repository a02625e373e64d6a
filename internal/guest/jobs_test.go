package guest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

// testGuest is a real sshd on this host. Drover's folder in that guest is a temporary one, and the login user stands in for root.
type testGuest struct {
	*testing.T
	dial       Dialer
	login      Login
	state, dir string
}

func newTestGuest(t *testing.T) testGuest {
	t.Parallel()
	dial, login := startSSHD(t)
	return testGuest{t, dial, login, filepath.Join(t.TempDir(), "state"), t.TempDir()}
}

func (g testGuest) connect(ctx context.Context) *Client {
	client := check.Must(Connect(ctx, g.dial, g.login))(g)
	client.root, client.state = true, g.state
	g.Cleanup(func() { client.Close() })
	return client
}

func (g testGuest) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(g.dir, name))
	return string(content)
}

// command returns a job that notes each of its starts in the file `starts`.
func (g testGuest) command(id, script string) templates.Job {
	return templates.Job{ID: id, Name: id, Once: true, Script: "cd " + g.dir + "; printf x >>starts; " + script}
}

func (g testGuest) run(job templates.Job, token string, patience time.Duration) error {
	return g.connect(g.Context()).RunJob(job, Watch{Token: token, Until: time.Now().Add(patience)})
}

// start returns once a job has started, and ends the connection.
func (g testGuest) start(job templates.Job, token string) {
	starts, client := g.read("starts"), g.connect(g.Context())
	for g.read("starts") == starts {
		if err := client.RunJob(job, Watch{Token: token}); err == nil || client.Lost() {
			g.Fatalf("the job has ended with %v", err)
		}
	}
	client.Close()
}

func (g testGuest) release() { check.NoError(g, os.WriteFile(filepath.Join(g.dir, "go"), nil, 0o600)) }

const untilReleased = "for _ in $(seq 600); do [ ! -e go ] || break; sleep 0.1; done; "

func TestACommandOutlivesItsConnectionAndRunsOnce(t *testing.T) {
	g := newTestGuest(t)
	job := g.command("run-a", untilReleased+"echo said; echo done >result")
	g.start(job, "first")
	check.Equal(t, "while it runs", errors.Is(g.run(job, "second", 0), ErrRunning), true)
	g.release()
	for _, token := range []string{"second", "second", "third"} {
		check.NoError(t, g.run(job, token, time.Minute))
	}
	check.Equal(t, "its starts and its result", g.read("starts")+g.read("result"), "xdone\n")
	client := g.connect(t.Context())
	check.Equal(t, "the journal", check.Must(client.Journal("second"))(t), []JournalEntry{{"second", "run-a", "run-a"}})
	check.Equal(t, "its log", check.Must(client.JobLogTail("run-a"))(t), "said\n")

	check.NoError(t, client.ForgetJobs(func(id string) bool { return id == "run-a" }))
	check.NoError(t, g.run(job, "fourth", time.Minute))
	check.Equal(t, "its starts, once it was forgotten", g.read("starts"), "xx")
}

func TestAttemptsAtTheSameTimeStartACommandOnce(t *testing.T) {
	g := newTestGuest(t)
	var attempts sync.WaitGroup
	for range 4 {
		client := g.connect(t.Context())
		attempts.Go(func() {
			// An attempt may lose a race for a file, or find the runner busy. Temporal would retry it.
			for range 50 {
				if client.RunJob(g.command("run-a", "sleep 0.3"), Watch{Token: "one", Until: time.Now().Add(time.Minute)}) == nil {
					return
				}
			}
			t.Error("an attempt never saw the result")
		})
	}
	attempts.Wait()
	check.Equal(t, "its starts", g.read("starts"), "x")
}

func TestAFailedCommandRunsAgainOnlyAfterItsFailureWasReported(t *testing.T) {
	g := newTestGuest(t)
	job := g.command("run-a", untilReleased+"exit 7")
	g.start(job, "cancelled")
	g.release()
	for _, c := range []struct{ token, starts string }{{"second", "x"}, {"second", "x"}, {"third", "xx"}} {
		failure, _ := errors.AsType[ExitError](g.run(job, c.token, time.Minute))
		check.Equal(t, "the status and the starts, for the "+c.token+" run", failure.Status+g.read("starts"), "7"+c.starts)
	}
}

func TestARestartFailsACommandAndRepeatsAnyOtherJob(t *testing.T) {
	for _, once := range []bool{true, false} {
		t.Run(strconv.FormatBool(once), func(t *testing.T) {
			g := newTestGuest(t)
			job := g.command("job", untilReleased)
			job.Once = once
			g.start(job, "one")
			client := g.connect(t.Context())
			check.NoError(t, client.withFiles(func(f *rootFiles) error {
				s, err := f.jobState("job")
				check.NoError(t, syscall.Kill(-check.Must(strconv.Atoi(s.pid))(t), syscall.SIGKILL))
				for s.running && err == nil {
					s, err = f.jobState("job")
				}
				return err
			}))
			g.release()
			err := g.run(job, "one", time.Minute)
			check.Equal(t, "it is cut short", errors.Is(err, ErrCutShort), once)
			check.Equal(t, "it succeeds at its second start", err == nil && g.read("starts") == "xx", !once)
		})
	}
}

func TestAJobWaitsForAnEarlierOneUnlessThatIsObsolete(t *testing.T) {
	g := newTestGuest(t)
	g.start(g.command("run-hangs", "sleep 60"), "first")
	next := g.command("run-mended", "true")
	check.Equal(t, "it fails to start", g.run(next, "second", time.Minute) != nil, true)
	check.Equal(t, "the starts", g.read("starts"), "x")
	watch := Watch{Token: "second", Until: time.Now().Add(time.Minute), Obsolete: func(id string) bool { return id == "run-hangs" }}
	check.NoError(t, g.connect(t.Context()).RunJob(next, watch))
	check.Equal(t, "the starts afterwards", g.read("starts"), "xx")
}
