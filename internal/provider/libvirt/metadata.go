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
	// Progress is an encoded record.Progress.
	Progress string `xml:",chardata"`
}

func newMetadata(namespace string, m *record.Machine, progress record.Progress) metadata {
	return metadata{XMLName: xml.Name{Space: namespace, Local: "machine"}, Hostname: m.Hostname, Progress: record.Encode(&progress)}
}

// unknownProgress is the progress to assume for a machine whose metadata was removed or damaged by hand.
// Drover waits for the machine again, but does not reboot it, because it may be in service.
var unknownProgress = record.Progress{Finished: true, Rebooted: true}

// ourMetadata returns Drover's element in the domain's metadata, or nil if there is none.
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
		return unknownProgress, err
	}
	progress, err := record.Decode[record.Progress](ours.Progress)
	if errors.Is(err, record.ErrDamaged) {
		return unknownProgress, nil
	}
	if err != nil {
		return record.Progress{}, fmt.Errorf("read the metadata of domain %s: %w", doc.Name, err)
	}
	return *progress, nil
}

func (c *conn) saveProgress(domain golibvirt.Domain, m *record.Machine, progress record.Progress) error {
	text, err := xml.Marshal(newMetadata("", m, progress)) // libvirt adds the namespace
	if err != nil {
		return err
	}
	return c.DomainSetMetadata(domain, int32(golibvirt.DomainMetadataElement),
		golibvirt.OptString{string(text)}, golibvirt.OptString{"drover"}, golibvirt.OptString{metadataURI}, golibvirt.DomainAffectConfig)
}

// Mark implements provider.Machines.
func (p *Provider) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		domain, err := c.domain(m)
		if err != nil {
			return err
		}
		return c.saveProgress(domain, m, progress)
	})
}
