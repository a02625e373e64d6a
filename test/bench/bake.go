//go:build lab

package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// bake compares packages in a baked layer with the same packages at first boot.
func (b bench) bake() []row {
	// The guests know only the repository apt/. So for this part, the recipe's repository takes its place in the lab.
	images := os.Getenv("LAB_IMAGES")
	repository, served := filepath.Join(images, "node-packages"), filepath.Join(images, "apt")
	packages := strings.Fields(string(must(os.ReadFile(filepath.Join(repository, "names")))))
	check(syscall.Mount(repository, served, "", syscall.MS_BIND, ""))
	defer func() { check(syscall.Unmount(served, syscall.MNT_DETACH)) }()

	up := func(j job) float64 {
		d := newDrover(b.drover, j)
		defer d.close()
		seconds := d.timeQuietly("up")
		d.run(d.binary, append([]string{"exec", "all", "--", "dpkg", "--status"}, packages...)...)
		d.time("down", "--yes")
		return seconds
	}
	atFirstBoot := func(machines int) float64 {
		j := guestJob(machines)
		j.packages = packages
		return up(j)
	}
	baked := func(machines int) float64 {
		j := guestJob(machines)
		j.baked = packages
		return up(j)
	}

	var virsh, twoCached, twoAtFirstBoot, threeBaked, threeAtFirstBoot samples
	for range b.runs {
		empty := poolBytes()
		threeAtFirstBoot.add(atFirstBoot(3))
		threeBaked.add(baked(3))
		if poolBytes() <= empty {
			log.Panic("the layer did not stay in the pool")
		}
		twoCached.add(baked(2))
		b.pruneImages()
		if poolBytes() > empty {
			log.Panic("the layer is still in the pool")
		}
		virsh.add(timeVirsh(guestJob(2)))
		twoAtFirstBoot.add(atFirstBoot(2))
		log.Println("2 guests: virsh", virsh, "cached", twoCached, "first boot", twoAtFirstBoot, "3 guests: baked", threeBaked, "first boot", threeAtFirstBoot)
	}
	const cached, firstBoot = "`up` of 2 guests with baked packages, layer cached", "Installing at first boot"
	return []row{
		asLong(cached, "s", twoCached, "virsh, with no packages", virsh),
		faster(cached, twoCached, firstBoot, twoAtFirstBoot),
		asLong("`up` of 3 guests with baked packages, no layer yet", "s", threeBaked, firstBoot, threeAtFirstBoot),
	}
}

func (b bench) pruneImages() {
	d := newDrover(b.drover, guestJob(1))
	defer d.close()
	d.time("images", "prune")
}
