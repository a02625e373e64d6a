package openstack

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

const (
	exhausted = "Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures for instance 1."
	violated  = "Exceeded maximum number of retries. Last exception: Anti-affinity instance group policy was violated"
	noHost    = "No valid host was found."
)

func failedWith(group record.Server, message string) error {
	return serverFailure(provider.Machine{Machine: &record.Machine{Server: &group}}, &server{servers.Server{Status: statusError, Fault: servers.Fault{Message: message}}})
}

func TestOnlyAServerThatMayHaveLostARaceIsMadeAgain(t *testing.T) {
	own := func(policy string) record.Server { return record.Server{OwnServerGroup: "g", Policy: policy} }
	for name, c := range map[string]struct {
		group     record.Server
		message   string
		made      int
		permanent bool
	}{
		"a race that Nova names": {own("anti-affinity"), violated, 3, false},
		"anti-affinity":          {own("anti-affinity"), exhausted, 3, true},
		"affinity":               {own("affinity"), exhausted, 3, true},
		"a borrowed group":       {record.Server{ServerGroup: "id"}, exhausted, 3, true},
		"a soft policy":          {own("soft-anti-affinity"), exhausted, 1, true},
		"no group":               {record.Server{}, exhausted, 1, true},
		"no host":                {own("anti-affinity"), noHost, 1, true},
	} {
		made := 0
		err := new(cloud).buildInGroup(t.Context(), &c.group, func() error {
			made++
			return failedWith(c.group, c.message)
		})
		check.Equal(t, name+": servers made", made, c.made)
		check.Equal(t, name+": permanent", fault.IsPermanent(err), c.permanent)
	}
}

func TestMembersAreBuiltInParallelAndRebuiltOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, group, began := new(cloud), record.Server{OwnServerGroup: "g", Policy: "anti-affinity"}, time.Now()
		var building atomic.Int32
		var members sync.WaitGroup
		for i := range 4 {
			members.Go(func() {
				again := false
				err := c.buildInGroup(t.Context(), &group, func() error {
					defer building.Add(-1)
					if n := building.Add(1); again && n > 1 {
						t.Errorf("member %d is made again beside %d others", i, n-1)
					}
					time.Sleep(time.Second)
					if i < 2 && !again {
						again = true
						return failedWith(group, exhausted)
					}
					time.Sleep(time.Minute)
					return nil
				})
				check.Equal(t, "the error", err, nil)
			})
		}
		time.Sleep(2 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		check.Equal(t, "a wait for a turn can be cancelled", errors.Is(c.buildInGroup(ctx, &group, func() error { return nil }), context.DeadlineExceeded), true)
		members.Wait()
		check.Equal(t, "the winners together, then each loser", time.Since(began), 3*61*time.Second)
	})
}
