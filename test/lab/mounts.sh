# shellcheck shell=bash
# Gives a new lab its own view of the file system. ./init sources this file.

# This /sys shows the lab's interfaces, and has no cgroups for libvirt to leave behind.
umount --lazy /sys
mount -t sysfs sysfs /sys

# libvirt uses KVM whenever it finds /dev/kvm, even if KVM does not work. So the lab has its own /dev.
mkdir "$LAB_DIR/dev"
mount -t tmpfs -o mode=755 dev "$LAB_DIR/dev"
mkdir "$LAB_DIR"/dev/{net,pts}
mkdir -m 1777 "$LAB_DIR/dev/shm"
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$LAB_DIR/dev"
mknod -m 666 "$LAB_DIR/dev/ptmx" c 5 2
mknod -m 666 "$LAB_DIR/dev/net/tun" c 10 200
if [[ $LAB_ACCEL == kvm ]]; then
  # The lab's QEMU does not run as root. This is a new node, so the host's keeps its mode.
  cp -a /dev/kvm "$LAB_DIR/dev"
  chmod 666 "$LAB_DIR/dev/kvm"
fi
mount --bind /dev/pts "$LAB_DIR/dev/pts"
mount --move "$LAB_DIR/dev" /dev
rmdir "$LAB_DIR/dev"

mount -t tmpfs -o mode=755 run /run
mkdir /run/{lock,sshd}
touch /run/drover-lab

# The lab has no name server, so a DNS look-up fails at once. The host's resolv.conf may be a link
# into the host's /run, which is hidden now.
resolver=$(realpath --canonicalize-missing /etc/resolv.conf)
[[ -e $resolver ]] || install -D /dev/null "$resolver"
touch /run/resolv.conf
mount --bind /run/resolv.conf "$resolver"

for folder in /etc/libvirt /var/{cache,lib,log}/libvirt /var/lib/swtpm-localca /var/log/swtpm; do
  mkdir -p "$folder" "$LAB_DIR/system$folder"
  mount --bind "$LAB_DIR/system$folder" "$folder"
done
mkdir /var/lib/libvirt/images "$HOME"

# The images are read-only, because all labs share them and libvirt changes the owner of a disk in use.
mount --bind -o ro "$LAB_IMAGES" "$LAB_IMAGES"
