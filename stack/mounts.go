package stack

import (
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// Mount is a folder of the hypervisor that the guest sees live. As a short form, the file may give only the folder.
type Mount struct {
	// Folder is an absolute path on the hypervisor, after Load.
	Folder   string `yaml:"folder" is:"line" need:"alone"`
	ReadOnly bool   `yaml:"readonly"`
	// KeepOwners passes numeric user IDs unchanged in both directions. Without it, the folder's owner gets each file that the guest makes.
	KeepOwners bool `yaml:"keep_owners"`
}

// maxMounts leaves PCI slots for the machine's disks and interfaces.
const maxMounts = 8

// guestFolders must stay as they are, or the guest would not boot, or Drover could not log in to it.
var guestFolders = []string{"/bin", "/boot", "/dev", "/etc/drover", "/etc/ssh", "/etc/systemd", "/lib", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr/bin", "/usr/lib", "/var/lib/cloud", "/var/lib/drover"}

// within reports whether a path is a folder, or is inside it.
func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// checkMounts checks a machine's mounts, and makes each folder absolute.
func (c *checker) checkMounts(ms machineSet) {
	n, s := ms.node.at("mounts"), ms.settings
	if len(s.Mounts) > maxMounts {
		c.problem(n, "exceeds the limit of %d mounts: share a folder that contains several of them", maxMounts)
	}
	needed := append(slices.Clone(guestFolders), "/home/"+s.User+"/.ssh")
	if s.User == "root" {
		needed = append(needed, "/root/.ssh")
	}
	for _, entry := range n.entries() {
		mount := s.Mounts[entry.name]
		if i := slices.IndexFunc(needed, func(folder string) bool { return within(folder, entry.name) }); i >= 0 {
			c.problem(entry, "would hide %s, which the guest needs: choose another path, such as /src", needed[i])
		}
		for _, file := range ms.node.at("files").entries() {
			if within(file.name, entry.name) {
				c.problem(file, "is inside the mount %s: put the file into the shared folder instead", entry.name)
			} else if within(entry.name, file.name) {
				c.problem(entry, "is inside %s of `files`, so `up` could overwrite your shared files: choose a path outside it", file.name)
			}
		}
		if s.Guest == Ignition && !mount.ReadOnly && !mount.KeepOwners {
			c.problem(entry, "needs bindfs to give new files to you, and Ignition installs no packages: set `readonly: true`, or `keep_owners: true`")
		}
		if folder := entry.at("folder"); folder.valid() && c.stack.OpenStack == nil {
			mount.Folder = c.sharedFolder(folder, ms)
			s.Mounts[entry.name] = mount
		}
	}
}

// sharedFolder returns the absolute path of a mount's folder.
func (c *checker) sharedFolder(n *node, ms machineSet) string {
	folder := resolve(n.source.dir, n.text())
	if strings.ContainsAny(folder, `,\`) {
		c.problem(n, "%s has a comma or a backslash, which libvirt cannot pass to virtiofsd: rename the folder, or name a link to it", folder)
	}
	local := false
	for _, text := range c.stack.Libvirt.urisFor(ms.settings) {
		if uri, err := url.Parse(text); err != nil || uri.Host == "" {
			local = true
		} else if !path.IsAbs(n.text()) {
			c.problem(n, "must be an absolute path on the hypervisor %s; to send a folder from this computer, use `files`", uri.Hostname())
		}
	}
	if !local {
		return folder
	}
	// libvirt opens the folder as root, so it is no problem if the user may not look at it.
	switch info, err := os.Stat(folder); {
	case isNotExist(err) && len(ms.machines) > 0:
		c.reportMissing(n, "there is no folder "+folder)
	case err == nil && !info.IsDir():
		c.problem(n, "%s is not a folder: to send one file, use `files`", folder)
	}
	return folder
}
