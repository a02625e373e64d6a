# shellcheck shell=bash
# Writes libvirt's settings. ./init and ./host-init source this file.

# As in the packaged defaults, QEMU runs as an unprivileged user, and libvirt makes that user each disk's owner.
cat >/etc/libvirt/qemu.conf <<END
security_driver = "none"
cgroup_controllers = []
namespaces = []
swtpm_user = "root"
swtpm_group = "root"
END
cat >/etc/libvirt/libvirtd.conf <<END
auth_unix_ro = "none"
auth_unix_rw = "none"
unix_sock_group = "libvirt"
unix_sock_rw_perms = "0770"
log_outputs = "3:file:/var/log/libvirt/libvirtd.log"
END
