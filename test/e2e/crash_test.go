//go:build lab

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
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const crashStack = `
name: crash
libvirt: {uri: "$URI"}
defaults: {image: disk.raw, memory: 64MiB, wait: started}
groups:
  first: {count: 2, disks: {data: 1GiB}}
  second: {after: [first]}
`

const (
	commandKilled  = "the command is killed"
	engineKilled   = "the engine is killed"
	linkCut        = "the link is cut"
	libvirtdKilled = "libvirtd is killed"
)

// fault is one way to interrupt a command. inject returns when the killed part is back, or can be started again.
type fault struct {
	name   string
	inject func(u *user, cli *process, outage time.Duration)
}

func killEngine(u *user) {
	if pid := u.engine().PID; pid > 0 {
		check.NoError(u.t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

func libvirtd(t *testing.T, action string) {
	t.Helper()
	tool(t, filepath.Join(os.Getenv("LAB_SCRIPTS"), "libvirtd"), action)
}

// crashTest interrupts a stack's commands, and compares the outcome with an undisturbed run's.
type crashTest struct {
	*user
	faults []fault
	// leaked counts the bridges that a killed libvirtd left behind.
	leaked int
}

func newCrashTest(t *testing.T) *crashTest {
	r := newCrashTestOf(t, crashStack)
	// The image is large, so that a fault can happen during its upload.
	image := make([]byte, 96<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	check.NoError(t, os.WriteFile(filepath.Join(r.dir, "disk.raw"), image, 0o644))
	return r
}

// newCrashTestOf takes a stack file in which $URI stands for the hypervisor.
func newCrashTestOf(t *testing.T, stackFile string) *crashTest {
	proxy := newSocketProxy(t)
	r := &crashTest{user: newUser(t, strings.Replace(stackFile, "$URI", proxy.uri, 1))}
	r.faults = []fault{
		{commandKilled, func(_ *user, cli *process, _ time.Duration) { cli.kill() }},
		{linkCut, func(_ *user, _ *process, outage time.Duration) {
			proxy.setDown(true)
			time.Sleep(outage)
			proxy.setDown(false)
		}},
		{libvirtdKilled, func(u *user, _ *process, outage time.Duration) {
			libvirtd(u.t, "kill")
			time.Sleep(outage)
			libvirtd(u.t, "start")
		}},
		{engineKilled, func(u *user, _ *process, _ time.Duration) { killEngine(u) }},
		{"the command and the engine are killed", func(u *user, cli *process, _ time.Duration) {
			cli.kill()
			killEngine(u)
		}},
	}
	return r
}

var (
	upAndDown      = [][]string{{"up"}, {"down", "--yes"}}
	everyOperation = [][]string{
		{"up"}, {"snapshot", "save", "--yes"}, {"stop", "--force", "--timeout", "0"}, {"snapshot", "restore", "--yes"}, {"snapshot", "delete", "--yes"},
		{"stop", "--force", "--timeout", "0"}, {"start"}, {"restart", "--force", "--timeout", "0"},
		{"replace", "second", "--yes"}, {"down", "--yes"},
	}
)

// runRounds runs the commands in each round. It interrupts each command at a random moment, and then runs it again.
// It returns how long each interrupted run took to continue. $DROVER_CRASH_SEED chooses other moments.
func (r *crashTest) runRounds(t *testing.T, rounds int, commands [][]string) (delays []time.Duration) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DROVER_CRASH_SEED"), "1"), 10, 64)
	check.NoError(t, err)
	r.must("down") // starts the engine, so that the times below do not include its start
	empty := hostState(t)
	var took []time.Duration
	var want []string
	for _, command := range commands {
		began := time.Now()
		r.must(command...)
		took, want = append(took, time.Since(began)), append(want, hostState(t))
	}
	check.Equal(t, "after an undisturbed down", want[len(want)-1], empty)

	for round := range rounds {
		random, m := rand.New(rand.NewPCG(seed, uint64(round))), r.faults[round%len(r.faults)]
		ok := t.Run(fmt.Sprintf("%d %s", round, m.name), func(t *testing.T) {
			u := r.in(t)
			// A machine that was stopped to take a device keeps its other PCI slots until the round ends.
			stopped := false
			for i, command := range commands {
				moment := time.Duration(random.Float64() * float64(took[i]))
				cli := u.start(command...)
				time.Sleep(moment)
				m.inject(u, cli, time.Duration(random.Float64()*float64(time.Second)))
				back := time.Now()
				interrupted := cli.wait()
				if m.name == libvirtdKilled && u.stopHalfPlugged(interrupted) {
					stopped = true
				}
				again := u.run(command...)
				if m.name == libvirtdKilled {
					r.leaked += removeLeakedBridges(t)
				}
				if got := hostState(t); again.status != 0 || got != want[i] && (!stopped || !sameButForSlots(want[i], got)) {
					t.Fatalf("interrupted after %s: %s\nthen: %s\n%s", moment, interrupted, again, difference(want[i], got))
				}
				delays = append(delays, u.delayAfter(back))
			}
		})
		if !ok {
			break
		}
	}
	t.Logf("libvirtd leaked %d bridges", r.leaked)
	return delays
}

const refusedDevice = "plug devices: the running machine did not take a new device"

// stopHalfPlugged stops each machine that has refused a device, as the failure advises. If libvirtd is killed while it plugs a device,
// it forgets the part that QEMU already has. QEMU then refuses the same device until the machine has been off.
func (u *user) stopHalfPlugged(failed result) (stopped bool) {
	u.t.Helper()
	for _, match := range regexp.MustCompile(`(\S+): `+refusedDevice).FindAllStringSubmatch(failed.stderr, -1) {
		u.must("stop", match[1], "--force", "--timeout", "0")
		stopped = true
	}
	return stopped
}

// sameButForSlots compares two results of hostState. libvirt gives out PCI slots in another order while a machine is off.
func sameButForSlots(want, got string) bool {
	slot := regexp.MustCompile(`slot='\w+'`)
	return slot.ReplaceAllString(want, "") == slot.ReplaceAllString(got, "")
}

// removeLeakedBridges removes the bridge and the dnsmasq that libvirtd leaves if it is killed while it starts or
// stops a network. No libvirt call can remove them. It returns the number of bridges.
func removeLeakedBridges(t *testing.T) int {
	t.Helper()
	return len(strings.Fields(tool(t, "sh", "-c", `
		live=$(for network in $(virsh net-list --name); do virsh net-info "$network" | awk '/^Bridge/ { print $2 }'; done)
		for bridge in $(ls /sys/class/net | grep virbr); do
			[ "$bridge" = "$live" ] || { ip link delete "$bridge"; echo "$bridge"; }
		done
		server=$([ -z "$live" ] || cat /run/libvirt/network/crash-network.pid)
		for pid in $(ps -eo pid=,ppid=,comm= | awk -v server="$server" '$3 == "dnsmasq" && $1 != server && $2 != server { print $1 }'); do
			kill -KILL "$pid"
		done
		sleep 0.1`)))
}

// TestCrashes tries three of the faults once. TestSlowCrashes tries all of them many times.
func TestCrashes(t *testing.T) {
	r := newCrashTest(t)
	r.faults = slices.DeleteFunc(r.faults, func(f fault) bool { return f.name == commandKilled || f.name == engineKilled })
	r.runRounds(t, len(r.faults), upAndDown)
}

// randomValues matches the values that differ between two correct runs, such as UUIDs, MACs and the time in the mark of a stopped machine.
var randomValues = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|([0-9a-f]{2}:){5}[0-9a-f]{2}|10\.213\.\d+|virbr\d+|vnet\d+| connections='\d+'|"stopped":"[\d.]+"`)

// hostState describes every object, definition, process and interface that a stack can leave.
func hostState(t *testing.T) string {
	t.Helper()
	details := tool(t, "sh", "-c", `
		for domain in $(virsh list --all --name | sort); do virsh dumpxml --inactive "$domain"; done
		for network in $(virsh net-list --all --name | sort); do virsh "net-dumpxml $network; net-dumpxml --inactive $network"; done
		echo running: $(virsh list --name | sort)
		cd /var/lib/libvirt/images
		for file in $(ls); do
			case $file in
			*-base-*) cksum "$file" ;;
			*-volume* | *-disk-data*) qemu-img info -U "$file" | grep -E '^(image|virtual size|backing file|file format)' ;;
			esac
		done
		ps -eo stat=,comm= | awk '$1 !~ /Z/ && $2 ~ /qemu-system|dnsmasq/ { print $2 }' | sort
		ls /sys/class/net`)
	// A snapshot's tag gains or loses a _ each time that the snapshot is saved again.
	listed := strings.ReplaceAll(strings.Join(objects(t), "\n"), "/drover-_", "/drover-")
	return randomValues.ReplaceAllString(listed+"\n"+details, "")
}

// difference lists the lines that two texts have in different numbers.
func difference(want, got string) string {
	extra := map[string]int{}
	for line := range strings.Lines(got) {
		extra[line]++
	}
	for line := range strings.Lines(want) {
		extra[line]--
	}
	var lines []string
	for line, n := range extra {
		if n != 0 {
			lines = append(lines, fmt.Sprintf("%+d %s", n, line))
		}
	}
	slices.Sort(lines)
	return "against an undisturbed run:\n" + strings.Join(lines, "")
}

func TestAHungLibvirtIsCutOffAndRedialled(t *testing.T) {
	u := newUser(t, neverBoots)
	up := u.start("up", "--set", "groups.box.wait=started", "--set", "groups.box.settle=5s")
	up.await("mute-box: settle")
	libvirtd(t, "pause")
	t.Cleanup(func() { libvirtd(t, "resume") })
	up.await("mute-box: mark as ready: try 2, last error: libvirt did not answer for")
	libvirtd(t, "resume")
	up.wait().expect(0)
}
