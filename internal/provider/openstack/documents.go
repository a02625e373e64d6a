package openstack

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// Records and leases are properties of hidden Glance images: no other service that every cloud has
// lets a project store a document of some size, and change it in one request.
const (
	recordTag, leaseTag = "drover-record", "drover-lock"
	documentProperty    = "drover_document"
	// largestPiece is the size of Glance's column for a property. A longer document goes on in further properties.
	largestPiece    = 65535
	largestDocument = 4 * largestPiece
	largestUnpacked = 64 << 20
)

func documentName(tag, name string) string { return tag + "-" + name }

// documents lists the project's images with that tag, oldest first. An empty name matches all.
func (c *cloud) documents(ctx context.Context, tag, name string) ([]images.Image, error) {
	opts := images.ListOpts{Hidden: true, Owner: c.project, Tags: []string{tag}, Sort: "created_at:asc,id:asc", Limit: 1000}
	if name != "" {
		opts.Name = exactly(documentName(tag, name))
	}
	found, err := all(ctx, "Drover's records and locks", images.List(c.glance, opts), images.ExtractImages)
	// Glance deletes an image's properties a moment before the image.
	return slices.DeleteFunc(found, func(image images.Image) bool { return property(image, documentProperty) == "" }), err
}

func (c *cloud) createDocument(ctx context.Context, tag, name, packed string) (*images.Image, error) {
	image, err := images.Create(unbroken(ctx), c.glance, images.CreateOpts{
		Name: documentName(tag, name), Tags: []string{tag}, Hidden: new(true), Visibility: new(images.ImageVisibilityPrivate),
		DiskFormat: "raw", ContainerFormat: "bare", Properties: pieces(packed, images.Image{}),
	}).Extract()
	return image, explain(err, "store %s-%s in Glance", tag, name)
}

// setProperties changes them all at once. Glance's "add" also replaces.
func (c *cloud) setProperties(ctx context.Context, image images.Image, properties map[string]string) error {
	var patch images.UpdateOpts
	for name, value := range properties {
		patch = append(patch, images.UpdateImageProperty{Op: images.AddOp, Name: name, Value: value})
	}
	return explain(images.Update(unbroken(ctx), c.glance, image.ID, patch).Err, "store %s in Glance", image.Name)
}

func (c *cloud) removeImages(ctx context.Context, list []images.Image) error {
	return each(list, func(image images.Image) error {
		return gone(images.Delete(ctx, c.glance, image.ID).ExtractErr(), "remove image %s", image.Name)
	})
}

func property(image images.Image, name string) string {
	text, _ := image.Properties[name].(string)
	return text
}

func pieceName(index int) string {
	if index == 0 {
		return documentProperty
	}
	return fmt.Sprint(documentProperty, "_", index)
}

// pieces returns the properties that store a document. They also empty the pieces that a longer one has left on the image.
func pieces(packed string, image images.Image) map[string]string {
	properties := map[string]string{}
	for i := 0; packed != "" || property(image, pieceName(i)) != ""; i++ {
		size := min(len(packed), largestPiece)
		properties[pieceName(i)], packed = packed[:size], packed[size:]
	}
	return properties
}

// documentOf joins the pieces of an image's document.
func documentOf(image images.Image) (packed string) {
	for i := 0; property(image, pieceName(i)) != ""; i++ {
		packed += property(image, pieceName(i))
	}
	return packed
}

// pack makes a document short, and safe from what a database does to text that is not ASCII.
func pack[T record.Stored](doc *T) string {
	return base64.StdEncoding.EncodeToString(compress([]byte(record.Encode(doc))))
}

func unpack[T record.Stored](what, packed string) (*T, error) {
	return unpackWith(record.Decode[T], what, packed)
}

func unpackWith[T record.Stored](decode func(string) (*T, error), what, packed string) (*T, error) {
	var text []byte
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(reader, largestUnpacked))
	}
	if err != nil {
		return nil, fault.Permanent("%s is damaged: %w", what, err)
	}
	doc, err := decode(string(text))
	if err != nil {
		return nil, fault.Permanent("%s: %w", what, err).Try("%s", fault.Remedy(err))
	}
	return doc, nil
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = writer.Write(data) // a buffer takes all
	_ = writer.Close()
	return out.Bytes()
}
