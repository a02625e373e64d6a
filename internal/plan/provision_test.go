package plan_test

import (
	"context"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// inPlace has the defaults of a stack file.
func inPlace(s *settings) { s.Wait, s.OnChange = stack.WaitProvisioned, stack.Provision }

func commands(texts ...string) pt.Edit {
	return func(s *settings) {
		s.Run = nil
		for _, text := range texts {
			s.Run = append(s.Run, stack.Command{Text: text, Origin: "f:1"})
		}
	}
}

func markMachine(runner pt.Runner, job pt.Job, edit func(*record.Progress)) {
	m := job.Machine(0)
	progress := runner.State(m).Progress
	edit(&progress)
	runner.Must(runner.Mark(context.Background(), m.Machine, progress))
}

func TestThePlanNamesWhatProvisioningChanges(t *testing.T) {
	for want, edit := range map[string]pt.Edit{
		"":                                         func(*settings) {},
		"provision (live): env":                    func(s *settings) { s.Env = nil },
		"provision (live): files: /etc/new":        func(s *settings) { s.Files["/etc/new"] = stack.File{} },
		"provision (live): packages: vim, -jq":     func(s *settings) { s.Packages = []string{"vim", "jq", "-jq"} },
		"provision (live): authorized_keys":        func(s *settings) { s.AuthorizedKeys = []string{} },
		"provision (live): password":               func(s *settings) { s.Password = stack.Secret{} },
		"provision (live): roles.chrony":           func(s *settings) { s.Roles.Chrony = &stack.Chrony{} },
		"provision (run): run[0] (f:1)":            commands("new", "true"),
		"provision (run): run[1] (f:1)":            commands("true", "true"),
		"provision (live): run: no command to run": commands(),
		"provision (live): files: what you removed stays in the guest": func(s *settings) { s.Files = nil },
	} {
		runner, _ := newRunner(t)
		old := runner.Up(box(everything, inPlace))
		job := runner.Up(box(everything, inPlace, edit))
		check.Equal(t, "the plan", summary(job), want)
		check.Equal(t, want+": stale machines", job.Stale, []plan.Stale{})
		check.Equal(t, want+": the machine", job.Machine(0).UUID, old.Machine(0).UUID)
		check.Equal(t, want+": the next plan", runner.Plan(box(everything, inPlace, edit)).Matches(), true)
	}
}

func TestCommandsInServiceNeedConsentAndTakeTurns(t *testing.T) {
	runner, _ := newRunner(t)
	source := func(edit pt.Edit) *stack.Stack {
		return pt.Stack("s", pt.Many("web", 2, inPlace, edit), pt.One("lb", inPlace, balancer("web")))
	}
	runner.Up(source(commands("one")))
	job := runner.Plan(source(commands("one", "two")))
	check.Equal(t, "changes that need consent", len(job.Unconsented(nil)), 2)
	check.Equal(t, "they have it", job.Allowed(job.Consents()), true)
	task := job.Tasks[0]
	check.Equal(t, "rolling, provisioned and built", []bool{task.Rolling, task.Provision, task.Build}, []bool{true, true, false})
	check.Equal(t, "its balancers", task.Balancers, []string{"s-lb"})
}

func TestWhenACommandCountsAsNew(t *testing.T) {
	runner, _ := newRunner(t)
	for _, c := range []struct {
		list []string
		new  bool
	}{
		{[]string{"a", "b"}, false},
		{[]string{"b", "a"}, false},
		{[]string{"b"}, false},
		{[]string{"a", "b"}, false}, // It was only commented out.
		{[]string{"c", "b"}, true},
		{[]string{"a", "b"}, true}, // It was changed, and is changed back.
	} {
		check.Equal(t, "a new command in "+c.list[0], len(runner.Up(box(inPlace, commands(c.list...))).Unconsented(nil)) > 0, c.new)
	}
}

func TestAMachineThatWasNeverReadyGoesOnWithoutConsent(t *testing.T) {
	for onChange, want := range map[stack.OnChange]string{
		stack.Provision: "finish (live): it is not ready\nprovision (live): run[1] (f:1)",
		stack.Keep:      "finish (live): it is not ready\nprovision (live): run[1] (f:1)",
		stack.Replace:   "replace (data): run changed",
	} {
		runner, _ := newRunner(t)
		policy := func(s *settings) { s.OnChange = onChange }
		markMachine(runner, runner.Up(box(inPlace, policy, commands("one", "typo"))), func(p *record.Progress) {
			p.Ready, p.Finished, p.Applied.Ran = false, false, p.Applied.Ran[:1]
		})
		check.Equal(t, string(onChange), summary(runner.Plan(box(inPlace, policy, commands("one", "mended")))), want)
	}
}

func TestAnInterruptedChangeIsUndoneWhenTheFileIsChangedBack(t *testing.T) {
	runner, _ := newRunner(t)
	motd := func(text string) pt.Edit {
		return func(s *settings) { s.Files = map[string]stack.File{"/etc/motd": {Content: stack.NewSecret(text)}} }
	}
	runner.Up(box(inPlace, motd("old")))
	job := runner.Plan(box(inPlace, motd("new")))
	markMachine(runner, job, func(p *record.Progress) {
		p.Applied = new(plan.Want(plan.Sources{Secret: job.Actual.Secret, Texts: job.Desired.Texts}, job.Machine(0).Profile).Begin(*p.Applied))
	})
	check.Equal(t, "the plan", summary(runner.Plan(box(inPlace, motd("old")))), "provision (live): files: /etc/motd")
}

// A machine of the first release had everything in its seed too, and its record has the same fingerprints.
func TestAMachineWhoseSeedHadEverythingRepeatsNothing(t *testing.T) {
	runner, _ := newRunner(t)
	check.Equal(t, "its seed is bare", runner.Up(box(everything, commands("a", "b"))).Machine(0).BareSeed, false)
	check.Equal(t, "unchanged", summary(runner.Plan(box(everything, inPlace, commands("a", "b")))), "")
	check.Equal(t, "with one more", summary(runner.Plan(box(everything, inPlace, commands("a", "b", "c")))), "provision (run): run[2] (f:1)")
	runner.Up(box(everything, inPlace, commands("a", "b")))
	check.Equal(t, "after an up", summary(runner.Plan(box(everything, inPlace, commands("c", "b")))), "provision (run): run[0] (f:1)")
}

func TestWhatIsStaleMakesThePlanDifferUnlessTheFileKeepsIt(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box(inPlace, commands("a")))
	for _, c := range []struct {
		edit    pt.Edit
		want    plan.Stale
		matches bool
	}{
		{func(s *settings) { s.User = "ops" }, plan.Stale{Keys: []string{"user"}}, false},
		{func(s *settings) { s.Wait, s.Run = stack.WaitStarted, nil }, plan.Stale{Keys: []string{"run"}, NeedsLogin: true}, false},
		{func(s *settings) { s.OnChange, s.Run = stack.Keep, nil }, plan.Stale{Keys: []string{"run"}, Accepted: true}, true},
		// The guest does not get this role, so it gets no configuration for it.
		{func(s *settings) { s.OnChange = stack.Keep; balancer()(s) }, plan.Stale{Keys: []string{"roles.haproxy"}, Accepted: true}, true},
	} {
		job := runner.Plan(box(inPlace, commands("a"), c.edit))
		c.want.Machine = "s-box"
		runner.WantChanges(job)
		check.Equal(t, "stale machines", job.Stale, []plan.Stale{c.want})
		check.Equal(t, "the stack matches its file", job.Matches(), c.matches)
		check.Equal(t, "it is provisioned or gets a push", job.Tasks[0].Provision || job.Tasks[0].Push, false)
	}
}

func TestStartAppliesNothing(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box(inPlace, commands("a")))
	job := runner.Plan(box(inPlace, commands("a", "b"), balancer()))
	job.Desired.OnlyStart = true
	started := check.Must(plan.Up(job.Desired, job.Actual))(t)
	check.Equal(t, "it is provisioned or gets a push", started.Tasks[0].Provision || started.Tasks[0].Push, false)
	check.Equal(t, "changes", started.Changes, []plan.Change{})
	check.Equal(t, "warnings", started.Warnings, []string{"s-box is started without its pending changes; `drover up` applies them"})
}

func TestMachinesThatHaveFailedAStepStillTakeTurnsForCommands(t *testing.T) {
	runner, _ := newRunner(t)
	markMachine(runner, runner.Up(box(inPlace, commands("a"))), func(p *record.Progress) { p.Ready = false })
	job := runner.Plan(box(inPlace, commands("a", "b")))
	check.Equal(t, "it queues, and needs consent", job.Tasks[0].Queues && len(job.Unconsented(nil)) == 1, true)
}

func TestAnEmptyListOfKeysTakesTheUsersOwnFromAMachineOfTheFirstRelease(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box())
	check.Equal(t, "the plan", summary(runner.Plan(box(inPlace, func(s *settings) { s.AuthorizedKeys = []string{} }))), "provision (live): authorized_keys")
}

func TestANewOutputIsInThePlan(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(box(inPlace))
	job := runner.Plan(box(inPlace, func(s *settings) { s.Outputs = map[string]stack.Output{"id": {File: "/etc/machine-id"}} }))
	check.Equal(t, "the plan", summary(job), "update (live): its outputs are defined differently, and are read again")
}
