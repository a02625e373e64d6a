# shellcheck shell=sh
# Removes everything that belongs to one machine, so that its disk can be a layer. $1 is Drover's user, and $2 is the hostname.
# It ends with frozen file systems and no way to log in. A normal shutdown would write a new random seed, leases and logs.
set -eu
user=$1 host=$2
export PATH="$PATH:/usr/sbin:/sbin"
cd /

units() { systemctl list-units --type=service --plain --no-legend --full "$@" | cut -d ' ' -f 1; }

# erase PATH... removes files and folders. It overwrites them first, because a disk keeps the blocks of a deleted file.
erase() {
  for path; do
    [ -e "$path" ] || [ -L "$path" ] || continue
    find "$path" -type f -links 1 -size +0 -exec shred --force --iterations=0 --zero -- {} +
    rm -rf -- "$path"
  done
}

# Let an automatic update finish. Then stop the services, so that they write their data.
systemctl stop '*.timer' || true
while [ -n "$(units --state=activating 'apt-daily*' 'dnf-*')" ]; do sleep 1; done
needed='^(ssh.*|dbus.*|systemd-.*|user@.*|.*getty@.*|NetworkManager|wicked.*|networking|ifup@.*|dhcpcd.*|auditd)\.service$'
units --state=running | grep -Ev "$needed" | xargs -r systemctl stop || true
journalctl --relinquish-var 2>/dev/null || true

# Logins and keys
cut -d : -f 6 /etc/passwd | sort -u | while read -r home; do
  erase "$home/.ssh/authorized_keys" "$home/.ssh/authorized_keys2"
done
erase /etc/ssh/ssh_host_* /etc/sudoers.d/90-cloud-init-users
# userdel also fails for something harmless, such as a missing mailbox.
if ! userdel --force --remove "$user" && grep -q "^$user:" /etc/passwd; then
  exit 1
fi
! grep -q "^$user:" /etc/group || groupdel "$user"

# The state of Drover and of cloud-init
erase /etc/drover /var/lib/drover /var/lib/cloud/instance /var/lib/cloud/instances /var/lib/cloud/data /var/lib/cloud/sem

# The network: leases, and what cloud-init wrote for this machine's MAC
erase /var/lib/dhcp/*lease* /var/lib/dhclient/*lease* /var/lib/dhcpcd/*.lease* /var/lib/dhcpcd/duid /var/lib/dhcpcd/secret \
  /var/lib/NetworkManager/*.lease /var/lib/NetworkManager/secret_key /var/lib/NetworkManager/timestamps \
  /var/lib/wicked/lease-* /var/lib/wicked/duid.xml /var/lib/wicked/iaid.xml \
  /etc/netplan/50-cloud-init.yaml /etc/network/interfaces.d/50-cloud-init /etc/network/interfaces.d/50-cloud-init.cfg \
  /etc/systemd/network/10-cloud-init-* /etc/NetworkManager/system-connections/cloud-init-* /etc/NetworkManager/conf.d/99-cloud-init.conf \
  /etc/udev/rules.d/70-persistent-net.rules /etc/udev/rules.d/85-persistent-net-cloud-init.rules
for file in /etc/sysconfig/network-scripts/ifcfg-* /etc/sysconfig/network/ifcfg-*; do
  ! grep -qs 'Created by cloud-init' "$file" || rm "$file"
done
if [ ! -L /etc/resolv.conf ] && grep -qsE '^[#;].*(NetworkManager|netconfig|cloud-init|dhclient|dhcpcd)' /etc/resolv.conf; then
  : >/etc/resolv.conf
fi
rm -f /etc/hostname
sed -i --follow-symlinks "/[[:space:]]$host\([[:space:].]\|\$\)/d" /etc/hosts

# Random seeds, the machine ID and logs. systemd makes a new ID if the file is empty, but would also apply its presets if it were missing.
erase /var/lib/systemd/random-seed /var/lib/systemd/credential.secret /var/lib/urandom/random-seed /boot/efi/loader/random-seed \
  /boot/loader/random-seed /efi/loader/random-seed
[ -L /var/lib/dbus/machine-id ] || erase /var/lib/dbus/machine-id
! mountpoint -q /etc/machine-id || umount /etc/machine-id
shred --force --iterations=0 --zero /etc/machine-id
: >/etc/machine-id
chmod 444 /etc/machine-id
rm -rf /var/log/journal/* /var/log/cloud-init*
for log in wtmp btmp lastlog syslog messages auth.log secure kern.log cron dmesg audit/audit.log; do
  [ ! -f "/var/log/$log" ] || : >"/var/log/$log"
done

# Give back the blocks of deleted files. Not every disk and file system can be trimmed or frozen.
sync
fstrim --all || true
sync
# A cloud would wait a minute for this guest to shut down.
(sleep 5 && echo o >/proc/sysrq-trigger) >/dev/null 2>&1 &
findmnt --list --noheadings --output TARGET --types ext2,ext3,ext4,xfs,btrfs | while read -r folder; do
  fsfreeze --freeze "$folder" 2>/dev/null || true
done
