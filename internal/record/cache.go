package record

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// CachedImage is an entry of a hypervisor's image cache: a base image or a layer, which any number of stacks may use.
// The entry is written before its volume is, and deleted after it. The stacks' records say who uses it.
type CachedImage struct {
	Volume Volume `json:"volume"`
	// GlanceID is the image's ID on OpenStack.
	GlanceID string `json:"glanceID,omitempty"`
	// Label is the image as a stack file gave it. For a layer, it is the image that was baked on.
	Label   string    `json:"label"`
	Owner   string    `json:"owner,omitempty"`
	Created time.Time `json:"created"`
	// Format is qcow2 or raw, and Size is the size that a guest sees.
	Format string `json:"format,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// Version is the provider's version of the volume when it was finished. It is empty until then.
	Version string `json:"volumeVersion,omitempty"`

	// Content identifies the bytes of the base image, as in "sha256:9f2c...". For a layer, it identifies those of the image below it.
	Content string `json:"content,omitempty"`
	// Editions are the content versions of sources that are known to have that content. See image.Edition.
	Editions []string `json:"editions,omitempty"`
	// Steps is set for a layer. It is the digest of what was baked.
	Steps string `json:"steps,omitempty"`
	// Parent is set for a layer that is an overlay.
	Parent *Parent `json:"parent,omitempty"`
	// Holds name the runs that need the image before their record lists it.
	Holds []Hold `json:"holds,omitempty"`

	// Unreadable is set if the entry is damaged or too new. Volume is then the only other field that is set.
	Unreadable error `json:"-"`
}

// Parent is the image that a layer is built on.
type Parent struct {
	Volume Volume `json:"volume" since:"2"`
	Format string `json:"format" since:"2"`
	Size   int64  `json:"size" since:"2"`
	// Version is the parent's version when the layer was baked. The layer is useless on any other.
	Version string `json:"version" since:"2"`
}

// Hold keeps an image for as long as a lock has that lease. After that, it only tells `down` which images its stack has brought.
type Hold struct {
	// Lock is a lock's name, which is usually the name of a stack.
	Lock  string `json:"lock"`
	Lease string `json:"lease,omitempty"`
}

// Builder marks the record of a temporary stack that bakes a layer.
type Builder struct {
	// For is the stack that needs the layer.
	For string `json:"for" since:"2"`
	// Lease is the ID of the lease with which that stack's run holds the builder's lock.
	Lease string `json:"lease" since:"2"`
	Layer Volume `json:"layer" since:"2"`
	// Saved is true once the layer belongs to the cache, and no longer to the builder.
	Saved bool `json:"saved,omitempty" since:"2"`
}

// maxEditions limits an entry's size. A signed URL is a new source each time.
const maxEditions = 16

// Has reports whether a source with that content version has the entry's Content.
func (c *CachedImage) Has(edition string) bool {
	return edition != "" && (edition == c.Content || slices.Contains(c.Editions, edition))
}

// AddEdition notes that a source with that content version has the entry's Content.
func (c *CachedImage) AddEdition(edition string) {
	if edition != "" && !c.Has(edition) {
		c.Editions = append(c.Editions[max(0, len(c.Editions)+1-maxEditions):], edition)
	}
}

// Base returns the entry of a record that uses the image. The caller sets its Key.
func (c *CachedImage) Base() Base {
	return Base{
		Label: c.Label, Volume: c.Volume, GlanceID: c.GlanceID, Format: c.Format, Size: c.Size, Complete: c.Version != "",
		Edition: c.Content, Content: c.Content, Steps: c.Steps, Parent: c.Parent,
	}
}

// Uses reports whether the stack needs a volume as an image, or as the parent of a layer.
func (r *Record) Uses(v Volume) bool {
	return slices.ContainsFunc(r.Bases, func(b Base) bool { return b.Volume == v || b.Parent != nil && b.Parent.Volume == v })
}

// DecodeCachedImage reads the cache's entry for a volume. If it cannot, the result's Unreadable says why.
func DecodeCachedImage(v Volume, text string) *CachedImage {
	image, err := Decode[CachedImage](text)
	if err == nil && image.Volume != v {
		err = Damaged(errors.New("it names another volume"))
	}
	if err != nil {
		return &CachedImage{Volume: v, Unreadable: err}
	}
	return image
}

// String returns the volume as POOL/NAME. A pool's name has no slash.
func (v Volume) String() string { return v.Pool + "/" + v.Name }

// ParseVolume undoes Volume.String.
func ParseVolume(text string) (v Volume) {
	v.Pool, v.Name, _ = strings.Cut(text, "/")
	return v
}
