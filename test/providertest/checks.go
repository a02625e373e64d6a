package providertest

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

// Observe surveys the pool, the record's machines and the borrowed volumes.
func (s Runner) Observe(rec *record.Record, borrowed ...record.Volume) *provider.Survey {
	s.T.Helper()
	survey, err := s.Survey(context.Background(), provider.Query{Record: rec, Pool: Pool, Borrowed: borrowed})
	s.Must(err)
	return survey
}

// State inspects a machine.
func (s Runner) State(m provider.Machine) provider.State {
	s.T.Helper()
	state, err := s.Inspect(context.Background(), m.Machine)
	s.Must(err)
	return state
}

// WantObjects fails the test unless the hypervisor has exactly these objects, each given as "KIND NAME".
func (s Runner) WantObjects(want ...string) {
	s.T.Helper()
	var got []string
	survey := s.Observe(nil)
	for name := range survey.Domains {
		got = append(got, "domain "+name)
	}
	for name := range survey.Networks {
		got = append(got, "network "+name)
	}
	for name := range survey.Volumes[survey.PoolKey(Pool)] {
		got = append(got, "volume "+name)
	}
	records, err := s.List(context.Background())
	s.Must(err)
	for _, rec := range records {
		got = append(got, "record "+rec.Stack)
	}
	for _, image := range check.Must(s.CachedImages(context.Background()))(s.T) {
		got = append(got, "cached "+image.Volume.Name)
	}
	slices.Sort(got)
	check.Equal(s.T, "objects", got, slices.Sorted(slices.Values(want)))
}

// WantChanges fails the test unless the job has exactly these changes, in order, each given as "ACTION NAME".
func (s Runner) WantChanges(job Job, want ...string) {
	s.T.Helper()
	var got []string
	for _, c := range job.Changes {
		if c.Kind != plan.SecurityGroup { // only OpenStack has one, and its own tests cover that
			got = append(got, string(c.Action)+" "+c.Name)
		}
	}
	check.Equal(s.T, "changes", got, want)
}
