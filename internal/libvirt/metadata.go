package libvirt

import (
	"context"
	"encoding/xml"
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
	progress.Version = record.Version
	return metadata{XMLName: xml.Name{Space: namespace, Local: "machine"}, Hostname: m.Hostname, Progress: record.Encode(&progress)}
}

func readProgress(doc *libvirtxml.Domain) (record.Progress, error) {
	if doc.Metadata == nil {
		return record.Progress{}, nil
	}
	var all struct {
		Ours *metadata `xml:"urn:drover:machine machine"`
	}
	if err := xml.Unmarshal([]byte("<metadata>"+doc.Metadata.XML+"</metadata>"), &all); err != nil || all.Ours == nil {
		return record.Progress{}, err
	}
	progress, err := record.Decode[record.Progress](all.Ours.Progress)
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
