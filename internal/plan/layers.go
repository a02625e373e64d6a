package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
)

// Bake is a layer that must exist before the stack is recorded.
type Bake struct {
	// Name is a group that needs the layer, or GROUP.MACHINE for a machine with settings of its own. It is unique in a run.
	// In a stack on several hosts, each bakes for itself. Name then ends in @HOST.
	Name string    `json:"name"`
	Host spec.Host `json:"host,omitzero"`
	// For is that group's first machine, and Profile is its index into the stack's profiles.
	For     string `json:"for"`
	Profile int    `json:"profile"`
	LayerQuery
}

// StepsDigest identifies what a bake does, by the content of its files and commands. It is the same for every stack and every user.
func StepsDigest(steps spec.BakeSteps, texts seal.Texts, digests map[seal.Ref]string) string {
	fingerprinter := newFingerprinter(record.Secret{}, texts)
	maps.Copy(fingerprinter.digests, digests)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(fingerprinter.byContent(field.JSON(steps)))))
}

// TrustedOwners lists the owners whose layers a profile's machines may use. rec may be nil.
func TrustedOwners(s *spec.Stack, rec *record.Record, bake *spec.Bake) []string {
	owners := append([]string{s.Owner}, bake.Trust...)
	if rec != nil && rec.Owner != "" {
		owners = append(owners, rec.Owner)
	}
	return owners
}

const borrowedPrefix = "volume:"

// BorrowedContent stands for the content of an image that Drover did not upload. It is "" if images does not have it.
func BorrowedContent(images map[record.Volume]provider.Image, v record.Volume) string {
	image, found := images[v]
	if !found {
		return ""
	}
	return borrowedPrefix + v.Name + "@" + image.Version
}

// recipe is a layer that the stack file asks for. All profiles that bake the same steps on the same image share one.
type recipe struct {
	Bake
	profile *spec.Profile
	// key is the layer's key in the record, once a machine has asked for it.
	key string
	// copies has the recipe of each host that needs the layer.
	copies map[string]*recipe
}

// on returns the recipe for one host.
func (r *recipe) on(survey *provider.Survey, host string) *recipe {
	if host == "" {
		return r
	}
	if r.copies[host] == nil {
		r.copies[host] = &recipe{Bake: r.Bake, profile: r.profile}
		r.copies[host].Name, r.copies[host].Host = r.Name+"@"+host, survey.Host(host).Host
	}
	return r.copies[host]
}

// recipes finds each profile's recipe. A layer cannot be larger than a disk that is built on it, so the smallest disk decides.
func (p *planner) recipes() {
	p.recipeOf = map[int]*recipe{}
	same := map[string]*recipe{}
	for _, m := range p.Stack.Machines {
		profile := p.Stack.ProfileOf(m)
		if profile.Bake == nil || p.recipeOf[m.Profile] != nil {
			continue
		}
		next := recipe{profile: profile, copies: map[string]*recipe{}, Bake: Bake{Name: m.Group, For: m.Hostname, Profile: m.Profile}}
		next.Steps, next.Disk = StepsDigest(profile.Bake.Steps, p.Texts, p.Digests), profile.Size.Disk
		if sizer, ok := p.hooks.(provider.RootSizer); ok {
			next.Disk = sizer.RootSize(profile)
		}
		if m.Index > 0 {
			next.Name += "." + m.Suffix
		}
		id := fmt.Sprintf("%s %s %d %q", ImageKey(p.Secret, p.Texts, profile.Image), next.Steps, profile.Bake.MaxAge, profile.Bake.Trust)
		if same[id] == nil {
			same[id] = &next
		} else if cmp.Or(next.Disk, provider.SmallestDisk) < cmp.Or(same[id].Disk, provider.SmallestDisk) {
			*same[id] = next
		}
		p.recipeOf[m.Profile] = same[id]
	}
}

// imageFor returns the key of the base that a new machine starts from: its layer, or else a copy of its image. source is the image's ImageKey.
func (p *planner) imageFor(want spec.Machine, source, host string) string {
	r := p.recipeOf[want.Profile]
	if r == nil {
		return p.copyFor(source, p.Stack.ProfileOf(want).Image, host)
	}
	if r = r.on(p.Survey, host); r.key == "" {
		base := p.layer(r, source)
		if r.key = base.Key; p.plan.Record.Base(r.key) == nil {
			p.plan.Record.Bases = append(p.plan.Record.Bases, base)
		}
	}
	return r.key
}

// layer returns the record's entry for a recipe's layer. If the cache has none, it plans the bake, and returns a placeholder.
func (p *planner) layer(r *recipe, source string) record.Base {
	image, pool := r.profile.Image, p.poolOn(r.Host.Name)
	if r.Edition = p.editionToBakeOn(image, source, r.Host.Name); r.Edition == "" && image.Existing != "" {
		return p.base(p.copyFor(source, image, r.Host.Name), image, r.Host.Name) // The provider refuses it.
	}
	// Either a cached layer or a copy that the stack has may be of an older version of the image.
	mayBeOld := r.Edition != "" || p.Cache.first(func(c *Cached) bool { return c.Steps == r.Steps }) != nil
	if mayBeOld && !slices.Contains(p.plan.Reused, image) {
		p.plan.Reused = append(p.plan.Reused, image)
	}
	layer := p.Cache.Find(p.Baked[r.Name].At(r.Host.Name))
	if layer == nil || !layer.Usable || layer.Steps != r.Steps {
		layer = p.findLayer(r)
	}
	base := record.Base{Label: image.Label, Steps: r.Steps, Volume: record.Volume{Pool: pool, Name: fmt.Sprintf("%s%.12s", layerPrefix, r.Steps)}}
	if layer != nil {
		base = layer.Base()
	}
	base.Key = record.LayerKey(source, base.Volume)
	return base
}

// editionToBakeOn returns the current content version of an image. If that is not known, it is that of the stack's newest copy or layer.
func (p *planner) editionToBakeOn(image spec.Image, source, host string) string {
	if image.Existing != "" {
		return BorrowedContent(p.Survey.Images, record.Volume{Pool: p.poolOn(host), Name: image.Existing})
	}
	edition := p.edition(image, source)
	for _, base := range slices.Backward(p.old.Bases) {
		if base.Source() == source {
			edition = cmp.Or(edition, base.Content)
		}
	}
	return edition
}

// findLayer returns the newest layer that a recipe allows. If there is none, it plans the bake and returns nil.
func (p *planner) findLayer(r *recipe) *Cached {
	pool, owners, maxAge := p.poolOn(r.Host.Name), TrustedOwners(p.Stack, p.Record, r.profile.Bake), r.profile.Bake.MaxAge
	reasons, newest := []string{"baked on " + r.profile.Image.Label}, p.Cache.Layer(pool, r.LayerQuery, owners)
	switch {
	case p.Rebake:
		r.After, reasons = p.Now, append(reasons, "you asked for --rebake")
	case maxAge > 0:
		r.After = p.Now.Add(-maxAge)
	}
	switch other := p.Cache.first(func(c *Cached) bool {
		return c.Usable && c.Steps == r.Steps && c.Has(r.Edition) && c.Volume.Host() == r.Host.Name
	}); {
	case p.Rebake:
	case newest != nil && newest.Created.After(r.After):
		return newest
	case newest != nil:
		reasons = append(reasons, "the cached layer is older than max_age")
	case other != nil && !slices.Contains(owners, other.Owner):
		reasons = append(reasons, "the cached layer belongs to "+other.Owner+", who is not in bake.trust")
	case other != nil && !other.fits(r.Disk):
		reasons = append(reasons, "the cached layer needs a larger disk")
	}
	p.plan.Bakes = append(p.plan.Bakes, r.Bake)
	p.change(Change{Action: Create, Kind: Layer, Name: r.Name, Host: r.Host.Name, ID: BuilderName(p.Stack.Owner, r.Steps), Reasons: reasons})
	return nil
}

// bakes plans the rest of the baking: what --rebake asks for although no machine is new, and the upload of the images to bake on.
func (p *planner) bakes() {
	for _, m := range p.Stack.Machines {
		r, host := p.recipeOf[m.Profile], p.hostOf[m.ID()]
		if !p.Rebake || r == nil || p.Survey.OutOfReach(host) {
			continue
		}
		if r = r.on(p.Survey, host); r.key == "" {
			r.key = p.layer(r, ImageKey(p.Secret, p.Texts, r.profile.Image)).Key
		}
	}
	if p.Rebake && len(p.recipeOf) == 0 {
		p.warn("--rebake does nothing, because no machine of the stack has `bake`")
	}
	for _, bake := range p.plan.Bakes {
		image, pool := p.Stack.Profiles[bake.Profile].Image, p.poolOn(bake.Host.Name)
		if image.Existing == "" && p.Cache.Base(pool, bake.Edition) == nil && !slices.Contains(p.plan.UploadPools[image], pool) {
			p.upload(image, p.freeBaseVolume(bake.Host.Name))
		}
	}
}

const layerPrefix = "drover-layer-"

// LayerName returns the name of a new layer's volume. The first part comes from the content of its parent and of its steps.
// The second part tells it from an earlier bake of the same, which machines may still use.
func LayerName(content, steps, nonce string) string {
	return fmt.Sprintf("%s%.6x-%.3x", layerPrefix, sha256.Sum256([]byte(strings.Join([]string{content, steps}, "\x00"))), sha256.Sum256([]byte(nonce)))
}
