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

// Records and leases are stored as properties of hidden Glance images. Of the services that every cloud has, only Glance lets a
// project store a large document and change it in one request.
const (
	recordTag, leaseTag = "drover-record", "drover-lock"
	documentProperty    = "drover_document"
	// maxChunkSize is the size of Glance's database column for a property. A longer document is split across several properties.
	maxChunkSize    = 65535
	maxDocumentSize = 4 * maxChunkSize
	maxUnpackedSize = 64 << 20
)

func documentName(tag, name string) string { return tag + "-" + name }

// documents lists the project's images with that tag, oldest first. An empty name matches all.
func (c *cloud) documents(ctx context.Context, tag, name string) ([]images.Image, error) {
	opts := images.ListOpts{Hidden: true, Owner: c.project.ID, Tags: []string{tag}, Sort: "created_at:asc,id:asc", Limit: 1000}
	if name != "" {
		opts.Name = nameFilter(documentName(tag, name))
	}
	found, err := listAll(ctx, "Drover's records and locks", images.List(c.glance, opts), images.ExtractImages)
	// Glance deletes an image's properties a moment before the image.
	return slices.DeleteFunc(found, func(image images.Image) bool { return property(image, documentProperty) == "" }), err
}

func (c *cloud) createDocument(ctx context.Context, tag, name, packed string) (*images.Image, error) {
	image, err := images.Create(uninterruptible(ctx), c.glance, images.CreateOpts{
		Name: documentName(tag, name), Tags: []string{tag}, Hidden: new(true), Visibility: new(images.ImageVisibilityPrivate),
		DiskFormat: "raw", ContainerFormat: "bare", Properties: chunkProperties(packed, images.Image{}),
	}).Extract()
	return image, explain(err, "store %s-%s in Glance", tag, name)
}

// setProperties sets all the properties in one request. Glance's "add" operation also replaces a property that exists.
func (c *cloud) setProperties(ctx context.Context, image images.Image, properties map[string]string) error {
	var patch images.UpdateOpts
	for name, value := range properties {
		patch = append(patch, images.UpdateImageProperty{Op: images.AddOp, Name: name, Value: value})
	}
	return explain(images.Update(uninterruptible(ctx), c.glance, image.ID, patch).Err, "store %s in Glance", image.Name)
}

func (c *cloud) removeImages(ctx context.Context, list []images.Image) error {
	return forEach(list, func(image images.Image) error {
		return explainUnlessNotFound(images.Delete(ctx, c.glance, image.ID).ExtractErr(), "remove image %s", image.Name)
	})
}

func property(image images.Image, name string) string {
	text, _ := image.Properties[name].(string)
	return text
}

func chunkName(index int) string {
	if index == 0 {
		return documentProperty
	}
	return fmt.Sprint(documentProperty, "_", index)
}

// chunkProperties returns the properties that store a document. If the image now holds a longer document, they also set its
// extra chunks to "".
func chunkProperties(packed string, image images.Image) map[string]string {
	properties := map[string]string{}
	for i := 0; packed != "" || property(image, chunkName(i)) != ""; i++ {
		size := min(len(packed), maxChunkSize)
		properties[chunkName(i)], packed = packed[:size], packed[size:]
	}
	return properties
}

// documentOf joins the chunks of an image's document.
func documentOf(image images.Image) (packed string) {
	for i := 0; property(image, chunkName(i)) != ""; i++ {
		packed += property(image, chunkName(i))
	}
	return packed
}

// pack compresses a document and encodes it in base64, because a database may damage text that is not ASCII.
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
		text, err = io.ReadAll(io.LimitReader(reader, maxUnpackedSize))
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
	_, _ = writer.Write(data) // writing to a buffer cannot fail
	_ = writer.Close()
	return out.Bytes()
}
