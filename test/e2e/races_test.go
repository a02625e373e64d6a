//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const raceStack = `
name: race
groups:
  box: {count: 2, image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
`

func TestThreeEnginesMakeEachMachineOnce(t *testing.T) {
	var users []*user
	for range 3 {
		u := newUser(t, strings.Replace(raceStack, "box", "prize", 1))
		u.must("ui", "--print") // starts its engine, so that the race is close
		users = append(users, u)
	}
	var racers []*process
	for _, u := range users {
		racers = append(racers, u.start("up"))
	}
	winners := 0
	for _, racer := range racers {
		if outcome := racer.wait(); outcome.status != 0 {
			outcome.expect(1, "stack race is locked by `drover up`, started by root@", "drover unlock")
		} else if strings.Contains(outcome.stderr, "create") {
			winners++
		}
	}
	check.Equal(t, "runs that made something", winners, 1)
	for _, u := range users {
		u.run("up").expect(0, "No changes.")
	}
	for i := range 2 {
		check.Equal(t, "starts of a machine", starts(t, fmt.Sprint("race-prize-domain-", i)), 1)
	}
}

// starts counts how often the lab has started a domain of that name.
func starts(t *testing.T, domain string) int {
	t.Helper()
	return strings.Count(tool(t, "cat", "/var/log/libvirt/qemu/"+domain+".log"), "starting up")
}

func TestTheLockOfADeadEngineCanBeTaken(t *testing.T) {
	dead, alive := newUser(t, neverBoots), newUser(t, neverBoots)
	dead.must("ui", "--print")
	engine := dead.engine().PID
	up := dead.start("up", "--set", "groups.box.wait=started", "--set", "groups.box.settle=3s")
	up.await("mute-box: settle")
	up.kill()
	check.NoError(t, syscall.Kill(engine, syscall.SIGKILL))

	alive.run("down", "--yes").expect(1, "locked by `drover up`", "its lock expires in")
	alive.run("unlock").expect(1, "--yes")
	alive.run("unlock", "--yes").expect(0, "unlocked")
	alive.must("down", "--yes")

	// The run that comes back must not continue with its old plan, because the stack was removed.
	dead.run("up", "--set", "groups.box.wait=started", "--set", "groups.box.settle=3s").expect(0, "create")
	check.Equal(t, "ready", alive.machines()["mute-box"].Ready, true)
}

func TestFiveStacksShareOneDownloadAndNoSubnet(t *testing.T) {
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		time.Sleep(500 * time.Millisecond) // long enough for all five to want it
		http.ServeFile(w, r, filepath.Join(os.Getenv("LAB_IMAGES"), "blank.qcow2"))
	}))
	defer server.Close()

	var users []*user
	var ups []*process
	cache := scratch(t)
	for i := range 5 {
		u := newUser(t, fmt.Sprintf("{name: five%d, groups: {box: {image: '%s/blank.qcow2', guest: none, memory: 32MiB}}}", i, server.URL))
		u.env = append(u.env, "DROVER_CACHE="+cache)
		users = append(users, u)
	}
	for _, u := range users {
		ups = append(ups, u.start("up"))
	}
	subnets := map[netip.Prefix]bool{}
	for i, up := range ups {
		up.wait().expect(0)
		address := netip.MustParseAddr(users[i].machines()[fmt.Sprintf("five%d-box", i)].Address)
		subnets[netip.PrefixFrom(address, 24).Masked()] = true
	}
	check.Equal(t, "downloads", downloads.Load(), 1)
	check.Equal(t, "subnets", len(subnets), 5)
}
