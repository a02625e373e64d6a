package workflows

import "go.temporal.io/sdk/workflow"

const (
	// A large stack's machines start in waves. A hypervisor creates only a few at a time, and each step that
	// is queued there sends heartbeats.
	waveSize    = 16
	wavesAtOnce = 2

	waitingSignal = "waiting"
)

// waves decides when the next wave of machines may start. The last machine of each wave is its marker.
// A new wave starts when a marker has ended, or is only waiting for its guest.
type waves struct {
	machines, entered, passed int
	markers                   map[string]bool
	// abandoned is set when a marker fails, and lets all machines start. If the hypervisor is unreachable,
	// each wave would otherwise use up its retries before the next one starts.
	abandoned bool
}

func newWaves(ctx workflow.Context, machines int) *waves {
	w := &waves{machines: machines, markers: map[string]bool{}}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for signals := workflow.GetSignalChannel(ctx, waitingSignal); ; {
			var machine string
			signals.Receive(ctx, &machine)
			w.pass(machine, nil)
		}
	})
	return w
}

// needed reports whether there are more machines than may start at once.
func (w *waves) needed() bool { return w.machines > wavesAtOnce*waveSize }

// open reports whether another machine may start.
func (w *waves) open() bool { return w.abandoned || w.entered < (w.passed+wavesAtOnce)*waveSize }

func (w *waves) enter(machine string) {
	w.entered++
	w.markers[machine] = w.entered%waveSize == 0 && w.entered+(wavesAtOnce-1)*waveSize < w.machines
}

func (w *waves) pass(machine string, err error) {
	if w.markers[machine] {
		w.markers[machine], w.passed, w.abandoned = false, w.passed+1, w.abandoned || err != nil
	}
}
