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
	// leastSpace is the free space under which a pool counts as full. A failed write can leave a few blocks unused.
	leastSpace = 1 << 20
)

// write is do, for work that writes to a pool. libvirt and QEMU often report a full pool as some other error, so it checks the pool after a failure.
func (p *Provider) write(ctx context.Context, patience time.Duration, pool string, work func(*conn) error) error {
	err := p.do(ctx, patience, work)
	droversOwn := fault.IsPermanent(err) && errorCode(err) == 0
	if err == nil || droversOwn || errors.Is(err, errSilent) || errors.Is(err, errLost) {
		return err
	}
	seen, surveyErr := ask(ctx, p, p.quick, func(c *conn) (provider.Pool, error) { return p.surveyPool(c, pool) })
	// QEMU frees what it wrote of a snapshot that fails, so the pool may have room again. An error about another folder has that folder's path.
	elsewhere := strings.Contains(err.Error(), "/") && !strings.Contains(err.Error(), seen.Folder)
	if surveyErr == nil && seen.Active && (seen.Free < leastSpace || strings.Contains(err.Error(), noSpace) && !elsewhere) {
		return provider.PoolFull(pool, err)
	}
	return err
}

// CheckSpace implements provider.Images.
func (p *Provider) CheckSpace(ctx context.Context, name string, size int64) error {
	pool, err := ask(ctx, p, p.slow, func(c *conn) (provider.Pool, error) {
		pool, err := p.surveyPool(c, name)
		return pool, unlessMissing(err) // a pool that is gone has no space
	})
	if err != nil {
		return err
	}
	return hostplan.CheckSpace(name, pool, size)
}
