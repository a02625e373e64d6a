//go:build lab && slow

package openstack

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
	pt "github.com/drover-vm/drover/test/providertest"
)

var testLayer = record.Base{Volume: record.Volume{Pool: pt.Pool, Name: "layer"}}

// stoppedBuilder returns a machine that is off. Its root disk has 10 GiB, and is a volume unless local is set.
func (s fixture) stoppedBuilder(local bool) provider.Machine {
	m := s.Prepare(pt.Stack("s", pt.One("box"))).Machine(0)
	if local {
		m.Root, m.Server.Flavor = "", record.Flavor{ID: s.project.Named(s.T, "flavors", "small").ID, Name: "small"}
	}
	m.Record.Builder = &record.Builder{For: "other", Layer: testLayer.Volume}
	s.Must(s.EnsureVolumes(s.T.Context(), m))
	s.Must(s.EnsureDomain(s.T.Context(), m))
	s.Must(s.PowerOff(s.T.Context(), m.Machine))
	return m
}

// asksForImage reports whether a request asks Nova or Cinder to make an image.
func asksForImage(r *http.Request) bool {
	if !strings.HasSuffix(r.URL.Path, "/action") {
		return false
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("createImage")) || bytes.Contains(body, []byte("os-volume_upload_image"))
}

// sendSnapshot uploads the data of the newest image named layer, which Nova's fake hypervisors do not.
func (s fixture) sendSnapshot() {
	ctx, glance := context.Background(), s.project.Glance
	found := s.project.List(s.T, "images")
	id := found[slices.IndexFunc(found, func(o lab.Object) bool { return o.Name == "layer" })].ID
	s.Must(images.Update(ctx, glance, id, images.UpdateOpts{
		images.UpdateImageProperty{Op: images.ReplaceOp, Name: "disk_format", Value: "raw"},
		images.UpdateImageProperty{Op: images.ReplaceOp, Name: "container_format", Value: "bare"},
	}).Err)
	s.Must(imagedata.Upload(ctx, glance, id, strings.NewReader("data")).ExtractErr())
}

func (s fixture) wantOneLayer(m provider.Machine) {
	s.T.Helper()
	image := check.Must(images.Get(s.T.Context(), s.project.Glance, s.project.Named(s.T, "images", "layer").ID).Extract())(s.T)
	check.Equal(s.T, "the image", []any{image.Status, image.Visibility, image.Tags, image.Properties[unfinishedProperty]},
		[]any{images.ImageStatusActive, images.ImageVisibilityPrivate, []string{baseTag}, nil})
	s.Must(s.Remove(s.T.Context(), m.Record, m.Machine))
	check.Equal(s.T, "its size", check.Must(s.DescribeImages(s.T.Context(), testLayer))(s.T)[testLayer.Volume].Size, 10<<30)
	s.Must(s.RemoveImage(s.T.Context(), testLayer))
}

func (s fixture) layerWithLostResponses(local bool) {
	m := s.stoppedBuilder(local)
	var asked atomic.Int32
	var tagged sync.Once
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		lose := asksForImage(r)
		if lose {
			asked.Add(1)
		}
		if r.Method == http.MethodPatch && slices.ContainsFunc(s.project.List(s.T, "images"), func(o lab.Object) bool { return strings.HasSuffix(r.URL.Path, o.ID) }) {
			tagged.Do(func() { lose = true })
		}
		if !lose {
			cloud.ServeHTTP(w, r)
			return
		}
		if cloud.ServeHTTP(httptest.NewRecorder(), r); local && r.Method == http.MethodPost {
			s.sendSnapshot()
		}
		panic(http.ErrAbortHandler)
	})
	s.retryStep(func(ctx context.Context) error { return s.SaveLayer(ctx, m.Machine, testLayer.Volume) })
	check.Equal(s.T, "the requests for an image", asked.Load(), 1)
	s.wantOneLayer(m)
}

func (s fixture) lateLayer() {
	m := s.stoppedBuilder(false)
	requests, late := s.delayFirst(asksForImage)
	s.retryStep(func(ctx context.Context) error { return s.SaveLayer(ctx, m.Machine, testLayer.Volume) })
	late.Wait()
	check.Equal(s.T, "the requests for an image", requests.Load(), 1)
	s.wantOneLayer(m)
}

// abandonedLayer removes a builder whose request for an image was sent, but whose attempt went no further.
func (s fixture) abandonedLayer(local bool) {
	m, ctx := s.stoppedBuilder(local), s.T.Context()
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if !asksForImage(r) {
			cloud.ServeHTTP(w, r)
			return
		}
		cloud.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	if s.SaveLayer(ctx, m.Machine, testLayer.Volume) == nil {
		s.T.Fatal("no response was lost")
	}
	s.project.Named(s.T, "images", "layer")
	theirs := check.Must(images.Create(ctx, s.project.Glance, images.CreateOpts{Name: "layer"}).Extract())(s.T)
	s.Must(s.Remove(ctx, m.Record, m.Machine))
	s.Must(s.RemoveImage(ctx, testLayer))
	check.Equal(s.T, "the image that stays", s.project.Named(s.T, "images", "layer").ID, theirs.ID)
	s.Must(images.Delete(ctx, s.project.Glance, theirs.ID).ExtractErr())
}

// A fake hypervisor ends its snapshot without sending any data.
func (s fixture) failedLayer() {
	m := s.stoppedBuilder(true)
	err := s.SaveLayer(s.T.Context(), m.Machine, testLayer.Volume)
	if !fault.IsPermanent(err) || !strings.Contains(err.Error(), "Nova did not save the disk") {
		s.T.Errorf("the error is %v", err)
	}
	s.Must(s.Remove(s.T.Context(), m.Record, m.Machine))
}

func (s fixture) damagedDownload() {
	ctx, data := s.T.Context(), bytes.Repeat([]byte{7}, pt.ImageSize)
	s.Must(s.Upload(ctx, testLayer.Volume, bytes.NewReader(data), pt.ImageSize))
	for want, body := range map[string][]byte{"bytes arrived": data[1:], "checksum": append([]byte{8}, data[1:]...)} {
		s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/file") {
				_, _ = w.Write(body)
			} else {
				cloud.ServeHTTP(w, r)
			}
		})
		file, _, err := s.Driver.(provider.Downloader).Download(ctx, testLayer)
		s.Must(err)
		if _, err := io.Copy(io.Discard, file); err == nil || !strings.Contains(err.Error(), want) {
			s.T.Errorf("the error is %v, without %q", err, want)
		}
		file.Close()
	}
	s.Must(s.RemoveImage(ctx, testLayer))
}
