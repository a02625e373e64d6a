package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file decides which hosts are in reach, and whether they are enough.

const (
	// grace is how long a host that has answered before may fail before the work goes on without it. Until then, steps retry.
	grace = 20 * time.Second
	// patience is how long the first contact waits for the other hosts, once one has shown the stack's record.
	// excusedPatience replaces it for a host that is expected to be away.
	patience, excusedPatience = 10 * time.Second, 3 * time.Second
	probeInterval             = time.Second
)

// member is one host of a cluster.
type member struct {
	*provider.Provider
	host spec.Host
	// named is true if the stack file or the command names the host, and excused if --without does. left is as in record.Host.
	named, excused, left bool
	// dropped is true once the record no longer lists the host.
	dropped atomic.Bool
	// hasRecord says that the host had a copy of the record when that was last read or written.
	hasRecord atomic.Bool

	mu sync.Mutex
	// failure is set from a failed call until a probe succeeds. Calls then fail at once, and do not each wait for a timeout.
	failure error
	since   time.Time
	// excluded keeps a host out until the next read of the record, even if it has come back. A plan thus sees all of a host, or nothing.
	excluded error
	answered bool
}

// problem says why the host cannot be used now, or returns nil.
func (m *member) problem() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failure
}

// note stores the outcome of a call. It starts to probe a host that has begun to fail, unless waiting cannot help.
func (m *member) note(alive context.Context, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answered = m.answered || err == nil; err == nil || m.failure != nil {
		return
	}
	if m.failure, m.since = err, time.Now(); !fault.IsPermanent(err) {
		go m.probe(alive)
	}
}

func (m *member) probe(alive context.Context) {
	for {
		_, err := m.Store.Lease(alive, record.HostLock)
		if err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.failure = nil
			return
		}
		if fault.IsPermanent(err) || clock.Sleep(alive, probeInterval) != nil {
			return
		}
	}
}

// leaveOut goes on without a host that has failed, if it has had its grace. It reports whether it has.
func (m *member) leaveOut(cause error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answered && !m.excused && !fault.IsPermanent(cause) && (m.failure == nil || time.Since(m.since) < grace) {
		return false
	}
	m.excluded = cause
	return true
}

func (m *member) readmit() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		m.excluded = nil
	}
}

// absence says why the work goes on without the host, or returns nil.
func (m *member) absence() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.excluded
}

// answer is the outcome of a call to one host.
type answer[T any] struct {
	*member
	value T
	err   error
	// away is true if err means that the host is out of reach, and not that it has refused the call.
	away bool
}

// ask calls work for each of the hosts at the same time.
func ask[T any](ctx context.Context, c *cluster, members []*member, work func(*member) (T, error)) []answer[T] {
	answers := make([]answer[T], len(members))
	var running sync.WaitGroup
	for i, m := range members {
		running.Go(func() {
			a := &answers[i]
			if a.member, a.err = m, m.problem(); a.err != nil {
				a.away = true
				return
			}
			a.value, a.err = work(m)
			switch {
			case a.err == nil:
				m.note(c.alive, nil)
			case ctx.Err() != nil, errors.Is(a.err, provider.ErrHeld):
			// A host that the user has excused may be broken in any way.
			case !fault.IsPermanent(a.err) || m.excused:
				a.away = true
				m.note(c.alive, a.err)
			}
		})
	}
	running.Wait()
	return answers
}

// gather is ask for the hosts that the work has not left out. It returns the answers of those that are in reach.
func gather[T any](ctx context.Context, c *cluster, work func(*member) (T, error)) ([]answer[T], error) {
	var errs []error
	answers := slices.DeleteFunc(ask(ctx, c, c.present(), work), func(a answer[T]) bool {
		if a.err != nil && (!a.away || !a.leaveOut(a.err)) {
			errs = append(errs, fault.OnHost(a.host.Name, a.err))
		}
		return a.err != nil
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return answers, errors.Join(errs...)
}

// onEach is gather, for work that has no result.
func (c *cluster) onEach(ctx context.Context, work func(*member) error) error {
	_, err := gather(ctx, c, func(m *member) (struct{}, error) { return struct{}{}, work(m) })
	return err
}

// present returns the hosts that the work has not left out.
func (c *cluster) present() []*member {
	return slices.DeleteFunc(c.list(), func(m *member) bool { return m.absence() != nil })
}

// voters names the hosts whose majority a change needs: those of the record, or those of the stack file if there is no record yet.
func (c *cluster) voters() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if names = votersOf(c.recorded); len(names) == 0 {
		for _, m := range c.members {
			names = append(names, m.host.Name)
		}
	}
	return names
}

func votersOf(hosts []record.Host) (names []string) {
	for _, host := range hosts {
		if !host.Left {
			names = append(names, host.Name)
		}
	}
	return names
}

func missingOf(voters []string, hosts []*member) []string {
	return slices.DeleteFunc(slices.Clone(voters), func(name string) bool {
		return slices.ContainsFunc(hosts, func(m *member) bool { return m.host.Name == name })
	})
}

func isMajority(voters []string, hosts []*member) bool {
	return 2*len(missingOf(voters, hosts)) < len(voters)
}

// CheckMajority implements provider.Cluster.
func (c *cluster) CheckMajority() error { return c.checkMajority(c.voters(), c.present()) }

// checkMajority returns nil if some hosts may change the stack: they are more than half of the voters, or the user has excused the rest.
func (c *cluster) checkMajority(voters []string, hosts []*member) error {
	missing := missingOf(voters, hosts)
	unexcused := slices.ContainsFunc(missing, func(name string) bool { return !slices.Contains(c.target.Without, name) })
	// A host that has no copy of the record may have left the stack, or lost what it knew. It cannot outvote a host that is missing.
	informed := slices.DeleteFunc(slices.Clone(hosts), func(m *member) bool { return !m.hasRecord.Load() })
	if isMajority(voters, informed) || !unexcused && len(hosts) > 0 {
		return nil
	}
	return &noMajority{voters: len(voters), informed: len(voters) - len(missingOf(voters, informed)), missing: missing, causes: c.causes(missing)}
}

// causes says why each of some hosts is out of reach.
func (c *cluster) causes(names []string) string {
	var causes []string
	for _, m := range c.list() {
		if err := cmp.Or(m.absence(), m.problem()); err != nil && slices.Contains(names, m.host.Name) {
			causes = append(causes, m.host.Name+": "+err.Error())
		}
	}
	return strings.Join(causes, "; ")
}

// noMajority is the error for a change with too few hosts. A step retries after it, since a host may be back soon.
type noMajority struct {
	voters, informed int
	missing          []string
	causes           string
}

func (e *noMajority) cause() string {
	return fmt.Sprintf("a change needs more than half of the stack's %d hosts, and only %d with its record can be reached (%s)", e.voters, e.informed, e.causes)
}

func (e *noMajority) remedy() string {
	return "bring the others back; or, if you are sure that no one is changing the stack through them, add --without " + strings.Join(e.missing, ",")
}

func (e *noMajority) Error() string { return e.cause() + ": " + e.remedy() }

// outOfReach returns an error that is never permanent, since the host may come back.
func outOfReach(host string, cause error) error {
	return fmt.Errorf("host %s is %w: %s", host, provider.ErrOutOfReach, cause.Error())
}
