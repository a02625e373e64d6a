# shellcheck shell=bash
# Gives a new lab its own view of the file system. ./init sources this file.

# This /sys shows the lab's interfaces, and has no cgroups for libvirt to leave behind.
umount --lazy /sys
mount -t sysfs sysfs /sys

# No kvm: a host may offer it and still fail to run a guest, and guests should behave alike everywhere.
mkdir "$LAB_DIR/dev"
mount -t tmpfs -o mode=755 dev "$LAB_DIR/dev"
mkdir "$LAB_DIR"/dev/{net,pts}
mkdir -m 1777 "$LAB_DIR/dev/shm"
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$LAB_DIR/dev"
mknod -m 666 "$LAB_DIR/dev/ptmx" c 5 2
mknod -m 666 "$LAB_DIR/dev/net/tun" c 10 200
mount --bind /dev/pts "$LAB_DIR/dev/pts"
mount --move "$LAB_DIR/dev" /dev
rmdir "$LAB_DIR/dev"

mount -t tmpfs -o mode=755 run /run
mkdir /run/{lock,sshd}
touch /run/drover-lab

# With no name server, a look-up fails at once. The host's file may be a link into the old /run.
resolver=$(realpath --canonicalize-missing /etc/resolv.conf)
[[ -e $resolver ]] || install -D /dev/null "$resolver"
touch /run/resolv.conf
mount --bind /run/resolv.conf "$resolver"

for folder in /etc/libvirt /var/{cache,lib,log}/libvirt /var/lib/swtpm-localca /var/log/swtpm; do
  mkdir -p "$folder" "$LAB_DIR/system$folder"
  mount --bind "$LAB_DIR/system$folder" "$folder"
done
mkdir /var/lib/libvirt/images "$HOME"

# Every lab shares the images, and libvirt would change the owner of one that a guest uses.
mount --bind -o ro "$LAB_IMAGES" "$LAB_IMAGES"
