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

// Members of a server group that are asked for at once can pick one host. It may turn them all away, and the scheduler then
// takes it for occupied for up to two minutes. So they get their hosts one at a time, and are built side by side.
// A cloud's other schedulers learn where a server is only once it is built, so a member can still lose a race.

const (
	// remakes is small because the hosts may really be failing. One would do, but for the members that other workers make.
	remakes = 2
	// everyTurn is the weight that keeps all other members of a group waiting.
	everyTurn = math.MaxInt32
)

// turnedAwayError is the failure of a server that every host it was sent to refused. Nova may not say whether for its group's sake.
type turnedAwayError struct{ error }

func (e turnedAwayError) Unwrap() error { return e.error }

// strict reports whether a host may refuse the server for its group's sake. A borrowed group is taken to be strict.
func strict(s *record.Server) bool {
	return s.Group != "" || s.Policy != "" && !strings.HasPrefix(s.Policy, "soft-")
}

// turns order the members of one server group within this worker.
type turns struct{ placing, building *semaphore.Weighted }

func (c *cloud) turnsOf(s *record.Server) turns {
	stored, _ := c.turns.LoadOrStore(s.Group+s.OwnGroup, turns{semaphore.NewWeighted(1), semaphore.NewWeighted(everyTurn)})
	return stored.(turns)
}

func inTurn(ctx context.Context, turn *semaphore.Weighted, weight int64, work func() error) error {
	if err := turn.Acquire(ctx, weight); err != nil {
		return err
	}
	defer turn.Release(weight)
	return work()
}

// place calls create, and keeps the next member of the server's group waiting until this one has a host or has failed.
func (c *cloud) place(ctx context.Context, m provider.Machine, create func() error) error {
	if !strict(m.Server) {
		return create()
	}
	return inTurn(ctx, c.turnsOf(m.Server).placing, 1, func() error {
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

// buildInGroup calls build. If the server may have lost a race, it is made again while no other member is being built.
func (c *cloud) buildInGroup(ctx context.Context, s *record.Server, build func() error) error {
	if !strict(s) {
		return build()
	}
	building := c.turnsOf(s).building
	err := inTurn(ctx, building, 1, build)
	for range remakes {
		if _, lost := errors.AsType[turnedAwayError](err); !lost {
			break
		}
		err = inTurn(ctx, building, everyTurn, build)
	}
	return err
}

// failure explains a server that is in ERROR.
func failure(m provider.Machine, s *server) error {
	says := func(text string) bool { return strings.Contains(s.Fault.Message, text) }
	if s.stillborn() && says("group policy was violated") {
		return turnedAwayError{fmt.Errorf("server %s lost the race for a host to another of its group", s.Name)}
	}
	outOfHosts := says("Exhausted all hosts")
	remedy := "`drover up` tries again"
	if outOfHosts || says("No valid host") {
		remedy = "choose a smaller flavor or another zone, or ask the cloud's operator for room; " + remedy
		if strict(m.Server) {
			remedy = "its server group may allow no host that is left: under anti-affinity each member needs its own, so lower count or use soft-anti-affinity"
		}
	}
	err := fault.Permanent("server %s failed in Nova: %s", s.Name, s.fault()).Try("%s", remedy)
	if s.stillborn() && outOfHosts {
		return turnedAwayError{err}
	}
	return err
}
