package libvirt

import (
	"context"
	"regexp"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
)

// passedThrough matches the free text that a definition hands to the guest or to QEMU: SMBIOS and fw_cfg entries, a disk's HTTP cookies,
// and QEMU's own arguments and variables. People pass credentials in these. libvirt writes attributes in single quotes.
var passedThrough = regexp.MustCompile(`(<(?:entry|cookie)(?: [^<>]*[^<>/])?>)[^<]+|(<qemu:(?:arg|env) [^<>]*?value=')[^']+`)

// Definition implements provider.Definitions. For a running machine, it is the live XML.
func (p *Provider) Definition(ctx context.Context, m *record.Machine) (provider.File, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (provider.File, error) {
		domain, err := c.domain(m)
		var text string
		if err == nil {
			text, err = c.DomainGetXMLDesc(domain, 0) // without DomainXMLSecure, libvirt leaves out the passwords of screens
		}
		if err != nil {
			return provider.File{}, ignoreMissing(err)
		}
		return provider.File{Name: "domain.xml", Content: []byte(passedThrough.ReplaceAllString(text, "${1}${2}"+seal.Mask))}, nil
	})
}
