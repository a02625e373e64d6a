//go:build lab && slow

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// Only the builder has to boot: the stack's own machine is ready once it has started.
const crashBake = `
name: crash
libvirt: {uri: "$URI"}
groups:
  m:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    wait: started
    bake: {run: ["echo once >>/opt/baked; sleep 8", "echo last >>/opt/baked"]}
`

// wantOneWholeLayer checks that a stack's machine starts from the only layer, in which each command has run once, and that no builder is left.
func wantOneWholeLayer(u *user, stack string) {
	u.t.Helper()
	layers := u.images("layer")
	if len(layers) != 1 || layers[0].State != "ready" || !strings.Contains(tool(u.t, "virsh", "dumpxml", stack+"-m-domain"), layers[0].Name) {
		u.t.Fatalf("the layers are %+v", layers)
	}
	check.Equal(u.t, "what was baked", readLayer(u, layers[0].Name)("cat /opt/baked"), "once\nlast\n")
	wantNoBuilder(u.t)
}

func wantNoBuilder(t *testing.T) {
	t.Helper()
	if all := strings.Join(objects(t), "\n"); strings.Contains(all, "bake-") {
		t.Errorf("a builder is left:\n%s", all)
	}
}

func TestSlowCrashesDuringABake(t *testing.T) {
	r := newCrashTestOf(t, crashBake)
	empty := objects(t)
	faults := map[string]fault{}
	for _, f := range r.faults {
		faults[f.name] = f
	}
	cleanUp := func(u *user) {
		u.must("down", "--yes")
		u.must("images", "prune")
		wantObjects(u.t, empty)
	}

	// One bake suffers a fault at each of its steps, while images are pruned all the time.
	for name, plan := range map[string][][2]string{
		"the engine is killed": {
			{"upload", engineKilled}, {"domain", engineKilled}, {"run[0]", engineKilled}, {"clean", engineKilled}, {"save the layer", engineKilled},
		},
		"libvirt is lost": {
			{"upload", linkCut}, {"cloud-init disk", libvirtdKilled}, {"run[0]", libvirtdKilled}, {"clean", linkCut}, {"save the layer", linkCut},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := r.in(t)
			up, stop := u.start("up"), func() {}
			if plan[0][1] == engineKilled { // A prune fails while libvirt is lost.
				stop = pruneUntil(u)
			}
			for _, at := range plan {
				up.await("bake:m: " + at[0])
				if at[0] == "clean" || at[0] == "run[0]" {
					time.Sleep(2 * time.Second) // The guest is at work by then.
				}
				faults[at[1]].inject(u, up, 500*time.Millisecond)
			}
			t.Log(up.wait().expect(0))
			stop()
			wantOneWholeLayer(u, "crash")
			cleanUp(u)
		})
	}

	t.Run("a builder that loses its power is no layer", func(t *testing.T) {
		u := r.in(t)
		up := u.start("up")
		up.await("bake:m: run[0]")
		tool(t, "sh", "-c", "virsh destroy $(virsh list --name)")
		up.wait().expect(1, "crash-m", "bake: run[0]", "the machine is stopped")
		check.Equal(t, "the layers", len(u.images("layer")), 0)
		wantNoBuilder(t)
		u.run("down", "--yes").expect(0, "crash-base-0")
		wantObjects(t, empty)
	})

	t.Run("Ctrl-C removes the builder", func(t *testing.T) {
		u := r.in(t)
		up := u.start("up")
		up.await("bake:m: wait for cloud-init")
		check.NoError(t, up.cmd.Process.Signal(os.Interrupt))
		up.wait().expect(130)
		wantNoBuilder(t)
		cleanUp(u)
	})

	t.Run("down removes the builder of an engine that is lost with its folder", func(t *testing.T) {
		u := r.in(t)
		up := u.start("up")
		up.await("bake:m: wait for cloud-init")
		up.kill()
		killEngine(u)
		eventually(t, time.Minute, "the engine ends", func() bool { return !u.engine().Running })
		check.NoError(t, os.RemoveAll(u.home))
		u.run("images", "prune").expect(0, "no unused image") // The run may still be alive.
		u.must("unlock", "--yes")
		u.run("down", "--yes").expect(0, "builder", "left by a bake that did not finish")
		wantObjects(t, empty)
	})
}

func TestSlowTwoRunsBakeOnce(t *testing.T) {
	before, file := objects(t), strings.Replace(crashBake, "$URI", "qemu:///system", 1)
	one, two := newUser(t, file), newUser(t, strings.Replace(file, "name: crash", "name: other", 1))
	stop := pruneUntil(one)
	var output string
	for _, up := range []*process{one.start("up"), two.start("up")} {
		output += up.wait().expect(0).stderr
	}
	stop()
	check.Equal(t, "the builders", strings.Count(output, "bake:m: clean"), 1)
	if !strings.Contains(output, "waiting for the same bake") {
		t.Errorf("no run says that it waits:\n%s", output)
	}
	wantOneWholeLayer(one, "crash")
	wantOneWholeLayer(two, "other")
	check.Equal(t, "the base images", len(one.images("base")), 1)

	t.Run("a failed bake explains itself, and leaves the stack as it was", func(t *testing.T) {
		u, running := one.in(t), objects(t)
		failure := u.run("up", "--yes", "--set", "groups.m.on_change=replace", "--set", "groups.m.bake.run=['echo no such$((1+1)) thing >&2; exit 3']")
		failure.expect(1, "crash-m", "bake: run[2]", "exited with status 3", "no such2 thing", "bakes again from the start")
		t.Log(failure)
		recordHistories(u, "crash", "bake-failed")
		wantObjects(t, running)
	})

	one.must("down", "--yes")
	two.must("down", "--yes")
	one.must("images", "prune")
	wantObjects(t, before)
}
