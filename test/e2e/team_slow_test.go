//go:build lab && slow

package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/history/v1"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
)

const teamStack = `
name: team
libvirt: {uri: "` + remoteURI + `"}
defaults: {image: "$IMAGE", memory: 64MiB, wait: started, password: ` + secretMarker + `}
groups:
  first: {count: 3, disks: {data: 1GiB}}
  second: {after: [first]}
`

const teamRun = "team@kvm1"

// sharedSetup is what a team shares: Temporal, a seal key, and a hypervisor that only the workers can log in to.
type sharedSetup struct {
	pki string
	// env is for every command and worker, and workerPath is the workers' $PATH.
	env        []string
	workerPath string
}

func TestSlowSharedTemporal(t *testing.T) {
	o := sharedSetup{pki: startTemporal(t), workerPath: serveSSH(t, "127.0.0.1")}
	o.env = append(clientEnv(o.pki, "member"), "DROVER_SEAL_KEY="+seal.NewKey().Encode())
	t.Run("refusals", o.testRefusals)
	t.Run("a task queue for one host", o.testHostQueue)
	t.Run("two workers share runs, which need consent", o.testSharing)
	t.Run("one worker is killed and the other finishes", o.testKill)
	t.Run("a stopping worker", o.testShutdown)
	t.Run("a worker is killed at a random moment", o.testRandomKills)
}

// team is a user of the shared set-up, with two workers that each have a home and a cache of their own.
type team struct {
	*user
	workers [2]*process
	// The image server sends the time of each download to asked, and then waits until gate is closed.
	asked chan time.Time
	gate  chan struct{}
}

func (o sharedSetup) newTeam(t *testing.T) *team {
	t.Helper()
	m := &team{asked: make(chan time.Time, 1000), gate: make(chan struct{})}
	image := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.asked <- time.Now()
		select {
		case <-m.gate:
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(image))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	m.workers = [2]*process{o.startWorker(t), o.startWorker(t)}
	m.user = o.newMember(t, strings.Replace(teamStack, "$IMAGE", server.URL+"/disk.raw", 1))
	return m
}

// newMember is newUser with no `down` at the end, since that needs a worker.
func (o sharedSetup) newMember(t *testing.T, stackFile string, env ...string) *user {
	t.Helper()
	u := &user{t: t, dir: scratch(t)}
	u.home = u.dir + "/home"
	u.env = slices.Concat(o.env, env, []string{"DROVER_HOME=" + u.home})
	u.write("stack.yaml", stackFile)
	return u
}

func (o sharedSetup) startWorker(t *testing.T, env ...string) *process {
	t.Helper()
	dir := scratch(t)
	account := &user{t: t, dir: dir, env: slices.Concat(o.env, []string{"HOME=" + dir, "PATH=" + o.workerPath}, env)}
	worker := daemon(t, account.command(os.Getenv("DROVER_BIN"), "worker", "--metrics", "127.0.0.1:0"))
	worker.await("Started Worker")
	return worker
}

// workerOf returns the index of the worker that Temporal knows by an identity, which starts with its pid.
func (m *team) workerOf(identity string) int {
	return slices.IndexFunc(m.workers[:], func(w *process) bool { return strings.HasPrefix(identity, strconv.Itoa(w.cmd.Process.Pid)+"@") })
}

// upToTheDownload starts `up`, and returns once a worker waits at the gate.
func (m *team) upToTheDownload() (up, downloader *process) {
	m.t.Helper()
	up = m.start("up")
	select {
	case <-m.asked:
	case <-up.ended:
		m.t.Fatal(up.wait())
	}
	conn := m.connect()
	defer conn.Close()
	run, err := conn.Client.DescribeWorkflowExecution(m.t.Context(), teamRun, "")
	check.NoError(m.t, err)
	for _, step := range run.GetPendingActivities() {
		if step.GetActivityType().GetName() == "FetchImage" {
			return up, m.workers[m.workerOf(step.GetLastWorkerIdentity())]
		}
	}
	m.t.Fatalf("no download among %v", run.GetPendingActivities())
	return nil, nil
}

// lastRun returns the events of the stack's latest run and of its machines.
func (m *team) lastRun() (events []*history.HistoryEvent) {
	m.t.Helper()
	conn, runs := m.connect(), map[string]*history.History{}
	defer conn.Close()
	m.readRun(conn, teamRun, "", runs)
	for _, run := range runs {
		events = append(events, run.GetEvents()...)
	}
	return events
}

func (o sharedSetup) testRefusals(t *testing.T) {
	stack := strings.Replace(teamStack, "$IMAGE", os.Getenv("LAB_HTTP")+"/blank.qcow2", 1)
	key := o.env[len(o.env)-1]
	for _, c := range []struct {
		name       string
		env        []string
		args, want []string
	}{
		{"no certificate", append(clientEnv(o.pki, "member")[:3], key), nil, []string{"connect to the Temporal server at " + temporalAddress, "TEMPORAL_TLS_CLIENT_CERT_PATH"}},
		{"no TLS", append(clientEnv(o.pki, "member")[:1], key), nil, []string{"connect to the Temporal server", "TEMPORAL_TLS_CLIENT_CERT_PATH"}},
		{"another authority's certificate", append(clientEnv(o.pki, "stranger"), key), nil, []string{"connect to the Temporal server"}},
		{"no seal key", clientEnv(o.pki, "member"), nil, []string{"needs DROVER_SEAL_KEY", "openssl rand"}},
		{"no such namespace", append(slices.Clone(o.env), "TEMPORAL_NAMESPACE=typo"), nil, []string{`no namespace "typo"`}},
		{"a local image", o.env, []string{"--set", "defaults.image=" + os.Getenv("LAB_IMAGES") + "/blank.qcow2"}, []string{"blank.qcow2 is a local file", "by URL"}},
		{"a URI with no host", o.env, []string{"--uri", "qemu:///system"}, []string{"qemu:///system names no host", "DROVER_TASK_QUEUE"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := sharedSetup{env: c.env}.newMember(t, stack)
			t.Log(u.run(append([]string{"up"}, c.args...)...).expect(1, c.want...))
			if c.args == nil {
				u.run("worker").expect(1, c.want...)
			}
		})
	}
}

func (o sharedSetup) testHostQueue(t *testing.T) {
	const queue = "DROVER_TASK_QUEUE=kvm1"
	before := objects(t)
	u := o.newMember(t, raceStack, queue)
	up := u.start("up")
	up.await("no worker is on task queue kvm1")
	o.startWorker(t, queue)
	up.wait().expect(0, "Stack race is ready")
	u.must("down", "--yes")
	wantObjects(t, before)
}

func (o sharedSetup) testSharing(t *testing.T) {
	before := objects(t)
	m := o.newTeam(t)
	close(m.gate)
	m.run("status").expect(1, "ssh to kvm1")
	t.Log(m.run("up").expect(0, "Stack team is ready"))
	var steps [2]int
	for _, event := range m.lastRun() {
		if started := event.GetActivityTaskStartedEventAttributes(); started != nil {
			steps[m.workerOf(started.GetIdentity())]++
		}
		wantNoSecret(t, "the history", event.String())
	}
	t.Logf("the workers did %v steps", steps)
	check.Equal(t, "a worker did nothing", slices.Contains(steps[:], 0), false)
	check.Equal(t, "an embedded engine runs", m.engine().Running, false)
	for _, worker := range m.workers {
		_, rest, _ := strings.Cut(worker.stderr.String(), "url=")
		launch(t, m.command("curl", "--fail", strings.Fields(rest)[0])).wait().
			expect(0, "temporal_activity_execution_latency_seconds_count{", `task_queue="drover-v1"`, "go_goroutines")
		wantNoSecret(t, "a worker's log", worker.stderr.String())
	}

	built := objects(t)
	t.Log(m.run("up", "--set", "groups.first.count=2").expect(1, "team-first-2", "destroys the data of 1 machine", "--yes"))
	m.run("down").expect(1, "destroys the data of 4 machines", "--yes")
	otherKey := m.in(t)
	otherKey.env = append(slices.Clone(otherKey.env), "DROVER_SEAL_KEY="+seal.NewKey().Encode())
	otherKey.run("up").expect(1, "sealed with another key", "the same DROVER_SEAL_KEY")
	wantObjects(t, built)

	t.Log(m.run("up", "--set", "groups.first.count=2", "--yes").expect(0))
	check.Equal(t, "the removed machine is in the inventory", strings.Contains(m.read("team.inventory.ini"), "team-first-2"), false)
	t.Log(m.run("down", "--yes").expect(0, "Stack team is gone"))
	check.Equal(t, "the inventory exists", m.exists("team.inventory.ini"), false)
	wantObjects(t, before)
}

// wantInventoryThenDown checks the file that `up` left, and removes the stack.
func (m *team) wantInventoryThenDown() {
	m.t.Helper()
	for i := range 3 {
		if host := fmt.Sprintf("team-first-%d ansible_host=", i); !strings.Contains(m.read("team.inventory.ini"), host) {
			m.t.Errorf("no %q in the inventory", host)
		}
	}
	m.must("down", "--yes")
}
