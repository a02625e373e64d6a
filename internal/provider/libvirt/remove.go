package libvirt

import (
	"cmp"
	"context"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/record"
)

// Remove implements provider.Machines. It undefines the domain last, because the domain proves to a retry that the volumes are ours.
func (p *Provider) Remove(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		domain, err := c.domain(m)
		defined := err == nil
		if defined {
			err = ignoreStopped(c.DomainDestroy(domain))
		}
		if err := ignoreMissing(err); err != nil {
			return fmt.Errorf("stop domain %s: %w", m.Domain, err)
		}
		if err := cmp.Or(p.removeSocketFolder(ctx, c, m), c.stopFolderPools(m)); err != nil {
			return err
		}
		foreign := false
		if m.Root != "" { // The root disk of a builder has become a layer.
			if _, foreign, err = c.rootDisk(rec, m, defined); err != nil {
				return err
			}
		}
		theirs, err := c.conflictingVolumes(m)
		if err != nil {
			return err
		}
		volumes := m.Volumes()
		if foreign {
			volumes = volumes[1:]
		}
		if err := p.removeConsoleLog(c, m, theirs); err != nil {
			return err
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
		// libvirt removes the TPM's state by default. Do not pass the flag for that, because versions before 8.9 do not know it.
		err = c.DomainUndefineFlags(domain, golibvirt.DomainUndefineManagedSave|golibvirt.DomainUndefineSnapshotsMetadata|
			golibvirt.DomainUndefineCheckpointsMetadata|golibvirt.DomainUndefineNvram)
		if err := ignoreMissing(err); err != nil {
			return fmt.Errorf("undefine domain %s: %w", m.Domain, err)
		}
		return nil
	})
}
