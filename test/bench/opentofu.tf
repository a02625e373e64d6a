terraform {
  required_providers {
    libvirt = { source = "dmacvicar/libvirt" }
  }
}

provider "libvirt" {
  uri = "qemu:///system"
}

variable "job" {
  type = object({ image = string, machines = number, memory = number, boot = bool })
}

locals {
  subnet    = "10.203.0.0/24"
  addresses = { for i in range(var.job.machines) : "tofu-${i}" => cidrhost(local.subnet, 10 + i) }
}

resource "libvirt_network" "this" {
  name      = "tofu"
  addresses = [local.subnet]
}

resource "libvirt_volume" "image" {
  name   = "tofu-image"
  source = var.job.image
}

resource "libvirt_volume" "overlay" {
  for_each       = local.addresses
  name           = "${each.key}.qcow2"
  base_volume_id = libvirt_volume.image.id
  size           = 4 * pow(2, 30)
}

resource "libvirt_cloudinit_disk" "this" {
  for_each  = local.addresses
  name      = "${each.key}.iso"
  meta_data = jsonencode({ instance-id = each.key, local-hostname = each.key })
  user_data = join("\n", ["#cloud-config", jsonencode({ ssh_authorized_keys = [file("key.pub")] })])
}

resource "libvirt_domain" "this" {
  for_each = local.addresses
  name     = each.key
  type     = "qemu"
  memory   = var.job.memory

  disk {
    volume_id = libvirt_volume.overlay[each.key].id
  }
  # The `cloudinit` argument would make an IDE drive, which the lab's guest cannot read.
  disk {
    file = split(";", libvirt_cloudinit_disk.this[each.key].id)[0]
  }
  network_interface {
    network_id     = libvirt_network.this.id
    hostname       = each.key
    addresses      = [each.value]
    wait_for_lease = var.job.boot
  }
  console {
    type        = "pty"
    target_port = "0"
  }
}

resource "terraform_data" "booted" {
  for_each   = var.job.boot ? local.addresses : {}
  depends_on = [libvirt_domain.this]

  provisioner "remote-exec" {
    inline = ["cloud-init status --wait >/dev/null"]
    connection {
      host        = each.value
      user        = "debian"
      private_key = file("key")
      timeout     = "15m"
    }
  }
}
