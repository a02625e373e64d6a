package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Survey implements provider.Surveyor. A machine whose host is out of reach has the power provider.Unknown.
func (c *cluster) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	answers, err := gather(ctx, c, func(m *member) (*provider.Survey, error) {
		survey, err := m.Driver.Survey(ctx, queryOn(c.describe(m), query))
		return survey, placeStoppedPools(m.host.Name, err)
	})
	if err != nil {
		return nil, joinStoppedPools(err)
	}
	var hosts []provider.Host
	for _, m := range c.list() {
		host := provider.Host{Unreachable: m.absence(), Excused: m.excused, HasRecord: m.hasRecord.Load()}
		if i := slices.IndexFunc(answers, func(a answer[*provider.Survey]) bool { return a.member == m }); i >= 0 {
			host.Survey, host.Unreachable = answers[i].value, nil
		} else if host.Unreachable == nil {
			return nil, errors.New("host " + m.host.Name + " came back during the survey")
		}
		host.Host = c.describe(m)
		hosts = append(hosts, host)
	}
	survey := combine(hosts, cmp.Or(query.Record, &record.Record{}))
	survey.Capabilities, survey.UnknownHost = c.list()[0].Capabilities, c.checkWithout()
	if lack, ok := errors.AsType[*noMajority](c.checkMajority(c.voters(), c.present())); ok {
		survey.NoMajority = fault.Permanent("%s", lack.cause()).Try("%s", lack.remedy())
	}
	return survey, nil
}

// EmptySurvey is provider.Previewer.EmptySurvey for a stack that may have several hosts. empty is that of one host.
func EmptySurvey(s *spec.Stack, empty func(*spec.Stack) *provider.Survey) *provider.Survey {
	if len(s.Target.Hosts) == 0 {
		return empty(s)
	}
	var hosts []provider.Host
	for _, host := range s.Target.Hosts {
		hosts = append(hosts, provider.Host{Host: host, Survey: empty(stackOn(host, s))})
	}
	survey := combine(hosts, &record.Record{})
	survey.Capabilities = hosts[0].Survey.Capabilities
	return survey
}

func stackOn(host spec.Host, s *spec.Stack) *spec.Stack {
	if s == nil {
		return nil
	}
	own := *s
	own.Target = s.Target.On(host)
	return &own
}

func queryOn(host spec.Host, query provider.Query) provider.Query {
	own := provider.Query{Stack: stackOn(host, query.Stack), Pool: host.Pool, SeveralHosts: query.Stack != nil, Overlays: query.Overlays}
	own.Locate, own.Address = query.Stack != nil && query.Stack.MaySpanHosts(), host.Address
	names := slices.Clone(query.Borrowed)
	if query.Record != nil {
		own.Record = query.Record.On(host.Name)
		for _, base := range query.Record.Bases { // A machine on a borrowed image can move only to a host that has it too.
			if base.Borrowed {
				names = append(names, base.Volume)
			}
		}
	}
	for _, v := range names {
		own.Borrowed = append(own.Borrowed, record.Volume{Pool: host.Pool, Name: v.Name})
	}
	return own
}

// placeStoppedPools gives the pools in a provider.StoppedPools their host, so that a plan can start them.
func placeStoppedPools(host string, err error) error {
	stopped, ok := errors.AsType[provider.StoppedPools](err)
	if !ok {
		return err
	}
	var placed provider.StoppedPools
	for _, name := range stopped {
		placed = append(placed, record.PoolOn(host, name))
	}
	return fault.Permanent("%w", placed).Try("%s", fault.Remedy(err))
}

// joinStoppedPools makes one error out of the hosts' provider.StoppedPools, if they have reported nothing else.
func joinStoppedPools(err error) error {
	var all provider.StoppedPools
	for _, part := range fault.Split(err) {
		stopped, ok := errors.AsType[provider.StoppedPools](part)
		if !ok {
			return part
		}
		all = append(all, stopped...)
	}
	return fault.Permanent("%w", all).Try("%s", fault.Remedy(err))
}

// combine makes one survey out of those of the hosts.
func combine(hosts []provider.Host, rec *record.Record) *provider.Survey {
	all := &provider.Survey{
		Hosts: hosts, Details: details(hosts), Domains: map[string]string{}, Networks: combineNetworks(hosts, rec), Volumes: map[string]map[string]bool{},
		Machines: map[string]provider.Observed{}, Images: map[record.Volume]provider.Image{}, Overlays: map[record.Volume]string{},
	}
	reached := map[string]bool{}
	for _, host := range hosts {
		if reached[host.Name] = host.Survey != nil; host.Survey != nil {
			addHost(all, host, rec)
		}
	}
	for _, m := range rec.WithGateways() {
		mayHaveMoved := m.Destination != nil && !reached[record.HostOf(m.Destination.Pool)] && all.Machines[m.UUID].Power != provider.Running
		if !reached[m.Host()] || mayHaveMoved || m.Replaces != nil && !reached[m.Replaces.Host()] {
			all.Machines[m.UUID] = provider.Observed{State: provider.State{Power: provider.Unknown}}
		}
	}
	return all
}

func addHost(all *provider.Survey, host provider.Host, rec *record.Record) {
	own := host.Survey
	all.CPUs, all.Orphaned = all.CPUs+own.CPUs, errors.Join(all.Orphaned, fault.OnHost(host.Name, own.Orphaned))
	ours := map[string]bool{}
	for _, m := range placedOn(rec, host.Name) {
		ours[m.UUID] = true
	}
	for name, uuid := range own.Domains {
		// A domain of someone else's takes its name on every host, since a machine may move. A leftover takes it on none.
		if _, current := own.Machines[uuid]; !ours[uuid] || current && all.Domains[name] == "" {
			all.Domains[name] = uuid
		}
	}
	for pool, volumes := range own.Volumes {
		all.Volumes[record.PoolOn(host.Name, pool)] = volumes
	}
	maps.Copy(all.Machines, own.Machines)
	for v, image := range own.Images {
		all.Images[v.At(host.Name)] = image
	}
	for v, overlay := range own.Overlays {
		all.Overlays[v.At(host.Name)] = overlay
	}
}

// combineNetworks lists each network that any host has. One of the stack's own counts as running only if it runs on each of the stack's hosts.
func combineNetworks(hosts []provider.Host, rec *record.Record) map[string]provider.Network {
	all := map[string]provider.Network{}
	for _, host := range hosts {
		if host.Survey == nil {
			continue
		}
		for name, n := range host.Survey.Networks {
			sum, listed := all[name]
			if !listed || slices.ContainsFunc(rec.Networks, func(own record.Network) bool { return own.UUID == n.UUID && sum.UUID != n.UUID }) {
				sum, n = n, sum
			}
			sum.Active, sum.Transient = sum.Active || n.Active, sum.Transient || n.Transient
			sum.Subnets, sum.Taken = slices.Concat(sum.Subnets, n.Subnets), slices.Concat(sum.Taken, n.Taken)
			all[name] = sum
		}
	}
	for _, own := range rec.Networks {
		lacks := func(host provider.Host) bool { return host.Survey != nil && !host.Survey.Networks[own.Name].Active }
		if n, listed := all[own.Name]; listed && slices.ContainsFunc(hosts, lacks) {
			n.Active = false
			all[own.Name] = n
		}
	}
	return all
}
