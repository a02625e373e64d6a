package libvirt

import (
	"context"
	"net/netip"
	"path"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ListResources implements provider.Importer.
func (p *Provider) ListResources(ctx context.Context) (*provider.Resources, error) {
	return ask(ctx, p, p.slow, func(c *conn) (*provider.Resources, error) {
		held := &provider.Resources{Pools: map[string]provider.Pool{}}
		pools, _, err := c.ConnectListAllStoragePools(1, 0)
		if err != nil {
			return nil, err
		}
		paths := map[record.Volume]string{}
		for _, pool := range pools {
			if held.Pools[pool.Name], err = p.surveyPool(c, pool.Name); unlessMissing(err) != nil {
				return nil, err
			}
			for name := range held.Pools[pool.Name].Volumes {
				v, err := c.volumeInfo(record.Volume{Pool: pool.Name, Name: name})
				if err == nil {
					held.Volumes, paths[v.Volume] = append(held.Volumes, v), v.Path
				} else if !missing(err) {
					return nil, err
				}
			}
		}
		domains, _, err := c.ConnectListAllDomains(1, 0)
		if err != nil {
			return nil, err
		}
		if held.Domains, err = describeAll(domains, func(d golibvirt.Domain) (provider.DomainInfo, error) { return c.domainInfo(d, paths) }); err != nil {
			return nil, err
		}
		networks, _, err := c.ConnectListAllNetworks(1, 0)
		if err != nil {
			return nil, err
		}
		held.Networks, err = describeAll(networks, c.networkInfo)
		return held, err
	})
}

// describeAll leaves out the objects that have gone since they were listed.
func describeAll[Handle, Held any](handles []Handle, describe func(Handle) (Held, error)) ([]Held, error) {
	var all []Held
	for _, handle := range handles {
		if held, err := describe(handle); err == nil {
			all = append(all, held)
		} else if !missing(err) {
			return nil, err
		}
	}
	return all, nil
}

func (c *conn) volumeInfo(v record.Volume) (provider.VolumeInfo, error) {
	doc, err := c.describeVolume(v)
	if err != nil {
		return provider.VolumeInfo{}, err
	}
	held := provider.VolumeInfo{Volume: v, Key: doc.Key, Path: doc.Target.Path}
	held.Format, held.Size = volumeFormat(doc), int64(doc.Capacity.Value)
	if doc.BackingStore != nil {
		held.Backing = path.Clean(doc.BackingStore.Path)
	}
	return held, nil
}

func (c *conn) domainInfo(domain golibvirt.Domain, paths map[record.Volume]string) (provider.DomainInfo, error) {
	held := provider.DomainInfo{Name: domain.Name, UUID: uuidText(domain.UUID), Files: map[string]bool{}}
	running, err := c.describeDomain(domain, 0)
	if err != nil {
		return held, err
	}
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return held, err
	}
	autostart, err := c.DomainGetAutostart(domain)
	held.CPUs, held.Memory, held.Autostart = int(doc.VCPU.Value), int64(doc.Memory.Value)<<10, autostart == 1
	held.UEFI, held.TPM = doc.OS.Firmware == "efi" || doc.OS.Loader != nil && doc.OS.Loader.Type == "pflash", len(doc.Devices.TPMs) > 0
	for _, file := range append(filesOf(running, paths), filesOf(doc, paths)...) {
		held.Files[path.Clean(file)] = true
	}
	for _, disk := range doc.Devices.Disks {
		if disk.Device == "disk" {
			held.Disks = append(held.Disks, provider.DiskInfo{Target: disk.Target.Dev, Path: sourcePath(disk.Source, paths)})
		}
	}
	for _, device := range doc.Devices.Interfaces {
		nic := provider.NICInfo{MAC: device.MAC.Address}
		switch source := device.Source; {
		case source == nil:
		case source.Network != nil:
			nic.Network = source.Network.Network
		case source.Bridge != nil:
			nic.Bridge = source.Bridge.Bridge
		case source.Direct != nil:
			nic.Device = source.Direct.Dev
		}
		held.NICs = append(held.NICs, nic)
	}
	return held, err
}

func filesOf(doc *libvirtxml.Domain, paths map[record.Volume]string) []string {
	files := []string{doc.OS.Kernel, doc.OS.Initrd}
	for _, disk := range doc.Devices.Disks {
		files = append(files, sourcePath(disk.Source, paths))
		for store := disk.BackingStore; store != nil; store = store.BackingStore {
			files = append(files, sourcePath(store.Source, paths))
		}
	}
	for _, info := range doc.SysInfo {
		if info.FWCfg != nil {
			for _, entry := range info.FWCfg.Entry {
				files = append(files, entry.File)
			}
		}
	}
	// Terraform's provider hands Ignition its config on QEMU's command line.
	if doc.QEMUCommandline != nil {
		for _, arg := range doc.QEMUCommandline.Args {
			if _, file, found := strings.Cut(arg.Value, ",file="); found {
				files = append(files, file)
			}
		}
	}
	return files
}

func sourcePath(source *libvirtxml.DomainDiskSource, paths map[record.Volume]string) string {
	switch {
	case source == nil:
	case source.File != nil:
		return path.Clean(source.File.File)
	case source.Block != nil:
		return source.Block.Dev
	case source.Volume != nil:
		return paths[record.Volume{Pool: source.Volume.Pool, Name: source.Volume.Volume}]
	}
	return ""
}

func (c *conn) networkInfo(network golibvirt.Network) (provider.NetworkInfo, error) {
	doc, err := c.describeNetwork(network, golibvirt.NetworkXMLInactive)
	if err != nil {
		return provider.NetworkInfo{}, err
	}
	held := provider.NetworkInfo{Name: doc.Name, UUID: doc.UUID, Reservations: map[netip.Addr]string{}}
	if doc.Bridge != nil {
		held.Bridge = doc.Bridge.Name
	}
	if doc.Forward != nil {
		held.Forward = doc.Forward.Mode
	}
	if doc.Domain != nil {
		held.Domain = doc.Domain.Name
	}
	if doc.MTU != nil {
		held.MTU = int(doc.MTU.Size)
	}
	if i := firstIPv4(doc); i >= 0 {
		ip := doc.IPs[i]
		address, _ := netip.ParseAddr(ip.Address)
		if held.Host, held.DHCP = netip.PrefixFrom(address, prefixLength(ip)), ip.DHCP != nil; held.DHCP {
			for _, host := range ip.DHCP.Hosts {
				if address, err := netip.ParseAddr(host.IP); err == nil {
					held.Reservations[address] = strings.ToLower(host.MAC)
				}
			}
		}
	}
	return held, nil
}
