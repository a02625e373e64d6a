package workflows

import "go.temporal.io/sdk/workflow"

const (
	// A large stack's machines start in waves. A hypervisor creates only a few at a time, and each step that
	// is queued there sends heartbeats.
	minWaveSize, maxWaveSize = 4, 16
	waveSizePerCPU           = 2
	wavesAtOnce              = 2
	// largestWave limits a wave for many hosts.
	largestWave = 64

	waitingSignal = "waiting"
)

// waves decides when the next wave of machines may start. The last machine of each wave is its marker.
// A new wave starts when a marker has ended, or is only waiting for its guest.
type waves struct {
	machines, size, entered, passed int
	markers                         map[string]bool
	// abandoned is set when a marker fails, and lets all machines start. If the hypervisor is unreachable,
	// each wave would otherwise use up its retries before the next one starts.
	abandoned bool
}

// newWaves makes smaller waves for a hypervisor with few CPUs. hostCPUs is 0 on a cloud, and in a run of an older Drover.
// Several hosts work side by side, so each adds to the wave.
func newWaves(ctx workflow.Context, machines int, limit limits) *waves {
	w := &waves{machines: machines, size: maxWaveSize, markers: map[string]bool{}}
	if limit.hostCPUs > 0 && w.needed() {
		w.size = min(max(limit.hostCPUs*waveSizePerCPU, minWaveSize), maxWaveSize)
	}
	w.size = min(w.size*max(1, limit.hosts), largestWave)
	onSignal(ctx, waitingSignal, func(machine string) { w.pass(machine, nil) })
	return w
}

// needed reports whether there are more machines than may start at once.
func (w *waves) needed() bool { return w.machines > wavesAtOnce*maxWaveSize }

// open reports whether another machine may start.
func (w *waves) open() bool { return w.abandoned || w.entered < (w.passed+wavesAtOnce)*w.size }

func (w *waves) enter(machine string) {
	w.entered++
	w.markers[machine] = w.entered%w.size == 0 && w.entered+(wavesAtOnce-1)*w.size < w.machines
}

func (w *waves) pass(machine string, err error) {
	if w.markers[machine] {
		w.markers[machine], w.passed, w.abandoned = false, w.passed+1, w.abandoned || err != nil
	}
}
