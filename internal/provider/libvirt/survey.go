package libvirt

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// hostSurvey is a survey together with its Details.
type hostSurvey struct {
	*provider.Survey
	host *hostplan.Host
}

// observed holds everything that a survey finds out about one machine.
type observed struct {
	provider.Observed
	hostplan.Domain
}

// Survey implements provider.Surveyor.
func (p *Provider) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	survey, err := p.survey(ctx, query)
	if err == nil && query.Locate {
		survey.Address, survey.NoAddress = p.link.HostAddress(ctx, query.Address)
	}
	return survey.Survey, err
}

func (p *Provider) survey(ctx context.Context, query provider.Query) (hostSurvey, error) {
	survey, err := withConn(ctx, p, p.slowTimeout, func(c *conn) (hostSurvey, error) { return p.surveyHost(c, query) })
	if err != nil || query.Record == nil {
		return survey, err
	}
	machines := query.Record.Machines
	found := make([]observed, len(machines))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConns / 2)
	for i := range machines {
		group.Go(func() (err error) {
			found[i], err = withConn(groupCtx, p, p.quickTimeout, func(c *conn) (observed, error) {
				seen, err := c.observe(query.Record, &machines[i])
				if err == nil && query.SeveralHosts {
					seen.Needs, err = c.observeNeeds(query.Record, &machines[i], seen.State)
				}
				return seen, err
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return hostSurvey{}, err
	}
	for i, m := range machines {
		survey.Machines[m.UUID], survey.host.Domains[m.UUID] = found[i].Observed, found[i].Domain
	}
	return survey, p.findDetachedLayers(ctx, query.Record, survey)
}

// emptyQcow2Limit separates unused qcow2 files from used ones. A new file for a disk of up to 4 TiB is smaller than this,
// and one write makes it larger.
const emptyQcow2Limit = 300 << 10

func (c *conn) observe(rec *record.Record, m *record.Machine) (observed, error) {
	seen := observed{Observed: provider.Observed{State: absent}}
	domain, doc, err := c.domainConfig(m)
	if err == nil {
		seen.State, err = c.state(domain, doc, m)
	}
	if err == nil && seen.Power != provider.Absent {
		err = c.observeDomain(&seen, domain, doc, rec, m)
	}
	if err := ignoreMissing(err); err != nil {
		return seen, err
	}
	for i := 1; i < len(m.NICs) && seen.Power == provider.Absent; i++ {
		seen.RemovedNICs = append(seen.RemovedNICs, i)
	}
	root, foreign, err := c.rootVolume(rec, m, seen.Power != provider.Absent)
	if err != nil {
		return seen, err
	}
	// size returns a volume's size. It also records a volume that is no longer qcow2, as after `virsh vol-wipe` or `vol-upload`.
	size := func(volume *libvirtxml.StorageVolume) int64 {
		if diskSize(volume) > 0 && m.Adopted == nil && volumeFormat(volume) != "qcow2" {
			seen.Overwritten = append(seen.Overwritten, volume.Name)
		}
		return diskSize(volume)
	}
	seen.Disk, seen.ForeignDisk = size(root), foreign
	seen.RootWritten = root != nil && root.Physical != nil && root.Physical.Value > emptyQcow2Limit
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		volume, err := c.describeVolume(record.Volume{Pool: m.Pool, Name: m.Disks[name]})
		if err := ignoreMissing(err); err != nil {
			return seen, err
		}
		if has := size(volume); has > 0 {
			if seen.Disks == nil {
				seen.Disks = map[string]int64{}
			}
			seen.Disks[name] = has
		}
	}
	return seen, nil
}

// surveyHost surveys everything except the record's machines.
func (p *Provider) surveyHost(c *conn, query provider.Query) (hostSurvey, error) {
	host, err := p.host(c)
	if err != nil {
		return hostSurvey{}, err
	}
	survey := hostSurvey{hostplan.NewSurvey(&host), &host}
	survey.CPUs, host.Pool = host.CPUs, query.Pool
	if query.SeveralHosts {
		if host.Guests, err = p.guests(c); err != nil {
			return hostSurvey{}, err
		}
	}
	if survey.Networks, err = c.surveyNetworks(); err != nil {
		return hostSurvey{}, err
	}
	domains, _, err := c.ConnectListAllDomains(1, 0)
	if err != nil {
		return hostSurvey{}, err
	}
	for _, domain := range domains {
		survey.Domains[domain.Name] = uuidText(domain.UUID)
	}
	if query.Record == nil && query.Stack != nil {
		orphans, err := c.orphans(query.Stack.Name, domains)
		if err != nil {
			return hostSurvey{}, err
		}
		survey.Orphaned = hostplan.Orphaned(c.virsh, orphans)
	}
	if s := query.Stack; s != nil && len(s.Networks) > 0 { // a stack that has only a name has no networks, and needs nothing
		var bridges []string
		for _, network := range s.Networks {
			if network.Bridge != "" {
				bridges = append(bridges, network.Bridge)
			}
		}
		if err := p.surveyFeatures(c, &host, bridges, hostplan.NeedsFeatures(s)); err != nil {
			return hostSurvey{}, err
		}
		if i := slices.IndexFunc(s.Profiles, func(p spec.Profile) bool { return len(p.Hardware.Shares) > 0 }); i >= 0 {
			if host.Sharing, err = c.sharingFor(&s.Profiles[i]); err != nil {
				return hostSurvey{}, err
			}
		}
	}
	err = p.surveyStorage(c, query, survey)
	survey.Identity, survey.Room = host.UUID, host.Room(query.Pool)
	return survey, err
}

// orphans returns the names of the domains that Drover created for a stack. It is used when the stack has no record.
func (c *conn) orphans(stack string, domains []golibvirt.Domain) (names []string, err error) {
	for _, domain := range domains {
		if !strings.HasPrefix(domain.Name, stack+"-") {
			continue
		}
		doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
		if err == nil && strings.HasSuffix(doc.Description, descriptionSuffix(stack)) {
			names = append(names, domain.Name)
		} else if ignoreMissing(err) != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}

func (c *conn) surveyNetworks() (map[string]provider.Network, error) {
	handles, _, err := c.ConnectListAllNetworks(1, 0)
	if err != nil {
		return nil, err
	}
	networks := map[string]provider.Network{}
	for _, handle := range handles {
		doc, err := c.describeNetwork(handle, 0)
		var active, persistent int32
		if err == nil {
			active, err = c.NetworkIsActive(handle)
		}
		if err == nil {
			persistent, err = c.NetworkIsPersistent(handle)
		}
		if missing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		network := provider.Network{UUID: doc.UUID, Active: active == 1, Transient: persistent == 0, Mode: "isolated"}
		if doc.MAC != nil {
			network.MAC = doc.MAC.Address
		}
		if doc.Forward != nil {
			network.Mode = cmp.Or(doc.Forward.Mode, "nat")
		}
		for _, ip := range doc.IPs {
			address, err := netip.ParseAddr(ip.Address)
			if err != nil || !address.Is4() {
				continue
			}
			network.Subnets = append(network.Subnets, netip.PrefixFrom(address, prefixLength(ip)).Masked())
			network.Taken = append(network.Taken, address)
			if ip.DHCP == nil {
				continue
			}
			for _, reservation := range ip.DHCP.Hosts {
				if address, err := netip.ParseAddr(reservation.IP); err == nil {
					network.Taken = append(network.Taken, address)
				}
			}
		}
		networks[doc.Name] = network
	}
	return networks, nil
}

// prefixLength returns the length of a subnet from its prefix or its netmask. If it has neither, libvirt uses the address's class.
func prefixLength(ip libvirtxml.NetworkIP) int {
	if ip.Prefix > 0 {
		return int(ip.Prefix)
	}
	mask := net.IPMask(net.ParseIP(ip.Netmask).To4())
	if mask == nil {
		mask = net.ParseIP(ip.Address).DefaultMask()
	}
	ones, _ := mask.Size()
	return ones
}
