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

	// Progress is cut into pieces of the longest value that Nova's metadata takes. progressKey holds their number.
	progressKey  = "drover:progress"
	longestValue = 255
)

// server is Nova's account of a machine.
type server struct{ servers.Server }

// machine returns the UUID of the machine that the server is, or "" if it is not Drover's.
func (s *server) machine() string {
	if s.Tags != nil && slices.Contains(*s.Tags, mark(s.Metadata[machineKey])) {
		return s.Metadata[machineKey]
	}
	return ""
}

// stillborn reports whether Nova failed to build the server, which therefore holds nothing.
func (s *server) stillborn() bool { return s.Status == statusError && !s.built() }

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
	pieces, _ := strconv.Atoi(s.Metadata[progressKey])
	if pieces == 0 {
		return record.Progress{}, nil
	}
	var packed strings.Builder
	for i := range min(pieces, len(s.Metadata)) {
		packed.WriteString(s.Metadata[fmt.Sprint(progressKey, ":", i)])
	}
	progress, err := unpack[record.Progress]("the progress in the metadata of server "+s.Name, packed.String())
	if err != nil {
		return record.Progress{}, err
	}
	return *progress, nil
}

// state may be called on nil. A server that was never built counts as absent, since the remedy is to make it.
func (s *server) state() (provider.State, error) {
	switch {
	case s == nil:
		return provider.State{Power: provider.Absent}, nil
	case s.stillborn():
		return provider.State{Power: provider.Absent, Why: "since Nova could not build it: " + s.fault()}, nil
	}
	progress, err := s.progress()
	state := provider.State{Power: s.power(), CPUs: s.flavor().CPUs, Memory: s.flavor().Memory, Progress: progress}
	if s.Status == statusError {
		state.Why = "in Nova's state ERROR: " + s.fault()
	}
	return state, err
}

// servers lists those that a plan should go by first: the ones that have made progress, then the ones that were built, then the oldest.
func (c *cloud) servers(ctx context.Context, opts servers.ListOpts) ([]*server, error) {
	found, err := all(ctx, "servers", servers.List(c.nova, opts), servers.ExtractServers)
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
		return slices.Index([]bool{s.Metadata[progressKey] != "", !s.stillborn(), true}, true)
	}
	slices.SortFunc(list, func(a, b *server) int {
		return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	return list, nil
}

// findFault asks why a server of Drover's failed. Nova's lists take faults from one cell's database,
// and so lack them for a server in any other, such as one that found no host.
func (c *cloud) findFault(ctx context.Context, s *server) error {
	if s.Status != statusError || s.Fault.Message != "" || s.machine() == "" {
		return nil
	}
	whole, err := servers.Get(ctx, c.nova, s.ID).Extract()
	if err == nil {
		s.Fault = whole.Fault
	}
	return gone(err, "read the fault of server %s", s.Name)
}

func (c *cloud) ownServers(ctx context.Context, m *record.Machine) ([]*server, error) {
	found, err := c.servers(ctx, servers.ListOpts{Tags: mark(m.UUID)})
	return slices.DeleteFunc(found, func(s *server) bool { return !isServerOf(m, s) }), err
}

// server returns nil if the machine has none.
func (c *cloud) server(ctx context.Context, m *record.Machine) (*server, error) {
	found, err := c.ownServers(ctx, m)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// serverOrFreeName is server, but refuses a machine that has none while someone else's has its name.
func (c *cloud) serverOrFreeName(ctx context.Context, m *record.Machine) (*server, error) {
	if s, err := c.server(ctx, m); s != nil || err != nil {
		return s, err
	}
	others, err := c.namesakes(ctx, m)
	if len(others) > 0 {
		return nil, provider.Foreign("server", m.Domain)
	}
	return nil, err
}

// namesakes lists the servers that have the machine's name, and are not the machine.
func (c *cloud) namesakes(ctx context.Context, m *record.Machine) ([]*server, error) {
	similar, err := c.servers(ctx, servers.ListOpts{Name: "^" + regexp.QuoteMeta(m.Domain) + "$"})
	return slices.DeleteFunc(similar, func(s *server) bool { return s.Name != m.Domain || s.machine() == m.UUID }), err
}

// Inspect implements provider.Inspector. The waits ask several times a second, which is too often for a shared API.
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
		s, err := c.server(ctx, m)
		if err != nil {
			return err
		}
		if s == nil {
			return vanished("server", m.Domain)
		}
		return c.mark(ctx, s, progress)
	})
}

func (c *cloud) mark(ctx context.Context, s *server, progress record.Progress) error {
	metadata := servers.MetadataOpts{}
	for piece := range slices.Chunk([]byte(pack(&progress)), longestValue) {
		metadata[fmt.Sprint(progressKey, ":", len(metadata))] = string(piece)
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
			return nil // it is on no hypervisor
		case http.StatusNotImplemented:
			return fault.Permanent("the cloud keeps no console log")
		}
		log = []byte(text)
		return err
	})
	return log, err
}
