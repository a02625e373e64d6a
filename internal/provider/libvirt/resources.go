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
	return withConn(ctx, p, p.slowTimeout, func(c *conn) (*provider.Resources, error) {
		all := &provider.Resources{Pools: map[string]provider.Pool{}}
		pools, _, err := c.ConnectListAllStoragePools(1, 0)
		if err != nil {
			return nil, err
		}
		paths := map[record.Volume]string{}
		for _, pool := range pools {
			if all.Pools[pool.Name], err = p.surveyPool(c, pool.Name); ignoreMissing(err) != nil {
				return nil, err
			}
			for name := range all.Pools[pool.Name].Volumes {
				v, err := c.volumeInfo(record.Volume{Pool: pool.Name, Name: name})
				if err == nil {
					all.Volumes, paths[v.Volume] = append(all.Volumes, v), v.Path
				} else if !missing(err) {
					return nil, err
				}
			}
		}
		domains, _, err := c.ConnectListAllDomains(1, 0)
		if err != nil {
			return nil, err
		}
		if all.Domains, err = describeAll(domains, func(d golibvirt.Domain) (provider.DomainInfo, error) { return c.domainInfo(d, paths) }); err != nil {
			return nil, err
		}
		networks, _, err := c.ConnectListAllNetworks(1, 0)
		if err != nil {
			return nil, err
		}
		all.Networks, err = describeAll(networks, c.networkInfo)
		return all, err
	})
}

// describeAll describes each object. It skips the objects that were deleted after they were listed.
func describeAll[Handle, Info any](handles []Handle, describe func(Handle) (Info, error)) ([]Info, error) {
	var all []Info
	for _, handle := range handles {
		if info, err := describe(handle); err == nil {
			all = append(all, info)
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
	info := provider.VolumeInfo{Volume: v, Key: doc.Key, Path: doc.Target.Path}
	info.Format, info.Size = volumeFormat(doc), int64(doc.Capacity.Value)
	if doc.BackingStore != nil {
		info.Backing = path.Clean(doc.BackingStore.Path)
	}
	return info, nil
}

func (c *conn) domainInfo(domain golibvirt.Domain, paths map[record.Volume]string) (provider.DomainInfo, error) {
	info := provider.DomainInfo{Name: domain.Name, UUID: uuidText(domain.UUID), Files: map[string]bool{}}
	running, err := c.describeDomain(domain, 0)
	if err != nil {
		return info, err
	}
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return info, err
	}
	autostart, err := c.DomainGetAutostart(domain)
	info.CPUs, info.Memory, info.Autostart = int(doc.VCPU.Value), int64(doc.Memory.Value)<<10, autostart == 1
	info.UEFI, info.TPM = doc.OS.Firmware == "efi" || doc.OS.Loader != nil && doc.OS.Loader.Type == "pflash", len(doc.Devices.TPMs) > 0
	for _, file := range append(filesOf(running, paths), filesOf(doc, paths)...) {
		info.Files[path.Clean(file)] = true
	}
	for _, disk := range doc.Devices.Disks {
		if disk.Device == "disk" {
			info.Disks = append(info.Disks, provider.DiskInfo{Target: disk.Target.Dev, Path: sourcePath(disk.Source, paths)})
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
		info.NICs = append(info.NICs, nic)
	}
	return info, err
}

func filesOf(doc *libvirtxml.Domain, paths map[record.Volume]string) []string {
	files := []string{doc.OS.Kernel, doc.OS.Initrd}
	for _, disk := range doc.Devices.Disks {
		files = append(files, sourcePath(disk.Source, paths))
		for store := disk.BackingStore; store != nil; store = store.BackingStore {
			files = append(files, sourcePath(store.Source, paths))
		}
	}
	for _, file := range fwCfgFiles(doc) {
		files = append(files, *file)
	}
	// Terraform's libvirt provider passes the Ignition config on QEMU's command line.
	if doc.QEMUCommandline != nil {
		for _, arg := range doc.QEMUCommandline.Args {
			if _, file, found := strings.Cut(arg.Value, ",file="); found {
				files = append(files, file)
			}
		}
	}
	return files
}

func (c *conn) networkInfo(network golibvirt.Network) (provider.NetworkInfo, error) {
	doc, err := c.describeNetwork(network, golibvirt.NetworkXMLInactive)
	if err != nil {
		return provider.NetworkInfo{}, err
	}
	info := provider.NetworkInfo{Name: doc.Name, UUID: doc.UUID, Reservations: map[netip.Addr]string{}}
	if doc.Bridge != nil {
		info.Bridge = doc.Bridge.Name
	}
	if doc.Forward != nil {
		info.Forward = doc.Forward.Mode
	}
	if doc.Domain != nil {
		info.Domain = doc.Domain.Name
	}
	if doc.MTU != nil {
		info.MTU = int(doc.MTU.Size)
	}
	if i := firstIPv4(doc); i >= 0 {
		ip := doc.IPs[i]
		address, _ := netip.ParseAddr(ip.Address)
		if info.Host, info.DHCP = netip.PrefixFrom(address, prefixLength(ip)), ip.DHCP != nil; info.DHCP {
			for _, host := range ip.DHCP.Hosts {
				if address, err := netip.ParseAddr(host.IP); err == nil {
					info.Reservations[address] = strings.ToLower(host.MAC)
				}
			}
		}
	}
	return info, nil
}
