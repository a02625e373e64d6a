package plan

// This file decides which images of the hypervisor's cache a stack can use, and which of them may be removed.

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Cached is an entry of the image cache, and what was found out about its volume.
type Cached struct {
	*record.CachedImage
	// Usable is true if the image is finished, and neither it nor its parent has changed since.
	Usable bool
	// Bytes is the space that the volume takes.
	Bytes int64
	// Holders names the stacks whose runs hold the image. Outsiders names the other volumes and the domains that depend on it.
	// Both take extra calls, so they are set only for a removal or a listing.
	Holders, Outsiders []string
}

// IsLayer reports whether the image was baked.
func (c *Cached) IsLayer() bool { return c.Steps != "" }

// Cache is a hypervisor's image cache, newest first.
type Cache []*Cached

// Find returns the entry for a volume, or nil.
func (c Cache) Find(v record.Volume) *Cached {
	return c.first(func(image *Cached) bool { return image.Volume == v })
}

// Volumes lists the images' volumes.
func (c Cache) Volumes() (volumes []record.Volume) {
	for _, image := range c {
		volumes = append(volumes, image.Volume)
	}
	return volumes
}

func (c Cache) first(match func(*Cached) bool) *Cached {
	if i := slices.IndexFunc(c, match); i >= 0 {
		return c[i]
	}
	return nil
}

// Base returns a usable base image of a pool that has the content of a source with that content version, or nil.
func (c Cache) Base(pool, edition string) *Cached {
	return c.first(func(image *Cached) bool {
		return image.Usable && !image.IsLayer() && image.Volume.Pool == pool && image.Has(edition)
	})
}

// LayerQuery describes the layers that a machine can start from.
type LayerQuery struct {
	// Steps is the digest of the bake, and Edition is a content version of the image that it starts from.
	Steps   string `json:"steps"`
	Edition string `json:"edition,omitempty"`
	// Disk is the size of the machine's root disk, or 0 if it takes its size from the image.
	Disk int64 `json:"disk,omitempty"`
	// After is the time at which a layer must not have existed yet.
	After time.Time `json:"after,omitzero"`
}

// Layer returns the newest layer of a pool that answers the query, and that one of the owners has baked. It returns nil if there is none.
func (c Cache) Layer(pool string, query LayerQuery, owners []string) *Cached {
	return c.first(func(image *Cached) bool {
		return image.Usable && image.Steps == query.Steps && image.Has(query.Edition) && image.Volume.Pool == pool &&
			slices.Contains(owners, image.Owner) && image.Created.After(query.After) && image.fits(query.Disk)
	})
}

// fits reports whether the layer is no larger than a root disk would be without it.
func (c *Cached) fits(disk int64) bool {
	if disk == 0 && c.Parent != nil {
		disk = provider.DefaultRootSize(c.Parent.Size)
	}
	return c.Size <= disk
}

// superseded reports whether every machine that could use a layer would get a newer one.
func (c Cache) superseded(layer *Cached) bool {
	return c.first(func(other *Cached) bool {
		return other.Usable && other.Steps == layer.Steps && other.Content == layer.Content && other.Owner == layer.Owner &&
			other.Volume.Pool == layer.Volume.Pool && other.Size <= layer.Size && other.Created.After(layer.Created)
	}) != nil
}

// Users describes everything that needs an image, such as "stack shop". records are those of all stacks.
func (c Cache) Users(image *Cached, records []*record.Record) (users []string) {
	for _, rec := range records {
		if rec.Uses(image.Volume) {
			users = append(users, "stack "+rec.Stack)
		}
	}
	hasStack := len(users) > 0
	for _, holder := range image.Holders {
		if image.IsExport() {
			users = append(users, "a running export")
		} else {
			users = union(users, "stack "+holder)
		}
	}
	for _, layer := range c {
		switch {
		case layer.Parent == nil || layer.Parent.Volume != image.Volume:
		case layer.IsExport():
			users = append(users, "export "+layer.Volume.Name)
		default:
			users = append(users, "layer "+layer.Volume.Name)
		}
	}
	if hasStack { // The outsiders would include each of its machines.
		return users
	}
	return append(users, image.Outsiders...)
}

// Kept is an image that stays in the cache, although a stack no longer uses it.
type Kept struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// Host is set for a stack on several hosts.
	Host string `json:"host,omitempty"`
	// UsedBy is empty if the image stays only for later stacks.
	UsedBy []string `json:"used_by"`
}

// Keep says whether an image that nothing uses stays in the cache.
type Keep func(Cache, *Cached) bool

// KeepLayers is the usual Keep: a base image goes with its last user, and a layer stays for as long as a machine could start from it.
func KeepLayers(c Cache, image *Cached) bool {
	return image.IsLayer() && image.Usable && !c.superseded(image)
}

// KeepImages is the Keep of `down --keep-images`.
func KeepImages(c Cache, image *Cached) bool {
	return image.Usable && !image.IsLayer() || KeepLayers(c, image)
}

// Sweep decides what happens to the cached images among some volumes, and to their parents. It returns the images to remove,
// each layer before its parent, and those that stay.
func (c Cache) Sweep(volumes []record.Volume, records []*record.Record, keep Keep) (remove []*Cached, stay []Kept) {
	var candidates []*Cached
	for _, v := range volumes {
		if image := c.Find(v); image != nil && image.Unreadable == nil && !slices.Contains(candidates, image) {
			candidates = append(candidates, image)
		}
	}
	for _, layer := range candidates {
		if layer.Parent == nil {
			continue
		}
		if parent := c.Find(layer.Parent.Volume); parent != nil && parent.Unreadable == nil && !slices.Contains(candidates, parent) {
			candidates = append(candidates, parent)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Cached) int { return cmp.Compare(c.depth(b), c.depth(a)) })
	left := slices.Clone(c)
	for _, image := range candidates {
		if users := left.Users(image, records); len(users) > 0 || keep(c, image) {
			stay = append(stay, Kept{Name: image.Volume.Name, Host: image.Volume.Host(), Bytes: image.Bytes, UsedBy: append([]string{}, users...)})
			continue
		}
		remove, left = append(remove, image), slices.DeleteFunc(left, func(other *Cached) bool { return other == image })
	}
	return remove, stay
}

// depth counts the images below an image. There can be several, because a stack may borrow a layer and bake on it.
func (c Cache) depth(image *Cached) (depth int) {
	for ; image != nil && image.Parent != nil && depth < len(c); depth++ {
		image = c.Find(image.Parent.Volume)
	}
	return depth
}

// HeldBy lists the images that a stack's runs have held, whether or not the stack came to use them.
func (c Cache) HeldBy(stack string) (volumes []record.Volume) {
	for _, image := range c {
		if slices.ContainsFunc(image.Holds, func(h record.Hold) bool { return h.Lock == stack }) {
			volumes = append(volumes, image.Volume)
		}
	}
	return volumes
}

// Dropped lists the images that old has and next does not. Either record may be nil.
func Dropped(old, next *record.Record) (volumes []record.Volume) {
	for _, base := range cmp.Or(old, &record.Record{}).Bases {
		if !base.Borrowed && (next == nil || !next.Uses(base.Volume)) {
			volumes = append(volumes, base.Volume)
		}
	}
	return volumes
}

// Leaves returns the volumes that `down` sweeps, and the rule for those that nothing uses.
func Leaves(options Options, actual Actual) ([]record.Volume, Keep) {
	volumes := append(Dropped(actual.Stored, nil), actual.Cache.HeldBy(actual.Name)...)
	if options.KeepImages {
		return volumes, KeepImages
	}
	return volumes, KeepLayers
}

// sweep plans the removal of cached images. The run decides again when it changes the record, since other stacks come and go meanwhile.
func (p *planner) sweep(volumes []record.Volume, records []*record.Record, keep Keep, rolling bool) []Kept {
	for volume, overlay := range p.Survey.Overlays {
		if image := p.Cache.Find(volume); image != nil && p.Cache.Find(record.Volume{Pool: volume.Pool, Name: overlay}) == nil {
			image.Outsiders = []string{"volume " + overlay}
		}
	}
	remove, stay := p.Cache.Sweep(volumes, records, keep)
	for _, image := range remove {
		change := Change{Action: Remove, Kind: Image, Name: image.Volume.Name, Host: image.Volume.Host(), Cached: true, Rolling: rolling}
		if i := slices.IndexFunc(p.old.Bases, func(b record.Base) bool { return b.Volume == image.Volume }); i >= 0 {
			change.ID = p.old.Bases[i].Key
		}
		if change.ID == "" || p.Survey.Has(image.Volume) {
			p.change(change)
		}
	}
	return stay
}
