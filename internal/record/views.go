package record

import "slices"

// This file translates between the record of a stack on several hosts, and what each hypervisor knows it as.
// Each method At returns a copy whose pools are on a host. With the host "", the pools get their own names.

func poolAt(host, pool string) string {
	_, own := SplitPool(pool)
	return PoolOn(host, own)
}

// At returns the volume with the same name on a host.
func (v Volume) At(host string) Volume { return Volume{Pool: poolAt(host, v.Pool), Name: v.Name} }

func (p *Parent) at(host string) *Parent {
	if p == nil {
		return nil
	}
	parent := *p
	parent.Volume = p.Volume.At(host)
	return &parent
}

// At returns a copy of the base for a host.
func (b Base) At(host string) Base {
	b.Volume, b.Parent = b.Volume.At(host), b.Parent.at(host)
	return b
}

// At returns a copy of the entry for a host.
func (c *CachedImage) At(host string) *CachedImage {
	image := *c
	image.Volume, image.Parent = c.Volume.At(host), c.Parent.at(host)
	return &image
}

// At returns a copy of the machine for a host.
func (m *Machine) At(host string) *Machine {
	placed := *m
	if placed.Pool = poolAt(host, m.Pool); m.Replaces != nil {
		placed.Replaces = m.Replaces.At(host)
	}
	if m.Adopted != nil {
		placed.Adopted = new(*m.Adopted)
		placed.Adopted.Volumes = slices.Clone(m.Adopted.Volumes)
		for i, v := range m.Adopted.Volumes {
			placed.Adopted.Volumes[i] = v.At(host)
		}
	}
	return &placed
}

// At returns a copy of the record of a stack on one hypervisor, with everything on that host.
func (r *Record) At(host string) *Record { return r.view("", host) }

// On returns what one host has of a stack, as the record of a stack on one hypervisor. Gateways count as machines there.
func (r *Record) On(host string) *Record { return r.view(host, "") }

// Local is On, for the hypervisor that this copy of the record was read from. It returns the record of a stack on one hypervisor as it is.
func (r *Record) Local() *Record {
	if r.Here == "" {
		return r
	}
	return r.On(r.Here)
}

// view returns a record with the machines and bases of the host from, with their pools on the host to.
func (r *Record) view(from, to string) *Record {
	view := *r
	view.Here, view.Hosts, view.Machines, view.Gateways, view.Leftovers, view.Bases, view.Folders = "", nil, nil, nil, nil, nil, nil
	for _, machines := range [][]Machine{r.Machines, r.Gateways} {
		for i := range machines {
			if machines[i].Host() == from {
				view.Machines = append(view.Machines, *machines[i].At(to))
			}
		}
	}
	for _, b := range r.Bases {
		if b.Volume.Host() == from {
			view.Bases = append(view.Bases, b.At(to))
		}
	}
	for pool, folder := range r.Folders {
		if HostOf(pool) != from {
			continue
		}
		if view.Folders == nil {
			view.Folders = map[string]string{}
		}
		view.Folders[poolAt(to, pool)] = folder
	}
	return &view
}
