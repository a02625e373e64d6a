package libvirt

import (
	"context"
	"net"
	"net/netip"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Survey implements provider.Site.
func (p *Provider) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	survey, err := ask(ctx, p, p.slow, func(c *conn) (*provider.Survey, error) { return p.surveySite(c, query) })
	if err != nil || query.Record == nil {
		return survey, err
	}
	machines := query.Record.Machines
	observed := make([]provider.Observed, len(machines))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConns / 2)
	for i := range machines {
		group.Go(func() (err error) {
			observed[i], err = ask(ctx, p, p.quick, func(c *conn) (provider.Observed, error) { return c.observe(query.Record, &machines[i]) })
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, m := range machines {
		survey.Machines[m.UUID] = observed[i]
	}
	return survey, nil
}

func (c *conn) observe(rec *record.Record, m *record.Machine) (provider.Observed, error) {
	seen := provider.Observed{State: absent}
	domain, doc, err := c.domainConfig(m)
	if err == nil {
		seen.LostDisks, seen.LostNICs = lostDevices(doc, m)
		seen.State, err = c.state(domain, doc)
	}
	if err := unlessMissing(err); err != nil {
		return seen, err
	}
	for name, volume := range m.Disks {
		size, err := c.capacity(record.Volume{Pool: m.Pool, Name: volume})
		if err != nil {
			return seen, err
		}
		if size > 0 {
			if seen.Disks == nil {
				seen.Disks = map[string]int64{}
			}
			seen.Disks[name] = size
		}
	}
	seen.Disk, seen.ForeignDisk, err = c.rootDisk(rec, m, seen.Power != provider.Absent)
	return seen, err
}

func (p *Provider) surveySite(c *conn, query provider.Query) (*provider.Survey, error) {
	survey := &provider.Survey{
		Pools: map[string]provider.Pool{}, Domains: map[string]string{},
		Machines: map[string]provider.Observed{}, Images: map[record.Volume]provider.Image{},
	}
	var err error
	if survey.Host, err = p.host(c); err != nil {
		return nil, err
	}
	if survey.Networks, err = c.surveyNetworks(); err != nil {
		return nil, err
	}
	domains, _, err := c.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	for _, domain := range domains {
		survey.Domains[domain.Name] = uuidText(domain.UUID)
	}
	recorded := query.RecordedPools()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(recorded, query.Pool)))) {
		if name == "" {
			continue
		}
		pool, err := p.surveyPool(c, name)
		if missing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !pool.Active && slices.Contains(recorded, name) {
			return nil, provider.PoolStopped(name) // its volumes would pass for deleted
		}
		survey.Pools[name] = pool
	}
	for _, v := range query.Borrowed {
		if !survey.Has(v) {
			continue
		}
		doc, err := c.describeVolume(v)
		if err != nil {
			return nil, err
		}
		survey.Images[v] = provider.Image{Format: volumeFormat(doc), Size: int64(doc.Capacity.Value)}
	}
	return survey, nil
}

func (p *Provider) surveyPool(c *conn, name string) (provider.Pool, error) {
	handle, err := c.StoragePoolLookupByName(name)
	if err != nil {
		return provider.Pool{}, err
	}
	if err := p.refresh(c, handle); err != nil {
		return provider.Pool{}, err
	}
	state, _, _, free, err := c.StoragePoolGetInfo(handle)
	if err != nil {
		return provider.Pool{}, err
	}
	text, err := c.StoragePoolGetXMLDesc(handle, 0)
	if err != nil {
		return provider.Pool{}, err
	}
	var doc libvirtxml.StoragePool
	if err := doc.Unmarshal(text); err != nil {
		return provider.Pool{}, err
	}
	pool := provider.Pool{
		Type: doc.Type, Files: slices.Contains([]string{"dir", "fs", "netfs"}, doc.Type), Free: int64(free),
		Active: golibvirt.StoragePoolState(state) == golibvirt.StoragePoolRunning, Volumes: map[string]bool{},
	}
	if !pool.Active {
		return pool, nil
	}
	volumes, _, err := c.StoragePoolListAllVolumes(handle, 1, 0)
	for _, v := range volumes {
		pool.Volumes[v.Name] = true
	}
	return pool, err
}

func (c *conn) surveyNetworks() (map[string]provider.Network, error) {
	handles, _, err := c.ConnectListAllNetworks(1, 0)
	if err != nil {
		return nil, err
	}
	networks := map[string]provider.Network{}
	for _, handle := range handles {
		doc, err := c.describeNetwork(handle, 0)
		var active int32
		if err == nil {
			active, err = c.NetworkIsActive(handle)
		}
		if missing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		network := provider.Network{UUID: doc.UUID, Active: active == 1}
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

// prefixLength reads a prefix or a netmask. With neither, libvirt goes by the address's class.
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
