package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// A machine's console log is a volume in its pool, so that it can be read from any host.
// But SELinux does not let virtlogd write in a pool. On such a host, the log is a file in logFolder.

const (
	// logFolder is the one folder where both Fedora's and Debian's policy let virtlogd write a file, and let libvirt delete it.
	// libvirt 7.4 and later create the folder when they start. A reboot of the host empties it.
	logFolder = "/run/libvirt/common"
	// qemuLogFolder has the console log of a machine that Drover's first release started under SELinux.
	// Debian's policy does not let libvirt delete a file there.
	qemuLogFolder = "/var/log/libvirt/qemu"
)

// consoleBackups is how many rotated console logs virtlogd keeps by default. It rotates a log when it exceeds 2 MiB.
const consoleBackups = 3

// Console implements provider.Inspector.
func (p *Provider) Console(ctx context.Context, m *record.Machine) ([]byte, error) {
	if m.Adopted != nil {
		return nil, fault.Permanent("%s was imported, so its console has no log", m.Hostname).
			Try("`%s` shows the console itself", hostplan.Virsh(p.uri).Command("console", m.Domain))
	}
	return withConn(ctx, p, p.quickTimeout, func(c *conn) ([]byte, error) {
		var log bytes.Buffer
		err := p.withConsoleLog(c, m, func(pool golibvirt.StoragePool, file string) error {
			log.Reset()
			vol, err := c.StorageVolLookupByName(pool, path.Base(file))
			if err != nil {
				return ignoreMissingVolume(err)
			}
			return ignoreMissingVolume(c.download(vol, &log))
		})
		return log.Bytes(), ignoreMissing(err)
	})
}

// removeConsoleLog deletes a machine's console log and the rotated copies, except the files that keep names.
func (p *Provider) removeConsoleLog(c *conn, m *record.Machine, keep map[string]bool) error {
	return ignoreMissing(p.withConsoleLog(c, m, func(pool golibvirt.StoragePool, file string) error {
		name := path.Base(file)
		if keep[name] {
			return nil
		}
		names := []string{name}
		for i := range consoleBackups {
			names = append(names, fmt.Sprintf("%s.%d", name, i))
		}
		for _, name := range names {
			vol, err := c.StorageVolLookupByName(pool, name)
			if err == nil {
				err = c.StorageVolDelete(vol, 0)
			}
			if errorCode(err) == golibvirt.ErrSystemError && path.Dir(file) == qemuLogFolder {
				return nil // a log that cannot be deleted must not keep the machine
			}
			if err := ignoreMissingVolume(err); err != nil {
				return fmt.Errorf("delete console log %s: %w", name, err)
			}
		}
		return nil
	}))
}

// withConsoleLog calls work with a pool that has a machine's console log, and with the log's name or path.
func (p *Provider) withConsoleLog(c *conn, m *record.Machine, work func(pool golibvirt.StoragePool, file string) error) error {
	file, err := c.logOutsidePool(m)
	if err != nil {
		return err
	}
	if file != "" {
		return p.withFolderPool(c, path.Dir(file), func(pool golibvirt.StoragePool) error { return work(pool, file) })
	}
	pool, err := c.StoragePoolLookupByName(m.Pool)
	if err != nil {
		return err
	}
	return work(pool, m.Console)
}

// logOutsidePool returns the path of a machine's console log, or "" if the log is in the machine's pool.
func (c *conn) logOutsidePool(m *record.Machine) (string, error) {
	_, doc, err := c.domainConfig(m)
	if missing(err) { // someone may have undefined the domain, which leaves its log
		if selinux, err := c.usesSELinux(); err != nil || !selinux {
			return "", err
		}
		return path.Join(logFolder, m.Console), nil
	}
	if err != nil {
		return "", err
	}
	// A log with another name is not Drover's. For example, an imported machine can have one.
	if file := consolePath(doc); file == path.Join(logFolder, m.Console) || file == path.Join(qemuLogFolder, m.Console+".log") {
		return file, nil
	}
	return "", nil
}

// start starts a stopped domain, with its console log in a folder where virtlogd may write.
func (c *conn) start(domain golibvirt.Domain, m *record.Machine) error {
	selinux, err := c.usesSELinux()
	if err == nil && selinux {
		err = c.moveConsoleLog(domain, m)
	}
	if err == nil {
		err = c.DomainCreate(domain)
	}
	// SELinux also confines virtlogd on a host where libvirt's own support for SELinux is turned off.
	if !selinux && errorCode(err) == golibvirt.ErrSystemError && strings.Contains(err.Error(), m.Console) {
		if err = c.moveConsoleLog(domain, m); err == nil {
			err = c.DomainCreate(domain)
		}
	}
	if err != nil {
		return fmt.Errorf("start domain %s: %w", m.Domain, err)
	}
	return nil
}

// moveConsoleLog points a domain's console log to logFolder, if the log is still the volume in the pool.
func (c *conn) moveConsoleLog(domain golibvirt.Domain, m *record.Machine) error {
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return err
	}
	if file := consolePath(doc); path.Base(file) != m.Console || path.Dir(file) == logFolder {
		return nil
	}
	return c.redefine(m, domain, func(doc *libvirtxml.Domain) {
		doc.Devices.Serials[0].Log.File = path.Join(logFolder, m.Console)
		// libvirt lists the first serial port again as a console, and would keep the old path from there.
		doc.Devices.Consoles = slices.DeleteFunc(doc.Devices.Consoles, func(console libvirtxml.DomainConsole) bool {
			return console.Target != nil && console.Target.Type == "serial"
		})
	})
}

// usesSELinux reports whether libvirt confines its guests with SELinux.
func (c *conn) usesSELinux() (bool, error) {
	model, _, err := c.NodeGetSecurityModel()
	return slices.Equal(model, []int8{'s', 'e', 'l', 'i', 'n', 'u', 'x', 0}), err // libvirt sends a C string
}

func consolePath(doc *libvirtxml.Domain) string {
	if serials := doc.Devices.Serials; len(serials) > 0 && serials[0].Log != nil {
		return serials[0].Log.File
	}
	return ""
}
