//go:build lab && slow

package openstack

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
	pt "github.com/drover-vm/drover/test/providertest"
)

// All the subtests share one cloud, because it takes a minute to start.
func TestSlowOpenStack(t *testing.T) {
	cloud := lab.Start(t, lab.Fake)
	t.Run("contract", func(t *testing.T) {
		pt.Run(t, func(t *testing.T) pt.Subject {
			s := newFixture(t, cloud)
			return pt.Subject{Store: s.Store, Driver: s.Driver, Cloud: true, SetPower: s.setPower}
		})
	})
	for _, c := range []struct {
		name string
		run  func(fixture)
	}{
		{"ways to log in", fixture.waysToLogIn},
		{"a token is renewed", fixture.tokenIsRenewed},
		{"every response to a create is lost once", fixture.lostResponses},
		{"a late request makes the only server", fixture.lateRequest},
		{"a late request makes the only volume", fixture.lateVolume},
		{"layer: Nova's responses are lost", func(s fixture) { s.layerWithLostResponses(true) }},
		{"layer: Cinder's responses are lost", func(s fixture) { s.layerWithLostResponses(false) }},
		{"layer: a late request makes the only image", fixture.lateLayer},
		{"layer: Nova's image is abandoned", func(s fixture) { s.abandonedLayer(true) }},
		{"layer: Cinder's image is abandoned", func(s fixture) { s.abandonedLayer(false) }},
		{"layer: Nova sends no data", fixture.failedLayer},
		{"layer: a damaged download", fixture.damagedDownload},
		{"a waiting lock backs off", fixture.lockBacksOff},
		{"a long record", fixture.longRecord},
		{"a replacement that was interrupted", fixture.interruptedReplacement},
		{"objects with copied marks", fixture.copiedMarks},
		{"Nova's echo of user-data", fixture.userDataEcho},
		{"a server that Nova does not list", fixture.unlisted},
		{"a group fills every host", fixture.groupFillsEveryHost},
		{"a server that the hosts reject", fixture.rejectedServer},
		{"a volume follows its server's zone", fixture.zones},
		{"lists have many pages", fixture.paging},
		{"a damaged record blocks only its own stack", fixture.damagedRecord},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, cloud)) })
	}
}

// fixture is a provider that is connected to a new project. The project must be empty when the test ends.
type fixture struct {
	pt.Runner
	project *lab.Project
	proxy   *lab.Proxy
}

func newFixture(t *testing.T, cloud *lab.Cloud) fixture {
	s := fixture{project: cloud.NewProject(t), proxy: cloud.NewProxy(t)}
	env := s.project.Env()
	env["HTTP_PROXY"] = s.proxy.URL
	p := check.Must(connect(t, "", env))(t)
	s.Runner = pt.Runner{Store: p, Driver: p, T: t, Cloud: true}
	t.Cleanup(func() { check.Equal(t, "what is left", s.project.Objects(t), nil) })
	return s
}

func connect(t testing.TB, cloud string, env session.Env) (*Provider, error) {
	p, err := open(spec.Target{URI: "openstack://" + cloud, Pool: pt.Pool}, env)
	if err == nil {
		t.Cleanup(func() { p.Close() })
	}
	return p, err
}

func (s fixture) setPower(uuid string, power provider.Power) {
	ctx, nova := context.Background(), s.project.Nova
	page := check.Must(servers.List(nova, servers.ListOpts{Tags: mark(uuid)}).AllPages(ctx))(s.T)
	server := check.Must(servers.ExtractServers(page))(s.T)[0]
	switch power {
	case provider.Stopped:
		s.Must(servers.Stop(ctx, nova, server.ID).ExtractErr())
		s.project.Await(s.T, "servers", server.Name, "SHUTOFF")
	case provider.Paused:
		s.Must(servers.Pause(ctx, nova, server.ID).ExtractErr())
		s.project.Await(s.T, "servers", server.Name, "PAUSED")
	default:
		s.Must(servers.Delete(ctx, nova, server.ID).ExtractErr())
		for slices.ContainsFunc(s.project.List(s.T, "servers"), func(o lab.Object) bool { return o.ID == server.ID }) {
			time.Sleep(time.Second)
		}
	}
}
