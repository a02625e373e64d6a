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
	"syscall"
)

// job is the work that every tool gets: to create machines, each with an overlay disk, a cloud-init disk and an address.
type job struct {
	image     string
	machines  int
	memoryMiB int
	// If boot is true, the job ends when cloud-init has finished. Otherwise it ends when the machines have started.
	boot bool
	// Drover installs packages at first boot, and baked in a layer. The other tools ignore both.
	packages, baked []string
}

func blankJob(machines int) job {
	return job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "blank.qcow2"), machines: machines, memoryMiB: 64}
}

func guestJob(machines int) job {
	return job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "cloud.qcow2"), machines: machines, memoryMiB: 512, boot: true}
}

func (b bench) blank() []row {
	j := blankJob(50)
	var virsh, ups, idles, downs, applies, plans, destroys, virterRuns, virterRemovals samples
	for range b.runs {
		virsh.add(timeVirsh(j))

		d := newDrover(b.drover, j)
		ups.add(d.time("up"))
		idles.add(d.time("up"))
		downs.add(d.time("down", "--yes"))
		d.close()

		if b.hasPeer("virter") {
			v := newVirter(b.peers, j)
			virterRuns.add(v.create())
			virterRemovals.add(v.remove())
		}
		if b.hasPeer("tofu") {
			tofu := newOpenTofu(b.peers, j)
			applies.add(tofu.apply())
			plans.add(tofu.plan())
			destroys.add(tofu.destroy())
		}
		log.Println("virsh", virsh, "up", ups, "virter", virterRuns, "apply", applies)
	}
	const work, removal = "`up` of 50 blank machines, cold engine", "`down` of 50 machines"
	return []row{
		asLong(work, "s", ups, "virsh", virsh),
		faster(work, ups, "virter", virterRuns),
		faster(work, ups, "OpenTofu", applies),
		faster("`up` of 50 machines, with nothing to change", idles, "OpenTofu's plan", plans),
		faster(removal, downs, "virter", virterRemovals),
		faster(removal, downs, "OpenTofu", destroys),
	}
}

// guests times Drover and virsh in pairs. Only the first few pairs are followed by a snapshot and by OpenTofu.
func (b bench) guests() []row {
	j := guestJob(2)
	var virsh, ups, restores, applies samples
	for pair := range b.pairs {
		withExtras := pair < b.runs
		first := func() { virsh.add(timeVirsh(j)) }
		second := func() {
			d := newDrover(b.drover, j)
			defer d.close()
			ups.add(d.time("up"))
			if withExtras {
				d.time("snapshot", "save")
				restores.add(d.time("snapshot", "restore", "--yes"))
			}
			d.time("down", "--yes")
		}
		if pair%2 == 1 {
			first, second = second, first
		}
		first()
		second()

		if withExtras && b.hasPeer("tofu") {
			tofu := newOpenTofu(b.peers, j)
			applies.add(tofu.apply())
			tofu.destroy()
		}
		log.Println("virsh", virsh, "up", ups, "restore", restores, "apply", applies)
	}
	const work = "`up` of 2 real guests until they are ready, cold engine"
	return []row{
		asLongInPairs(work, ups, "virsh", virsh),
		faster(work, ups, "OpenTofu", applies),
		faster("Snapshot restore of those 2 guests", restores, "Their `up`", ups),
	}
}

// cost is what the runs of one job took.
type cost struct{ msEach, megabytes, events samples }

// add measures one `up` of a job, and then removes the stack. It starts the engine first, because the engine's start-up time
// would make a larger job look faster per machine. whileUp, if it is not nil, runs before the removal.
func (c *cost) add(binary string, j job, whileUp func(*drover)) {
	d := newDrover(binary, j)
	defer d.close()
	d.time("ui", "--print")
	c.msEach.add(d.time("up") * 1000 / float64(j.machines))
	if whileUp != nil {
		whileUp(d)
	}
	// For simulated machines, this removes nothing, because the command plans against the real libvirt. They disappear when the
	// engine stops.
	d.time("down", "--yes")
	c.megabytes.add(d.peakMegabytes())
	c.events.add(d.longestHistory())
	log.Println(j.machines, "machines: ms each, MB and events", *c)
}

func (b bench) compare(binary string, small, large job) (smaller, larger cost) {
	for range b.runs {
		smaller.add(binary, small, nil)
		larger.add(binary, large, nil)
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

	var blank, full cost
	var secondMs, addedMegabytes, firstMegabytes samples
	for range b.runs {
		blank.add(b.drover, blankJob(1), nil)
		empty := poolBytes()
		full.add(b.drover, large, func(d *drover) {
			d.writeStack("second.yaml", newStackFile("second", "10.204.0.0/24", large))
			before := poolBytes()
			secondMs.add(d.time("up", "--file", "second.yaml") * 1000)
			firstMegabytes.add((before - empty) / 1e6)
			addedMegabytes.add((poolBytes() - before) / 1e6)
			d.time("down", "--yes", "--file", "second.yaml")
		})
	}
	return []row{
		asMuch("Memory, with an image of 2 GiB", "MB", full.megabytes, "With a blank image", blank.megabytes),
		asMuch("Space that a second stack on that image adds to the pool", "MB", addedMegabytes, "The first stack", firstMegabytes),
		asLong("`up` of that second stack", "ms", secondMs, "The first stack", full.msEach),
	}
}

// poolBytes returns the disk space that the pool's files use.
func poolBytes() (total float64) {
	for _, entry := range must(os.ReadDir(poolPath)) {
		total += float64(must(entry.Info()).Sys().(*syscall.Stat_t).Blocks * 512)
	}
	return total
}

func (b bench) render() []row {
	type figures struct{ msEach, bytesEach samples }
	measure := func(f *figures, machines int) {
		d := newDrover(b.drover, blankJob(machines))
		defer os.RemoveAll(d.path) // `render` starts no engine
		cmd := d.command(d.binary, "render")
		cmd.Stderr = os.Stderr
		var printed []byte
		f.msEach.add(timed(func() { printed = must(cmd.Output()) }) * 1000 / float64(machines))
		f.bytesEach.add(float64(len(printed)) / float64(machines))
		log.Println(machines, "machines: ms and bytes each", *f)
	}
	var small, large figures
	for range b.runs {
		measure(&small, 200)
		measure(&large, 2000)
	}
	return []row{
		asLong("Time per machine, in a `render` of 2,000 machines", "ms", large.msEach, "With 200", small.msEach),
		asMuch("Output per machine, in a `render` of 2,000 machines", "bytes", large.bytesEach, "With 200", small.bytesEach),
	}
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
