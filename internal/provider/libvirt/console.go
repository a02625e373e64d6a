package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
)

// Console implements provider.Inspector. The log is a volume, so that it can be read from any host.
func (p *Provider) Console(ctx context.Context, m *record.Machine) ([]byte, error) {
	if m.Adopted != nil {
		return nil, fault.Permanent("%s was imported, so its console has no log", m.Hostname).Try("on the hypervisor, `sudo virsh console %s` shows the console itself", shell.Quote(m.Domain))
	}
	return withConn(ctx, p, p.quickTimeout, func(c *conn) ([]byte, error) {
		vol, err := c.volume(record.Volume{Pool: m.Pool, Name: m.Console})
		if err != nil {
			return nil, ignoreMissing(err)
		}
		var log bytes.Buffer
		if err := c.download(vol, &log); err != nil {
			return nil, ignoreMissing(err)
		}
		if log.Len() > 0 {
			return log.Bytes(), nil
		}
		if _, doc, err := c.domainConfig(m); err == nil && consolePath(doc) == fallbackConsole(m) {
			return nil, fault.Permanent("the hypervisor's security policy keeps console logs out of the pool").
				Try("read %s on the hypervisor", fallbackConsole(m))
		}
		return nil, nil
	})
}

func (c *conn) start(domain golibvirt.Domain, m *record.Machine) error {
	err := c.DomainCreate(domain)
	// SELinux lets virtlogd write only to its own folder, so move the console log there and try again.
	// Drover then cannot read the log, but it is more important that the machine starts.
	if errorCode(err) == golibvirt.ErrSystemError && strings.Contains(err.Error(), m.Console) {
		err = c.redefine(m, domain, func(doc *libvirtxml.Domain) {
			doc.Devices.Serials[0].Log.File, doc.Devices.Consoles = fallbackConsole(m), nil
		})
		if err == nil {
			err = c.DomainCreate(domain)
		}
	}
	if err != nil {
		return fmt.Errorf("start domain %s: %w", m.Domain, err)
	}
	return nil
}

func fallbackConsole(m *record.Machine) string { return "/var/log/libvirt/qemu/" + m.Console + ".log" }

func consolePath(doc *libvirtxml.Domain) string {
	if serials := doc.Devices.Serials; len(serials) > 0 && serials[0].Log != nil {
		return serials[0].Log.File
	}
	return ""
}
