package libvirt

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
)

const (
	noSpace = "No space left on device"
	// A pool with less than minFreeSpace counts as full. It is more than 0, because a failed write can leave a few blocks unused.
	minFreeSpace = 1 << 20
)

// write is like do, for work that writes to a pool. After a failure it checks whether the pool is full,
// because libvirt and QEMU often report a full pool as some other error.
func (p *Provider) write(ctx context.Context, timeout time.Duration, pool string, work func(*conn) error) error {
	err := p.do(ctx, timeout, work)
	fromDrover := fault.IsPermanent(err) && errorCode(err) == 0
	if err == nil || fromDrover || errors.Is(err, errTimeout) || errors.Is(err, errConnLost) {
		return err
	}
	seen, surveyErr := withConn(ctx, p, p.quickTimeout, func(c *conn) (provider.Pool, error) { return p.surveyPool(c, pool) })
	// When a snapshot fails, QEMU frees the space that it wrote, so the pool may no longer look full. So also accept
	// "No space left" in the message, unless the message names a path outside the pool.
	elsewhere := strings.Contains(err.Error(), "/") && !strings.Contains(err.Error(), seen.Folder)
	if surveyErr == nil && seen.Active && (seen.Free < minFreeSpace || strings.Contains(err.Error(), noSpace) && !elsewhere) {
		return provider.PoolFull(pool, err)
	}
	return err
}

// CheckSpace implements provider.Images.
func (p *Provider) CheckSpace(ctx context.Context, name string, size int64) error {
	pool, err := withConn(ctx, p, p.slowTimeout, func(c *conn) (provider.Pool, error) {
		pool, err := p.surveyPool(c, name)
		return pool, ignoreMissing(err) // a pool that is gone has no space
	})
	if err != nil {
		return err
	}
	if pool.Type != "" && !pool.Active {
		return fault.Permanent("%w", provider.StoppedPools{name}).Try("run the command again: it starts the pool")
	}
	return hostplan.CheckSpace(name, pool, size)
}
