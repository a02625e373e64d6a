package ops

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// provisionedStack is a stack whose machines have everything that its file asks for.
type provisionedStack struct {
	Existing
	source   stack.Options
	machines []*evidence
}

func provisioned(t *testing.T, groups string) provisionedStack {
	t.Helper()
	dir := t.TempDir()
	check.NoError(t, os.Mkdir(filepath.Join(dir, "build"), 0o755))
	file := filepath.Join(dir, "stack.yaml")
	check.NoError(t, os.WriteFile(file, []byte("name: s\ndefaults: {image: debian-12}\ngroups:\n"+groups), 0o644))
	s := provisionedStack{source: stack.Options{Files: []string{file}}}
	s.Stack = &live.Stack{Record: &record.Record{Created: time.Now()}, Secret: record.NewSecret()}
	desired := check.Must(desiredState(check.Must(stack.Load(s.source))(t), seal.NewKey()))(t)
	for _, m := range desired.Stack.Machines {
		profile, digests := desired.Stack.ProfileOf(m), map[seal.Ref]string{}
		for _, ref := range profile.FirstBoot.Streamed() {
			digests[ref] = "the folder's digest"
		}
		wanted := plan.Want(plan.Sources{Secret: s.Secret, Texts: desired.Texts, Digests: digests}, profile)
		applied := wanted.Finish(record.Applied{})
		for _, item := range wanted.Items {
			item.AddTo(&applied)
		}
		s.machines = append(s.machines, &evidence{
			Machine: &record.Machine{ID: m.ID(), Inputs: wanted.Inputs, BareSeed: true}, progress: &record.Progress{Applied: &applied},
		})
	}
	return s
}

// known returns the secrets that a report finds with the stack file.
func (s provisionedStack) known(t *testing.T) *knownSecrets {
	k := &knownSecrets{}
	k.addFile(s.source)
	k.addDeferred(t.Context(), s.Existing, s.machines)
	return k
}

func (s provisionedStack) verify(k *knownSecrets, machine int) error {
	e := s.machines[machine]
	return k.checkAgainst(s.Existing, s.machines).verify(e.Machine, e.Inputs, *e.progress)
}

func TestAnOutputOfADeadMachineMustBeFoundElsewhere(t *testing.T) {
	s := provisioned(t, `
  server: {outputs: {token: {file: /token}}}
  agent: {env: {JOIN: {output: server.token}}}
  other: {}`)
	s.machines[0].progress.Outputs = map[string]string{"token": s.Secret.OutputFingerprint("the-servers-value\n")}
	k := s.known(t)
	check.Permanent(t, s.verify(k, 0), "cannot mask the output server.token")
	check.Permanent(t, s.verify(k, 1), "cannot mask the output server.token")
	check.NoError(t, s.verify(k, 2))

	s.machines[1].env = "JOIN=the-servers-value\nDROVER_STACK=s\n"
	k = s.known(t)
	check.NoError(t, s.verify(k, 0))
	check.NoError(t, s.verify(k, 1))
	check.Equal(t, "a log", k.scrubber().Scrub("joined with the-servers-value"), "joined with "+seal.Mask)
}

func TestAFileBesideAFolderMustStillMatch(t *testing.T) {
	t.Setenv("CONTENT", "the first value")
	s := provisioned(t, "  box: {files: {/opt/app: {file: build/}, /etc/key: {content: {env: CONTENT}}}}")
	check.NoError(t, s.verify(s.known(t), 0))
	t.Setenv("CONTENT", "another value")
	check.Permanent(t, s.verify(s.known(t), 0), "cannot mask its files")
}

func TestAnUnfinishedChangeNeedsItsNewValue(t *testing.T) {
	t.Setenv("PASSWORD", "the first value")
	s := provisioned(t, "  box: {password: {env: PASSWORD}}")
	mine := s.known(t)
	mine.versions[0].run = &PastRun{Command: "up", Ended: time.Now()}

	t.Setenv("PASSWORD", "a colleague's value")
	theirs := s.known(t).versions[0]
	applied := s.machines[0].progress.Applied
	*applied = plan.Want(plan.Sources{Secret: s.Secret, Texts: theirs.texts}, &theirs.Profiles[0]).Begin(*applied)
	check.Permanent(t, s.verify(mine, 0), "cannot mask its password")
	mine.versions = append(mine.versions, theirs)
	check.NoError(t, s.verify(mine, 0))
}

func TestOnlyAMachineWithNoSecretsHasALogThatNeedsNoMasking(t *testing.T) {
	s := provisioned(t, "  plain: {packages: [jq]}\n  secret: {env: {DB: {generate: db}}}")
	for i, want := range []bool{false, true} {
		check.Equal(t, s.machines[i].Group, mayHaveSecrets(s.machines[i].Machine, *s.machines[i].progress), want)
	}
}
