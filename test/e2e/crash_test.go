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

const libvirtdKilled = "libvirtd is killed"

// mishap is one kind of loss. It returns once whatever was lost is back, or can be started again.
type mishap struct {
	name   string
	strike func(u *user, cli *process, outage time.Duration)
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

// crashRig interrupts a stack's commands, and compares the outcome with an undisturbed run's.
type crashRig struct {
	*user
	mishaps []mishap
	// stranded counts the bridges that a killed libvirtd lost track of.
	stranded int
}

func newCrashRig(t *testing.T) *crashRig {
	w := newWire(t)
	r := &crashRig{user: newUser(t, strings.Replace(crashStack, "$URI", w.uri, 1))}
	// It is large enough for a mishap to fall within its upload.
	image := make([]byte, 96<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	check.NoError(t, os.WriteFile(filepath.Join(r.dir, "disk.raw"), image, 0o644))
	r.mishaps = []mishap{
		{"the command is killed", func(_ *user, cli *process, _ time.Duration) { cli.kill() }},
		{"the link is cut", func(_ *user, _ *process, outage time.Duration) {
			w.set(true)
			time.Sleep(outage)
			w.set(false)
		}},
		{libvirtdKilled, func(u *user, _ *process, outage time.Duration) {
			libvirtd(u.t, "kill")
			time.Sleep(outage)
			libvirtd(u.t, "start")
		}},
		{"the engine is killed", func(u *user, _ *process, _ time.Duration) { killEngine(u) }},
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
		{"stop", "--force", "--timeout", "0"}, {"start"}, {"replace", "second", "--yes"}, {"down", "--yes"},
	}
)

// play runs rounds of the commands, each struck at a random moment and then run again. It returns how
// long each struck run took to go on. $DROVER_CRASH_SEED chooses other moments.
func (r *crashRig) play(t *testing.T, rounds int, commands [][]string) (delays []time.Duration) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DROVER_CRASH_SEED"), "1"), 10, 64)
	check.NoError(t, err)
	r.must("down") // with the engine running, the times below are of the work alone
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
		random, m := rand.New(rand.NewPCG(seed, uint64(round))), r.mishaps[round%len(r.mishaps)]
		ok := t.Run(fmt.Sprintf("%d %s", round, m.name), func(t *testing.T) {
			u := r.in(t)
			for i, command := range commands {
				moment := time.Duration(random.Float64() * float64(took[i]))
				cli := u.start(command...)
				time.Sleep(moment)
				m.strike(u, cli, time.Duration(random.Float64()*float64(time.Second)))
				back := time.Now()
				struck := cli.wait()
				again := u.run(command...)
				if m.name == libvirtdKilled {
					r.stranded += removeStranded(t)
				}
				if got := hostState(t); again.status != 0 || got != want[i] {
					t.Fatalf("struck after %s: %s\nthen: %s\n%s", moment, struck, again, difference(want[i], got))
				}
				delays = append(delays, u.delayAfter(back))
			}
		})
		if !ok {
			break
		}
	}
	t.Logf("libvirtd stranded %d bridges", r.stranded)
	return delays
}

// removeStranded clears what libvirtd leaves when it dies while it starts or stops a network: a bridge and
// a dnsmasq that are no longer libvirt's objects, and that none of its calls removes. It counts the bridges.
func removeStranded(t *testing.T) int {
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

func TestCrashes(t *testing.T) {
	r := newCrashRig(t)
	r.play(t, len(r.mishaps), upAndDown)
}

// incidental matches what differs between two good runs.
var incidental = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|([0-9a-f]{2}:){5}[0-9a-f]{2}|10\.213\.\d+|virbr\d+|vnet\d+| connections='\d+'`)

// hostState describes every object, definition, process and interface that a stack can leave.
func hostState(t *testing.T) string {
	t.Helper()
	details := tool(t, "sh", "-c", `
		for domain in $(virsh list --all --name | sort); do virsh dumpxml --inactive "$domain"; done
		for network in $(virsh net-list --all --name | sort); do virsh "net-dumpxml $network; net-dumpxml --inactive $network"; done
		cd /var/lib/libvirt/images
		for file in $(ls); do
			case $file in
			*-base-*) cksum "$file" ;;
			*-volume* | *-disk-data*) qemu-img info -U "$file" | grep -E '^(image|virtual size|backing file|file format)' ;;
			esac
		done
		ps -eo stat=,comm= | awk '$1 !~ /Z/ && $2 ~ /qemu-system|dnsmasq/ { print $2 }' | sort
		ls /sys/class/net`)
	// A snapshot that was saved a second time has the other of its two tags.
	listed := strings.ReplaceAll(strings.Join(objects(t), "\n"), "+.xml", ".xml")
	return incidental.ReplaceAllString(listed+"\n"+details, "")
}

// difference lists the lines that two texts have in different numbers.
func difference(want, got string) string {
	surplus := map[string]int{}
	for line := range strings.Lines(got) {
		surplus[line]++
	}
	for line := range strings.Lines(want) {
		surplus[line]--
	}
	var lines []string
	for line, n := range surplus {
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
	up.await("mute-box: mark as ready: try 2, after: libvirt did not answer for")
	libvirtd(t, "resume")
	up.wait().expect(0)
}
