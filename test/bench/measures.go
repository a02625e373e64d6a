//go:build lab

package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// job is the work that every tool gets: to create machines, each with an overlay disk, a cloud-init disk and an address.
type job struct {
	image     string
	machines  int
	memoryMiB int
	// If boot is true, the job ends when cloud-init has finished. Otherwise it ends when the machines have started.
	boot bool
}

func blankJob(machines int) job {
	return job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "blank.qcow2"), machines: machines, memoryMiB: 64}
}

func (b bench) blank() []row {
	j := blankJob(50)
	var virsh, ups, idles, downs, applies, plans, destroys samples
	for range b.runs {
		virsh.add(timeVirsh(j))

		d := newDrover(b.drover, j)
		ups.add(d.time("up"))
		idles.add(d.time("up"))
		downs.add(d.time("down", "--yes"))
		d.close()

		if b.tofuDir != "" {
			tofu := newOpenTofu(b.tofuDir, j)
			applies.add(tofu.apply())
			plans.add(tofu.plan())
			destroys.add(tofu.destroy())
		}
		log.Println("virsh", virsh, "up", ups, "apply", applies)
	}
	const work = "`up` of 50 blank machines, cold engine"
	return []row{
		asLong(work, "s", ups, "virsh", virsh),
		faster(work, ups, "OpenTofu", applies),
		faster("`up` of 50 machines, with nothing to change", idles, "OpenTofu's plan", plans),
		faster("`down` of 50 machines", downs, "OpenTofu", destroys),
	}
}

func (b bench) guests() []row {
	j := job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "cloud.qcow2"), machines: 2, memoryMiB: 512, boot: true}
	var virsh, ups, restores, applies samples
	for range b.runs {
		virsh.add(timeVirsh(j))

		d := newDrover(b.drover, j)
		ups.add(d.time("up"))
		d.time("snapshot", "save")
		restores.add(d.time("snapshot", "restore", "--yes"))
		d.time("down", "--yes")
		d.close()

		if b.tofuDir != "" {
			tofu := newOpenTofu(b.tofuDir, j)
			applies.add(tofu.apply())
			tofu.destroy()
		}
		log.Println("virsh", virsh, "up", ups, "restore", restores, "apply", applies)
	}
	const work = "`up` of 2 real guests until they are ready, cold engine"
	return []row{
		asLong(work, "s", ups, "virsh", virsh),
		faster(work, ups, "OpenTofu", applies),
		faster("Snapshot restore of those 2 guests", restores, "Their `up`", ups),
	}
}

// cost is what the runs of one job took.
type cost struct{ msEach, megabytes, events samples }

// add measures one `up` of a job, and then removes the stack. It starts the engine first, because the engine's start-up time
// would make a larger job look faster per machine.
func (c *cost) add(binary string, j job) {
	d := newDrover(binary, j)
	defer d.close()
	d.time("ui", "--print")
	c.msEach.add(d.time("up") * 1000 / float64(j.machines))
	// For simulated machines, this removes nothing, because the command plans against the real libvirt. They disappear when the
	// engine stops.
	d.time("down", "--yes")
	c.megabytes.add(d.peakMegabytes())
	c.events.add(d.longestHistory())
	log.Println(j.machines, "machines: ms each, MB and events", *c)
}

func (b bench) compare(binary string, small, large job) (smaller, larger cost) {
	for range b.runs {
		smaller.add(binary, small)
		larger.add(binary, large)
	}
	return smaller, larger
}

func (b bench) scale() []row {
	ten, hundred := b.compare(b.drover, blankJob(10), blankJob(100))
	return []row{
		asLong("Time per machine, with 100 libvirt machines", "ms", hundred.msEach, "With 10", ten.msEach),
		droverOnly("Memory, with 100 libvirt machines", "MB", hundred.megabytes),
	}
}

func (b bench) thousand() []row {
	hundred, thousand := b.compare(b.inMemory, blankJob(100), blankJob(1000))
	return []row{
		asLong("Time per machine, with 1,000 simulated machines", "ms", thousand.msEach, "With 100", hundred.msEach),
		droverOnly("Memory, with 1,000 simulated machines", "MB", thousand.megabytes),
		droverOnly("Longest workflow history in an `up` of 1,000 simulated machines", "events", thousand.events),
	}
}

func (b bench) image() []row {
	large := blankJob(1)
	large.image = newFolder().file("large.raw")
	file := must(os.Create(large.image))
	defer os.Remove(large.image)
	must(io.CopyN(file, rand.Reader, 2<<30))
	check(file.Close())
	blank, full := b.compare(b.drover, blankJob(1), large)
	return []row{asMuch("Memory, with an image of 2 GiB", "MB", full.megabytes, "With a blank image", blank.megabytes)}
}

// longWait waits for a guest that never answers. It runs only once, because the number of events hardly varies.
func (b bench) longWait() []row {
	j := blankJob(1)
	j.boot = true
	d := newDrover(b.inMemory, j)
	defer d.close()
	output, _ := d.command(d.binary, "up", "--set", "groups.m.timeout="+b.wait.String()).CombinedOutput()
	if !strings.Contains(string(output), "not done after "+b.wait.String()) {
		log.Panicf("the wait did not end with a timeout:\n%s", output)
	}
	return []row{droverOnly(fmt.Sprintf("Longest workflow history after a wait of %g minutes", b.wait.Minutes()), "events", samples{d.longestHistory()})}
}
