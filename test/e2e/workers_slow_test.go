//go:build lab && slow

package e2e

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func (o sharedSetup) testKill(t *testing.T) {
	t.Run("a live worker sends few heartbeats, and can be cancelled", o.testHeartbeats)
	m := o.newTeam(t)
	up, downloader := m.upToTheDownload()
	downloader.kill()
	killed := time.Now()
	eventually(t, time.Minute, "the other worker downloads", func() bool { return len(m.asked) > 0 })
	delay := (<-m.asked).Sub(killed)
	close(m.gate)
	t.Log(up.wait().expect(0, "Stack team is ready"))
	m.wantInventoryThenDown()
	wantRecovery(t, sharedRecovery, []time.Duration{delay})
}

// testHeartbeats holds a step for 25 seconds, and then cancels it.
func (o sharedSetup) testHeartbeats(t *testing.T) {
	m, before := o.newTeam(t), objects(t)
	up, _ := m.upToTheDownload()
	conn := m.connect()
	defer conn.Close()
	heartbeats := map[time.Time]bool{}
	for until := time.Now().Add(25 * time.Second); time.Now().Before(until); time.Sleep(200 * time.Millisecond) {
		for _, step := range check.Must(conn.Client.DescribeWorkflowExecution(t.Context(), teamRun, ""))(t).GetPendingActivities() {
			if step.GetHeartbeatDetails() != nil {
				heartbeats[step.GetLastHeartbeatTime().AsTime()] = true
			}
		}
	}
	check.Equal(t, "heartbeats", len(heartbeats), 3)
	check.Equal(t, "downloads, after the first", len(m.asked), 0)

	check.NoError(t, up.cmd.Process.Signal(syscall.SIGINT))
	asked := time.Now()
	up.wait().expect(130, "Cancelled")
	t.Logf("the run ended %s after Ctrl-C", time.Since(asked))
	wantObjects(t, before)
}

func (o sharedSetup) testShutdown(t *testing.T) {
	// retries counts the latest run's steps that took more than one attempt.
	retries := func(m *team) (n int) {
		for _, event := range m.lastRun() {
			if event.GetActivityTaskStartedEventAttributes().GetAttempt() > 1 {
				n++
			}
		}
		return n
	}
	t.Run("finishes a short step", func(t *testing.T) {
		m := o.newTeam(t)
		up, downloader := m.upToTheDownload()
		check.NoError(t, downloader.cmd.Process.Signal(syscall.SIGTERM))
		downloader.await("Worker has been stopped")
		close(m.gate)
		downloader.wait().expect(0)
		up.wait().expect(0)
		check.Equal(t, "retries", retries(m), 0)
		m.wantInventoryThenDown()
	})
	t.Run("leaves a long step to another", func(t *testing.T) {
		m := o.newTeam(t)
		up, downloader := m.upToTheDownload()
		check.NoError(t, downloader.cmd.Process.Signal(syscall.SIGTERM))
		asked := time.Now()
		downloader.wait().expect(0)
		t.Logf("it exited after %s", time.Since(asked))
		eventually(t, 10*time.Second, "the other worker downloads, before any heartbeat timeout", func() bool { return len(m.asked) > 0 })
		close(m.gate)
		up.wait().expect(0)
		check.Equal(t, "the step was repeated", retries(m) > 0, true)
		m.wantInventoryThenDown()
	})
}

// testRandomKills never runs a command again: the interrupted command must finish by itself, with the normal result.
func (o sharedSetup) testRandomKills(t *testing.T) {
	const rounds = 10
	m := o.newTeam(t)
	close(m.gate)
	commands := upAndDown
	empty := hostState(t)
	var took []time.Duration
	var want []string
	for _, command := range commands {
		began := time.Now()
		m.must(command...)
		took, want = append(took, time.Since(began)), append(want, hostState(t))
	}
	check.Equal(t, "after an undisturbed down", want[1], empty)
	t.Logf("undisturbed, up and down took %s", took)

	var delays []time.Duration
	for round := range rounds {
		random := rand.New(rand.NewPCG(1, uint64(round)))
		for i, command := range commands {
			moment, victim := time.Duration(random.Float64()*float64(took[i])), random.IntN(len(m.workers))
			cli := m.start(command...)
			time.Sleep(moment)
			m.workers[victim].kill()
			killed := time.Now()
			interrupted := cli.wait()
			if got := hostState(t); interrupted.status != 0 || got != want[i] {
				t.Fatalf("round %d, interrupted after %s: %s\n%s", round, moment, interrupted, difference(want[i], got))
			}
			check.Equal(t, "the inventory exists", m.exists("team.inventory.ini"), command[0] == "up")
			delays = append(delays, m.delayAfter(killed))
			m.workers[victim] = o.startWorker(t)
		}
	}
	wantRecovery(t, sharedRecovery, delays)
}
