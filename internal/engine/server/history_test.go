package server_test

import (
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/test/check"
)

func TestAHistoryIsReadAfterAPauseAndNamesTheBuild(t *testing.T) {
	conn := connect(t, newHome(t))
	check.NoError(t, conn.SaveEnv("run", session.Env{}))
	result(t, begin(t, conn, "run", "Do", "Describe"))
	build, err := control.ThisBuild()
	check.NoError(t, err)

	var pauses, tasks int
	ctx := engine.WithPagePause(t.Context(), func() { pauses++ })
	for events := conn.Client.GetWorkflowHistory(ctx, "run", "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		check.NoError(t, err)
		if task := event.GetWorkflowTaskCompletedEventAttributes(); task != nil {
			if tasks++; !strings.Contains(task.String(), build.ID) {
				t.Errorf("the worker has hashed its program, and not used the build ID %s: %s", build.ID, task)
			}
		}
	}
	check.Equal(t, "workflow tasks", tasks, 2)
	check.Equal(t, "pauses", pauses, 1)
}
