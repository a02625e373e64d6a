//go:build lab && slow

package libvirt

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
	pt "github.com/drover-vm/drover/test/providertest"
)

// The writer is a guest that fits in a boot sector. It copies itself to sector after sector of its root disk,
// and each copy has the number of its own sector at writerSector.
const writerSector = 0x38

// withWriter makes the writer the machine's image. A calm one writes 18 sectors a second. A busy one rewrites 4 MiB as fast as it can.
func withWriter(busy bool) func(pt.Runner, pt.Job) {
	step, mask, wait := byte(1), byte(0xff), byte(0xf4) // hlt
	if busy {
		step, mask, wait = 128, 0x1f, 0x90 // nop
	}
	image := make([]byte, pt.ImageSize)
	copy(image, []byte{
		0x31, 0xc0, 0x8e, 0xd8, 0xfb, // xor ax, ax; mov ds, ax; sti
		0xbe, 0x30, 0x7c, 0xb8, 0x00, 0x43, 0xb2, 0x80, 0xcd, 0x13, // again: mov si, request; mov ax, 0x4300; mov dl, 0x80; int 0x13
		0x81, 0x06, writerSector, 0x7c, step, 0x00, // add word [sector], step
		0x81, 0x26, writerSector, 0x7c, 0xff, mask, // and word [sector], mask
		wait, 0xeb, 0xe7, // jmp again
	})
	copy(image[0x30:], []byte{16, 0, 1, 0, 0x00, 0x7c, 0, 0, 1}) // request: one sector, from 0x7c00, to sector 1
	copy(image[510:], []byte{0x55, 0xaa})
	return func(source pt.Runner, job pt.Job) {
		source.Must(source.Upload(context.Background(), job.Record.Bases[0].Volume, bytes.NewReader(image), pt.ImageSize))
	}
}

// written returns how many sectors a calm writer has filled. It fails the test if one of them is missing.
func (h hostTrip) written() (count int) {
	h.t.Helper()
	h.sh(`virsh suspend "$0"`) // QEMU flushes its disks when it pauses
	disk := h.from.Run(h.t, "sh", "-ec", `qemu-img dd -U if="$0" of=/tmp/disk bs=1M count=32; cat /tmp/disk`, h.file(h.From.Root))
	h.sh(`virsh resume "$0"`)
	for i, sector := range slices.Collect(slices.Chunk([]byte(disk), 512))[1:] {
		if int(binary.LittleEndian.Uint16(sector[writerSector:])) != i+1 {
			continue
		}
		if count++; count != i+1 {
			h.t.Fatalf("the guest has written sector %d, and sector %d is lost", i+1, count)
		}
	}
	return count
}

func (h hostTrip) await(what string, done func() bool) {
	h.t.Helper()
	lab{Runner: h.Source}.await(what, done)
}

// childMove is a move that a test runs in another process, to interrupt it.
type childMove struct {
	Source, Target string
	From, To       provider.Placed
	Live           bool
	StopAt         moveStep
}

func TestMain(m *testing.M) {
	var job childMove
	if json.Unmarshal([]byte(os.Getenv("CHILD_MOVE")), &job) != nil {
		os.Exit(m.Run())
	}
	err := job.run()
	fmt.Printf("%v (permanent: %v)\n", err, fault.IsPermanent(err))
}

// run prints a line at one step, and waits there until its input closes.
func (job childMove) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	env := session.Env{"PATH": os.Getenv("PATH")}
	source, errSource := open(spec.Target{URI: job.Source}, env)
	target, errTarget := open(spec.Target{URI: job.Target}, env)
	if err := errors.Join(errSource, errTarget); err != nil {
		return err
	}
	source.moves.reached = func(step moveStep) {
		if step == job.StopAt {
			fmt.Println("reached")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	}
	return source.MoveTo(ctx, target, provider.Move{From: job.From, To: job.To, Live: job.Live})
}

// stepSending is in the middle of the disks' transfer, and stepSendingMemory in that of the memory.
const stepSending, stepSendingMemory moveStep = "sending", "sending memory"

// moveFault interrupts a move. It returns a function that repairs the damage, or nil.
type moveFault func(h hostTrip, child *os.Process) (repair func())

// interrupt runs a move in another process, which meets a fault at one step. It returns what that process has printed.
func (h hostTrip) interrupt(live bool, step moveStep, inject moveFault) string {
	job := childMove{h.from.URI(), h.to.URI(), h.From, h.To, live, step}
	progress := map[moveStep]string{stepSending: "File processed: *[0-9.]* MiB", stepSendingMemory: "Memory processed"}[step]
	if progress != "" {
		job.StopAt = stepPrepared
		h.sh(`virsh migrate-setspeed "$0" 1`)
	}
	ctx, cancel := context.WithTimeout(h.t.Context(), 4*time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), "CHILD_MOVE="+string(check.Must(json.Marshal(job))(h.t)))
	input, output := check.Must(child.StdinPipe())(h.t), bufio.NewReader(check.Must(child.StdoutPipe())(h.t))
	check.NoError(h.t, child.Start())
	if line, _ := output.ReadString('\n'); line != "reached\n" {
		h.t.Fatalf("the move ended before the step: %s", line)
	}
	if progress != "" {
		input.Close()
		h.await("the transfer", func() bool { return h.sh(`virsh domjobinfo "$0" | grep "$1" || true`, progress) != "" })
	}
	repair := inject(h, child.Process)
	input.Close()
	result, _ := output.ReadString('\n')
	_ = child.Wait() // It may have been killed.
	check.NoError(h.t, ctx.Err())
	if repair != nil {
		repair()
	}
	return strings.TrimSpace(result)
}

// power asks a host's libvirt, and not Drover.
func (h hostTrip) power() string { return h.sh(`virsh domstate "$0" 2>/dev/null || echo absent`) }

// recover checks what an interrupted move has left, and ends it: by another attempt, or by keeping the true copy.
// It returns the trip that starts where the machine is then.
func (h hostTrip) recover(live, again bool) hostTrip {
	arrived := h.Arrived()
	for range 3 {
		loser := map[bool]hostTrip{true: h, false: h.back()}[arrived]
		if loser.power() == "running" || h.Arrived() != arrived {
			h.t.Fatalf("arrived was %v and is %v; the source is %s, and the target %s", arrived, h.Arrived(), h.power(), h.back().power())
		}
		check.Equal(h.t, "the other copy starts with its host", loser.State().Autostart, false)
	}
	if again {
		if !arrived && live {
			h.await("the end of the job", func() bool { return h.from.Command("virsh", "migrate-setspeed", h.From.Domain, "9999").Run() == nil })
		}
		h.Source.Must(h.MoveTo(h.t.Context(), live))
		arrived = true
	}
	if h.Settle(); arrived {
		h = h.back()
	}
	h.WantOneCopy()
	wantNoSockets(h.t, h.from)
	wantNoSockets(h.t, h.to)
	check.Equal(h.t, "its state", h.power(), map[bool]string{true: "running", false: "shut off"}[live])
	check.Equal(h.t, "it starts with its host", h.State().Autostart, true)
	check.Equal(h.t, "its definition has a mark", strings.Contains(h.sh(`virsh dumpxml --inactive "$0"`), moveURI), false)
	if live {
		h.sh(`virsh migrate-setspeed "$0" 9999`)
	}
	return h
}

var (
	stoppedSteps = []moveStep{stepMarked, stepDefined, stepCopied, stepCommitted}
	liveSteps    = []moveStep{
		stepMarked, stepDefined, stepCopied, stepBegun, stepPrepared, stepSending, stepSendingMemory, stepPerformed, stepFinished, stepCommitted, stepResumed,
	}
)

// testInterruptions moves one guest back and forth, with each fault at each step. The guest writes to its disk all the time.
func testInterruptions(t *testing.T, live, stopped []moveStep, faults ...moveFault) {
	h := newHostTrip(t, labhosts.Start(t, 2), withWriter(false), withDataDisk, func(s *stack.Settings) { s.Autostart = true })
	h.write(1, "0", "4M")
	written, round := 0, 0
	try := func(isLive bool, step moveStep) {
		for i, inject := range faults {
			began := time.Now()
			result := h.interrupt(isLive, step, inject)
			t.Logf("fault %d at %q, live %v: arrived %v after %s: %s", i, step, isLive, h.Arrived(), time.Since(began).Round(time.Second), result)
			if strings.Contains(result, "permanent: true") {
				t.Errorf("the error would not be retried")
			}
			round++
			h = h.recover(isLive, round%3 != 0)
			if isLive {
				before := written
				h.await("the guest's next write", func() bool { written = h.written(); return written > before })
			}
		}
	}
	for _, step := range live {
		try(true, step)
	}
	h.powerOff()
	for _, step := range stopped {
		try(false, step)
	}
	h.wantWritten(h.From.Disks["data"], "0", "4M")
	t.Logf("%d interruptions; the guest wrote %d sectors", round, written)
}

func TestSlowAMoveSurvivesAKill(t *testing.T) {
	testInterruptions(t, liveSteps, stoppedSteps, func(h hostTrip, child *os.Process) func() {
		check.NoError(h.t, child.Kill())
		return nil
	})
}

func TestSlowAMoveSurvivesAKilledLibvirtd(t *testing.T) {
	kill := func(h hostTrip, _ *os.Process) func() {
		h.from.Libvirtd(h.t, "kill")
		return func() { h.from.Libvirtd(h.t, "start") }
	}
	testInterruptions(t, liveSteps, stoppedSteps, kill, func(h hostTrip, _ *os.Process) func() { return kill(h.back(), nil) })
}

// Each of these takes up to two minutes, so it has only the steps at which QEMU or libvirt depend on the link.
func TestSlowAMoveSurvivesACutLink(t *testing.T) {
	cut := func(h hostTrip, _ *os.Process) func() {
		h.from.Cut(h.t)
		return func() {
			h.from.Mend(h.t)
			// The test's own SSH connection may have been lost too.
			h.await("the host", func() bool { _, err := h.Source.Inspect(h.t.Context(), h.From.Machine); return err == nil })
		}
	}
	testInterruptions(t, []moveStep{stepSending, stepSendingMemory, stepPerformed, stepFinished}, nil, cut, func(h hostTrip, _ *os.Process) func() { return cut(h.back(), nil) })
}

func TestSlowACancelledMoveLeavesTheSourceRunning(t *testing.T) {
	h := newHostTrip(t, labhosts.Start(t, 2), withWriter(false), withDataDisk)
	h.write(1, "0", "4M")
	for _, step := range liveSteps[:slices.Index(liveSteps, stepCommitted)] {
		result := h.interrupt(true, step, func(_ hostTrip, child *os.Process) func() {
			check.NoError(t, child.Signal(syscall.SIGTERM))
			time.Sleep(200 * time.Millisecond) // until the signal has cancelled the context
			return nil
		})
		check.Equal(t, "after a cancellation at "+string(step)+": "+result, []string{h.power(), h.back().power()}, []string{"running", "absent"})
		h.WantOneCopy()
		wantNoSockets(t, h.from)
		wantNoSockets(t, h.to)
		h.sh(`virsh migrate-setspeed "$0" 9999`)
	}
	check.Equal(t, "the guest has written", h.finish(true).written() > 0, true)
}

func TestSlowAGuestThatWritesFasterThanTheLinkStillMoves(t *testing.T) {
	h := newHostTrip(t, labhosts.Start(t, 2), withWriter(true))
	h.await("the guest's writes", func() bool { return h.sh(`find "$1" -size +4M`, h.file(h.From.Root)) != "" })
	h.sh(`virsh migrate-setspeed "$0" 2`)
	attempts := 0
	h.source().moves = moveSettings{resendLimit: 1, reached: func(step moveStep) {
		if step == stepMarked {
			attempts++
		}
	}}
	check.Equal(t, "its state", h.finish(true).power(), "running")
	check.Equal(t, "the attempts", attempts, 2)
}

// The transfer takes longer than any call may be silent, and than libvirt keeps a silent connection.
func TestSlowALongMigrationIsNoHang(t *testing.T) {
	h := newHostTrip(t, labhosts.Start(t, 2), nil, withDataDisk)
	h.write(1, "0", "64M")
	h.sh(`virsh migrate-setspeed "$0" 1`)
	h.source().slowTimeout, h.back().source().slowTimeout = 20*time.Second, 20*time.Second
	began := time.Now()
	h = h.finish(true)
	check.Equal(t, "it took long enough to prove something", time.Since(began) > 40*time.Second, true)
	h.powerOff()
	h.wantWritten(h.From.Disks["data"], "0", "64M")
}
