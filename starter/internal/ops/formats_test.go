package ops

import (
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/formats"
)

// A stack's history, timers and private folder are found by its workflow ID.
func TestWorkflowIDsStayTheSame(t *testing.T) {
	ids := map[string][]string{}
	for _, uri := range []string{"qemu:///system", "qemu+ssh://ops@kvm1.invalid:2222/system", "qemu+tls://kvm1.invalid/system"} {
		s := &spec.Stack{Name: "shop", Target: spec.Target{URI: uri}}
		ids[uri] = []string{workflowID(s, false, ""), workflowID(s, true, "a-queue")}
	}
	formats.Unchanged(t, "v2/workflow-ids.json", ids)
}
