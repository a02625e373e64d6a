//go:build lab && slow

package openstack

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func (s fixture) damagedRecord() {
	ctx, bad := s.T.Context(), s.Plan(pt.Stack("bad", pt.One("box")))
	s.Must(s.Save(ctx, bad.Record, bad.Actual.Secret))
	c := check.Must(s.Driver.(*Provider).cloud(ctx))(s.T)
	stored := check.Must(c.documents(ctx, recordTag, "bad"))(s.T)
	s.Must(c.setProperties(ctx, stored[0], map[string]string{documentProperty: "not a record"}))

	_, _, err := s.Load(ctx, "bad")
	check.Permanent(s.T, err, "is damaged")
	listed := check.Must(s.List(ctx))(s.T)
	check.Equal(s.T, "the stack in the list", listed[0].Stack, "bad")
	check.Permanent(s.T, listed[0].Unreadable, "is damaged")
	s.WantChanges(s.Plan(pt.Stack("good", pt.One("box"))), "create good-network", "create good-base-0", "create good-box")
	s.Must(s.Forget(ctx, "bad"))
}

func (s fixture) longRecord() {
	ctx, job := s.T.Context(), s.Plan(pt.Stack("s", pt.One("box")))
	s.T.Cleanup(func() { s.Must(s.Forget(context.Background(), "s")) })
	withNoise := func(size int) *record.Record {
		noise := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		job.Record.Jump = hex.EncodeToString(noise)
		return job.Record
	}
	for _, size := range []int{100_000, 160_000, 10} {
		s.Must(s.Save(ctx, withNoise(size), job.Actual.Secret))
		stored, _, err := s.Load(ctx, "s")
		s.Must(err)
		check.Equal(s.T, fmt.Sprint("the record with ", size, " bytes of noise is whole"), stored.Jump == job.Record.Jump, true)
	}
	check.Permanent(s.T, s.Save(ctx, withNoise(200_000), job.Actual.Secret), "the most is 262140")
}

func (s fixture) lockBacksOff() {
	ctx := s.T.Context()
	theirs := locks.Lock{Store: s, Name: record.HostLock, Term: 20 * time.Second, Lease: record.Lease{ID: "theirs", Engine: "theirs"}}
	check.Must(theirs.Take(ctx))(s.T)
	var requests atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		requests.Add(1)
		cloud.ServeHTTP(w, r)
	})
	ours, began := theirs, time.Now()
	ours.Lease = record.Lease{ID: "ours", Engine: "ours"}
	s.Must(ours.WithLock(ctx, func(*record.Lease) {}, func(func() error) error { return nil }))
	s.T.Logf("%d requests in %s", requests.Load(), time.Since(began))
	check.Equal(s.T, "it waited for the lease to expire, with at most 60 requests", time.Since(began) > 15*time.Second && requests.Load() <= 60, true)
}
