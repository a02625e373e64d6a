package activities_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

const spanning = `
name: span
libvirt:
  hosts: {a: "qemu+ssh://a/system", b: "qemu+ssh://b/system", c: "qemu+ssh://c/system"}
  gateway: {image: gateway.raw}
network: {cidr: 10.1.0.0/24}
defaults: {image: disk.raw, wait: started}
groups:
  web: {count: 3}
`

// mesh is an engine and some hypervisors in memory, whose gateways do what the test says.
type mesh struct {
	*harness.Harness
	t     *testing.T
	hosts *memory.Hosts
}

func newMesh(t *testing.T) mesh {
	hosts := &memory.Hosts{}
	m := mesh{harness.New(t, hosts.Open), t, hosts}
	for i, name := range []string{"disk.raw", "gateway.raw"} {
		check.NoError(t, os.WriteFile(filepath.Join(m.Dir, name), make([]byte, (1+i)<<20), 0o600))
	}
	return m
}

// up runs `up` with no consent, and checks that nothing is left to do. It returns the changes to gateways.
func (m mesh) up(set ...string) []string {
	m.t.Helper()
	changes := gatewayChanges(check.Must(m.Run(workflows.UpName, m.Compile(spanning, set...)))(m.t))
	check.Equal(m.t, "the changes of a second run", check.Must(m.Run(workflows.UpName, m.Compile(spanning, set...)))(m.t).Changes, []plan.Change{})
	return changes
}

func gatewayChanges(result *workflows.Result) (changes []string) {
	for _, c := range result.Changes {
		if _, host, found := strings.Cut(c.Name, record.GatewayGroup+"-"); found {
			changes = append(changes, string(c.Action)+" "+host)
		}
	}
	return changes
}

func (m mesh) record() *record.Record {
	rec, _, err := m.hosts.Host("a").Load(m.t.Context(), "span")
	check.NoError(m.t, err)
	return rec
}

func (m mesh) domains(host string) (names []string) {
	for name := range check.Must(m.hosts.Host(host).Survey(m.t.Context(), provider.Query{}))(m.t).Domains {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// watch lists the steps on the gateways. fail may name a reason why one never ends.
func (m mesh) watch(fail func(step string) string) (steps func() []string) {
	var mu sync.Mutex
	var seen []string
	m.Gateway = func(activity string, in activities.WaitStep) (activities.WaitResult, error) {
		mu.Lock()
		defer mu.Unlock()
		step := strings.Join(append([]string{activity, in.Machine[len(in.Machine)-1:]}, in.Hosts...), " ")
		reason := fail(step)
		if reason != "" && !in.Last {
			return activities.WaitResult{}, errors.New(reason) // The test's clock skips the pause before a retry.
		}
		seen = append(seen, step)
		return activities.WaitResult{Done: reason == "", Reason: reason}, nil
	}
	return func() []string { return slices.Sorted(slices.Values(seen)) }
}

func never(string) string { return "" }

func TestGatewaysComeAndGoWithTheStack(t *testing.T) {
	m := newMesh(t)
	check.Equal(t, "the first run", m.up(), []string{"create a", "create b", "create c"})
	check.Equal(t, "b's domains", m.domains("b"), []string{"span-drover-gateway-domain-b", "span-web-domain-1"})

	steps := m.watch(never)
	result := check.Must(m.Run(workflows.UpName, m.Compile(spanning)))(t)
	check.Equal(t, "the steps of a run with no changes", steps(), []string{"CheckTunnels a b c", "CheckTunnels b c", "JoinTunnel a", "JoinTunnel b", "JoinTunnel c"})
	check.Equal(t, "the inventory has a gateway", strings.Contains(fmt.Sprintf("%+v", *result.MachineList), "gateway"), false)

	check.Equal(t, "a new host", m.up("libvirt.hosts.d=qemu+ssh://d/system"), []string{"create d"})
	check.Equal(t, "an empty host leaves", m.up(), []string{"remove d"})
	check.Equal(t, "a new network", m.up("networks.more={}"), []string{"update a", "update b", "update c"})
	check.Equal(t, "the network changes", m.up("networks.more.mtu=1300"), []string{"replace a", "replace b", "replace c"})
	check.Equal(t, "the network goes", m.up(), []string{"remove a/2", "remove b/2", "remove c/2", "update a", "update b", "update c"})
	check.Equal(t, "another port", m.up("libvirt.gateway.port=7000"), []string{"replace a", "replace b", "replace c"})
	check.Equal(t, "the port stays without its key", m.up(), nil)
	check.Equal(t, "a machine takes a gateway's address", m.up("groups.db.address=10.1.0.253"), []string{"replace b"})

	var consent []plan.Consent
	for _, machine := range m.record().Machines {
		consent = append(consent, plan.Consent{Action: plan.Remove, UUID: machine.UUID})
	}
	check.Must(m.Run(workflows.DownName, m.Compile(spanning), consent...))(t)
	check.Equal(t, "the domains that are left", slices.Concat(m.domains("a"), m.domains("b"), m.domains("c"), m.domains("d")), nil)
}

func TestAHostKeepsItsGatewayUntilItsMachinesHaveMoved(t *testing.T) {
	m := newMesh(t)
	m.up()
	var whenJoined []int
	steps := m.watch(func(step string) string {
		if step == "JoinTunnel a" {
			whenJoined = append(whenJoined, len(m.record().Gateways))
		}
		return ""
	})
	check.Must(m.Run(workflows.UpName, m.Compile(spanning, "libvirt.hosts.c=null")))(t)
	check.Equal(t, "the path to c was checked", slices.Contains(steps(), "CheckTunnels a b c"), true)
	check.Equal(t, "the gateways that a was told of", whenJoined, []int{3, 2})
	check.Equal(t, "c's domains", m.domains("c"), nil)

	m.up("libvirt.hosts.c=null", "libvirt.hosts.b=null")
	check.Equal(t, "a's domains", m.domains("a"), []string{"span-web-domain-0", "span-web-domain-1", "span-web-domain-2"})
	check.Equal(t, "the tunnel", m.record().Tunnel, nil)
	check.Equal(t, "the MTU that the guests know", m.record().Networks[0].MTU, 1390)
}

func TestANetworkThatGrowsStaysAsItIs(t *testing.T) {
	m := newMesh(t)
	check.Equal(t, "on one host", m.up("libvirt.hosts.b=null", "libvirt.hosts.c=null"), nil)
	before := m.record().Networks[0]
	check.Equal(t, "on three", m.up(), []string{"create a", "create b", "create c"})
	before.RouterMAC = memory.DefaultRouterMAC
	check.Equal(t, "the network", m.record().Networks[0], before)
}

func TestTwoStacksGetDifferentPorts(t *testing.T) {
	m := newMesh(t)
	other := []string{"name=other", "network.cidr=10.2.0.0/24"}
	m.up(other...)
	_, err := m.Run(workflows.UpName, m.Compile(spanning, "libvirt.gateway.port=21820"))
	check.Equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "stack other has UDP port 21820"), true)
	m.up()
	check.Equal(t, "the port", m.record().Tunnel.Port, 21821)
}

func TestGatewaysAreRepaired(t *testing.T) {
	m := newMesh(t)
	m.up()
	set := func(i int, power provider.Power) {
		g := m.record().Gateways[i]
		m.hosts.Host(g.Host()).SetPower(g.UUID, power)
	}
	set(0, provider.Stopped)
	set(1, provider.Absent)
	check.Equal(t, "up", m.up(), []string{"start a", "create b"})

	set(1, provider.Stopped)
	set(2, provider.Absent)
	full := m.Compile(spanning)
	m.Options.OnlyStart = true
	started := check.Must(m.Run(workflows.StartName, &spec.Stack{Version: full.Version, Name: full.Name, Target: full.Target, Sealed: full.Sealed}))(t)
	m.Options.OnlyStart = false
	check.Equal(t, "start", gatewayChanges(started), []string{"start b", "create c"})
	check.Equal(t, "up after start", m.up(), nil)

	hung := true
	m.watch(func(step string) string {
		if hung = hung && step != "WaitForSSH b"; hung && step == "JoinTunnel b" {
			return "no answer on SSH"
		}
		return ""
	})
	result := check.Must(m.Run(workflows.UpName, full))(t)
	check.Equal(t, "a new gateway has booted", hung, false)
	check.Equal(t, "the warning", strings.HasPrefix(result.Warnings[len(result.Warnings)-1], "the gateway on b was broken"), true)
}

func TestAGatewayWhoseHostIsAwayFailsNoRun(t *testing.T) {
	m := newMesh(t)
	m.up("groups.web.count=2")
	m.hosts.Host("c").SetGate(func() error { return errors.New("no route to host") })
	steps := m.watch(never)
	result := check.Must(m.Run(workflows.UpName, m.Compile(spanning, "groups.web.count=2")))(t)
	check.Equal(t, "the steps", steps(), []string{"CheckTunnels a b", "JoinTunnel a", "JoinTunnel b"})
	check.Equal(t, "the changes", gatewayChanges(result), nil)
	check.Equal(t, "the gateways", len(m.record().Gateways), 3)
}

func TestNoMachineStartsWhileAPathIsClosed(t *testing.T) {
	m := newMesh(t)
	m.watch(func(step string) string { return map[string]string{"CheckTunnels b c": "nothing gets through"}[step] })
	_, err := m.Run(workflows.UpName, m.Compile(spanning))
	check.Equal(t, "the failure", workflows.Failures(err)[0].Cause, "nothing gets through")
	check.Equal(t, "a's domains", m.domains("a"), []string{"span-drover-gateway-domain-a"})
}
