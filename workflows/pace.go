package workflows

import "go.temporal.io/sdk/workflow"

const (
	// A large stack's machines start in waves. A hypervisor makes only a few at a time, and each step that
	// waits its turn there costs a heartbeat every second.
	waveSize    = 16
	wavesAtOnce = 2

	waitingSignal = "waiting"
)

// pace lets a new wave go when the last machine of an earlier one, its marker, has ended or has only its guest to wait for.
type pace struct {
	machines, entered, passed int
	markers                   map[string]bool
	// abandoned lets all go: with the hypervisor away, wave after wave would sit out its retries.
	abandoned bool
}

func newPace(ctx workflow.Context, machines int) *pace {
	p := &pace{machines: machines, markers: map[string]bool{}}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for signals := workflow.GetSignalChannel(ctx, waitingSignal); ; {
			var machine string
			signals.Receive(ctx, &machine)
			p.pass(machine, nil)
		}
	})
	return p
}

// needed reports whether there are more machines than may go at once.
func (p *pace) needed() bool { return p.machines > wavesAtOnce*waveSize }

// open reports whether another machine may enter.
func (p *pace) open() bool { return p.abandoned || p.entered < (p.passed+wavesAtOnce)*waveSize }

func (p *pace) enter(machine string) {
	p.entered++
	p.markers[machine] = p.entered%waveSize == 0 && p.entered+(wavesAtOnce-1)*waveSize < p.machines
}

func (p *pace) pass(machine string, err error) {
	if p.markers[machine] {
		p.markers[machine], p.passed, p.abandoned = false, p.passed+1, p.abandoned || err != nil
	}
}
