package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// ListedImage is a base image or a layer on a hypervisor.
type ListedImage struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Host is set if the stack file lists several hypervisors.
	Host string `json:"host,omitempty"`
	// Kind is "base", "layer", or "export" for the temporary copy that `images export` makes.
	Kind string `json:"kind"`
	// From is the image as a stack file gave it. For a layer, it is the image that was baked on.
	From string `json:"from"`
	// Bytes is the space that the image takes.
	Bytes   int64     `json:"bytes"`
	Created time.Time `json:"created,omitzero"`
	Owner   string    `json:"owner"`
	// State is "ready", "unfinished", "changed" or "unreadable". Only an image that is ready is given to a new stack.
	State string `json:"state"`
	// UsedBy has entries such as "stack shop", "layer NAME", "volume NAME" and "domain NAME".
	UsedBy []string `json:"used_by"`
}

func listedImage(host string, image *plan.Cached, users []string) ListedImage {
	listed := ListedImage{
		Name: image.Volume.Name, Pool: image.Volume.Pool, Host: host, Kind: "base", From: image.Label, Bytes: image.Bytes,
		Created: image.Created, Owner: image.Owner, State: "ready", UsedBy: append([]string{}, users...),
	}
	if image.IsLayer() {
		listed.Kind = "layer"
	} else if image.IsExport() {
		listed.Kind = "export"
	}
	switch {
	case image.Unreadable != nil:
		listed.State = "unreadable"
	case image.Version == "":
		listed.State = "unfinished"
	case !image.Usable:
		listed.State = "changed"
	}
	return listed
}

// withImageCaches calls work with the cache of each hypervisor that source names. It needs no engine, and no stack file.
func withImageCaches(ctx context.Context, source stack.Options, command string, report func(Event), work func(host string, cache imagecache.Command) error) error {
	s, err := locateHypervisor(source)
	if err != nil {
		return err
	}
	return withHosts(ctx, spec.Locate(s).Target, report, func(host openHost) error {
		return work(host.Name, imagecache.Command{Provider: host.Provider, Holder: Holder(), Operation: command})
	})
}

// Images lists each hypervisor's base images and layers, newest first.
func Images(ctx context.Context, source stack.Options, report func(Event)) ([]ListedImage, error) {
	listed := []ListedImage{}
	err := withImageCaches(ctx, source, "images list", report, func(host string, cache imagecache.Command) error {
		images, err := cache.List(ctx)
		for _, image := range images {
			listed = append(listed, listedImage(host, image.Cached, image.Users))
		}
		return err
	})
	return listed, err
}

// PruneOptions say what Prune removes.
type PruneOptions struct {
	// All includes the images of other owners. That needs consent, which Options give.
	All    bool
	DryRun bool
	Options
}

// Pruned is what Prune has removed, or would remove.
type Pruned struct {
	Images []ListedImage `json:"images"`
	// Builders names the temporary stacks of bakes whose runs have died.
	Builders []string `json:"builders"`
}

// Prune removes the cached images that nothing uses.
func Prune(ctx context.Context, source stack.Options, options PruneOptions) (Pruned, error) {
	pruned := Pruned{Images: []ListedImage{}, Builders: []string{}}
	err := withImageCaches(ctx, source, "images prune", options.Report, func(host string, cache imagecache.Command) error {
		unused, err := prune(ctx, host, cache, options)
		for _, name := range unused.Refused {
			options.Report(Event{Kind: Warning, Text: "image " + name + " stays, because the cloud says that a server or volume is still built on it"})
		}
		pruned.Builders = append(pruned.Builders, unused.Builders...)
		for _, image := range unused.Images {
			pruned.Images = append(pruned.Images, listedImage(host, image, nil))
		}
		return err
	})
	return pruned, err
}

func prune(ctx context.Context, host string, cache imagecache.Command, options PruneOptions) (imagecache.Unused, error) {
	mayRemove := func(owner string) bool { return options.All || owner == Owner() }
	if options.DryRun || options.All && !options.AllowAll {
		unused, err := cache.FindUnused(ctx, mayRemove)
		if err != nil || options.DryRun {
			return unused, err
		}
		if mayRemove, err = askToPrune(ctx, host, unused, options.Options); err != nil {
			return imagecache.Unused{}, err
		}
	}
	return cache.Prune(ctx, mayRemove)
}

// askToPrune asks for consent if any of the images is someone else's. Its result accepts only the owners that the user was asked about.
func askToPrune(ctx context.Context, host string, unused imagecache.Unused, options Options) (mayRemove func(owner string) bool, err error) {
	owners, p := []string{Owner()}, &plan.Plan{}
	for _, image := range unused.Images {
		p.Changes = append(p.Changes, plan.Change{Action: plan.Remove, Kind: plan.Image, Name: image.Volume.Name, Host: host, Reasons: []string{"belongs to " + image.Owner}})
		if !slices.Contains(owners, image.Owner) {
			owners = append(owners, image.Owner)
		}
	}
	if len(owners) > 1 {
		options.Report(Event{Kind: Planned, Plan: p})
		err = options.Ask(ctx, Question{Plan: p, Effect: fmt.Sprintf("this removes images of %s", english.WordSeries(owners[1:], "and"))})
	}
	return func(owner string) bool { return slices.Contains(owners, owner) }, err
}
