//go:build lab && slow

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// In these tests, a machine moves from the source to the target.
const moveSource, moveTarget labhosts.Host = "kvm1", "kvm2"

// hostFault is one way to interrupt a command. inject returns when the failed part is back, or can be started again.
type hostFault struct {
	name   string
	inject func(f fleet, cli *process)
}

// of returns the fault that takes a host away for a while, but no longer than the command runs.
func (away outage) of(h labhosts.Host, length time.Duration) hostFault {
	return hostFault{string(h) + " is away", func(f fleet, cli *process) {
		away.begin(h, f.t)
		select {
		case <-cli.ended:
		case <-time.After(length):
		}
		away.end(h, f.t)
	}}
}

func TestSlowHostsSurviveAKilledEngine(t *testing.T) {
	runHostRounds(t, 8,
		hostFault{engineKilled, func(f fleet, _ *process) { killEngine(f.user) }},
		hostFault{"the engine is lost", func(f fleet, cli *process) { loseEngine(f.user, cli) }})
}

// loseEngine kills a command and its engine, and deletes the history. The next run must find out from the hosts how far this one came.
func loseEngine(u *user, cli *process) {
	cli.kill()
	killEngine(u)
	eventually(u.t, time.Minute, "the engine is gone", func() bool { return !u.engine().Running })
	check.NoError(u.t, os.RemoveAll(u.home))
	u.must("unlock", "--yes")
}

func TestSlowGatewaysSurviveFaultsWhileTheyAreBuilt(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	u := newUser(t, fmt.Sprintf(growingStack, `{gateway: {image: $LAB_IMAGES/cloud.qcow2}, hosts: {kvm1: "qemu+ssh://kvm1/system", kvm2: "qemu+ssh://kvm2/system"}}`, 2))
	domains := func(h labhosts.Host) []string {
		return slices.Sorted(slices.Values(strings.Fields(h.Run(t, "virsh", "list", "--all", "--name"))))
	}
	up := u.start("up")
	eventually(t, 2*time.Minute, "the first gateway", func() bool { return len(domains(hosts[0])) > 0 })
	loseEngine(u, up)

	up = u.start("up")
	for _, inject := range []func(){
		func() { deadLibvirtd.of(hosts[1], time.Second).inject(fleet{user: u}, up) },
		func() { killEngine(u) },
		func() { cutLink.of(hosts[0], 8*time.Second).inject(fleet{user: u}, up) },
	} {
		time.Sleep(6 * time.Second)
		check.Equal(t, "up still runs", up.running(), true)
		inject()
	}
	t.Log(up.waitFor(6 * time.Minute))
	t.Log(u.run("up").expect(0))
	var ends []standIn
	for i, h := range hosts {
		check.Equal(t, "the domains", domains(h), []string{fmt.Sprint("grow-box-domain-", i), gatewayOf("grow", h)})
		ends = append(ends, newStandIn(t, h, "own", bridgeOf(t, h, "grow-network"), fmt.Sprint("10.77.0.10", i)))
	}
	check.Equal(t, "the hosts are joined", ends[0].reaches(t, ends[1]), true)

	down := u.start("down", "--yes")
	eventually(t, 2*time.Minute, "the first removal", func() bool { return len(domains(hosts[0])) < 2 })
	loseEngine(u, down)
	u.must("down", "--yes")
	wantEmpty(t, hosts...)
}

func TestSlowHostsSurviveAKilledLibvirtd(t *testing.T) {
	runHostRounds(t, 8, deadLibvirtd.of(moveSource, time.Second), deadLibvirtd.of(moveTarget, time.Second))
}

// TCP would hide a short cut, so the host also ends its SSH sessions.
func TestSlowHostsSurviveAShortCut(t *testing.T) {
	broken := outage{func(h labhosts.Host, t *testing.T) {
		h.Cut(t)
		h.Run(t, "sh", "-c", `for session in $(pgrep --parent "$(cat /run/sshd.pid)"); do kill -KILL $(pgrep --parent "$session") "$session"; done; true`)
	}, labhosts.Host.Mend}
	runHostRounds(t, 7, broken.of(moveSource, time.Second), broken.of(moveTarget, time.Second))
}

// longCut outlasts the timeout of a call.
const longCut = 35 * time.Second

func TestSlowHostsSurviveALongCutOfTheSource(t *testing.T) {
	runHostRounds(t, 2, cutLink.of(moveSource, longCut))
}

func TestSlowHostsSurviveALongCutOfTheTarget(t *testing.T) {
	runHostRounds(t, 2, cutLink.of(moveTarget, longCut))
}

// runHostRounds tries each fault in a number of rounds. A round interrupts each of up, move and down, and then runs it again.
// The rounds' moments are spread over the time that the command takes. $DROVER_CRASH_SEED chooses other moments.
func runHostRounds(t *testing.T, rounds int, faults ...hostFault) {
	seed := check.Must(strconv.ParseUint(cmp.Or(os.Getenv("DROVER_CRASH_SEED"), "1"), 10, 64))(t)
	// The target has no image before the move. The image and the data are large, so that a fault can happen during their transfer.
	const groups, dataSize = "{db: {image: disk.raw, disks: {data: 1GiB}}, web: {count: 2, host: kvm3, image: disk.raw}, pin: {host: kvm2}}", "32M"
	f := newFleet(t, fleetStack(threeHosts, groups))
	image := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	check.NoError(t, os.WriteFile(filepath.Join(f.dir, "disk.raw"), image, 0o644))
	with := func(db labhosts.Host) layout {
		return layout{"db": db, "web-0": "kvm3", "web-1": "kvm3", "pin": "kvm2"}
	}
	commands := []struct {
		args  []string
		want  layout
		after func(t *testing.T, db placedMachine)
		// took and state come from an undisturbed run.
		took  time.Duration
		state string
	}{
		{args: []string{"up"}, want: with(moveSource), after: func(t *testing.T, db placedMachine) { writeData(t, db, dataSize) }},
		{args: []string{"move", "db", "--to", string(moveTarget)}, want: with(moveTarget), after: func(t *testing.T, db placedMachine) {
			wantMovedLive(t, db)
			wantData(t, db, dataSize)
		}},
		{args: []string{"down", "--yes"}},
	}

	f.must("down") // starts the engine, so that the times below do not include its start
	for i := range commands {
		c, began := &commands[i], time.Now()
		f.must(c.args...)
		c.took, c.state = time.Since(began), f.state()
		if c.want == nil {
			wantEmpty(t, f.hosts...)
		} else {
			c.after(t, f.wantLayout(c.want)["db"])
		}
		t.Logf("an undisturbed %s takes %s", c.args[0], c.took)
	}
	var injected, hits int
	for round := range rounds {
		for i, fault := range faults {
			random := rand.New(rand.NewPCG(seed, uint64(round*len(faults)+i)))
			f.step(fmt.Sprintf("%d %s", round, fault.name), func(t *testing.T, f fleet) {
				for _, c := range commands {
					moment := time.Duration((float64(round) + random.Float64()) / float64(rounds) * float64(c.took))
					began, cli := time.Now(), f.start(c.args...)
					time.Sleep(moment)
					if injected++; cli.running() {
						hits++
					}
					fault.inject(f, cli)
					interrupted := cli.waitFor(6 * time.Minute)
					again := f.run(c.args...)
					_, failure, _ := strings.Cut(interrupted.stderr, "drover: ")
					t.Logf("%s, interrupted after %s, is done after %s. %s", c.args[0], moment.Round(time.Millisecond), time.Since(began).Round(time.Second), strings.TrimSpace(failure))
					if got := f.state(); again.status != 0 || got != c.state {
						t.Fatalf("%s\nthen: %s\n%s", interrupted, again, difference(c.state, got))
					}
					if c.want != nil {
						c.after(t, f.wantStatus(c.want)["db"])
					}
				}
			})
		}
	}
	t.Logf("%d of %d faults came while the command ran", hits, injected)
	if 3*hits < injected {
		t.Error("most faults came too late to test anything")
	}
}

// imageNumber matches the number in an image's name. A copy that was interrupted is made again under the next number.
var imageNumber = regexp.MustCompile(`-base-\d+`)

// state describes every object, definition, socket folder and QEMU process on the hosts. Each line starts with its host.
func (f fleet) state() string {
	f.t.Helper()
	var lines []string
	for _, h := range f.hosts {
		details := h.Run(f.t, "sh", "-c", `
			for domain in $(virsh list --all --name); do virsh "domstate $domain; dumpxml --inactive $domain"; done
			virsh pool-list --all --name
			find /run/libvirt -maxdepth 1 -name 'drover*'
			find "$0" -name '*-base-*' -exec cksum {} +
			ps -eo stat=,comm= | awk '$1 !~ /Z/ && $2 ~ /qemu-system/ { print $2 }'`, h.Pool())
		text := randomValues.ReplaceAllString(strings.Join(h.Objects(f.t), "\n")+"\n"+details, "")
		for line := range strings.Lines(imageNumber.ReplaceAllString(text, "-base")) {
			lines = append(lines, string(h)+": "+line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
