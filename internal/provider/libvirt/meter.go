package libvirt

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/drover-vm/drover/internal/clock"
)

// meter counts the bytes of a transfer, as an io.Writer. The total is an estimate.
type meter struct{ done, total atomic.Int64 }

func (m *meter) Write(data []byte) (int, error) {
	m.done.Add(int64(len(data)))
	return len(data), nil
}

// reportTo calls report regularly, and once more when stop is called. report may be nil.
func (m *meter) reportTo(ctx context.Context, report func(done, total int64)) (stop func()) {
	if report == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	send := func() {
		done := m.done.Load()
		report(done, max(done, m.total.Load()))
	}
	reporter.Go(func() {
		for clock.Sleep(ctx, copyPause) == nil {
			send()
		}
	})
	return func() {
		cancel()
		reporter.Wait()
		send()
	}
}
