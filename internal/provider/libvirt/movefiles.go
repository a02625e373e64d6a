package libvirt

// This file copies a machine's files to another host: its volumes, its UEFI variables and its TPM's state.

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// libvirt's folders for UEFI variables and for the state of TPMs.
const (
	nvramFolder = "/var/lib/libvirt/qemu/nvram"
	tpmFolder   = "/var/lib/libvirt/swtpm"
)

// movedVolume is one of a machine's volumes, other than its console log.
type movedVolume struct {
	name string
	// mirrored is true for a disk that the guest has open for writing. QEMU copies it, into an empty disk with the same capacity.
	mirrored bool
	// used is the space that it takes.
	capacity, used int64
}

func (m *mover) readVolumes(c *conn) error {
	var total int64
	for _, v := range m.From.Volumes() {
		if v.Name == m.From.Console {
			continue
		}
		doc, err := c.describeVolume(v)
		switch {
		case missing(err) && m.expects(v.Name):
			return provider.VolumeGone(v)
		case missing(err):
			continue
		case err != nil:
			return err
		}
		moved := movedVolume{name: v.Name, used: imageOf(doc).Bytes}
		if disk := writableDisk(m.running, v.Name); disk != nil {
			_, capacity, _, err := c.DomainGetBlockInfo(m.domain, disk.Target.Dev, 0)
			if err != nil {
				return err
			}
			moved.mirrored, moved.capacity = true, int64(capacity)
		}
		m.volumes, total = append(m.volumes, moved), total+moved.used
	}
	if m.running != nil {
		_, memory := sizeOf(m.running, m.From.Machine)
		total += memory
	}
	m.meter.total.Store(m.meter.done.Load() + total)
	return nil
}

// expects reports whether a volume must exist. The record may list an extra disk that has not been created yet.
func (m *mover) expects(volume string) bool {
	return volume == m.From.Root || volume == m.From.Seed || writableDisk(m.defined, volume) != nil || writableDisk(m.running, volume) != nil ||
		slices.ContainsFunc(m.From.MadeDisks, func(disk string) bool { return m.From.Disks[disk] == volume })
}

// writableDisk returns the disk with which a domain writes to a volume, or nil. doc may be nil.
func writableDisk(doc *libvirtxml.Domain, volume string) *libvirtxml.DomainDisk {
	if doc == nil {
		return nil
	}
	if i := slices.IndexFunc(doc.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.ReadOnly == nil && volumeName(d) == volume }); i >= 0 {
		return &doc.Devices.Disks[i]
	}
	return nil
}

func (m *mover) copyFiles(ctx context.Context) error {
	var need int64
	for _, v := range m.volumes {
		need += v.used
	}
	if err := m.target.CheckSpace(ctx, m.To.Pool, need); err != nil {
		return err
	}
	for _, v := range m.volumes {
		if err := m.copyVolume(ctx, v); err != nil {
			return err
		}
	}
	log, err := m.source.Console(ctx, m.From.Machine)
	if err == nil {
		err = m.target.Upload(ctx, record.Volume{Pool: m.To.Pool, Name: m.To.Console}, bytes.NewReader(log), int64(len(log)))
	}
	if err != nil {
		return err
	}
	// A live migration carries the UEFI variables too, but QEMU writes them to their file only once the guest runs.
	if file := nvramPath(m.defined); file != "" {
		if err := m.copyHostFile(ctx, file); err != nil {
			return fmt.Errorf("copy the UEFI variables: %w", err)
		}
	}
	if file := tpmPath(m.defined); file != "" && m.running == nil {
		if err := m.copyHostFile(ctx, file); err != nil {
			return fmt.Errorf("copy the state of the TPM: %w", err)
		}
	}
	return nil
}

func (m *mover) copyVolume(ctx context.Context, v movedVolume) error {
	var backing *libvirtxml.StorageVolumeBackingStore
	if base := m.From.Record.Base(m.From.Image); base != nil && v.name == m.From.Root {
		backing = &libvirtxml.StorageVolumeBackingStore{
			Path: m.relocation.paths[base.Volume.Name], Format: &libvirtxml.StorageVolumeTargetFormat{Type: base.Format},
		}
	}
	if v.mirrored {
		doc := newDisk(v.name, v.capacity)
		doc.BackingStore = backing
		return m.target.write(ctx, m.target.slowTimeout, m.To.Pool, func(c *conn) error {
			_, err := m.target.ensureVolume(c, m.To.Pool, doc)
			return err
		})
	}
	job := volumeCopy{from: record.Volume{Pool: m.From.Pool, Name: v.name}, to: record.Volume{Pool: m.To.Pool, Name: v.name}, qcow2: v.name != m.From.Seed}
	if backing != nil {
		job.backing = backing.Path
	}
	return m.source.copyVolume(ctx, m.target, job, m.meter)
}

// copyNewOutput adds to the target's console log what the guest has printed since the log was copied. A failure loses only those lines.
func (m *mover) copyNewOutput(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // The guest is paused meanwhile.
	defer cancel()
	type logFile struct {
		vol    golibvirt.StorageVol
		length int64
	}
	find := func(p *Provider, at provider.Placed) (logFile, error) {
		return withConn(ctx, p, p.quickTimeout, func(c *conn) (file logFile, err error) {
			if file.vol, err = c.volume(record.Volume{Pool: at.Pool, Name: at.Console}); err == nil {
				file.length, err = c.fileLength(file.vol)
			}
			return file, err
		})
	}
	to, err := find(m.target, m.To)
	if from, _ := find(m.source, m.From); err != nil || from.length <= to.length {
		return
	}
	if log, err := m.source.Console(ctx, m.From.Machine); err == nil && int64(len(log)) > to.length {
		_ = m.target.do(ctx, m.target.quickTimeout, func(c *conn) error {
			return c.StorageVolUpload(to.vol, bytes.NewReader(log[to.length:]), uint64(to.length), 0, 0)
		})
	}
}

// nvramPath returns the file that has a domain's UEFI variables, or "". Before libvirt 9.2, a definition does not name it.
func nvramPath(doc *libvirtxml.Domain) string {
	switch nvram := doc.OS.NVRam; {
	case nvram != nil && nvram.Source != nil:
		return sourcePath(nvram.Source, nil)
	case nvram != nil && nvram.NVRam != "":
		return nvram.NVRam
	case doc.OS.Loader != nil && doc.OS.Loader.Stateless == "yes":
	case nvram != nil || doc.OS.Firmware == "efi":
		return path.Join(nvramFolder, doc.Name+"_VARS.fd")
	}
	return ""
}

// tpmPath returns the file that has the state of a domain's emulated TPM, or "".
func tpmPath(doc *libvirtxml.Domain) string {
	for _, tpm := range doc.Devices.TPMs {
		switch emulator := tpm.Backend.Emulator; {
		case emulator == nil:
		case emulator.Version == "1.2":
			return path.Join(tpmFolder, doc.UUID, "tpm1.2", "tpm-00.permall")
		default:
			return path.Join(tpmFolder, doc.UUID, "tpm2", "tpm2-00.permall")
		}
	}
	return ""
}

// copyHostFile copies a small file that is in no pool to the same path on the target. libvirt deletes it with the domain.
func (m *mover) copyHostFile(ctx context.Context, file string) error {
	folder, name := path.Dir(file), path.Base(file)
	content, err := withConn(ctx, m.source, m.source.slowTimeout, func(c *conn) (*bytes.Buffer, error) {
		content := &bytes.Buffer{}
		return content, m.source.withFolderPool(c, folder, func(pool golibvirt.StoragePool) error {
			content.Reset()
			vol, err := c.StorageVolLookupByName(pool, name)
			if errorCode(err) == golibvirt.ErrNoStorageVol {
				return fault.Permanent("the old host has no file %s", file).Try("start the machine once, so that libvirt creates it")
			} else if err != nil {
				return err
			}
			return c.download(vol, io.MultiWriter(content, m.meter))
		})
	})
	if err != nil {
		return err
	}
	text, err := newVolume(name, "raw", 0).Marshal()
	if err != nil {
		return err
	}
	return m.target.do(ctx, m.target.slowTimeout, func(c *conn) error {
		if path.Dir(path.Dir(folder)) == tpmFolder {
			if err := c.makeFolder(folder); err != nil {
				return err
			}
		}
		return m.target.withFolderPool(c, folder, func(pool golibvirt.StoragePool) error {
			vol, err := c.StorageVolLookupByName(pool, name)
			if err == nil {
				err = c.StorageVolDelete(vol, 0)
			}
			if err = ignoreMissingVolume(err); err == nil {
				vol, err = c.StorageVolCreateXML(pool, text, 0)
			}
			if err != nil {
				return err
			}
			c.discard.Store(true) // After a failure, the stream's state is unknown.
			return c.StorageVolUpload(vol, bytes.NewReader(content.Bytes()), 0, uint64(content.Len()), 0)
		})
	})
}

// stopFolderPools stops the temporary pools that an interrupted copyHostFile has left.
func (c *conn) stopFolderPools(m *record.Machine) error {
	_, doc, err := c.domainConfig(m)
	if err != nil {
		return ignoreMissing(err)
	}
	if state, err := moveStateOf(doc); err != nil || state.Attempt == "" {
		return nil //nolint:nilerr // Damaged metadata must not keep a machine from being removed.
	}
	for _, file := range []string{nvramPath(doc), tpmPath(doc)} {
		if file == "" {
			continue
		}
		pool, err := c.StoragePoolLookupByName(folderPoolName(path.Dir(file)))
		if err == nil {
			err = ignoreStopped(c.StoragePoolDestroy(pool))
		}
		if err := ignoreMissing(err); err != nil {
			return err
		}
	}
	return nil
}
