package libvirt

import (
	"context"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/record"
)

// consoleBackups is how many older copies virtlogd keeps, by default, of a log that outgrows 2 MiB.
const consoleBackups = 3

// Remove implements provider.Machines. The domain goes last: while it is there, it vouches for the volumes.
func (p *Provider) Remove(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return p.do(ctx, p.slow, func(c *conn) error {
		domain, err := c.domain(m)
		defined := err == nil
		if defined {
			err = unlessStopped(c.DomainDestroy(domain))
		}
		if err := unlessMissing(err); err != nil {
			return fmt.Errorf("stop domain %s: %w", m.Domain, err)
		}
		_, foreign, err := c.rootDisk(rec, m, defined)
		if err != nil {
			return err
		}
		theirs, err := c.namesakeVolumes(m)
		if err != nil {
			return err
		}
		volumes := m.Volumes()
		if foreign {
			volumes = volumes[1:]
		}
		for i := range consoleBackups {
			volumes = append(volumes, record.Volume{Pool: m.Pool, Name: fmt.Sprintf("%s.%d", m.Console, i)})
		}
		for _, v := range volumes {
			if theirs[v.Name] {
				continue
			}
			if err := c.removeVolume(v); err != nil {
				return err
			}
		}
		if !defined {
			return nil
		}
		// A TPM's state goes by default. The flag that says so is unknown before libvirt 8.9.
		err = c.DomainUndefineFlags(domain, golibvirt.DomainUndefineManagedSave|golibvirt.DomainUndefineSnapshotsMetadata|
			golibvirt.DomainUndefineCheckpointsMetadata|golibvirt.DomainUndefineNvram)
		if err := unlessMissing(err); err != nil {
			return fmt.Errorf("undefine domain %s: %w", m.Domain, err)
		}
		return nil
	})
}
