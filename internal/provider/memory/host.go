package memory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

type volume struct {
	provider.Image
	generation int
	// digest identifies the content.
	digest string
	// backing is the name of an overlay's base image.
	backing string
	// seedOf and files are set only for a seed: they hold its machine's UUID and its content.
	seedOf string
	files  []provider.File
}

// Survey implements provider.Surveyor. The host is large enough for any test.
func (p *Provider) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	const tebibyte = 1 << 40
	pool := provider.Pool{Type: "dir", Active: true, Files: true, Free: 100 * tebibyte, Volumes: map[string]bool{}}
	host := &hostplan.Host{Version: "memory", Accelerated: true, CPUs: 64, Memory: p.Memory, FreeMemory: p.Memory}
	if query.SeveralHosts {
		host.Guests = &hostplan.Guests{Features: &hostplan.Features{UEFI: true, TPM: true}, MachineTypes: []string{processor.MachineType}}
	}
	survey := hostplan.NewSurvey(host)
	host.AddPool(survey, Pool, pool)
	survey.Identity, survey.Room = p.identity, host.Room(Pool)
	return survey, p.do(ctx, func() error {
		survey.Networks = maps.Clone(p.networks)
		for v := range p.volumes {
			pool.Volumes[v.Name] = true
		}
		for uuid, d := range p.domains {
			survey.Domains[d.name] = uuid
		}
		for _, name := range query.Borrowed {
			if v := p.volumes[name]; v != nil {
				survey.Images[name] = v.describe()
			}
		}
		if query.Record != nil {
			for _, m := range query.Record.Machines {
				survey.Machines[m.UUID] = p.observe(query.Record, &m)
				host.Domains[m.UUID] = hostplan.Domain{Sockets: hostplan.Sockets{Free: 16}, Needs: p.domains[m.UUID].needs()}
			}
		}
		return nil
	})
}

// DefaultRouterMAC takes the place of the random MAC that libvirt gives a network.
const DefaultRouterMAC = "52:54:00:12:34:56"

// EnsureNetwork implements provider.Networks.
func (p *Provider) EnsureNetwork(ctx context.Context, rec *record.Record, n *record.Network) error {
	return p.do(ctx, func() error {
		if other, ok := p.networks[n.Name]; ok && other.UUID != n.UUID {
			return provider.NotOwned("network", n.Name)
		}
		network := provider.Network{UUID: n.UUID, Active: true, Mode: string(n.Mode), MAC: cmp.Or(p.networks[n.Name].MAC, n.RouterMAC, DefaultRouterMAC)}
		if n.CIDR.IsValid() {
			network.Subnets, network.Taken = []netip.Prefix{n.CIDR}, []netip.Addr{n.Gateway}
		}
		for _, m := range rec.Machines {
			for i, nic := range m.NICs {
				if nic.Network == n.Key && nic.Address.IsValid() && (i > 0 || !m.PeerDHCP) {
					network.Taken = append(network.Taken, nic.Address)
				}
			}
		}
		p.networks[n.Name] = network
		return nil
	})
}

// RemoveNetwork implements provider.Networks.
func (p *Provider) RemoveNetwork(ctx context.Context, n *record.Network) error {
	return p.do(ctx, func() error {
		if p.networks[n.Name].UUID != n.UUID {
			return nil
		}
		for _, d := range p.domains {
			if d.live() && slices.ContainsFunc(d.nics, func(nic networkInterface) bool { return nic.network == n.Name }) {
				return provider.NetworkInUse(n.Name, d.name)
			}
		}
		delete(p.networks, n.Name)
		return nil
	})
}

// Upload implements provider.Images. It keeps only the image's format and size.
func (p *Provider) Upload(ctx context.Context, v record.Volume, content io.Reader, size int64) error {
	if err := p.do(ctx, func() error { return p.put(v, &volume{Image: provider.Image{Format: "raw"}}) }); err != nil {
		return err
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return fmt.Errorf("upload volume %s: %w", v.Name, err)
	}
	if int64(len(data)) != size {
		return fmt.Errorf("upload volume %s: %d of %d bytes arrived", v.Name, len(data), size)
	}
	image := provider.Image{Format: "raw", Size: size}
	if bytes.HasPrefix(data, []byte("QFI\xfb")) && len(data) >= 32 {
		image = provider.Image{Format: "qcow2", Size: int64(binary.BigEndian.Uint64(data[24:]))}
	}
	return p.do(ctx, func() error { return p.put(v, &volume{Image: image, digest: fmt.Sprintf("%x", sha256.Sum256(data))}) })
}

func (p *Provider) put(name record.Volume, v *volume) error {
	if name.Pool != Pool {
		return fault.Permanent("the hypervisor has no storage pool %q", name.Pool)
	}
	p.generation++
	p.volumes[name], v.generation = v, p.generation
	return nil
}

// CheckSpace implements provider.Images. The pool is never full.
func (*Provider) CheckSpace(context.Context, string, int64) error { return nil }

// RemoveImage implements provider.Images.
func (p *Provider) RemoveImage(ctx context.Context, base record.Base) error {
	return p.do(ctx, func() error {
		delete(p.volumes, base.Volume)
		return nil
	})
}
