package libvirt

// This file makes a folder for the sockets of a live migration, which only QEMU and the user who runs Drover can open.
//
// On the target, QEMU listens, and the user's sshd connects. On the source it is the other way round. The user is not root,
// so libvirt creates the folder, as that of a storage pool. It belongs to QEMU's user, and to a group of the user.
// Drover never starts the pool. While it is defined, there is a folder to remove.

import (
	"context"
	"fmt"
	"net/url"
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// groupScript prints the ID of a group that the user is in, and that has no member who could not read the guest anyway:
	// libvirt's, or else the user's private group.
	groupScript = `if id -Gn | tr ' ' '\n' | grep -qx libvirt; then getent group libvirt | cut -d: -f3; ` +
		`elif [ "$(id -gn)" = "$(id -un)" ]; then id -g; else echo none; fi`
	// makeScript makes folders ($2...) whose sockets get the group $1. QEMU lets a socket's group connect.
	makeScript = `group=$1; shift; mkdir "$@" && chgrp "$group" "$@" && chmod 2777 "$@"`
	// maxSocketPath is the kernel's limit.
	maxSocketPath = 107
)

// The streams of a migration. Each has a folder with this name, for its socket.
const (
	memoryStream = "m"
	diskStream   = "d"
)

func socketPoolName(m *record.Machine) string { return "drover-move-" + m.UUID }

// socketFolder is short, because the path of a socket is. The end of a UUID is random.
func socketFolder(m *record.Machine) string { return "/run/libvirt/drover-" + m.UUID[len(m.UUID)-8:] }

// socketPath returns one of the two names below /run/libvirt that libvirt's AppArmor profile lets a domain's QEMU create.
func socketPath(m *record.Machine, domain, stream string) string {
	if socket := path.Join(socketFolder(m), stream, "drover.tunnelmigrate.dest."+domain); len(socket) <= maxSocketPath {
		return socket
	}
	return path.Join(socketFolder(m), stream, domain+".pid")
}

func socketURI(socket string) string { return (&url.URL{Scheme: "unix", Path: socket}).String() }

// buildSocketPool creates the folder, or gives one that exists to this user. It returns the ID of the folder's group.
func (p *Provider) buildSocketPool(ctx context.Context, c *conn, m *record.Machine) (group string, err error) {
	caps, err := p.capabilities(c)
	if err != nil {
		return "", err
	}
	if group, err = p.link.Run(ctx, groupScript); err != nil {
		return "", err
	}
	if group == "none" {
		return "", fault.Permanent("on %s, the user is not in the libvirt group, so the sockets of a migration cannot be kept from other users", p.uri).
			Try("add the user to that group, or stop the machine before you move it")
	}
	text, err := (&libvirtxml.StoragePool{Type: "dir", Name: socketPoolName(m), UUID: m.UUID, Target: &libvirtxml.StoragePoolTarget{
		Path: socketFolder(m), Permissions: &libvirtxml.StoragePoolTargetPermissions{Owner: caps.qemuUser, Group: group, Mode: "0770"},
	}}).Marshal()
	if err != nil {
		return "", err
	}
	pool, err := c.StoragePoolDefineXML(text, 0)
	if err == nil {
		err = c.StoragePoolBuild(pool, 0)
	}
	if err != nil {
		return "", fmt.Errorf("create folder %s: %w", socketFolder(m), err)
	}
	return group, nil
}

func (p *Provider) makeSocketFolder(ctx context.Context, m *record.Machine) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		group, err := p.buildSocketPool(ctx, c, m)
		if err == nil {
			_, err = p.link.Run(ctx, makeScript, group, path.Join(socketFolder(m), memoryStream), path.Join(socketFolder(m), diskStream))
		}
		return err
	})
}

// removeSocketFolder removes what makeSocketFolder has made, if anything.
func (p *Provider) removeSocketFolder(ctx context.Context, c *conn, m *record.Machine) error {
	pool, err := c.StoragePoolLookupByName(socketPoolName(m))
	if err != nil {
		return ignoreMissing(err)
	}
	// When libvirt restarts, it starts every pool whose folder exists.
	if active, err := c.StoragePoolIsActive(pool); err == nil && active == 1 {
		if err := ignoreStopped(c.StoragePoolDestroy(pool)); err != nil {
			return ignoreMissing(err)
		}
	}
	if p.link.HasShell() {
		if _, err = p.buildSocketPool(ctx, c, m); err == nil {
			_, err = p.link.Run(ctx, `rm -rf -- "$@"`, path.Join(socketFolder(m), memoryStream), path.Join(socketFolder(m), diskStream))
		}
		if err == nil {
			err = c.StoragePoolDelete(pool, 0)
		}
	}
	// A folder that cannot be removed must not keep the machine. It has only dead sockets, until the host reboots.
	if err != nil && errorCode(err) == 0 && !fault.IsPermanent(err) {
		return err
	}
	return ignoreMissing(c.StoragePoolUndefine(pool))
}
