package cloudplan_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func projectWithGroups(t *testing.T) *project {
	p := newProject(t)
	p.cloud.SecurityGroups = []cloudplan.Resource{{ID: "d", Name: "default"}, {ID: "w", Name: "web"}}
	return p
}

// seeGroups makes the survey show each machine with one port in those groups, and with that source address.
func (p *project) seeGroups(source string, groups ...string) {
	for uuid, seen := range p.cloud.Servers {
		seen.Source, seen.PortGroups = netip.MustParseAddr(source), [][]string{groups}
		p.cloud.Servers[uuid] = seen
	}
}

func (p *project) reasons(edits ...pt.Edit) (lines []string) {
	p.t.Helper()
	for _, c := range p.must(edits...).Changes {
		if c.Kind == plan.SecurityGroup || c.Action != plan.Create {
			lines = append(lines, c.Name+": "+strings.Join(c.Reasons, "; "))
		}
	}
	return lines
}

func withProbe(s *stack.Settings) { s.Probes = map[string]stack.Probe{"app": {Port: 8080}} }

func withGroup(s *stack.Settings) { s.OpenStack.SecurityGroups = []string{"web"} }

func TestTheStacksOwnGroupFollowsTheStackFileAndTheSourceAddress(t *testing.T) {
	p := projectWithGroups(t)
	check.Equal(t, "with named groups", p.reasons(withGroup), nil)
	check.Equal(t, "a new stack", p.reasons(withProbe),
		[]string{"drover-s: admits the stack's machines, TCP 22 from where Drover connects, TCP 8080 from where Drover connects"})

	p.up()
	admitted := record.Rule{From: netip.MustParsePrefix("192.0.2.1/32"), Port: 22}
	p.Survey.HasSecurityGroup = true
	p.cloud.OwnGroup = &cloudplan.OwnGroup{ID: "o", Rules: append(record.MemberRules(), admitted)}
	check.Equal(t, "while the source is unknown", p.reasons(), nil)
	p.seeGroups("192.0.2.1", "o", "w")
	check.Equal(t, "with a group that the user added", p.reasons(), nil)
	p.seeGroups("192.0.2.2", "o")
	check.Equal(t, "from another address", p.reasons(), []string{"drover-s: admits TCP 22 from 192.0.2.2; no longer admits TCP 22 from 192.0.2.1"})
	check.Equal(t, "with no members", p.reasons(withGroup), []string{
		"drover-s: no longer admits TCP 22 from 192.0.2.1", "s-web-0: its security groups change", "s-web-1: its security groups change",
	})
}

func TestOnlyAStackInFormat1KeepsTheDefaultGroup(t *testing.T) {
	p := projectWithGroups(t)
	p.up(withGroup)
	p.seeGroups("192.0.2.1", "w")
	groups := func() []string { return p.must().Record.Machines[0].Server.PortGroups([]string{"w"}, "o") }
	check.Equal(t, "the groups", groups(), []string{"o"})
	p.Record.KeyCheck = ""
	check.Equal(t, "the groups in format 1", groups(), []string{"d", "o"})
}

func TestAnUpThatCouldNotReachItsMachinesIsRefused(t *testing.T) {
	p, floating := projectWithGroups(t), func(s *stack.Settings) { s.OpenStack.FloatingIP = "public" }
	p.cloud.Reach.BehindNAT = map[string]netip.Addr{"another network": netip.MustParseAddr("10.0.0.5")}
	p.must(floating, withProbe)
	p.cloud.Reach.BehindNAT["n"] = netip.MustParseAddr("192.168.1.5")
	_, err := p.plan(floating, withProbe)
	check.Permanent(t, err, "connects from the private address 192.168.1.5")
	check.Equal(t, "the warnings for a stack that waits for no guest", len(p.must(floating).Warnings), 1)
	p.must(withProbe)                      // the route to a fixed address has no NAT
	p.must(floating, withProbe, withGroup) // the user's group decides

	p.cloud.Reach = cloudplan.Reach{Err: errors.New("no shell")}
	_, err = p.plan(withProbe)
	check.Permanent(t, err, "must admit: no shell")
}
