package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/server"
	"github.com/drover-vm/drover/test/check"
)

// TestMain lets the test binary act as drover: as the engine, its supervisor, or a command that connects to it.
func TestMain(m *testing.M) {
	role := map[string]func(engine.Home) error{"engine serve": serve, "engine supervise": supervise, "connect": connectOnce}[strings.Join(os.Args[1:], " ")]
	if role == nil {
		os.Exit(m.Run())
	}
	home, err := engine.DefaultHome()
	if err == nil {
		err = role(home)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(home engine.Home) error {
	return server.Run(context.Background(), home, func(_ context.Context, conn *engine.Connection) (func(), error) {
		w := newWorker(conn)
		return w.Stop, w.Start()
	})
}

func supervise(home engine.Home) error {
	return engine.Supervise(context.Background(), home, slog.Default())
}

func connectOnce(home engine.Home) error {
	conn, err := engine.Connect(context.Background(), home)
	if err != nil {
		return err
	}
	defer conn.Close()
	info, err := engine.Status(context.Background(), home)
	fmt.Print(info.PID)
	return err
}

func newWorker(conn *engine.Connection) worker.Worker {
	w := worker.New(conn.Client, conn.TaskQueue, worker.Options{
		StickyScheduleToStartTimeout: time.Second,
		DisableEagerActivities:       true, // an eager activity does not report how long it waited for a worker
	})
	w.RegisterWorkflow(Do)
	w.RegisterWorkflow(Wait)
	w.RegisterWorkflow(Parent)
	w.RegisterActivity(&steps{conn})
	return w
}

// Do runs one activity.
func Do(ctx workflow.Context, name string) (result string, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Minute,
		HeartbeatTimeout:    3 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond},
	})
	err = workflow.ExecuteActivity(ctx, name).Get(ctx, &result)
	return result, err
}

// Wait stays open until it is signalled.
func Wait(ctx workflow.Context) error {
	workflow.SetCurrentDetails(ctx, "waiting for **go**")
	workflow.GetSignalChannel(ctx, "go").Receive(ctx, nil)
	return nil
}

// Parent runs n children that wait.
func Parent(ctx workflow.Context, n int) error {
	for range n {
		workflow.ExecuteChildWorkflow(ctx, Wait)
	}
	return Wait(ctx)
}

type steps struct{ conn *engine.Connection }

// Describe reports the worker's own folder and SSH agent, the SSH agent that was saved for the run, and the seal key.
func (s *steps) Describe(ctx context.Context) (string, error) {
	env, err := s.conn.LoadEnv(activity.GetInfo(ctx).WorkflowExecution.ID)
	if err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	return fmt.Sprintf("dir=%s own=%s saved=%s key=%s", dir, os.Getenv("SSH_AUTH_SOCK"), env["SSH_AUTH_SOCK"], s.conn.SealKey.Encode()), err
}

// Hang never finishes its first attempt.
func (*steps) Hang(ctx context.Context) (string, error) {
	for activity.GetInfo(ctx).Attempt == 1 && ctx.Err() == nil {
		activity.RecordHeartbeat(ctx, "alive")
		time.Sleep(100 * time.Millisecond)
	}
	return "resumed", ctx.Err()
}

// newHome returns a home whose name must be escaped in a URI. It also makes sure that no shared server is configured.
func newHome(t *testing.T) engine.Home {
	t.Helper()
	home := engine.Home(t.TempDir() + "/a b?c#d%41")
	for _, name := range []string{"TEMPORAL_ADDRESS", "TEMPORAL_PROFILE", "DROVER_ENGINE_IDLE", "DROVER_ENGINE_UI_PORT"} {
		t.Setenv(name, "")
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
	t.Setenv("DROVER_HOME", string(home))
	t.Cleanup(func() { check.NoError(t, engine.Stop(context.Background(), home)) })
	return home
}

func connect(t *testing.T, home engine.Home) *engine.Connection {
	t.Helper()
	conn, err := engine.Connect(t.Context(), home)
	check.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func status(t *testing.T, home engine.Home) engine.Info {
	t.Helper()
	info, err := engine.Status(t.Context(), home)
	check.NoError(t, err)
	return info
}

func begin(t *testing.T, conn *engine.Connection, id, name string, args ...any) client.WorkflowRun {
	t.Helper()
	options := client.StartWorkflowOptions{ID: id, TaskQueue: conn.TaskQueue, StaticSummary: "summary of " + id}
	run, err := conn.Client.ExecuteWorkflow(t.Context(), options, name, args...)
	check.NoError(t, err)
	return run
}

func result(t *testing.T, run client.WorkflowRun) (text string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check.NoError(t, run.Get(ctx, &text))
	return text
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func awaitOpen(t *testing.T, home engine.Home, n int) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " open workflows"), func() bool { return status(t, home).OpenWorkflows == n })
}

// connectAs runs a binary as a command, and returns the pid of the engine that it reached.
func connectAs(binary string) (int, error) {
	out, err := exec.Command(binary, "connect").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	return strconv.Atoi(string(out)) // fails too if the command logged anything
}

func kill(t *testing.T, home engine.Home) {
	t.Helper()
	pid := status(t, home).PID
	if pid <= 0 {
		t.Fatal("no engine to kill")
	}
	check.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func gone(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
