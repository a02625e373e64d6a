package openstack

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// If members of a server group are created at the same time, the scheduler can pick the same host for them. The host may reject
// them all, and the scheduler then treats it as occupied for up to two minutes. So Drover lets the members get their hosts one
// at a time, and then they are built in parallel. A member can still lose a race, because the cloud's other schedulers learn a
// server's host only after the server is built.

const (
	// maxRebuilds is small, because the hosts may really be failing. One rebuild would be enough if other workers were not creating
	// members too.
	maxRebuilds = 2
	// exclusiveWeight is the semaphore's whole capacity. A member that acquires it blocks all other members of its group.
	exclusiveWeight = math.MaxInt32
)

// rejectedError says that every host that Nova tried has rejected a server. Nova does not always say whether the server group's
// policy was the reason.
type rejectedError struct{ error }

func (e rejectedError) Unwrap() error { return e.error }

// hasStrictPolicy reports whether a host may reject the server because of its group's policy. A borrowed group is assumed to be strict.
func hasStrictPolicy(s *record.Server) bool {
	return s.ServerGroup != "" || s.Policy != "" && !strings.HasPrefix(s.Policy, "soft-")
}

// groupSemaphores coordinate the members of one server group within this worker. placing lets one member at a time get a host.
// building is shared by first builds, and held exclusively by a rebuild.
type groupSemaphores struct{ placing, building *semaphore.Weighted }

func (c *cloud) semaphoresOf(s *record.Server) groupSemaphores {
	stored, _ := c.semaphores.LoadOrStore(s.ServerGroup+s.OwnServerGroup, groupSemaphores{semaphore.NewWeighted(1), semaphore.NewWeighted(exclusiveWeight)})
	return stored.(groupSemaphores)
}

func withSemaphore(ctx context.Context, sem *semaphore.Weighted, weight int64, work func() error) error {
	if err := sem.Acquire(ctx, weight); err != nil {
		return err
	}
	defer sem.Release(weight)
	return work()
}

// place calls create, and keeps the next member of the server's group waiting until this one has a host or has failed.
func (c *cloud) place(ctx context.Context, m provider.Machine, create func() error) error {
	if !hasStrictPolicy(m.Server) {
		return create()
	}
	return withSemaphore(ctx, c.semaphoresOf(m.Server).placing, 1, func() error {
		if err := create(); err != nil {
			return err
		}
		return await(ctx, m.Profile.Readiness.Timeout, func() (string, error) {
			s, err := c.server(ctx, m.Machine)
			if s == nil || s.HostID != "" || s.Status != statusBuilding {
				return "", err
			}
			return fmt.Sprintf("server %s still has no host", s.Name), nil
		})
	})
}

// buildInGroup calls build. If the server may have lost a race for a host, it calls build again while no other member is being built.
func (c *cloud) buildInGroup(ctx context.Context, s *record.Server, build func() error) error {
	if !hasStrictPolicy(s) {
		return build()
	}
	building := c.semaphoresOf(s).building
	err := withSemaphore(ctx, building, 1, build)
	for range maxRebuilds {
		if _, lost := errors.AsType[rejectedError](err); !lost {
			break
		}
		err = withSemaphore(ctx, building, exclusiveWeight, build)
	}
	return err
}

// serverFailure explains a server that is in ERROR.
func serverFailure(m provider.Machine, s *server) error {
	says := func(text string) bool { return strings.Contains(s.Fault.Message, text) }
	if s.buildFailed() && says("group policy was violated") {
		return rejectedError{fmt.Errorf("server %s lost the race for a host to another member of its server group", s.Name)}
	}
	outOfHosts := says("Exhausted all hosts")
	remedy := "`drover up` tries again"
	if outOfHosts || says("No valid host") {
		remedy = "choose a smaller flavor or another zone, or ask the cloud's operator for more capacity; " + remedy
		if hasStrictPolicy(m.Server) {
			remedy = "its server group may rule out all the remaining hosts: with anti-affinity each member needs its own host, so lower count or use soft-anti-affinity"
		}
	}
	err := fault.Permanent("server %s failed in Nova: %s", s.Name, s.fault()).Try("%s", remedy)
	if s.buildFailed() && outOfHosts {
		return rejectedError{err}
	}
	return err
}
