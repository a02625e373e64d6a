package formats_test

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
	"github.com/drover-vm/drover/workflows"
)

var secret = record.Secret{1, 2, 3}

// Guests have these keys and passwords. internal/record pins the login key and Fingerprint.
func TestTheKeysOfAStackStayTheSame(t *testing.T) {
	m := &record.Machine{UUID: "00000000-0000-0000-0000-000000000001", BootHostKey: true}
	formats.Unchanged(t, "v2/keys.json", map[string]string{
		"key check":             secret.Check(),
		"host key":              secret.HostKey(m).Public(),
		"host key of the seed":  secret.SeedHostKey(m).Public(),
		"WireGuard public key":  hex.EncodeToString(secret.TunnelKey("kvm1").PublicKey().Bytes()),
		"generated value":       secret.Generate("token"),
		"an output fingerprint": secret.OutputFingerprint("a value"),
	})
}

func TestTheChecksOfVersion2Open(t *testing.T) {
	want := &record.Settings{
		Machines: []record.MachineSettings{{
			Group: "web", Wait: stack.WaitSSH, Timeout: 5 * time.Minute, Settle: 2 * time.Second, Vars: `{"tier":"front"}`,
			Probes: []record.Probe{{Name: "home", Port: 443, Path: "/", TLS: true, Status: statuses}, {Name: "up", Command: "true"}},
		}},
		Inventory: record.InventorySettings{Format: stack.YAML, Groups: map[string][]string{"all": {"shop-web-0"}}},
	}
	check.Equal(t, "the settings", check.Must(formats.Decode[record.Checks](t, "v2/checks.json").Open(secret))(t), want)
}

// A healer outlives an upgrade. Its values all differ here, so two fields cannot change places.
func TestWhatAHealerRemembersKeepsItsMeaning(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2026, 1, 2, 3, minute, 0, 0, time.UTC) }
	formats.Unchanged(t, "v2/heal-state.json", heal.State{
		Checked: at(9), Paused: "a command has the lock", Refusals: 4, Unknown: 5,
		Machines: []heal.Machine{{
			Name: "shop-db", Condition: heal.Failing, Cause: "probe up", Since: at(1), Due: at(12), Next: heal.Replace, Held: "one at a time",
			Tries: 3, Disruptions: 2, FailedBoots: 1, Restarted: true,
		}},
		Last: heal.Try{Action: heal.Restart, Machines: "shop-db", Reason: "it failed", Ended: at(7), Failure: "it still fails"},
	})
}

// The fixtures of fields hold arbitrary text. These are the words that such fields, and --json, really hold. Add a new word at the end of its list.
func TestStoredWordsKeepTheirMeaning(t *testing.T) {
	formats.Unchanged(t, "v2/words.json", map[string][]any{
		"action": {
			plan.Create, plan.Start, plan.Finish, plan.Update, plan.Provision, plan.Restart, plan.Replace,
			plan.Remove, plan.Rename, plan.Move, plan.Stop, plan.Restore, plan.Abandon,
		},
		"cost": {plan.Live, plan.RunsCommands, plan.NeedsRestart, plan.LosesData},
		"kind": {
			plan.Machine, plan.Interface, plan.Leftover, plan.HostKind, plan.Network, plan.Image,
			plan.Layer, plan.Builder, plan.Pool, plan.Snapshot, plan.SecurityGroup, plan.WholeStack,
		},
		"power":     {provider.Absent, provider.Stopped, provider.Running, provider.Paused, provider.Crashed, provider.Unknown},
		"level":     {provider.OK, provider.Warning, provider.Problem},
		"placement": {spec.Spread, spec.Pack, spec.Pinned},
		"condition": {heal.Healthy, heal.Off, heal.Failing, heal.Unknown, heal.LeftAlone},
		"repair":    {heal.Start, heal.Restart, heal.Replace, heal.Rejoin},
		"error":     {activities.Transient, activities.Permanent, activities.NeedsConsent, activities.LockLost, activities.StartOver},
		"class":     {seal.Secret, seal.Content, seal.Code, seal.Local},
		"step": {
			templates.HostKeyStep, templates.EnvStep, templates.FilesStep, templates.KeysStep, templates.PasswordStep,
			templates.BeforePackagesStep, templates.PackagesStep, templates.AfterPackagesStep, templates.MountsStep,
			templates.UserScriptsStep, templates.RunStep, templates.OwnersStep, templates.AfterRunStep, templates.FinishStep,
		},
		"network of a builder": {spec.NetworkOfPort, spec.NetworkOfAddress, spec.OnlyExternalNetwork},
	})
}

// A later Drover finds what this one has left by these names.
func TestStoredNamesStayTheSame(t *testing.T) {
	const id = "shop@kvm1"
	formats.Unchanged(t, "v2/names.json", map[string][]string{
		"workflow IDs":       {workflows.MachineID(id, "shop-db"), workflows.ExpiryID(id), activities.HealerID(id), workflows.RepairID(id)},
		"timers":             {workflows.ExpiryName, workflows.HealName},
		"memo and query":     {workflows.MemoKey, workflows.HealthQuery},
		"locks":              {record.HostLock, record.HealOperation, locks.PermitName("shop")},
		"gateways":           {record.GatewayGroup},
		"a pool of a host":   {record.PoolOn("kvm1", "default")},
		"snapshot tags":      {record.Snapshot{Name: "a"}.Tag(), record.Snapshot{Name: "a", Alternate: true}.Tag()},
		"a shared folder":    {spec.ShareTag("/src")},
		"a builder":          {plan.BuilderName("ops", "steps")},
		"a layer":            {plan.LayerName("sha256:00", "steps", "nonce")},
		"a changing key":     {plan.LatestFingerprint("changing:00")},
		"a deferred secret":  {string(spec.DeferredRef(stack.Deferred{Kind: stack.FromOutput, Name: "db.token", Rule: "text"}))},
		"a run in a guest":   {activities.Run{Workflow: id, ID: "1"}.Token()},
		"a command's job":    {templates.CommandJobID("00")},
		"marks in a guest":   {templates.DonePath, templates.FailedPath, templates.BeforeUserScripts.OpenPath(), templates.BeforeEnd.OpenPath()},
		"gates in a guest":   {templates.BeforeUserScripts.WaitingPath(), templates.BeforeEnd.WaitingPath()},
		"folders of a guest": {templates.StateFolder, templates.OutputPath("token"), templates.SeededCommandsFolder, templates.StagingFolder},
	})
}
