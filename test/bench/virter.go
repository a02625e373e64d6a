//go:build lab

package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// virter creates the key pair itself.
const virterConfig = `libvirt.pool = "default"
libvirt.network = "virter"
auth.virter_private_key_path = "key"
auth.virter_public_key_path = "key.pub"
`

// virter numbers its machines, and derives each one's name, MAC and address from that number.
const firstVirterID = 250

// virter runs LINBIT's virter. The lab has no KVM, so it needs a build that defines domains of type qemu.
type virter struct {
	*folder
	binary string
	job    job
}

func newVirter(binaries string, j job) virter {
	v := virter{newFolder(), filepath.Join(binaries, "virter"), j}
	v.env = []string{"HOME=" + v.path}
	v.write("virter.toml", []byte(virterConfig))
	v.write(".local/share/virter/images.toml", nil) // Without this list of images, virter would download one.
	v.call("version")                               // It creates the keys, before the timing starts.
	return v
}

func (v virter) call(args ...string) {
	v.run(v.binary, append([]string{"--config", "virter.toml"}, args...)...)
}

func (v virter) create() float64 {
	seconds := timed(func() {
		v.call("network", "add", "virter", "--forward-mode", "nat", "--network-cidr", "10.203.0.1/22", "--dhcp", "--domain", "virter.internal")
		v.call("image", "load", "base", v.job.image)
		v.call("vm", "run", "base", "--name", "virter", "--id", fmt.Sprint(firstVirterID), "--count", fmt.Sprint(v.job.machines),
			"--memory", fmt.Sprint(v.job.memoryMiB, "MiB"), "--vcpus", "1", "--boot-capacity", "4GiB", "--vm-pull-policy", "Never")
	})
	if running := strings.Fields(string(must(v.command("virsh", "list", "--name").Output()))); len(running) != v.job.machines {
		log.Panicf("virter started %d of %d machines", len(running), v.job.machines)
	}
	return seconds
}

func (v virter) remove() float64 {
	args := []string{"vm", "rm"}
	for i := range v.job.machines {
		args = append(args, fmt.Sprint("virter-", firstVirterID+i))
	}
	seconds := timed(func() {
		v.call(args...)
		v.call("network", "rm", "virter")
		v.call("image", "rm", "base")
	})
	check(os.RemoveAll(v.path))
	return seconds
}
