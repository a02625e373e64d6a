package openstack

import (
	"context"
	"encoding/base64"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

// LargestUserData is Nova's limit, which counts the text in base64.
const LargestUserData = 65535

// userData returns what Nova is given of a seed, in base64, or nothing for an empty seed. Nova itself
// supplies the meta-data and the network's settings.
func userData(seed []provider.File) (string, error) {
	var payload []byte
	for _, file := range seed {
		switch file.Name {
		case "user-data":
			payload = compress(file.Content)
		case "config.ign":
			payload = file.Content // Ignition does not unpack it
		}
	}
	text := base64.StdEncoding.EncodeToString(payload)
	if len(text) > LargestUserData {
		return "", fault.Permanent("its user-data comes to %d bytes as it is sent, and Nova takes at most %d", len(text), LargestUserData).
			Try("have the guest download its larger files, or put them in the image")
	}
	return text, nil
}

// EnsureSeed implements provider.Machines. Nova takes user-data only with the server, so this only checks it.
func (p *Provider) EnsureSeed(ctx context.Context, m provider.Machine, files []provider.File) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.serverOrFreeName(ctx, m.Machine)
		if err == nil && s == nil {
			_, err = userData(files)
		}
		return err
	})
}
