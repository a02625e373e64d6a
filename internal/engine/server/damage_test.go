package server_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/test/check"
)

func engineID(t *testing.T, conn *engine.Connection) string {
	t.Helper()
	namespace, err := conn.Client.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: conn.Namespace})
	check.NoError(t, err)
	return namespace.GetNamespaceInfo().GetId()
}

func hasWorkflow(t *testing.T, conn *engine.Connection, id string) bool {
	t.Helper()
	_, err := conn.Client.DescribeWorkflowExecution(t.Context(), id, "")
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return false
	}
	check.NoError(t, err)
	return true
}

func corrupt(path string, offset int64, length int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(bytes.Repeat([]byte{0xa5}, length), offset)
	return errors.Join(err, file.Close())
}

func openDatabase(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_pragma=busy_timeout(5000)")
	check.NoError(t, err)
	return db
}

// stop and crash return once the process has closed the database.
func stop(t *testing.T, home engine.Home) {
	t.Helper()
	pid := status(t, home).PID
	check.NoError(t, engine.Stop(t.Context(), home))
	eventually(t, "the engine's end", func() bool { return gone(pid) })
}

func crash(t *testing.T, home engine.Home) {
	t.Helper()
	pid := status(t, home).PID
	kill(t, home)
	eventually(t, "the engine's end", func() bool { return gone(pid) })
}

// wantSetAside checks that the engine has a new database with the old ID, and that it reports the old database's path exactly
// once.
func wantSetAside(t *testing.T, conn *engine.Connection, id string) {
	t.Helper()
	eventually(t, "a new database", func() bool { return !hasWorkflow(t, conn, "wait") })
	notices := conn.Notices()
	if len(notices) != 1 || len(conn.Notices()) > 0 {
		t.Fatalf("the notices are %q", notices)
	}
	_, kept, _ := strings.Cut(notices[0], "The old file is now ")
	_, err := os.Stat(kept)
	check.NoError(t, err)
	if got := engineID(t, conn); got != id {
		t.Errorf("the engine's ID changed from %s to %s", id, got)
	}
	check.NoError(t, conn.Home.CheckDatabase(t.Context()))
}

func TestADamagedDatabaseIsSetAside(t *testing.T) {
	const pageSize = 4096
	home := newHome(t)
	path := control.In(string(home)).Database()
	for _, c := range []struct {
		name string
		// A crash leaves the write-ahead log behind.
		crashed bool
		damage  func() error
	}{
		{"truncated", false, func() error { return os.Truncate(path, 300<<10) }},
		{"empty", false, func() error { return os.Truncate(path, 0) }},
		{"a garbage header", false, func() error { return corrupt(path, 0, 100) }},
		{"a bad page in a table that is never read", false, func() error {
			db := openDatabase(t, path)
			var page int64
			err := errors.Join(db.QueryRow("SELECT rootpage FROM sqlite_schema WHERE name = 'replication_tasks_dlq'").Scan(&page), db.Close())
			return errors.Join(err, corrupt(path, (page-1)*pageSize, pageSize))
		}},
		{"a log with a garbage header", true, func() error { return corrupt(path+"-wal", 0, 32) }},
		{"a log with a bad page", true, func() error { return corrupt(path+"-wal", 200, 8) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			conn := connect(t, home)
			begin(t, conn, "wait", "Wait")
			id := engineID(t, conn)
			if conn.Close(); c.crashed {
				crash(t, home)
			} else {
				stop(t, home)
			}
			check.NoError(t, c.damage())
			if err := home.CheckDatabase(t.Context()); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("the check gave %v", err)
			}
			wantSetAside(t, connect(t, home), id)
		})
	}
}

// SQLite's own check cannot see this damage, so the engine finds it only when it reads the run.
func TestDamageFoundWhileACommandIsConnectedIsSetAside(t *testing.T) {
	home := newHome(t)
	conn := connect(t, home)
	begin(t, conn, "wait", "Wait")
	id := engineID(t, conn)
	conn.Close()
	stop(t, home)
	db := openDatabase(t, control.In(string(home)).Database())
	_, err := db.Exec("UPDATE executions SET data = x'a5a5a5a5'")
	check.NoError(t, errors.Join(err, db.Close()))
	wantSetAside(t, connect(t, home), id)
}

func TestAHealthyDatabaseIsKept(t *testing.T) {
	home := newHome(t)
	log := control.In(string(home)).Database() + "-wal"
	for i, end := range []func(){
		func() { crash(t, home) },
		func() { // a power cut in the middle of a write
			crash(t, home)
			info, err := os.Stat(log)
			check.NoError(t, err)
			check.NoError(t, corrupt(log, info.Size()-100, 100))
		},
		func() { // a stopped engine needs no log
			stop(t, home)
			check.NoError(t, os.Remove(log))
		},
	} {
		id := fmt.Sprint("parent-", i)
		conn := connect(t, home)
		begin(t, conn, id, "Parent", 3)
		awaitOpen(t, home, 4)
		check.NoError(t, conn.Terminate(t.Context(), id, "", "test"))
		awaitOpen(t, home, 0)
		check.NoError(t, home.CheckDatabase(t.Context()))
		conn.Close()
		end()
		check.NoError(t, home.CheckDatabase(t.Context()))
		conn = connect(t, home)
		if notices := conn.Notices(); !hasWorkflow(t, conn, id) || len(notices) > 0 {
			t.Fatalf("case %d: the run is lost; the notices are %q", i, notices)
		}
		conn.Close()
	}
}
