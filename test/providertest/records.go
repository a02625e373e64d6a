package providertest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func (s suite) records() {
	ctx := s.T.Context()
	rec, _, err := s.Load(ctx, "b")
	s.Must(err)
	check.Equal(s.T, "an unsaved record", rec, nil)

	second, first := s.Plan(Stack("b", Many("web", 3))), s.Plan(Stack("a", One("web")))
	second.Record.Jump = `<a href="x">&amp; ]]> 'é'`
	for _, job := range []Job{second, first} {
		s.Twice(func(ctx context.Context) error { return s.Save(ctx, job.Record, job.Actual.Secret) })
		defer s.Down(job.Record.Stack)
	}
	second.Record.Machines = second.Record.Machines[:2]
	s.Must(s.Save(ctx, second.Record, record.NewSecret()))
	sameName := *second.Record
	sameName.ID, sameName.Machines = uuid.NewString(), nil
	check.Permanent(s.T, s.Save(ctx, &sameName, record.NewSecret()), "another stack named b")

	rec, secret, err := s.Load(ctx, "b")
	s.Must(err)
	check.Equal(s.T, "the record", rec, second.Record)
	check.Equal(s.T, "the secret, which is the first one saved", secret, second.Actual.Secret)
	list, err := s.List(ctx)
	s.Must(err)
	check.Equal(s.T, "the list", list, []*record.Record{first.Record, second.Record})
}

func newLease() *record.Lease {
	since := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	return &record.Lease{ID: uuid.NewString(), Holder: "ops@host", Since: since, Expires: since.Add(time.Minute)}
}

func (s suite) lease(name string) *record.Lease {
	lease, err := s.Lease(s.T.Context(), name)
	s.Must(err)
	return lease
}

func (s suite) leases() {
	ctx, ours, theirs := s.T.Context(), newLease(), newLease()
	for _, name := range []string{"a", "b"} { // one run holds two locks
		s.Twice(func(ctx context.Context) error { return s.Hold(ctx, name, ours) })
	}
	ours.Expires = ours.Expires.Add(time.Hour)
	s.Must(s.Hold(ctx, "a", ours))
	if err := s.Hold(ctx, "a", theirs); !errors.Is(err, provider.ErrHeld) {
		s.T.Errorf("a second holder got %v", err)
	}
	s.Must(s.Release(ctx, "a", theirs.ID))
	check.Equal(s.T, "the renewed lease", s.lease("a"), ours)
	s.WantObjects() // A lease does not count as a record.

	for _, name := range []string{"a", "b"} {
		check.Equal(s.T, "the holder of "+name, s.lease(name).ID, ours.ID)
		s.Twice(func(ctx context.Context) error { return s.Release(ctx, name, ours.ID) })
		check.Equal(s.T, "a released lease", s.lease(name), nil)
	}
}

func (s suite) racedLock() {
	const racers = 16
	for range 5 {
		winners := make(chan string, racers)
		var race sync.WaitGroup
		for range racers {
			race.Go(func() {
				lease := newLease()
				switch err := s.Hold(s.T.Context(), "raced", lease); {
				case err == nil:
					winners <- lease.ID
				case !errors.Is(err, provider.ErrHeld):
					s.T.Error(err)
				}
			})
		}
		race.Wait()
		if len(winners) != 1 {
			s.T.Fatalf("%d racers won", len(winners))
		}
		winner := <-winners
		check.Equal(s.T, "the holder", s.lease("raced").ID, winner)
		s.Must(s.Release(s.T.Context(), "raced", winner))
	}
}

func (s suite) cancelledContext() {
	ctx, cancel := context.WithCancel(s.T.Context())
	cancel()
	if err := s.Hold(ctx, "late", newLease()); !errors.Is(err, context.Canceled) {
		s.T.Errorf("got %v", err)
	}
	check.Equal(s.T, "the lease", s.lease("late"), nil)
}
