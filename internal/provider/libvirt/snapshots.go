package libvirt

import (
	"context"
	"strings"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// snapshotPrefix distinguishes Drover's snapshots from the user's.
	snapshotPrefix = "drover-"
	// snapshotTimeout is long enough to write a large guest's memory to a slow disk. libvirt sends nothing until it has finished.
	snapshotTimeout = 30 * time.Minute
	// uefiSnapshotsSince is libvirt 10.10.0. Version 10.9.0 can save a UEFI machine, but does not restore or delete its variables correctly.
	uefiSnapshotsSince = 10_010_000
)

var _ provider.Snapshots = (*Provider)(nil)

// Saved implements provider.Snapshots.
func (p *Provider) Saved(ctx context.Context, m *record.Machine) (provider.Saved, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (saved provider.Saved, err error) {
		domain, doc, err := c.domainConfig(m)
		if err != nil {
			return saved, ignoreMissing(err)
		}
		version, err := c.ConnectGetLibVersion()
		if err != nil {
			return saved, err
		}
		saved.Unsupported = whyNoSnapshots(doc, version)
		snapshots, _, err := c.DomainListAllSnapshots(domain, 1, 0)
		for _, snapshot := range snapshots {
			if name, ours := strings.CutPrefix(snapshot.Name, snapshotPrefix); ours {
				saved.Names = append(saved.Names, name)
			}
		}
		return saved, err
	})
}

// whyNoSnapshots says why a machine's state cannot be saved inside its disks, or returns nil. version is libvirt's.
// A TPM is no obstacle: QEMU saves its state together with the memory.
func whyNoSnapshots(doc *libvirtxml.Domain, version uint64) error {
	switch nvram := doc.OS.NVRam; {
	case (doc.OS.Firmware == "efi" || nvram != nil) && version < uefiSnapshotsSince:
		return fault.Permanent("saving its UEFI variables needs libvirt 10.10 or later, and the hypervisor has %s", versionText(version)).
			Try("upgrade libvirt, or use firmware: bios")
	case nvram != nil && nvram.Format != "qcow2":
		// libvirt copies the firmware's template as it is, and refuses to convert it.
		return fault.Permanent("its UEFI variables are in a raw file, and libvirt can save them only in a qcow2 file").
			Try("use firmware: bios, or give the hypervisor's firmware a qcow2 template and replace the machine: see \"Snapshots\" in docs/day-two.md")
	}
	for _, disk := range doc.Devices.Disks {
		if disk.ReadOnly == nil && disk.Source != nil && (disk.Driver == nil || disk.Driver.Type != "qcow2") {
			return fault.Permanent("its disk %s is not qcow2", disk.Target.Dev)
		}
	}
	if len(doc.Devices.Hostdevs)+len(doc.Devices.Filesystems) > 0 {
		return fault.Permanent("it uses a host device or a shared folder")
	}
	return nil
}

// Pause implements provider.Snapshots.
func (p *Provider) Pause(ctx context.Context, m *record.Machine) error {
	return p.onDomain(ctx, m, func(c *conn, domain golibvirt.Domain) error { return ignoreStopped(c.DomainSuspend(domain)) })
}

// Resume implements provider.Snapshots.
func (p *Provider) Resume(ctx context.Context, m *record.Machine) error {
	return p.onDomain(ctx, m, func(c *conn, domain golibvirt.Domain) error {
		state, err := c.inspect(m)
		if err != nil || state.Power != provider.Paused {
			return err
		}
		return c.resume(domain, state)
	})
}

// TakeSnapshot implements provider.Snapshots. It saves memory and disks inside the machine's own qcow2 files, so there are no new volumes to track.
func (p *Provider) TakeSnapshot(ctx context.Context, m *record.Machine, name string) error {
	text, err := (&libvirtxml.DomainSnapshot{Name: snapshotPrefix + name, Memory: &libvirtxml.DomainSnapshotMemory{Snapshot: "internal"}}).Marshal()
	if err != nil {
		return err
	}
	return p.write(ctx, snapshotTimeout, m.Pool, func(c *conn) error {
		snapshot, err := c.snapshot(m, name)
		if errorCode(err) == golibvirt.ErrNoDomainSnapshot {
			_, err = c.DomainSnapshotCreateXML(snapshot.Dom, text, 0)
		}
		return err
	})
}

// Revert implements provider.Snapshots.
func (p *Provider) Revert(ctx context.Context, m *record.Machine, name string) error {
	return p.write(ctx, snapshotTimeout, m.Pool, func(c *conn) error {
		snapshot, err := c.snapshot(m, name)
		if err != nil {
			return err
		}
		return c.DomainRevertToSnapshot(snapshot, uint32(golibvirt.DomainSnapshotRevertPaused|golibvirt.DomainSnapshotRevertForce))
	})
}

// DropSnapshot implements provider.Snapshots.
func (p *Provider) DropSnapshot(ctx context.Context, m *record.Machine, name string) error {
	return p.write(ctx, snapshotTimeout, m.Pool, func(c *conn) error {
		snapshot, err := c.snapshot(m, name)
		if err == nil {
			err = c.DomainSnapshotDelete(snapshot, 0)
		}
		if errorCode(err) == golibvirt.ErrNoDomainSnapshot {
			return nil
		}
		return ignoreMissing(err)
	})
}

// snapshot looks up a snapshot by name. The result's Dom is set even if the snapshot does not exist.
func (c *conn) snapshot(m *record.Machine, name string) (golibvirt.DomainSnapshot, error) {
	domain, err := c.domain(m)
	if err != nil {
		return golibvirt.DomainSnapshot{}, err
	}
	snapshot, err := c.DomainSnapshotLookupByName(domain, snapshotPrefix+name, 0)
	snapshot.Dom = domain
	return snapshot, err
}

func (c *conn) describeSnapshot(snapshot golibvirt.DomainSnapshot) (*libvirtxml.DomainSnapshot, error) {
	return parseXML[libvirtxml.DomainSnapshot](c.DomainSnapshotGetXMLDesc(snapshot, uint32(golibvirt.DomainSnapshotXMLSecure)))
}
