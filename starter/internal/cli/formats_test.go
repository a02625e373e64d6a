package cli

import (
	"testing"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/inventory"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/starter/internal/ops"
	"github.com/drover-vm/drover/test/formats"
)

// Each fixture is named after a command, and has every field that the command can print. The values are arbitrary.
// start, restart, replace, move and drain print what up does. stop and the commands that change a snapshot print what down does.
func TestJSONOutputKeepsEveryField(t *testing.T) {
	formats.EveryFieldIsRead(t, "json-fields", map[string]formats.Example{
		"cp":            formats.Full[guest.Copied](),
		"doctor":        formats.Full[[]provider.Finding](),
		"down":          formats.Full[ops.Outcome](),
		"engine-status": formats.Full[engine.Info](),
		"exec":          formats.Full[execReport](),
		"failure":       formats.Full[failedCommand](),
		"forward":       formats.Full[[]ops.Forwarded](),
		"history":       formats.Full[[]ops.PastRun](),
		"images":        formats.Full[[]ops.ListedImage](),
		"images-export": formats.Full[ops.Exported](),
		"images-prune":  formats.Full[ops.Pruned](),
		"list":          formats.Full[[]ops.ListedStack](),
		"plan":          formats.Full[plan.Plan](),
		"render":        formats.Full[[]ops.File](),
		"report":        formats.Full[reportSummary](),
		"snapshot-list": formats.Full[[]ops.Snapshot](),
		"ssh-config":    formats.Full[[]inventory.SSHHost](),
		"status":        formats.Full[ops.StackStatus](),
		"status-check":  formats.Full[checkedStatus](),
		"up":            formats.Full[ops.UpResult](),
		"up-detach":     formats.Full[detachedRun](),
		"validate":      formats.Full[validation](),
		"version":       formats.Full[version](),
	})
}
