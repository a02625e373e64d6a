package server_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.temporal.io/server/common/testing/freeport"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

// share starts an embedded engine, and configures it as a team's shared server that requires mTLS.
func share(t *testing.T) (pid int, key string) {
	home := newHome(t)
	connect(t, home)
	endpoint, err := control.In(string(home)).Endpoint()
	check.NoError(t, err)
	pid, key = status(t, home).PID, seal.NewKey().Encode()
	for name, value := range map[string]string{
		"TEMPORAL_ADDRESS":                 endpoint.Address,
		"TEMPORAL_TLS_CLIENT_CERT_DATA":    string(endpoint.Credentials.Certificate),
		"TEMPORAL_TLS_CLIENT_KEY_DATA":     string(endpoint.Credentials.Key),
		"TEMPORAL_TLS_SERVER_CA_CERT_DATA": string(endpoint.Credentials.Certificate),
		"TEMPORAL_TLS_SERVER_NAME":         control.ServerName,
		"DROVER_SEAL_KEY":                  key,
		"DROVER_TASK_QUEUE":                "host-a",
		"SSH_AUTH_SOCK":                    "agent",
	} {
		t.Setenv(name, value)
	}
	return pid, key
}

func TestAWorkerOfASharedServerReportsMetrics(t *testing.T) {
	_, key := share(t)
	metrics := fmt.Sprint("127.0.0.1:", freeport.MustGetFreePort())
	workerConn, err := engine.ConnectWorker(t.Context(), metrics, slog.New(slog.DiscardHandler))
	check.NoError(t, err)
	defer workerConn.Close()
	w := newWorker(workerConn)
	check.NoError(t, w.Start())
	defer w.Stop()

	unused := engine.Home(filepath.Join(t.TempDir(), "unused"))
	if got := result(t, begin(t, connect(t, unused), "shared", "Do", "Describe")); !strings.HasSuffix(got, "saved=agent key="+key) || unused.Used() {
		t.Errorf("got %q; Used = %v", got, unused.Used())
	}
	// Poll: a worker counts a workflow only after the server has accepted its result, and the client may get the result before
	// that.
	for _, want := range []string{
		"temporal_workflow_completed_total{", "temporal_activity_execution_latency_seconds_bucket{", "temporal_activity_schedule_to_start_latency_seconds_count{",
		`task_queue="host-a"`, `activity_type="Describe"`, `workflow_type="Do"`, `le="1800"`, "go_goroutines",
	} {
		eventually(t, want+" in the metrics", func() bool {
			_, page := tab{t, "http://" + metrics, "", &http.Client{}}.get("/metrics")
			return strings.Contains(page, want)
		})
	}

	t.Setenv("TEMPORAL_NAMESPACE", "typo")
	if _, err := engine.Connect(t.Context(), unused); err == nil || !strings.Contains(err.Error(), `no namespace "typo"`) {
		t.Errorf("an unknown namespace gave %v", err)
	}
}

// frozen reports whether every thread of a process has stopped.
func frozen(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	return !slices.ContainsFunc(threads, func(thread string) bool {
		status, _ := os.ReadFile(thread)
		return !bytes.Contains(status, []byte("(stopped)"))
	})
}

func TestASlowHeartbeatDoesNotCancelAStep(t *testing.T) {
	pid, _ := share(t)
	conn, err := engine.ConnectWorker(t.Context(), "", slog.New(slog.DiscardHandler))
	check.NoError(t, err)
	defer conn.Close()
	w := worker.New(conn.Client, conn.TaskQueue, worker.Options{MaxHeartbeatThrottleInterval: time.Second})
	w.RegisterActivityWithOptions(func(ctx context.Context) (string, error) {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
		for !frozen(pid) {
			time.Sleep(time.Millisecond)
		}
		began := time.Now()
		time.AfterFunc(2*time.Second, func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
		activity.RecordHeartbeat(ctx)
		return fmt.Sprint("stalled: ", time.Since(began) > 1500*time.Millisecond, ", cancelled: ", ctx.Err() != nil), nil
	}, activity.RegisterOptions{Name: "Stall"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) (text string, err error) {
		ctx = workflow.WithHeartbeatTimeout(workflow.WithStartToCloseTimeout(ctx, time.Minute), time.Minute)
		err = workflow.ExecuteActivity(ctx, "Stall").Get(ctx, &text)
		return text, err
	}, workflow.RegisterOptions{Name: "Stalled"})
	check.NoError(t, w.Start())
	defer w.Stop()
	if got := result(t, begin(t, conn, "stalled", "Stalled")); got != "stalled: true, cancelled: false" {
		t.Error(got)
	}
}
