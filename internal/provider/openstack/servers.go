package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	statusBuilding, statusActive, statusStopped, statusError = "BUILD", "ACTIVE", "SHUTOFF", "ERROR"

	// A machine's progress is stored in the server's metadata, in chunks of the longest value that Nova accepts. progressKey holds
	// the number of chunks.
	progressKey      = "drover:progress"
	maxMetadataValue = 255
)

// server is a server as Nova reports it.
type server struct{ servers.Server }

// machine returns the UUID of the server's machine, or "" if the server does not have Drover's marks.
func (s *server) machine() string {
	if s.Tags != nil && slices.Contains(*s.Tags, mark(s.Metadata[machineKey])) {
		return s.Metadata[machineKey]
	}
	return ""
}

// buildFailed reports whether Nova failed to build the server. Such a server has never run, so it holds no data.
func (s *server) buildFailed() bool { return s.Status == statusError && !s.built() }

// built reports whether the server has ever run.
func (s *server) built() bool { return !s.LaunchedAt.IsZero() }

func (s *server) flavor() record.Flavor {
	number := func(key string) int64 {
		n, _ := s.Flavor[key].(float64)
		return int64(n)
	}
	name, _ := s.Flavor["original_name"].(string)
	return record.Flavor{Name: name, CPUs: int(number("vcpus")), Memory: number("ram") << 20, Disk: number("disk") << 30}
}

func (s *server) fault() string { return cmp.Or(scrub(s.Fault.Message), "Nova gives no reason") }

func (s *server) power() provider.Power {
	switch s.Status {
	case statusStopped, "SHELVED", "SHELVED_OFFLOADED", "RESIZE", "VERIFY_RESIZE":
		return provider.Stopped
	case "PAUSED", "SUSPENDED":
		return provider.Paused
	case statusError:
		return provider.Crashed
	}
	return provider.Running
}

func (s *server) progress() (record.Progress, error) {
	chunks, _ := strconv.Atoi(s.Metadata[progressKey])
	if chunks == 0 {
		return record.Progress{}, nil
	}
	var packed strings.Builder
	for i := range min(chunks, len(s.Metadata)) {
		packed.WriteString(s.Metadata[fmt.Sprint(progressKey, ":", i)])
	}
	progress, err := unpack[record.Progress]("the progress in the metadata of server "+s.Name, packed.String())
	if err != nil {
		return record.Progress{}, err
	}
	return *progress, nil
}

// state returns the machine's state. s may be nil. A server that failed to build counts as absent, because the fix is to create it again.
func (s *server) state() (provider.State, error) {
	switch {
	case s == nil:
		return provider.State{Power: provider.Absent}, nil
	case s.buildFailed():
		return provider.State{Power: provider.Absent, Why: "since Nova could not build it: " + s.fault()}, nil
	}
	progress, err := s.progress()
	state := provider.State{Power: s.power(), CPUs: s.flavor().CPUs, Memory: s.flavor().Memory, Progress: progress}
	if s.Status == statusError {
		state.Why = "in Nova's state ERROR: " + s.fault()
	}
	return state, err
}

// servers lists servers, with those that a plan should prefer first: servers with recorded progress, then the others that did
// not fail to build, then the rest. Within each of these sets, the oldest comes first.
func (c *cloud) servers(ctx context.Context, opts servers.ListOpts) ([]*server, error) {
	found, err := listAll(ctx, "servers", servers.List(c.nova, opts), servers.ExtractServers)
	if err != nil {
		return nil, err
	}
	list := make([]*server, len(found))
	for i, s := range found {
		list[i] = &server{s}
		if err := c.findFault(ctx, list[i]); err != nil {
			return nil, err
		}
	}
	rank := func(s *server) int {
		return slices.Index([]bool{s.Metadata[progressKey] != "", !s.buildFailed(), true}, true)
	}
	slices.SortFunc(list, func(a, b *server) int {
		return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	return list, nil
}

// findFault fills in why one of Drover's servers failed. Nova's lists read faults from only one cell's database. So they have
// no fault for a server in another cell, such as a server that found no host.
func (c *cloud) findFault(ctx context.Context, s *server) error {
	if s.Status != statusError || s.Fault.Message != "" || s.machine() == "" {
		return nil
	}
	full, err := servers.Get(ctx, c.nova, s.ID).Extract()
	if err == nil {
		s.Fault = full.Fault
	}
	return explainUnlessNotFound(err, "read the fault of server %s", s.Name)
}

func (c *cloud) ownServers(ctx context.Context, m *record.Machine) ([]*server, error) {
	found, err := c.servers(ctx, servers.ListOpts{Tags: mark(m.UUID)})
	return slices.DeleteFunc(found, func(s *server) bool { return !isServerOf(m, s) }), err
}

// server returns the machine's server, or nil if it has none.
func (c *cloud) server(ctx context.Context, m *record.Machine) (*server, error) {
	found, err := c.ownServers(ctx, m)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// existingServer is like server, but returns an error if the machine has no server.
func (c *cloud) existingServer(ctx context.Context, m *record.Machine) (*server, error) {
	s, err := c.server(ctx, m)
	if s == nil {
		return nil, cmp.Or(err, goneError("server", m.Domain))
	}
	return s, nil
}

// serverOrFreeName is like server, but returns an error if the machine has no server and someone else's server has its name.
func (c *cloud) serverOrFreeName(ctx context.Context, m *record.Machine) (*server, error) {
	if s, err := c.server(ctx, m); s != nil || err != nil {
		return s, err
	}
	others, err := c.sameNameServers(ctx, m)
	if len(others) > 0 {
		return nil, provider.NotOwned("server", m.Domain)
	}
	return nil, err
}

// sameNameServers lists the servers that have the machine's name, but do not belong to it.
func (c *cloud) sameNameServers(ctx context.Context, m *record.Machine) ([]*server, error) {
	similar, err := c.servers(ctx, servers.ListOpts{Name: "^" + regexp.QuoteMeta(m.Domain) + "$"})
	return slices.DeleteFunc(similar, func(s *server) bool { return s.Name != m.Domain || s.machine() == m.UUID }), err
}

// Inspect implements provider.Inspector. It allows one call for each machine per pollInterval, because callers poll several
// times a second, which is too often for a shared API.
func (p *Provider) Inspect(ctx context.Context, m *record.Machine) (state provider.State, err error) {
	if last, ok := p.inspected.Load(m.UUID); ok {
		if err := clock.Sleep(ctx, pollInterval-time.Since(last.(time.Time))); err != nil {
			return state, err
		}
	}
	p.inspected.Store(m.UUID, time.Now())
	err = p.do(ctx, func(c *cloud) error {
		s, err := c.server(ctx, m)
		if err != nil {
			return err
		}
		if state, err = s.state(); err != nil {
			return err
		}
		ips, err := c.floatingIPs(ctx, m)
		state.Public = publicAddress(m, ips)
		return err
	})
	return state, err
}

// Mark implements provider.Machines.
func (p *Provider) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.existingServer(ctx, m)
		if err != nil {
			return err
		}
		return c.mark(ctx, s, progress)
	})
}

func (c *cloud) mark(ctx context.Context, s *server, progress record.Progress) error {
	metadata := servers.MetadataOpts{}
	for chunk := range slices.Chunk([]byte(pack(&progress)), maxMetadataValue) {
		metadata[fmt.Sprint(progressKey, ":", len(metadata))] = string(chunk)
	}
	metadata[progressKey] = strconv.Itoa(len(metadata))
	return explain(servers.UpdateMetadata(ctx, c.nova, s.ID, metadata).Err, "store the progress of server %s", s.Name)
}

// Console implements provider.Inspector.
func (p *Provider) Console(ctx context.Context, m *record.Machine) (log []byte, err error) {
	err = p.do(ctx, func(c *cloud) error {
		s, err := c.server(ctx, m)
		if s == nil {
			return err
		}
		text, err := servers.ShowConsoleOutput(ctx, c.nova, s.ID, servers.ShowConsoleOutputOpts{}).Extract()
		switch err = explain(err, "read the console of server %s", s.Name); statusOf(err) {
		case http.StatusNotFound, http.StatusConflict:
			return nil // the server is not on a hypervisor, so it has no console
		case http.StatusNotImplemented:
			return fault.Permanent("the cloud keeps no console log")
		}
		log = []byte(text)
		return err
	})
	return log, err
}
