package server_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

func TestAWorkflowGetsOnlyTheSavedEnvironment(t *testing.T) {
	home := newHome(t)
	t.Setenv("SSH_AUTH_SOCK", "the-starter's")
	if _, err := engine.Attach(t.Context(), home); !errors.Is(err, engine.ErrNotRunning) || home.Used() {
		t.Fatalf("before any start: Attach gave %v, Used %v", err, home.Used())
	}
	starts := 0
	conn, err := engine.Connect(t.Context(), home, engine.OnStart(func() { starts++ }))
	check.NoError(t, err)
	defer conn.Close()

	for _, agent := range []string{"first", "second"} {
		check.NoError(t, conn.SaveEnv("caasp@local", session.Env{"SSH_AUTH_SOCK": agent}))
		want := "dir=/ own= saved=" + agent + " key=" + conn.SealKey.Encode()
		if got := result(t, begin(t, conn, "caasp@local", "Do", "Describe")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if starts != 1 || !home.Used() {
		t.Errorf("starts = %d, Used = %v", starts, home.Used())
	}
	namespace, err := conn.Client.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
	check.NoError(t, err)
	if got := namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(); got != 30*24*time.Hour {
		t.Errorf("retention is %s", got)
	}
	check.NoError(t, filepath.Walk(string(home), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}

func TestRacingCommandsGetOneEngine(t *testing.T) {
	home := newHome(t)
	pids := make([]int, 6)
	var racers errgroup.Group
	for i := range pids {
		racers.Go(func() (err error) {
			pids[i], err = connectAs(os.Args[0])
			return err
		})
	}
	check.NoError(t, racers.Wait())
	if want := status(t, home).PID; !slices.Equal(slices.Compact(pids), []int{want}) {
		t.Errorf("the commands reached %v, and the engine is %d", pids, want)
	}
	out, err := exec.Command(os.Args[0], "engine", "serve").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "already running") || !status(t, home).Ready {
		t.Errorf("a second engine gave %v: %s", err, out)
	}
}

func awaitHeartbeat(t *testing.T, conn *engine.Connection, id string) {
	t.Helper()
	eventually(t, "a heartbeat", func() bool {
		run, err := conn.Client.DescribeWorkflowExecution(t.Context(), id, "")
		check.NoError(t, err)
		return len(run.GetPendingActivities()) == 1 && run.GetPendingActivities()[0].GetHeartbeatDetails() != nil
	})
}

func TestAKilledEngineResumesItsActivity(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	begin(t, conn, "hang", "Do", "Hang")
	awaitHeartbeat(t, conn, "hang")
	conn.Close()

	kill(t, home)
	killed := time.Now()
	conn = connect(t, home)
	restarted := time.Now()
	if got := result(t, conn.Client.GetWorkflow(t.Context(), "hang", "")); got != "resumed" {
		t.Errorf("got %q", got)
	}
	t.Logf("after the kill: connected in %s, finished in %s", restarted.Sub(killed), time.Since(killed))
	// The limit is generous, because other packages' tests share the CPU. TestSlowCrashes runs alone, and limits real runs to 5
	// s.
	if took := time.Since(restarted); took > 15*time.Second {
		t.Errorf("the run finished only %s after the restart", took)
	}
}

func TestAWaitingCommandRestartsAKilledEngineButNotAStoppedOne(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	run := begin(t, conn, "hang", "Do", "Hang")
	awaitHeartbeat(t, conn, "hang")
	kill(t, home)
	if got := result(t, run); got != "resumed" {
		t.Errorf("got %q", got)
	}

	asked := time.Now()
	check.NoError(t, engine.Stop(t.Context(), home))
	t.Logf("stopped in %s", time.Since(asked))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := conn.Client.DescribeWorkflowExecution(ctx, "hang", ""); err == nil || status(t, home).Running {
		t.Errorf("the engine came back after Stop; the call gave %v", err)
	}
}

func TestTerminatingAParentEndsItsChildren(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	begin(t, conn, "parent", "Parent", 12)
	awaitOpen(t, home, 13)
	check.NoError(t, conn.Client.TerminateWorkflow(t.Context(), "parent", "", "test"))
	awaitOpen(t, home, 0)
}

func TestTheEngineExitsOnlyWhenIdle(t *testing.T) {
	const idle = 2 * time.Second
	home := newHome(t)
	t.Setenv("DROVER_ENGINE_IDLE", idle.String())
	conn := connect(t, home)
	pid := status(t, home).PID
	staysUp := func(why string, meanwhile func()) {
		for end := time.Now().Add(2 * idle); time.Now().Before(end); time.Sleep(idle / 20) {
			meanwhile()
		}
		if status(t, home).PID != pid {
			t.Fatalf("the engine exited despite %s", why)
		}
	}
	staysUp("a connection", func() {})

	check.NoError(t, conn.SaveEnv("wait", session.Env{"OS_PASSWORD": "secret"}))
	begin(t, conn, "wait", "Wait")
	awaitOpen(t, home, 1)
	conn.Close()
	staysUp("an open workflow", func() {})
	_, err := conn.LoadEnv("wait")
	check.NoError(t, err)

	conn, err = engine.Attach(t.Context(), home)
	check.NoError(t, err)
	check.NoError(t, conn.Client.SignalWorkflow(t.Context(), "wait", "", "go", nil))
	awaitOpen(t, home, 0)
	tab := logIn(t, conn)
	conn.Close()
	staysUp("requests to the UI", func() { tab.get("/api/v1/settings") })

	eventually(t, "the idle exit", func() bool { return !status(t, home).Running })
	if env, err := conn.LoadEnv("wait"); err == nil {
		t.Errorf("%v outlived the engine", env)
	}
	_, err = connect(t, home).Client.DescribeWorkflowExecution(t.Context(), "wait", "")
	check.NoError(t, err)
}

func TestConnectingDuringTheIdleExitSucceeds(t *testing.T) {
	home := newHome(t)
	t.Setenv("DROVER_ENGINE_IDLE", "1ms")
	for round := range 5 {
		conn := connect(t, home)
		check.NoError(t, conn.SaveEnv("race", session.Env{}))
		if got := result(t, begin(t, conn, "race", "Do", "Describe")); !strings.HasPrefix(got, "dir=/") {
			t.Errorf("got %q", got)
		}
		conn.Close()
		time.Sleep(time.Duration(round) * 40 * time.Millisecond)
	}
}

func TestTheEngineExitsWhenItsHomeIsDeleted(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	begin(t, conn, "wait", "Wait")
	pid := status(t, home).PID
	check.NoError(t, os.RemoveAll(string(home)))
	eventually(t, "the exit", func() bool { return gone(pid) })
	if _, err := os.Stat(string(home)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the home came back: %v", err)
	}
}

func TestANewerBinaryReplacesAnEngineThatNoCommandIsUsing(t *testing.T) {
	home := newHome(t)
	program, err := os.ReadFile(os.Args[0])
	check.NoError(t, err)
	newer := filepath.Join(t.TempDir(), "drover")
	check.NoError(t, os.WriteFile(newer, append(program, 0), 0o700))
	reached := func(binary string) int {
		pid, err := connectAs(binary)
		check.NoError(t, err)
		return pid
	}

	conn := connect(t, home)
	old := status(t, home).PID
	if reached(newer) != old {
		t.Fatal("the engine was replaced while a command was connected")
	}
	begin(t, conn, "wait", "Wait")
	awaitOpen(t, home, 1)
	conn.Close()
	replacement := reached(newer)
	if replacement == old {
		t.Fatal("an open workflow kept the old engine")
	}
	conn = connect(t, home)
	check.NoError(t, conn.Client.SignalWorkflow(t.Context(), "wait", "", "go", nil))
	check.NoError(t, conn.Client.GetWorkflow(t.Context(), "wait", "").Get(t.Context(), nil))
	conn.Close()

	if reached(newer) != replacement || reached(os.Args[0]) != replacement {
		t.Error("the newer engine was replaced too")
	}
}

func TestAFailedStartShowsWhy(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check.NoError(t, err)
	defer taken.Close()
	for _, c := range []struct{ name, value, want string }{
		{"DROVER_ENGINE_IDLE", "soon", `DROVER_ENGINE_IDLE is "soon"`},
		{"DROVER_ENGINE_UI_PORT", "70000", "not a port number"},
		{"DROVER_ENGINE_UI_PORT", strconv.Itoa(taken.Addr().(*net.TCPAddr).Port), "address already in use"},
	} {
		home := newHome(t)
		t.Setenv(c.name, c.value)
		if _, err := engine.Connect(t.Context(), home); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s gave %v, want %q", c.name, c.value, err, c.want)
		}
	}
}
