package server_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/test/check"
)

func startSupervisor(t *testing.T) {
	t.Helper()
	t.Setenv("NOTIFY_SOCKET", "")
	cmd := exec.Command(os.Args[0], "engine", "supervise")
	cmd.Stderr = t.Output()
	check.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// awaitEngine waits for a ready engine other than old, and returns its pid.
func awaitEngine(t *testing.T, home engine.Home, old int) (pid int) {
	t.Helper()
	eventually(t, "a new engine", func() bool {
		info, _ := engine.Status(t.Context(), home)
		pid = info.PID
		return info.Ready && pid != old
	})
	return pid
}

func staysDown(t *testing.T, home engine.Home, why string) {
	t.Helper()
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if home.Running() {
			t.Fatalf("the engine came back after %s", why)
		}
	}
}

func TestTheSupervisorRestartsAnEngineWhoeverStartedIt(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	begin(t, conn, "wait", "Wait")
	conn.Close()
	check.NoError(t, engine.Stop(t.Context(), home))

	startSupervisor(t) // as after a reboot
	awaitEngine(t, home, 0)
	awaitOpen(t, home, 1)
	check.NoError(t, engine.Stop(t.Context(), home))
	staysDown(t, home, "a stop")

	// A logout sends SIGTERM to an engine that a command has started.
	pid := check.Must(connectAs(os.Args[0]))(t)
	check.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	pid = awaitEngine(t, home, pid)

	newer := filepath.Join(t.TempDir(), "drover")
	check.NoError(t, os.WriteFile(newer, append(check.Must(os.ReadFile(os.Args[0]))(t), 0), 0o700))
	replacement := check.Must(connectAs(newer))(t)
	check.Equal(t, "the newer binary has replaced the engine", replacement != pid, true)
	kill(t, home)
	awaitEngine(t, home, replacement)
	awaitOpen(t, home, 1)
}

func TestTheSupervisorLeavesAnIdleEngineAndADeletedHomeAlone(t *testing.T) {
	home := newHome(t)
	t.Setenv("DROVER_ENGINE_IDLE", "1s")
	conn := connect(t, home)
	startSupervisor(t)
	time.Sleep(time.Second)
	conn.Close()
	eventually(t, "the idle exit", func() bool { return !home.Running() })
	staysDown(t, home, "its idle exit")

	check.NoError(t, os.Rename(string(home), string(home)+".deleted"))
	staysDown(t, home, "its home was deleted")
	if _, err := os.Stat(string(home)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the home came back: %v", err)
	}
}
