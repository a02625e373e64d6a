package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
)

const metadataURI = "urn:drover:machine"

// metadata is Drover's element in a domain's persistent definition.
type metadata struct {
	XMLName  xml.Name
	Hostname string `xml:"hostname,attr"`
	// Progress is a record.Progress, as stored.
	Progress string `xml:",chardata"`
}

func newMetadata(namespace string, m *record.Machine, progress record.Progress) metadata {
	return metadata{XMLName: xml.Name{Space: namespace, Local: "machine"}, Hostname: m.Hostname, Progress: record.Encode(&progress)}
}

// forgotten is the progress of a machine whose metadata was removed or damaged by hand. Its waits run again, but it may be in service, so it is not rebooted.
var forgotten = record.Progress{Finished: true, Rebooted: true}

// ourMetadata returns nil for a domain that Drover has not marked.
func ourMetadata(doc *libvirtxml.Domain) (*metadata, error) {
	if doc.Metadata == nil {
		return nil, nil
	}
	var all struct {
		Ours *metadata `xml:"urn:drover:machine machine"`
	}
	err := xml.Unmarshal([]byte("<metadata>"+doc.Metadata.XML+"</metadata>"), &all)
	return all.Ours, err
}

func readProgress(doc *libvirtxml.Domain) (record.Progress, error) {
	ours, err := ourMetadata(doc)
	if ours == nil {
		return forgotten, err
	}
	progress, err := record.Decode[record.Progress](ours.Progress)
	if errors.Is(err, record.ErrDamaged) {
		return forgotten, nil
	}
	if err != nil {
		return record.Progress{}, fmt.Errorf("read the metadata of domain %s: %w", doc.Name, err)
	}
	return *progress, nil
}

func (c *conn) mark(domain golibvirt.Domain, m *record.Machine, progress record.Progress) error {
	text, err := xml.Marshal(newMetadata("", m, progress)) // libvirt adds the namespace
	if err != nil {
		return err
	}
	return c.DomainSetMetadata(domain, int32(golibvirt.DomainMetadataElement),
		golibvirt.OptString{string(text)}, golibvirt.OptString{"drover"}, golibvirt.OptString{metadataURI}, golibvirt.DomainAffectConfig)
}

// Mark implements provider.Machines.
func (p *Provider) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		domain, err := c.domain(m)
		if err != nil {
			return err
		}
		return c.mark(domain, m, progress)
	})
}
