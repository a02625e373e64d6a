//go:build lab && slow

package e2e

import (
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

// The balancer checks only that a port is open, so it does not notice a hung service by itself.
// With `settle`, a machine answers for some time before it is ready.
const healedCluster = `
name: shop
heal: {every: 5s, after: 15s, replace: true}
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 30m}
groups:
  web:
    count: 2
    disks: {data: 1GiB}
    settle: 10s
    files:
      /etc/systemd/system/page.service:
        content: |
          [Service]
          ExecStart=/usr/bin/python3 -m http.server --directory /srv 8080
          [Install]
          WantedBy=multi-user.target
    run: ['echo "$DROVER_HOSTNAME" >/srv/index.html', systemctl enable --now page]
    probes:
      page: {port: 8080, http: /}
      queue: {command: 'test ! -e /run/stuck || sleep 1h'}
  lb:
    roles: {haproxy: {listeners: {web: {port: 80, backend_port: 8080, backends: [web], balance: roundrobin}}}}
`

// requestLog sends requests to a balancer all the time, and notes who has answered each.
type requestLog struct {
	mu      sync.Mutex
	answers map[time.Time]string
}

func sendTraffic(t *testing.T, url string) *requestLog {
	sent := &requestLog{answers: map[time.Time]string{}}
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	request := func() {
		began, answer := time.Now(), "nobody"
		if response, err := client.Get(url); err == nil {
			page, _ := io.ReadAll(response.Body)
			response.Body.Close()
			answer = strings.TrimSpace(string(page))
		}
		sent.mu.Lock()
		defer sent.mu.Unlock()
		sent.answers[began] = answer
	}
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			go request()
		}
	}()
	return sent
}

// between counts the answers of each server to the requests that were sent in that time.
func (s *requestLog) between(from, to time.Time) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for sent, answer := range s.answers {
		if sent.After(from) && sent.Before(to) {
			counts[answer]++
		}
	}
	return counts
}

// timeOutOfService returns when the latest repair had drained its machine, and when it began to admit it again.
func (u *user) timeOutOfService(stack string) (drained, admitted time.Time) {
	conn, runs := u.connect(), map[string]*history.History{}
	defer conn.Close()
	u.readRun(conn, stack+"@local+repair", "", runs)
	for _, event := range runs[stack+"@local+repair"].GetEvents() {
		switch event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() {
		case "Drain":
			drained = event.GetEventTime().AsTime()
		case "Balance":
			admitted = event.GetEventTime().AsTime()
		}
	}
	return drained, admitted
}

func TestSlowAStackKeepsItselfUp(t *testing.T) {
	u := newUser(t, healedCluster)
	u.must("up")
	before := u.machines()
	url := "http://" + before["shop-lb"].Address
	wantServers(t, url, "shop-web-0", "shop-web-1")
	const data = "/dev/disk/by-id/virtio-data"
	u.ssh("web-1", "echo kept | sudo dd of="+data+" conv=fsync")
	u.ssh("web-0", "sync")
	sent := sendTraffic(t, url)

	// heals waits for one repair. From here on, the test gives no command that changes the stack.
	heals := func(repair, reason, other string) {
		began := time.Now()
		u.awaitReport(30*time.Minute, "Last repair: "+repair)
		wantIn(t, "the report", strings.Join(u.healing().Report, "\n"), reason, "It succeeded")
		drained, admitted := u.timeOutOfService("shop")
		answers := sent.between(drained, admitted)
		t.Logf("%s: drained after %s, back after %s; answers meanwhile: %v", repair, drained.Sub(began).Round(time.Second), admitted.Sub(began).Round(time.Second), answers)
		check.Equal(t, "who answered while it was out", answers, map[string]int{other: max(10, answers[other])})
		wantServers(t, url, "shop-web-0", "shop-web-1")
		recordRun(u, "shop@local+repair", "repair-"+strings.Fields(repair)[0])
	}

	tool(t, "virsh", "destroy", before["shop-web-0"].Domain)
	heals("start shop-web-0", "it is stopped", "shop-web-1")
	u.ssh("web-1", "sudo systemctl kill --signal=STOP page")
	heals("restart shop-web-1", "probe page", "shop-web-0")
	check.Equal(t, "the restarted machine", u.machines()["shop-web-1"].UUID, before["shop-web-1"].UUID)
	u.ssh("web-1", "sudo touch /run/stuck")
	heals("replace shop-web-1", "probe queue: its command did not finish within 20s", "shop-web-0")

	now := u.machines()["shop-web-1"]
	check.Equal(t, "the replaced machine is the same", now.UUID == before["shop-web-1"].UUID, false)
	check.Equal(t, "its address", now.Address, before["shop-web-1"].Address)
	knownHosts := u.inHome("stacks/*/known_hosts")[0]
	hostKey := strings.Fields(tool(t, "ssh-keyscan", "-T", "60", "-t", "ed25519", now.Address))
	wantIn(t, "the inventory's known_hosts", tool(t, "cat", knownHosts), hostKey[len(hostKey)-1])
	check.Equal(t, "its extra disk", u.ssh("web-1", "sudo head -c 4 "+data), "kept")
	u.run("plan", "--detailed-exitcode").expect(0)
	t.Log(u.run("status", "--check").expect(0), u.run("history").expect(0))
}

func TestSlowCrashesDuringARepair(t *testing.T) {
	r := newCrashTestOf(t, strings.Replace(healedStack, "name: heal", "name: crash\nlibvirt: {uri: \"$URI\"}", 1))
	newServices(t)
	r.must("up")
	want := hostState(t)
	for round := range 2 * len(r.faults) {
		m := r.faults[round%len(r.faults)]
		r.must("up") // a new healer, whose pause between tries is short again
		watcher := r.start("ui", "--print")
		tool(t, "virsh", "destroy crash-db-domain; destroy crash-web-domain-0; destroy crash-web-domain-2")
		eventually(t, time.Minute, "the repair begins", func() bool {
			return strings.Contains(tool(t, "virsh", "secret-list"), "lock") || len(runningDomains(t)) > 1
		})
		time.Sleep(time.Duration(rand.New(rand.NewPCG(2, uint64(round))).Float64() * float64(time.Second)))
		m.inject(r.user, watcher, 500*time.Millisecond)
		r.must("ui", "--print") // any command that starts the engine will do
		r.awaitReport(3*time.Minute, "It succeeded")
		eventually(t, time.Minute, "every machine is ready, though "+m.name, func() bool { return r.run("status", "--check").status == 0 })
		if got := hostState(t); got != want {
			t.Fatalf("%s: %s", m.name, difference(want, got))
		}
	}
}

func TestSlowAHealerOnASharedTemporal(t *testing.T) {
	shared := sharedSetup{pki: startTemporal(t), workerPath: os.Getenv("PATH")}
	shared.env = append(clientEnv(shared.pki, "member"), "DROVER_SEAL_KEY="+seal.NewKey().Encode(), "DROVER_TASK_QUEUE=desk")
	newServices(t)
	first, ann := shared.startWorker(t), shared.newMember(t, healedStack)
	ann.must("up")
	defer ann.must("down", "--yes")
	conn := ann.connect()
	defer conn.Close()
	healer := check.Must(conn.Client.DescribeWorkflow(t.Context(), "heal@desk+heal", ""))(t).WorkflowExecution

	// This is what the end of the retention period does to the run that has started the healer.
	_, err := conn.Client.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: conn.Namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: "heal@desk"},
	})
	check.NoError(t, err)
	eventually(t, 3*time.Minute, "the run of up is gone", func() bool { return ann.must("history", "--json") == "[]\n" })
	first.kill()
	worker := shared.startWorker(t)
	tool(t, "virsh", "destroy", "heal-web-domain-1")
	ann.awaitReport(3*time.Minute, "It succeeded")

	bob := shared.newMember(t, "")
	bob.dir = scratch(t)
	bob.run("status", "--name", "heal").expect(0, "Last repair: start heal-web-1")
	metrics := tool(t, "curl", "--silent", regexp.MustCompile(`http://\S+/metrics`).FindString(worker.stderr.String()))
	for _, line := range []string{
		`drover_heal_repairs_total\{action="start",.*result="succeeded",.*stack="heal".*\} 1`, `drover_heal_checks_total\{.*result="done"`,
		`drover_heal_failed_machines\{.*stack="heal".*\} 0`,
	} {
		if !regexp.MustCompile(line).MatchString(metrics) {
			t.Errorf("no metric matches %s:\n%s", line, metrics)
		}
	}
	if dir := os.Getenv("DROVER_RECORD"); dir != "" {
		runs := map[string]*history.History{}
		ann.readRun(conn, healer.ID, healer.RunID, runs)
		text := check.Must(temporalproto.CustomJSONMarshalOptions{}.Marshal(runs[healer.ID]))(t)
		check.NoError(t, os.WriteFile(filepath.Join(dir, "heal.json"), append(text, '\n'), 0o644))
	}
}
