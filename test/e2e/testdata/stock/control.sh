#!/bin/bash
# Starts and removes a plain domain with virsh, on libvirt's own network. Whatever SELinux or AppArmor denies to this
# domain, it denies to every domain on the host, so Drover is not the cause.
set -euo pipefail
disk=/var/lib/libvirt/images/control.qcow2

qemu-img create -q -f qcow2 $disk 1G
virsh net-start default
virsh create /dev/stdin <<END
<domain type='kvm'>
  <name>control</name>
  <memory unit='MiB'>64</memory>
  <os><type>hvm</type></os>
  <devices>
    <disk type='file'><driver name='qemu' type='qcow2'/><source file='$disk'/><target dev='vda' bus='virtio'/></disk>
    <interface type='network'><source network='default'/><model type='virtio'/></interface>
    <tpm model='tpm-tis'><backend type='emulator' version='2.0'/></tpm>
  </devices>
</domain>
END
# The firmware has set up the TPM by the time that it reads the disk.
until virsh domblkstat control vda | grep -q 'rd_req [1-9]'; do sleep 1; done
virsh destroy control
virsh net-destroy default
rm $disk
