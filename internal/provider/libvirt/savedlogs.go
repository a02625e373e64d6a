package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/record"
)

// A saved log is a volume. The record does not list it, so its name has the stack's ID, which proves who owns it.
// A replacement can be in another pool than the old machine, so these methods look in every running pool.

func savedLogSuffix(rec *record.Record) string { return ".previous-console." + rec.ID }

func savedLogName(rec *record.Record, m *record.Machine) string {
	return m.Hostname + savedLogSuffix(rec)
}

// SaveLog implements provider.SavedLogs.
func (p *Provider) SaveLog(ctx context.Context, rec *record.Record, m *record.Machine, content []byte) error {
	if err := p.RemoveSavedLog(ctx, rec, m); err != nil {
		return err
	}
	return p.Upload(ctx, record.Volume{Pool: m.Pool, Name: savedLogName(rec, m)}, bytes.NewReader(content), int64(len(content)))
}

// SavedLog implements provider.SavedLogs.
func (p *Provider) SavedLog(ctx context.Context, rec *record.Record, m *record.Machine) ([]byte, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) ([]byte, error) {
		var content bytes.Buffer
		err := c.inEachPool(func(pool golibvirt.StoragePool) error {
			vol, err := c.StorageVolLookupByName(pool, savedLogName(rec, m))
			if err != nil || content.Len() > 0 {
				return err
			}
			return c.download(vol, &content)
		})
		return content.Bytes(), err
	})
}

// RemoveSavedLog implements provider.SavedLogs.
func (p *Provider) RemoveSavedLog(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		return c.inEachPool(func(pool golibvirt.StoragePool) error {
			return c.removeVolume(record.Volume{Pool: pool.Name, Name: savedLogName(rec, m)})
		})
	})
}

// RemoveSavedLogs implements provider.SavedLogs.
func (p *Provider) RemoveSavedLogs(ctx context.Context, rec *record.Record) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		return c.inEachPool(func(pool golibvirt.StoragePool) error {
			volumes, _, err := c.StoragePoolListAllVolumes(pool, 1, 0)
			for _, vol := range volumes {
				if err == nil && strings.HasSuffix(vol.Name, savedLogSuffix(rec)) {
					err = c.removeVolume(record.Volume{Pool: pool.Name, Name: vol.Name})
				}
			}
			return err
		})
	})
}

// inEachPool calls work for each running pool. It ignores a missing volume, and a pool that someone stops in the meantime.
func (c *conn) inEachPool(work func(golibvirt.StoragePool) error) error {
	pools, _, err := c.ConnectListAllStoragePools(1, golibvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return fmt.Errorf("list the storage pools: %w", err)
	}
	for _, pool := range pools {
		if err := ignoreMissing(work(pool)); err != nil {
			if active, activeErr := c.StoragePoolIsActive(pool); active == 1 || ignoreMissing(activeErr) != nil {
				return err
			}
		}
	}
	return nil
}
