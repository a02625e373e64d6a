package templates

import (
	"slices"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates/role"
)

const mountsPath = "/etc/drover/mounts.sh"

// setMounts installs the service that mounts the shared folders at each boot, and starts it.
func (m Machine) setMounts(b *firstBoot) error {
	mounts := m.Profile.FirstBoot.Mounts
	b.setup.use(guestFiles.Script("provision/mounts.sh"))
	if len(mounts) == 0 {
		b.setup.step(MountsKey, "remove_mounts", mountsPath)
		return nil
	}
	if slices.ContainsFunc(mounts, needsBindfs) {
		b.setup.use(role.PackagesScript)
		b.setup.step("mounts: installing bindfs", "install_bindfs")
	}
	script := guestFiles.Script("devices/mounts.sh") + "\n"
	for _, mount := range mounts {
		options, user := "rw", ""
		if mount.ReadOnly {
			options = "ro"
		}
		if needsBindfs(mount) {
			user = m.Self.User
		}
		script += shell.Join("share", spec.ShareTag(mount.Path), mount.Path, options, user) + "\n"
	}
	unit, err := guestFiles.Execute("devices/drover-mounts.service", mountsPath)
	b.files = []role.File{{Path: "mounts.sh", Mode: 0o644, Content: script + "exit $failed\n"}, {Path: "unit", Mode: 0o644, Content: unit}}
	b.setup.step(MountsKey, "set_mounts", mountsPath)
	return err
}

// needsBindfs reports whether the guest must change the owner of each new file. libvirt starts virtiofsd as root,
// and can make it map user IDs only one to one. So root and the login user could not both become the folder's owner.
func needsBindfs(mount spec.Mount) bool { return !mount.ReadOnly && !mount.KeepOwners }
