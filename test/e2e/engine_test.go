//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/drover-vm/drover/test/check"
)

// waitingStack never becomes ready, so its run stays open and holds the lock.
const waitingStack = `
name: race
groups:
  box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, settle: 1h}
`

// inHome returns the files of Drover's folder that match a pattern.
func (u *user) inHome(pattern string) []string {
	u.t.Helper()
	found, err := filepath.Glob(filepath.Join(u.home, pattern))
	check.NoError(u.t, err)
	return found
}

func (u *user) database() string { return u.inHome("engine/data/*/temporal.db")[0] }

func TestADamagedDatabaseCostsOnlyTheHistory(t *testing.T) {
	before := objects(t)
	u := newUser(t, waitingStack)
	up := u.start("up")
	up.await("settle")
	up.kill()
	u.must("engine", "stop")
	check.NoError(t, os.Truncate(u.database(), 300<<10))

	u.run("doctor").expect(1, "the database is damaged", "sets the file aside")
	// The lost run's lock has not expired yet.
	down := u.run("down", "--yes").expect(0, "database was damaged")
	check.Equal(t, "lines about the database", strings.Count(down.stderr, "temporal.db"), 1)
	check.Equal(t, "databases that were kept", len(u.inHome("engine/damaged/*/temporal.db")), 1)
	wantObjects(t, before)
	u.run("doctor").expect(0)
}

func TestACommandStartsANewRunIfItsDatabaseIsLost(t *testing.T) {
	u := newUser(t, waitingStack)
	up := u.start("up")
	up.await("settle")
	pid := u.engine().PID
	check.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	check.NoError(t, os.Truncate(u.database(), 0))
	check.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	up.await("database was damaged")
	up.await("Starting a new one")
	eventually(t, time.Minute, "the new run reaches the machine", func() bool { return strings.Count(up.stderr.String(), "settle") > 1 })
	u.run("cancel").expect(0, "The run has stopped")
}

func TestAFullOrReadOnlyHomeIsNamedAndKeepsItsDatabase(t *testing.T) {
	u := newUser(t, raceStack)
	check.NoError(t, os.Mkdir(u.home, 0o700))
	check.NoError(t, syscall.Mount("tmpfs", u.home, "tmpfs", 0, "size=16m,mode=700"))
	u.must("cancel")
	u.must("engine", "stop")

	filler := filepath.Join(u.home, "filler")
	if os.WriteFile(filler, make([]byte, 16<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	for _, command := range []string{"doctor", "up"} {
		u.run(command).expect(1, "is full", "free some space")
	}
	check.NoError(t, os.Remove(filler))

	eventually(t, time.Minute, "the home is read-only", func() bool {
		return syscall.Mount("", u.home, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") == nil
	})
	for _, command := range []string{"doctor", "up"} {
		u.run(command).expect(1, "read-only file system")
	}
	check.NoError(t, syscall.Mount("", u.home, "", syscall.MS_REMOUNT, ""))
	u.must("cancel")
	check.Equal(t, "databases that were set aside", len(u.inHome("engine/damaged/*")), 0)
}

func TestAnExpiryOutlivesTheDatabase(t *testing.T) {
	before := objects(t)
	u := newUser(t, raceStack)
	saved := func() int { return len(u.inHome("timers/*.json")) }
	restart := func(meanwhile func()) {
		u.must("engine", "stop")
		meanwhile()
		u.must("ui", "--print")
	}
	timer := func() enums.WorkflowExecutionStatus {
		conn := u.connect()
		defer conn.Close()
		described, _ := conn.Client.DescribeWorkflowExecution(t.Context(), "race@local+ttl", "")
		return described.GetWorkflowExecutionInfo().GetStatus()
	}
	// A new schema starts with no database.
	newSchema := func() { check.NoError(t, os.RemoveAll(filepath.Dir(u.database()))) }

	u.must("up", "--set", "ttl=1h")
	// An older Drover left a timer with no file.
	restart(func() { check.NoError(t, os.Remove(u.inHome("timers/*.json")[0])) })
	eventually(t, time.Minute, "the timer has a file again", func() bool { return saved() == 1 })
	restart(newSchema)
	check.Equal(t, "the timer in a new database", timer(), enums.WORKFLOW_EXECUTION_STATUS_RUNNING)

	u.must("up")
	restart(newSchema)
	check.Equal(t, "the timer of a stack that has no ttl any more", timer(), enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED)

	u.must("up", "--set", "ttl=8s")
	restart(func() { check.NoError(t, os.Truncate(u.database(), 0)) })
	eventually(t, time.Minute, "the timer ends, and its file goes", func() bool { return saved() == 0 })
	check.Equal(t, "the timer", timer(), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	wantObjects(t, before)
}
