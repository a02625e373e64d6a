//go:build lab && slow

package openstack

import (
	"bytes"
	"context"
	"encoding/base64"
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
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
	pt "github.com/drover-vm/drover/test/providertest"
)

func withEverything(s *stack.Settings) {
	s.Disks = map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.Virtio}}
	s.OpenStack.ServerGroup, s.OpenStack.FloatingIP = "anti-affinity", lab.External
}

// retryStep retries a step after transient errors, as a workflow does.
func (s fixture) retryStep(step func(context.Context) error) {
	s.T.Helper()
	for range 20 {
		if err := step(context.Background()); err == nil || fault.IsPermanent(err) {
			s.Must(err)
			return
		}
	}
	s.T.Fatal("the step keeps failing")
}

var anyID = regexp.MustCompile(`[0-9a-f-]{32,36}`)

func (s fixture) lostResponses() {
	job := s.Plan(pt.Stack("s", pt.One("box", withEverything)))
	rec, m := job.Record, job.Machine(0)
	var lost sync.Map
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		kind := r.Method + " " + anyID.ReplaceAllString(r.URL.Path, "ID")
		if r.Method == http.MethodGet || r.Method == http.MethodPatch || isLogin(kind) {
			cloud.ServeHTTP(w, r)
		} else if _, before := lost.LoadOrStore(kind, true); before {
			cloud.ServeHTTP(w, r)
		} else {
			cloud.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	})
	base := rec.Bases[0].Volume
	s.retryStep(func(ctx context.Context) error { return s.Save(ctx, rec, job.Actual.Secret) })
	s.retryStep(func(ctx context.Context) error {
		return s.Upload(ctx, base, bytes.NewReader(make([]byte, pt.ImageSize)), pt.ImageSize)
	})
	s.retryStep(func(ctx context.Context) error { return s.EnsureNetwork(ctx, rec, &rec.Networks[0]) })
	groups := s.Driver.(provider.SecurityGroups)
	s.retryStep(func(ctx context.Context) error { return groups.EnsureSecurityGroup(ctx, rec.SecurityGroup) })
	s.retryStep(func(ctx context.Context) error { return s.EnsureVolumes(ctx, m) })
	s.retryStep(func(ctx context.Context) error { return s.EnsureDomain(ctx, m) })
	check.Equal(s.T, "the project", s.project.Objects(s.T), []string{
		"floatingips:  (bound)", "hidden images: drover-record-s", "images: s-base-0", "networks: s-network",
		"ports:  (bound)", "ports: s-box-port-0 (bound)", "routers: s-network", "security_groups: drover-s", "server_groups: s-box-anti-affinity-" + rec.ID,
		"servers: s-box ACTIVE", "subnets: s-network", "volumes: s-box-disk-data in-use", "volumes: s-box-volume in-use",
	})
	if _, wasLost := lost.Load("POST /v2.1/servers"); !wasLost {
		s.T.Error("no response from Nova was lost")
	}
	s.retryStep(func(ctx context.Context) error { return s.Remove(ctx, rec, m.Machine) })
	s.retryStep(func(ctx context.Context) error { return s.RemoveNetwork(ctx, &rec.Networks[0]) })
	s.retryStep(func(ctx context.Context) error { return groups.RemoveSecurityGroup(ctx, rec.SecurityGroup) })
	s.retryStep(func(ctx context.Context) error { return s.RemoveVolume(ctx, base) })
	s.retryStep(func(ctx context.Context) error { return s.Forget(ctx, "s") })
}

// delayFirst answers the first matching request with a 504, and forwards it to the cloud 15 seconds later. It returns the count
// of matching requests, and a WaitGroup that waits for the delayed one.
func (s fixture) delayFirst(matches func(*http.Request) bool) (*atomic.Int32, *sync.WaitGroup) {
	var requests atomic.Int32
	var late sync.WaitGroup
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if !matches(r) || requests.Add(1) > 1 {
			cloud.ServeHTTP(w, r)
			return
		}
		held := r.Clone(context.Background())
		body, _ := io.ReadAll(r.Body)
		held.Body = io.NopCloser(bytes.NewReader(body))
		late.Go(func() {
			time.Sleep(15 * time.Second)
			cloud.ServeHTTP(httptest.NewRecorder(), held)
		})
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	return &requests, &late
}

// A gateway times out on the request. It reaches Nova only after the next attempt has already looked for the server.
func (s fixture) lateRequest() {
	m := s.Prepare(pt.Stack("s", pt.One("box"))).Machine(0)
	s.Must(s.EnsureVolumes(s.T.Context(), m))
	requests, late := s.delayFirst(lab.CreatesServer)
	s.retryStep(func(ctx context.Context) error { return s.EnsureDomain(ctx, m) })
	late.Wait()
	check.Equal(s.T, "requests for the server", requests.Load(), 1)
	check.Equal(s.T, "the port's server", s.project.Named(s.T, "ports", "s-box-port-0").Device, s.project.Await(s.T, "servers", "s-box", "ACTIVE").ID)
}

// Like lateRequest, but for a volume. Drover never deletes a second volume that has its marks, so it must not create one.
func (s fixture) lateVolume() {
	m := s.Prepare(pt.Stack("s", pt.One("box"))).Machine(0)
	requests, late := s.delayFirst(func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/volumes")
	})
	s.retryStep(func(ctx context.Context) error { return s.EnsureVolumes(ctx, m) })
	late.Wait()
	check.Equal(s.T, "requests for the volume, and volumes", []int{int(requests.Load()), len(s.project.List(s.T, "volumes"))}, []int{1, 1})
}

func (s fixture) userDataEcho() {
	ctx, m := s.T.Context(), s.Prepare(pt.Stack("s", pt.One("box"))).Machine(0)
	s.Must(s.EnsureVolumes(ctx, m))
	noise := make([]byte, MaxUserDataSize/4*3+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)

	// Send user-data that is one byte too long. This calls Nova directly, because Drover would refuse to send it.
	over := base64.StdEncoding.EncodeToString(noise)
	raw := servers.Create(ctx, s.project.Nova, servers.CreateOpts{Name: "x", FlavorRef: "x", Networks: "none", UserData: []byte(over)}, nil).Err
	if raw == nil || !strings.Contains(raw.Error(), over[:100]) {
		s.T.Fatalf("Nova does not echo user-data that is too long: %.300v", raw)
	}
	err := explain(raw, "create")
	check.Permanent(s.T, err, "is too long")
	for chunk := range slices.Chunk([]byte(over), 16) {
		if strings.Contains(err.Error(), string(chunk)) {
			s.T.Fatalf("the error repeats user-data: %v", err)
		}
	}

	m.Render = func() ([]provider.File, error) { return []provider.File{{Name: "config.ign", Content: noise}}, nil }
	check.Permanent(s.T, s.EnsureDomain(ctx, m), "65536 bytes")
	noise = noise[1:]
	s.Must(s.EnsureDomain(ctx, m))
	stored := check.Must(servers.Get(ctx, s.project.Cloud.Admin.Nova, s.project.Named(s.T, "servers", "s-box").ID).Extract())(s.T).Userdata
	check.Equal(s.T, "the largest user-data arrives whole", *stored == base64.StdEncoding.EncodeToString(noise), true)
}

// Nova's lists leave out the servers in a cell that it cannot reach, and soft-deleted servers.
func (s fixture) unlisted() {
	rec := s.Up(pt.Stack("s", pt.One("box"))).Record
	before := s.project.Objects(s.T)
	var cellIsBack atomic.Bool
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/servers/detail"):
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"servers": []}`)
		case strings.Contains(r.URL.Path, "/servers/") && !cellIsBack.Load():
			w.WriteHeader(http.StatusInternalServerError)
		default:
			cloud.ServeHTTP(w, r)
		}
	})
	check.Equal(s.T, "the removal fails", s.Remove(s.T.Context(), rec, &rec.Machines[0]) != nil, true)
	check.Equal(s.T, "the project", s.project.Objects(s.T), before)
	cellIsBack.Store(true)
	s.Must(s.Remove(s.T.Context(), rec, &rec.Machines[0]))
	check.Equal(s.T, "anything of the machine is left", strings.Contains(fmt.Sprint(s.project.Objects(s.T)), "s-box"), false)
}

func (s fixture) zones() {
	for zone, want := range map[string]string{"nova": "nova", "only-for-servers": ""} {
		s.Must(s.Driver.(*Provider).do(s.T.Context(), func(c *cloud) error {
			got, err := c.volumeZone(s.T.Context(), zone)
			check.Equal(s.T, "for a server in "+zone, got, want)
			return err
		}))
	}
}

// In the lab, a page of a list holds 3 servers or server groups, 4 ports or 2 volumes.
func (s fixture) paging() {
	for i := range 4 {
		group := check.Must(servergroups.Create(s.T.Context(), s.project.Nova, servergroups.CreateOpts{Name: fmt.Sprint("g", i), Policy: "affinity"}).Extract())(s.T)
		defer servergroups.Delete(s.T.Context(), s.project.Nova, group.ID)
	}
	source := pt.Stack("s", pt.Many("web", 4))
	survey := s.Observe(s.Up(source).Record)
	cloud := survey.Details.(*cloudplan.Cloud)
	check.Equal(s.T, "servers, server groups, ports and volumes",
		[]int{len(survey.Domains), len(cloud.ServerGroups), len(cloud.Ports), len(cloud.Volumes)}, []int{4, 4, 5, 4})
	s.WantChanges(s.Plan(source))
}
