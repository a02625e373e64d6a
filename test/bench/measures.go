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

// historyWarning is the number of events at which Temporal warns of a history.
const historyWarning = 10240

// job is the work that every contender gets: machines with an overlay, a cloud-init disk and an address each.
type job struct {
	image     string
	machines  int
	memoryMiB int
	// boot says that the job ends when cloud-init has, and not when the machines have started.
	boot bool
}

func blankJob(machines int) job {
	return job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "blank.qcow2"), machines: machines, memoryMiB: 64}
}

func (b bench) blank() []row {
	j := blankJob(50)
	var floors, ups, idles, downs, applies, plans, destroys samples
	for range b.runs {
		floors.add(floor(j))

		d := newDrover(b.drover, j)
		ups.add(d.time("up"))
		idles.add(d.time("up"))
		downs.add(d.time("down", "--yes"))
		d.close()

		if b.peer != "" {
			p := newPeer(b.peer, j)
			applies.add(p.apply())
			plans.add(p.plan())
			destroys.add(p.destroy())
		}
		log.Println("floor", floors, "up", ups, "apply", applies)
	}
	const work = "`up` of 50 blank machines, engine cold"
	return []row{
		atMost(work, "s", ups, "Floor", floors, 1.25),
		faster(work, ups, "Peer", applies, 3),
		faster("`up` of 50 with nothing to do", idles, "Peer's plan", plans, 4),
		faster("`down` of 50", downs, "Peer", destroys, 1),
	}
}

func (b bench) guests() []row {
	j := job{image: filepath.Join(os.Getenv("LAB_IMAGES"), "cloud.qcow2"), machines: 2, memoryMiB: 512, boot: true}
	var floors, ups, restores, applies samples
	for range b.runs {
		floors.add(floor(j))

		d := newDrover(b.drover, j)
		ups.add(d.time("up"))
		d.time("snapshot", "save")
		restores.add(d.time("snapshot", "restore", "--yes"))
		d.time("down", "--yes")
		d.close()

		if b.peer != "" {
			p := newPeer(b.peer, j)
			applies.add(p.apply())
			p.destroy()
		}
		log.Println("floor", floors, "up", ups, "restore", restores, "apply", applies)
	}
	const work = "`up` of 2 real guests to ready, engine cold"
	return []row{
		atMost(work, "s", ups, "Floor", floors, 1.05),
		faster(work, ups, "Peer", applies, 1),
		faster("Snapshot restore of those 2", restores, "Their `up`", ups, 10),
	}
}

// cost is what the runs of one job took.
type cost struct{ msEach, megabytes, events samples }

// add brings a job up on a running engine, whose start would flatter the larger job, and takes it down.
func (c *cost) add(binary string, j job) {
	d := newDrover(binary, j)
	defer d.close()
	d.time("ui", "--print")
	c.msEach.add(d.time("up") * 1000 / float64(j.machines))
	// Machines in memory go with the engine. A command, which plans by the real libvirt, finds none to remove.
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
		atMost("Time for each of 100 real machines", "ms", hundred.msEach, "Of 10", ten.msEach, 1.3),
		under("Memory at 100 real machines", "MB", hundred.megabytes, 400),
	}
}

func (b bench) thousand() []row {
	hundred, thousand := b.compare(b.inMemory, blankJob(100), blankJob(1000))
	return []row{
		atMost("Time for each of 1,000 machines in memory", "ms", thousand.msEach, "Of 100", hundred.msEach, 1.3),
		under("Memory at 1,000 machines in memory", "MB", thousand.megabytes, 1000),
		under("Longest history in an `up` of 1,000", "events", thousand.events, historyWarning),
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
	return []row{atMost("Memory with an image of 2 GiB", "MB", full.megabytes, "A blank image", blank.megabytes, 1.1)}
}

// longWait waits for a guest that never answers. It runs once, since a count of events hardly varies.
func (b bench) longWait() []row {
	j := blankJob(1)
	j.boot = true
	d := newDrover(b.inMemory, j)
	defer d.close()
	output, _ := d.command(d.binary, "up", "--set", "groups.m.timeout="+b.wait.String()).CombinedOutput()
	if !strings.Contains(string(output), "not done after "+b.wait.String()) {
		log.Panicf("the wait did not last:\n%s", output)
	}
	return []row{under(fmt.Sprintf("Longest history after a wait of %g minutes", b.wait.Minutes()), "events", samples{d.longestHistory()}, historyWarning)}
}
