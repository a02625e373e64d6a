package ops

// This file is for the commands that go over the hosts of a stack file one by one.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// pingTimeout is how long one of several hosts may take to answer its first call.
const pingTimeout = 20 * time.Second

// hostsOf lists the hypervisors of a target. A target with no list of hosts has one, whose name is empty.
func hostsOf(target spec.Target) []spec.Host {
	if len(target.Hosts) > 0 {
		return target.Hosts
	}
	return []spec.Host{{URI: target.URI, Pool: target.Pool}}
}

func hostNames(hosts []spec.Host) (names []string) {
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

// onEachHost calls work for each hypervisor of a target at the same time, and returns the results in the order of the hosts.
func onEachHost[T any](target spec.Target, work func(spec.Host) T) []T {
	hosts := hostsOf(target)
	results := make([]T, len(hosts))
	var running sync.WaitGroup
	for i, host := range hosts {
		running.Go(func() { results[i] = work(host) })
	}
	running.Wait()
	return results
}

// openHost is one hypervisor's own provider.
type openHost struct {
	spec.Host
	*provider.Provider
}

// withHosts calls work for each hypervisor of a target that answers, in their order. It warns of the others, and fails if none answers.
func withHosts(ctx context.Context, target spec.Target, report func(Event), work func(openHost) error) error {
	type attempt struct {
		openHost
		err error
	}
	attempts := onEachHost(target, func(host spec.Host) attempt {
		p, err := open(target.On(host))
		if err == nil && host.Name != "" {
			if err = ping(ctx, p); err != nil {
				p.Close()
			}
		}
		return attempt{openHost{host, p}, fault.OnHost(host.Name, err)}
	})
	var hosts []openHost
	var failures []error
	for _, a := range attempts {
		if a.err != nil {
			failures = append(failures, a.err)
			continue
		}
		defer a.Close()
		hosts = append(hosts, a.openHost)
	}
	if len(hosts) == 0 || ctx.Err() != nil {
		return errors.Join(slices.Concat(failures, []error{ctx.Err()})...)
	}
	for _, err := range failures {
		report(Event{Kind: Warning, Text: "left out " + fault.WithRemedy(err)})
	}
	for _, host := range hosts {
		if err := work(host); err != nil {
			return fault.OnHost(host.Name, err)
		}
	}
	return nil
}

// ping makes one quick call to a hypervisor.
func ping(ctx context.Context, p *provider.Provider) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := p.Store.Lease(ctx, record.HostLock)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer within %s", pingTimeout)
	}
	return err
}
