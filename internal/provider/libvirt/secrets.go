package libvirt

import (
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
)

// Records and leases are stored as libvirt secrets. No other libvirt object can hold free text, use no resources,
// and have a unique name that Drover chooses. libvirt calls that name the secret's usage. These are its prefixes.
const (
	// recordUsage is for the secret whose description is the record, and whose value is the stack's key.
	recordUsage = "drover/"
	// copyUsage is for a copy of the record that has no value. libvirt 12 hides a whole secret if it cannot decrypt the value.
	copyUsage  = "drover-copy/"
	leaseUsage = "drover-lock/"
	// cacheUsage is for an entry of the image cache. The pool and the volume follow it.
	cacheUsage = "drover-image/"
)

func (c *conn) secret(usage string) (golibvirt.Secret, error) {
	return c.SecretLookupByUsage(int32(golibvirt.SecretUsageTypeVolume), usage)
}

func (c *conn) defineSecret(id, usage, description string) (golibvirt.Secret, error) {
	doc := libvirtxml.Secret{
		Ephemeral: "no", Private: "no", UUID: id, Description: pack(description),
		Usage: &libvirtxml.SecretUsage{Type: "volume", Volume: usage},
	}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.Secret{}, err
	}
	return c.SecretDefineXML(text, 0)
}

// usageTaken reports whether err says that another secret already has the usage. It looks for the usage in the message,
// because the error code is only "internal error" and the rest of the message may be translated.
func usageTaken(err error, usage string) bool {
	return errorCode(err) != 0 && strings.Contains(err.Error(), usage)
}

// removeSecret removes the secret with that usage, if there is one.
func (c *conn) removeSecret(usage string) error {
	secret, err := c.secret(usage)
	if err == nil {
		err = c.SecretUndefine(secret)
	}
	return ignoreMissing(err)
}

// description returns the document that a secret holds.
func (c *conn) description(secret golibvirt.Secret) (string, error) {
	doc, err := parseXML[libvirtxml.Secret](c.SecretGetXMLDesc(secret, 0))
	if err != nil {
		return "", err
	}
	text, err := unpack(doc.Description)
	if err != nil {
		return "", record.Damaged(err)
	}
	return text, nil
}

// derivedUUID returns a stable UUID for a name and an ID, so that each secret that belongs to one ID has its own UUID.
func derivedUUID(name, id string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(name+"\x00"+id)).String()
}

func uuidText(id golibvirt.UUID) string { return uuid.UUID(id).String() }

func parseUUID(text string) (golibvirt.UUID, error) {
	id, err := uuid.Parse(text)
	return golibvirt.UUID(id), err
}
