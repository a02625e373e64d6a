package activities_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/workflows"
)

// randomFiles returns two stack files. The second is like the first, with some settings chosen again at random.
func randomFiles(random *rand.Rand) (files [2]string) {
	both := func(choices ...string) [2]string {
		picked := [2]string{choices[random.IntN(len(choices))]}
		if picked[1] = picked[0]; random.IntN(4) == 0 {
			picked[1] = choices[random.IntN(len(choices))]
		}
		return picked
	}
	write := func(lines [2]string) { files[0], files[1] = files[0]+lines[0], files[1]+lines[1] }
	write(both("name: shop\nlibvirt: {uri: 'qemu:///system'}\nnetwork: {cidr: 10.1.0.0/24}\nnetworks: {back: {cidr: 10.2.0.0/24}}\n"))
	write(both("defaults: {image: disk.raw, guest: none}\ngroups:\n"))
	for i, group := range []string{"db", "web", "cache"} {
		write(both("  " + group + ":\n    wait: started\n"))
		for _, choices := range [][]string{
			{"count: 0", "count: 2", "count: 3", "machines: {" + group + "-x: {}}"},
			{"image: other.raw"}, {"cpus: 2"}, {"memory: 2GiB"}, {"disk: 12GiB"}, {"autostart: true"}, {"vnc: 127.0.0.2"}, {"nics: [back]"},
			{"disks: {data: 1GiB}", "disks: {data: 2GiB}", "disks: {data: 2GiB, logs: 1GiB}", "disks: {logs: {size: 1GiB, bus: scsi}}"},
			{"on_change: replace"}, {fmt.Sprint("address_offset: ", 100+10*i)}, {"after: [" + []string{"", "db", "web"}[i] + "]"},
		} {
			lines := []string{""}
			for _, choice := range choices {
				lines = append(lines, "    "+choice+"\n")
			}
			write(both(lines...))
		}
	}
	return files
}

func (s fixture) plan(want *spec.Stack) (*plan.Plan, error) {
	actual, err := live.Observe(s.t.Context(), s.host, s.host, want)
	if err != nil {
		return nil, err
	}
	return plan.Up(plan.Desired{Stack: want, Texts: s.Texts(want), Options: s.Options}, actual)
}

// apply runs a workflow with consent to every change in its plan.
func (s fixture) apply(workflow string, want *spec.Stack) (*plan.Plan, error) {
	p, err := s.plan(want)
	if err == nil {
		_, err = s.Run(workflow, want, p.Consents()...)
	}
	return p, err
}

func TestAnyStackFileConvergesFromAnyOther(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(60) {
		files := randomFiles(rand.New(rand.NewPCG(6, seed)))
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { newFixture(t).converge(files, seen) }) {
			t.Fatalf("from\n%s\nto\n%s", files[0], files[1])
		}
	}
	t.Log(seen)
	for _, kind := range []string{"create", "remove", "restart", "replace", "update", "rolling", "keeps", "refused"} {
		if seen[kind] == 0 {
			t.Errorf("no pair has a change of the kind %q", kind)
		}
	}
}

func (s fixture) converge(files [2]string, seen map[string]int) {
	t := s.t
	if err := os.Link(filepath.Join(s.Dir, "disk.raw"), filepath.Join(s.Dir, "other.raw")); err != nil {
		t.Fatal(err)
	}
	if _, err := s.apply(workflows.UpName, s.Compile(files[0])); err != nil {
		t.Fatal(err)
	}
	old, generations, want := s.record(), s.host.Generations(), s.Compile(files[1])
	p, err := s.plan(want)
	if err != nil {
		if seen["refused"]++; !fault.IsPermanent(err) || !strings.Contains(err.Error(), "cannot shrink") {
			t.Fatal(err)
		}
		return
	}

	// If one consent is missing, nothing changes.
	consent := p.Consents()
	if len(consent) > 0 {
		if _, err := s.Run(workflows.UpName, want, consent[1:]...); !workflows.IsType(err, activities.NeedsConsent) || !maps.Equal(s.host.Generations(), generations) {
			t.Fatalf("without consent: %v", err)
		}
	}
	if _, err := s.Run(workflows.UpName, want, consent...); err != nil {
		t.Fatal(err)
	}

	// Only what the plan names is lost or restarted.
	changes := map[string]plan.Change{}
	for _, c := range p.Changes {
		changes[c.ID] = c
		seen[string(c.Action)]++
		if seen["keeps"] += len(c.Keeps); c.Rolling {
			seen["rolling"]++
		}
	}
	now := s.host.Generations()
	for _, m := range old.Machines {
		c := changes[m.UUID]
		if domain := "domain " + m.Domain; c.Cost != plan.LosesData && c.Cost != plan.NeedsRestart && now[domain] != generations[domain] {
			t.Errorf("%s was restarted, and its change is %+v", m.Hostname, c)
		}
		removed := m.WithoutDisks(c.Keeps).Volumes()
		for _, v := range m.Volumes() {
			if lost := now["volume "+v.Name] != generations["volume "+v.Name]; lost != (c.Cost == plan.LosesData && slices.Contains(removed, v)) {
				t.Errorf("%s is lost: %t, and its change is %+v", v.Name, lost, c)
			}
		}
	}

	next, err := s.plan(want)
	if err != nil || len(next.Changes) > 0 {
		t.Fatalf("the next plan is %+v, %v", next, err)
	}
	survey, _ := s.host.Survey(t.Context(), provider.Query{Record: s.record()})
	for i, m := range s.record().Machines {
		if is, size := survey.Machines[m.UUID], want.ProfileOf(want.Machines[i]).Size; !is.Progress.Ready || is.CPUs != size.CPUs || is.Memory != size.Memory {
			t.Errorf("%s is %+v", m.Hostname, is)
		}
	}
	s.must(workflows.DownName)
	s.wantObjects(nil)
}
