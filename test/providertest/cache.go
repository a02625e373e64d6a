package providertest

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func (s suite) cacheEntries() {
	entries := func() []*record.CachedImage {
		all := check.Must(s.CachedImages(s.T.Context()))(s.T)
		slices.SortFunc(all, func(a, b *record.CachedImage) int { return a.Created.Compare(b.Created) })
		return all
	}
	base := &record.CachedImage{Volume: record.Volume{Pool: Pool, Name: "base"}, Label: `<é> & "x".qcow2`, Created: time.Unix(1e9, 0).UTC()}
	layer := &record.CachedImage{
		Volume: record.Volume{Pool: Pool, Name: "layer"}, Created: time.Unix(2e9, 0).UTC(), Version: "1", Steps: "steps",
		Parent: &record.Parent{Volume: base.Volume, Format: "raw", Size: 1, Version: "2"}, Holds: []record.Hold{{Lock: "s", Lease: "id"}},
	}
	for _, entry := range []*record.CachedImage{base, layer} {
		s.Twice(func(ctx context.Context) error { return s.SaveCachedImage(ctx, entry) })
	}
	base.Version, base.Editions = "2", []string{"http:1"}
	s.Must(s.SaveCachedImage(s.T.Context(), base))
	check.Equal(s.T, "the entries", entries(), []*record.CachedImage{base, layer})
	s.WantObjects("cached base", "cached layer")

	s.Twice(func(ctx context.Context) error { return s.ForgetCachedImage(ctx, base.Volume) })
	check.Equal(s.T, "the entries that are left", entries(), []*record.CachedImage{layer})
	s.Must(s.ForgetCachedImage(s.T.Context(), layer.Volume))
}

func (s suite) describe(v record.Volume) provider.Image {
	s.T.Helper()
	return check.Must(s.DescribeImages(s.T.Context(), record.Base{Volume: v}))(s.T)[v]
}

func (s suite) imageVersions() {
	v := record.Volume{Pool: Pool, Name: "image"}
	check.Equal(s.T, "an image that does not exist", s.describe(v), provider.Image{})
	upload := func(fill byte) provider.Image {
		s.Must(s.Upload(s.T.Context(), v, bytes.NewReader(bytes.Repeat([]byte{fill}, ImageSize)), ImageSize))
		return s.describe(v)
	}
	first := upload(1)
	if first.Version == "" || first.Bytes < ImageSize || first.Size != ImageSize {
		s.T.Errorf("the image is described as %+v", first)
	}
	check.Equal(s.T, "the version that a survey finds", s.Observe(nil, v).Images[v].Version, first.Version)
	if second := upload(2); second.Version == first.Version {
		s.T.Errorf("other content of the same size kept the version %s", first.Version)
	}
	s.Must(s.RemoveVolume(s.T.Context(), v))
}

// layers takes a machine's disk as the steps of a bake do, and starts another machine from it.
func (s suite) layers() {
	ctx, builder := s.T.Context(), s.Up(Stack("builder", One("box")))
	m, parent := &builder.Record.Machines[0], builder.Record.Bases[0]
	layer := record.Base{Key: "layer", Steps: "steps", Complete: true, Volume: record.Volume{Pool: Pool, Name: "layer"}}
	if !s.Cloud {
		layer.Volume.Name, layer.Parent = m.Root, &record.Parent{Volume: parent.Volume, Format: parent.Format}
	}
	s.Must(s.PowerOff(ctx, m))
	s.Twice(func(ctx context.Context) error { return s.SaveLayer(ctx, m, layer.Volume) })
	if !s.Cloud {
		m.Root = ""
	}
	s.Twice(func(ctx context.Context) error { return s.Remove(ctx, builder.Record, m) })
	builder.Record.Machines = nil
	s.Must(s.Save(ctx, builder.Record, builder.Actual.Secret))
	saved := s.describe(layer.Volume)
	layer.Format, layer.Size, layer.GlanceID = saved.Format, saved.Size, saved.GlanceID

	job := s.Prepare(Stack("s", One("box")))
	job.Record.Bases, job.Record.Machines[0].Image = append(job.Record.Bases, layer), layer.Key
	s.Must(s.Save(ctx, job.Record, job.Actual.Secret))
	s.Build(job.Machine(0))
	check.Equal(s.T, "the machine on the layer", check.Must(s.Inspect(ctx, &job.Record.Machines[0]))(s.T).Power, provider.Running)
	check.Equal(s.T, "the layer's version while it is in use", s.describe(layer.Volume).Version, saved.Version)
	if finder, ok := s.Driver.(provider.ImageUsers); ok {
		users := check.Must(finder.UsersOf(ctx, []record.Volume{parent.Volume, layer.Volume}))(s.T)
		for below, above := range map[record.Volume]record.Volume{parent.Volume: layer.Volume, layer.Volume: job.Record.Machines[0].Volumes()[0]} {
			if !slices.Contains(users[below], provider.ImageUser{Volume: above}) {
				s.T.Errorf("the users of %s are %v, without %s", below, users[below], above)
			}
		}
	}
	s.Down("s")
	s.Down("builder")
}
