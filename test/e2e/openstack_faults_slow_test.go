//go:build lab && slow

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/quotasets"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const plainCloudStack = `
name: s
openstack: {}
network: {existing: lan}
groups:
  box: {image: {existing: stock}, wait: started, openstack: {flavor: small}}
`

// wantRefusal checks that `up` fails with these texts, and does not retry.
func (u tenant) wantRefusal(set []string, texts ...string) {
	u.t.Helper()
	args := []string{"up"}
	for _, s := range set {
		args = append(args, "--set", s)
	}
	if r := u.run(args...).expect(1, texts...); strings.Contains(r.stderr, "try 2") {
		u.t.Errorf("it tried again: %s", r)
	}
}

func refusals(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	image, _ := u.createImageAndNetwork()
	u.startForeignServer("tenant", image, servers.Network{Port: u.Named(t, "ports", "spare").ID})
	for range 2 {
		check.NoError(t, networks.Create(t.Context(), u.Neutron, networks.CreateOpts{Name: "twin"}).Err)
	}
	before := u.Objects(t)

	const box = "groups.box.openstack."
	u.wantRefusal([]string{box + "flavor=huge", box + "keypair=lost", box + "server_group=none", box + "security_groups=open", "groups.box.image.existing=old"},
		`no flavor "huge"`, `no keypair "lost"`, `no server group "none"`, `no security group "open"`, `no image "old"`)
	u.wantRefusal([]string{"network.existing=twin"}, `network "twin" is ambiguous`, "give one's ID")
	u.wantRefusal([]string{box + "port=spare"}, "port spare is in use by server tenant")
	u.wantRefusal([]string{"groups.box.machines.tenant={}"}, "tenant exists, and is not this stack's")
	wrong := u
	wrong.user = u.in(t)
	wrong.env = append(slices.Clone(u.env), "OS_PASSWORD=hunter2")
	wrong.wantRefusal(nil, "401 Unauthorized", "the credentials are wrong")
	u.wantProject(before...)

	u.wantRefusal([]string{"groups.box.count=4", box + "server_group=anti-affinity"}, "failed in Nova", "each member needs its own")
	u.run("status").expect(0, "absent")
	u.must("up", "--yes", "--set", "groups.box.count=4", "--set", box+"server_group=soft-anti-affinity", "--set", "groups.box.on_change=replace")
	u.must("down", "--yes")
	u.wantProject(before...)

	quota := func(instances int) {
		check.NoError(t, quotasets.Update(t.Context(), cloud.Admin.Nova, u.ID, quotasets.UpdateOpts{Instances: &instances}).Err)
	}
	quota(1)
	u.wantRefusal(nil, "Quota exceeded for instances", "have its quota raised")
	quota(2)
	u.must("up")
	u.must("down", "--yes")
	u.wantProject(before...)
}

var cloudID = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

// kindOf names a request by what it does, whichever object it is for.
func kindOf(r *http.Request) string {
	kind := r.Method + " " + r.URL.Port() + r.URL.Path
	if r.Method == http.MethodPost && strings.HasSuffix(kind, "/images") {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var image struct{ Name string }
		_ = json.Unmarshal(body, &image)
		kind += " " + image.Name
	}
	return cloudID.ReplaceAllString(kind, "ID")
}

// Every kind of request first gets a 429 and then a 503, and the first token expires when the server is asked for.
func retries(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	u.createImageAndNetwork()
	var mu sync.Mutex
	var expired string
	seen := map[string]int{}
	u.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		kind, token := kindOf(r), r.Header.Get("X-Auth-Token")
		mu.Lock()
		seen[kind]++
		count := seen[kind]
		if lab.CreatesServer(r) && count == 3 {
			expired = token
		}
		if token == expired && token != "" {
			r.Header.Set("X-Auth-Token", "expired")
		}
		mu.Unlock()
		switch count {
		case 1:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			http.Error(w, "<html><body>No server is available.</body></html>", http.StatusServiceUnavailable)
		default:
			cloud.ServeHTTP(w, r)
		}
	})
	u.run("up").expect(0, "last error: create server s-box: OpenStack answered 503")
	check.Equal(t, "the port's server", u.Named(t, "ports", "s-box-port-0").Device, u.Await(t, "servers", "s-box", "ACTIVE").ID)
	mu.Lock()
	defer mu.Unlock()
	check.Equal(t, "requests for the server: 429, 503, 401 and 202", seen["POST 8774/v2.1/servers"], 4)
}

const killedStack = `
name: crash
openstack: {}
groups:
  box:
    image: disk.raw
    memory: 32MiB
    wait: started
    openstack: {boot_volume: 1GiB, floating_ip: public, server_group: anti-affinity}
`

// wantCompleteStack checks that the project has each object of killedStack once, and nothing else.
func (u tenant) wantCompleteStack() {
	u.t.Helper()
	check.Equal(u.t, "the project", cloudID.ReplaceAllString(strings.Join(u.Objects(u.t), "\n"), "ID"), strings.Join([]string{
		"floatingips:  (bound)", "hidden images: drover-image-default/crash-base-0", "hidden images: drover-record-crash",
		"images: crash-base-0", "networks: crash-network",
		"ports:  (bound)", "ports: crash-box-port-0 (bound)", "routers: crash-network", "security_groups: drover-crash", "server_groups: crash-box-anti-affinity-ID",
		"servers: crash-box ACTIVE", "subnets: crash-network", "volumes: crash-box-volume in-use",
	}, "\n"))
	check.Equal(u.t, "the port's server", u.Named(u.t, "ports", "crash-box-port-0").Device, u.Named(u.t, "servers", "crash-box").ID)
}

// The test kills the command and the engine at the first request of each kind that changes anything.
// The cloud receives the request, but Drover never receives the answer.
func killsAtEachRequest(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, killedStack)
	var interrupted sync.Map
	var creates atomic.Int32
	inject, dead := make(chan string), make(chan struct{})
	u.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		kind := kindOf(r)
		if lab.CreatesServer(r) {
			creates.Add(1)
		}
		if _, before := interrupted.LoadOrStore(kind, true); before || r.Method == http.MethodGet || strings.HasSuffix(kind, "/tokens") {
			cloud.ServeHTTP(w, r)
			return
		}
		cloud.ServeHTTP(httptest.NewRecorder(), r)
		select {
		case inject <- kind:
			<-dead
		case <-t.Context().Done():
		}
		panic(http.ErrAbortHandler)
	})
	survive := func(command ...string) (kills int) {
		for ; ; kills++ {
			cli := u.start(command...)
			select {
			case kind := <-inject:
				t.Log("killed at", kind)
				cli.kill()
				killEngine(u.user)
				dead <- struct{}{}
			case <-cli.ended:
				cli.wait().expect(0)
				return kills
			}
		}
	}
	check.Equal(t, "up is killed at least 15 times", survive("up") >= 15, true)
	u.wantCompleteStack()
	check.Equal(t, "requests for the server", creates.Load(), 1)
	check.Equal(t, "down is killed at least 7 times", survive("down", "--yes") >= 7, true)
	u.wantProject()
}

func killsAtRandom(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, killedStack)
	u.must("down")
	steps := []struct {
		command []string
		check   func()
		took    time.Duration
	}{{command: []string{"up"}, check: u.wantCompleteStack}, {command: []string{"down", "--yes"}, check: func() { u.wantProject() }}}
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 4 {
		for i, step := range steps {
			what := fmt.Sprint(step.command, " undisturbed")
			if round > 0 {
				cli, moment := u.start(step.command...), time.Duration(random.Float64()*float64(step.took))
				time.Sleep(moment)
				cli.kill()
				killEngine(u.user)
				what = fmt.Sprint(step.command, " killed after ", moment)
			}
			began := time.Now()
			u.must(step.command...)
			if round == 0 {
				steps[i].took = time.Since(began)
			}
			t.Log(what, "ended in", time.Since(began))
			step.check()
		}
	}
}

// The lab's services have no rate limit. The pause is too long for a request's own quick retries, so the activity's retry must wait for it.
func longRetryAfter(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	u.createImageAndNetwork()
	const pause = 35 * time.Second
	var mu sync.Mutex
	var asked []time.Time
	u.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		forLock := r.URL.Query().Get("name") == "eq:drover-lock-@host"
		mu.Lock()
		if forLock {
			asked = append(asked, time.Now())
		}
		first := forLock && len(asked) == 1
		mu.Unlock()
		if !first {
			cloud.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", fmt.Sprint(pause.Seconds()))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	u.run("up").expect(0, "429 Too Many Requests")
	mu.Lock()
	defer mu.Unlock()
	check.Equal(t, fmt.Sprint("a pause of ", asked[1].Sub(asked[0]), " is long enough"), asked[1].Sub(asked[0]) >= pause, true)
}
