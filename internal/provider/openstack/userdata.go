package openstack

import (
	"context"
	"encoding/base64"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

// MaxUserDataSize is Nova's limit on user-data, in bytes after base64 encoding.
const MaxUserDataSize = 65535

// userData returns the user-data to send to Nova for a seed, in base64, or "" for an empty seed. It leaves out the meta-data
// and the network settings, which Nova supplies itself.
func userData(seed []provider.File) (string, error) {
	var payload []byte
	for _, file := range seed {
		switch file.Name {
		case "user-data":
			payload = compress(file.Content)
		case "config.ign":
			payload = file.Content // Ignition does not accept compressed user-data
		}
	}
	text := base64.StdEncoding.EncodeToString(payload)
	if len(text) > MaxUserDataSize {
		return "", fault.Permanent("its user-data comes to %d bytes as it is sent, and Nova takes at most %d", len(text), MaxUserDataSize).
			Try("have the guest download its larger files, or put them in the image")
	}
	return text, nil
}

// EnsureSeed implements provider.Machines. Nova accepts user-data only when it creates the server, so this only checks the seed's size.
func (p *Provider) EnsureSeed(ctx context.Context, m provider.Machine, files []provider.File) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.serverOrFreeName(ctx, m.Machine)
		if err == nil && s == nil {
			_, err = userData(files)
		}
		return err
	})
}
