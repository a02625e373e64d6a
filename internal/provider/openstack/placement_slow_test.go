//go:build lab && slow

package openstack

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
	pt "github.com/drover-vm/drover/test/providertest"
)

func withAntiAffinity(s *stack.Settings) { s.OpenStack.ServerGroup = "anti-affinity" }

// The lab has three hosts. Three members that start at the same time must each get one, and a fourth member must fail.
func (s fixture) groupFillsEveryHost() {
	ctx, job := s.T.Context(), s.Prepare(pt.Stack("s", pt.Many("web", 4, withAntiAffinity)))
	for i := range 4 {
		s.Must(s.EnsureVolumes(ctx, job.Machine(i)))
	}
	var asking sync.Mutex
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if lab.CreatesServer(r) {
			asking.Lock()
			defer asking.Unlock()
			s.allHaveHosts()
			time.Sleep(3 * time.Second) // gives a member that does not wait for its turn the time to send its request
		}
		cloud.ServeHTTP(w, r)
	})
	var members errgroup.Group
	for i := range 3 {
		members.Go(func() error { return s.EnsureDomain(ctx, job.Machine(i)) })
	}
	s.Must(members.Wait())

	last := job.Machine(3)
	check.Permanent(s.T, s.EnsureDomain(ctx, last), "No valid host")
	if why := check.Must(s.Inspect(ctx, last.Machine))(s.T).Why; !strings.Contains(why, "No valid host") {
		s.T.Errorf("its state does not give Nova's fault: %s", why)
	}
}

func (s fixture) allHaveHosts() {
	others, err := listAll(s.T.Context(), "servers", servers.List(s.project.Nova, nil), servers.ExtractServers)
	if err != nil || slices.ContainsFunc(others, func(other servers.Server) bool { return other.HostID == "" }) {
		s.T.Errorf("a member was requested before the previous one had a host (%v)", err)
	}
}

// exhaustHosts makes the next n servers look as if every host that Nova tried had rejected them. It returns the count of
// requests to create a server.
func (s fixture) exhaustHosts(n int32) *atomic.Int32 {
	var made atomic.Int32
	failed := map[string]json.RawMessage{
		"status": []byte(`"ERROR"`), "OS-SRV-USG:launched_at": []byte("null"), "fault": []byte(`{"message": "` + exhausted + `"}`),
	}
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if lab.CreatesServer(r) {
			made.Add(1)
		}
		if made.Load() > n || !strings.HasSuffix(r.URL.Path, "/servers/detail") {
			cloud.ServeHTTP(w, r)
			return
		}
		response := httptest.NewRecorder()
		cloud.ServeHTTP(response, r)
		var page struct {
			Servers []map[string]json.RawMessage `json:"servers"`
		}
		if err := json.Unmarshal(response.Body.Bytes(), &page); err != nil {
			s.T.Error(err)
		}
		for _, server := range page.Servers {
			if string(server["status"]) == `"ACTIVE"` {
				maps.Copy(server, failed)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(page)
	})
	return &made
}

func (s fixture) rejectedServer() {
	ctx, job := s.T.Context(), s.Prepare(pt.Stack("s", pt.One("box", withAntiAffinity)))
	m := job.Machine(0)
	s.Must(s.EnsureVolumes(ctx, m))

	made := s.exhaustHosts(100)
	check.Permanent(s.T, s.EnsureDomain(ctx, m), "Exhausted all hosts")
	check.Equal(s.T, "servers made while every host refuses", made.Load(), 3)

	made = s.exhaustHosts(1)
	s.Must(s.EnsureDomain(ctx, m))
	check.Equal(s.T, "servers made after one lost race", made.Load(), 2)
}
