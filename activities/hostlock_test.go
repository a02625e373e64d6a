package activities_test

import (
	"context"
	"sync"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

// slowSurvey is a hypervisor whose survey is so slow that the host's lock expires, and another stack takes the lock.
type slowSurvey struct {
	*memory.Provider
	once  *sync.Once
	rival func()
}

func (o slowSurvey) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	survey, err := o.Provider.Survey(ctx, query)
	if lease, _ := o.Lease(ctx, record.HostLock); lease != nil {
		o.once.Do(func() {
			err = o.Release(ctx, record.HostLock, lease.ID)
			o.rival()
		})
	}
	return survey, err
}

func TestAStackThatLostTheHostsLockChoosesItsSubnetAgain(t *testing.T) {
	s := newFixture(t)
	rival := s.Compile(trio, "name=rival")
	slow := slowSurvey{s.host, &sync.Once{}, func() {
		if _, err := s.Run(workflows.UpName, rival); err != nil {
			t.Error(err)
		}
	}}
	second := harness.New(t, withDriver(s.host, slow))
	if _, err := second.Run(workflows.UpName, second.Compile(trio, "groups.web.image="+s.Dir+"/disk.raw")); err != nil {
		t.Fatal(err)
	}
	records, _ := s.host.List(t.Context())
	check.Equal(t, "stacks", len(records), 2)
	if subnet := records[0].Networks[0].CIDR; subnet == records[1].Networks[0].CIDR {
		t.Errorf("both stacks have %s", subnet)
	}
}
