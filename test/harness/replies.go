package harness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"go.temporal.io/sdk/activity"
)

// Each activity must be safe to repeat after its reply was lost. These lists say which test shows that.
// TestEveryActivityIsListedForALostReply fails for an activity that is in none of them.
var (
	// LostOnLibvirt lists the activities of TestSlowEveryReplyIsLost, which has a real guest.
	LostOnLibvirt = []string{
		"Lock", "RenewLock", "Unlock", "RenewTTL", "ExtendTTL", "WriteInventory",
		"PlanUp", "FetchImage", "Claim", "UploadImage", "EnsureNetwork", "RecordDisks",
		"EnsureVolumes", "EnsureSeed", "EnsureDomain", "WaitForAddress", "WaitForSSH", "WaitForFirstBoot",
		"BeginProvisioning", "SendFiles", "Provision", "Reboot", "Push", "Probe", "ReadOutputs", "MarkReady", "MarkUnready",
		"Balance", "Drain", "Retire", "EndRoll",
		"Plug", "RemoveNIC", "ConfigureDevices", "WireNICs", "Rename", "RenameGuest",
		"PlanStop", "ShutDown", "PowerOff", "MarkStopped", "FindStopped", "PlanStart", "PlanRestart", "PowerOn",
		"PlanSave", "OpenSnapshot", "Pause", "TakeSnapshot", "Resume", "CloseSnapshot",
		"PlanRestore", "BeginRestore", "Revert", "SetClock", "EndRestore", "PlanDiscard", "DropSnapshot", "ForgetSnapshot",
		"SetHealing", "MarkApplied", "CheckHealth", "PlanRepair", "EndRepair",
		"PlanDown", "Remove", "Forget",
	}

	// LostInABake and LostOnSeveralHosts list the activities whose replies package activities loses in memory.
	LostInABake        = []string{"FindLayer", "CleanBuilder", "SaveLayer", "ReadBakeLog", "RemoveBuilder"}
	LostOnSeveralHosts = []string{"PlanMove", "ClaimMoves", "CopyImages", "Move", "RemoveOldCopy", "Tidy", "ClearLeftovers", "RemoveGateway"}

	// NeverLost lists the activities that no test of this kind can run.
	NeverLost = []string{
		// It first replies after 12 hours. Until then, it repeats the work of RenewLock.
		"KeepLock",
		// It runs only on OpenStack, where TestSlowOpenStack loses the answers to its requests.
		"EnsureSecurityGroup",
		// They log in to gateways. Every `up` repeats them on gateways that already work, as in TestSlowATunnelFollowsTheStack.
		"JoinTunnel", "CheckTunnels",
	}
)

// LostReplies makes each activity run twice, and records which ones have.
type LostReplies struct{ names sync.Map }

// Around is for Harness.Around. If an activity's first attempt succeeds, the workflow gets an error instead of the reply.
func (l *LostReplies) Around(ctx context.Context, attempt func() error) error {
	info := activity.GetInfo(ctx)
	if err := attempt(); err != nil || info.Attempt > 1 {
		return err
	}
	l.names.Store(info.ActivityType.Name, true)
	return errors.New("the reply was lost")
}

// Want fails the test unless each of the named activities has lost a reply.
func (l *LostReplies) Want(t *testing.T, names []string) {
	t.Helper()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, lost := l.names.Load(name)
		return lost
	})
	if len(missing) > 0 {
		t.Errorf("these activities lost no reply: %v", missing)
	}
}
