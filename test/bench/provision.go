//go:build lab

package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const provisionedStack = `name: bench
groups:
  m:
    image: %s
    memory: 512MiB
    packages: [drover-hello]
    files: {/etc/motd: {content: %s}}
    run: [drover-hello, mkdir /srv/app, %s /srv/app/ready]
`

// provision compares two changes in place with a rebuild of the same machine. The engine is running in all three.
func (b bench) provision() []row {
	var mends, changes, rebuilds samples
	for range b.runs {
		d := newDrover(b.drover, job{})
		edit := func(motd, program string) {
			d.write("stack.yaml", fmt.Appendf(nil, provisionedStack, filepath.Join(os.Getenv("LAB_IMAGES"), "cloud.qcow2"), motd, program))
		}
		identity := func() string {
			return string(must(d.command("sh", "-ec", `virsh domuuid bench-m-domain; "$0" ssh m -- cat /proc/sys/kernel/random/boot_id`, d.binary).Output()))
		}
		edit("old", "tuoch")
		if output, _ := d.command(d.binary, "up").CombinedOutput(); !strings.Contains(string(output), "exited with status 127") {
			log.Panicf("the third command did not fail:\n%s", output)
		}
		was := identity()
		edit("old", "touch")
		mends.add(d.timeQuietly("up"))
		edit("new", "touch")
		changes.add(d.timeQuietly("up"))
		if identity() != was {
			log.Panic("the machine was restarted or replaced")
		}
		rebuilds.add(d.timeQuietly("replace", "m", "--yes"))
		d.time("down", "--yes")
		d.close()
		log.Println("mend", mends, "change", changes, "rebuild", rebuilds)
	}
	return []row{
		faster("`up` after mending a failed command", mends, "A rebuild", rebuilds),
		faster("`up` after changing a file", changes, "A rebuild", rebuilds),
	}
}
