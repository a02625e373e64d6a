//go:build lab

package e2e

import (
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const healedStack = `
name: heal
network: {cidr: 10.219.0.0/24}
heal: {every: 1s, after: 2s}
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, probes: {page: {port: 8080, http: /}}}
groups:
  db: {address: 10.219.0.20}
  web: {count: 3, address_offset: 21, after: [db]}
`

// services answers the probes of blank guests, from the lab's own host. It has their addresses, 10.219.0.16/28.
type services struct {
	failing sync.Map
}

func newServices(t *testing.T) *services {
	s := &services{}
	tool(t, "ip", "route", "add", "local", "10.219.0.16/28", "dev", "lo")
	listener := check.Must(net.Listen("tcp", ":8080"))(t)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, fails := s.failing.Load(strings.TrimSuffix(r.Host, ":8080")); fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		tool(t, "ip", "route", "delete", "local", "10.219.0.16/28", "dev", "lo")
	})
	return s
}

type healStatus struct {
	Running            bool
	Problem, Repairing string
	Checked            time.Time
	Failed             []struct{ Hostname, Condition, Held string }
	Report             []string
}

func (u *user) healing() healStatus {
	u.t.Helper()
	return jsonOf[struct{ Heal healStatus }](u, "status").Heal
}

// awaitReport waits until `drover status` says this of healing.
func (u *user) awaitReport(limit time.Duration, text string) {
	u.t.Helper()
	eventually(u.t, limit, "the healer reports: "+text, func() bool { return strings.Contains(strings.Join(u.healing().Report, "\n"), text) })
}

// runningDomains lists the domains that run, in the order in which they started.
func runningDomains(t *testing.T) []string {
	t.Helper()
	return strings.Fields(tool(t, "sh", "-c", "virsh list | tail -n +3 | sort -n | awk '{ print $2 }'"))
}

func TestHealing(t *testing.T) {
	before := objects(t)
	guests, u := newServices(t), newUser(t, healedStack)
	u.run("up").expect(0, "heal: off -> every 1s, after 2s")
	recordHistories(u, "heal", "with-healing")
	u.must("stop", "web-2", "--force", "--timeout", "0")

	t.Log("the machines and their network stop while the engine does not run, as in a reboot")
	u.must("engine", "stop")
	u.run("status").expect(0, "the engine is not running, so nothing is checked")
	tool(t, "virsh", "destroy heal-web-domain-0; destroy heal-web-domain-1; destroy heal-db-domain; net-destroy heal-network")
	u.must("ui", "--print")
	u.awaitReport(2*time.Minute, "It succeeded")
	recordRun(u, "heal@local+repair", "repair")
	check.Equal(t, "the machines that run", len(runningDomains(t)), 3)
	check.Equal(t, "the first of them", runningDomains(t)[0], "heal-db-domain")
	u.run("status", "--check").expect(0, "stopped on purpose", "Last repair: start heal-db, heal-web-0, heal-web-1")
	u.run("history").expect(0, "its healer", "heal start heal-db, heal-web-0, heal-web-1", "because heal-db: it is stopped")
	u.run("ui", "--print", "--run", "heal").expect(0, "heal@local+heal")
	u.run("ui", "--print", "--run", jsonOf[[]pastRun](u, "history")[0].ID).expect(0, "heal@local+repair")

	t.Log("too many machines fail, and the healer outlives its database")
	guests.failing.Store("10.219.0.21", true)
	guests.failing.Store("10.219.0.22", true)
	u.must("engine", "stop")
	check.NoError(t, os.Truncate(u.database(), 0))
	u.must("ui", "--print")
	u.awaitReport(time.Minute, "2 of the 3 machines of group web fail")
	check.Equal(t, "the status of a failing machine", u.machines()["heal-web-0"].Failure, "probe page: HTTP status 503")

	t.Log("a restart gives way to the command of another engine")
	guests.failing.Delete("10.219.0.22")
	eventually(t, time.Minute, "the restart has the lock", func() bool {
		return strings.Contains(jsonOf[struct {
			LockedBy string `json:"locked_by"`
		}](u, "status").LockedBy, "a repair")
	})
	other := newUser(t, healedStack)
	other.run("stop", "web-0", "--force", "--timeout", "0").expect(0)
	eventually(t, time.Minute, "the history says so", func() bool { return strings.Contains(u.must("history"), "gave way to a command") })
	eventually(t, time.Minute, "the healer leaves it alone", func() bool { return len(u.healing().Failed) == 0 })
	check.Equal(t, "it runs", slices.Contains(runningDomains(t), "heal-web-domain-0"), false)

	t.Log("an up without heal ends the healer, on any engine")
	guests.failing.Clear()
	other.run("up", "--set", "heal=null").expect(0, "heal: every 1s, after 2s -> off")
	eventually(t, time.Minute, "the healer ends", func() bool { return u.engine().OpenWorkflows == 0 })
	u.must("up")
	check.Equal(t, "it runs again", u.healing().Running, true)
	u.must("down", "--yes")
	eventually(t, time.Minute, "down ends it", func() bool { return u.engine().OpenWorkflows == 0 && len(u.inHome("timers/*")) == 0 })
	wantObjects(t, before)
}
