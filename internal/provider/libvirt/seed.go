package libvirt

import (
	"bytes"
	"context"
	"errors"

	"github.com/kdomanski/iso9660"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// isoPadding is the size of the 150 empty sectors that mkisofs adds to an image, for readers that read past the end of the data.
const isoPadding = 150 * 2048

// EnsureSeed implements provider.Machines.
func (p *Provider) EnsureSeed(ctx context.Context, m provider.Machine, files []provider.File) error {
	content := files[0].Content // Ignition reads its one file as it is, through fw_cfg
	if m.Guest == stack.CloudInit {
		var err error
		if content, err = noCloudISO(files); err != nil {
			return err
		}
	}
	seed := record.Volume{Pool: m.Pool, Name: m.Seed}
	return p.write(ctx, p.slowTimeout, m.Pool, func(c *conn) error {
		if err := c.checkName(m.Machine); err != nil {
			return err
		}
		// Keep an existing seed only if the domain exists too. The domain is defined after the seed is written, so it proves that the seed is complete.
		_, err := c.domain(m.Machine)
		if err == nil {
			_, err = c.volume(seed)
		}
		if !missing(err) {
			return err
		}
		return p.upload(c, seed, bytes.NewReader(content), int64(len(content)))
	})
}

// noCloudISO builds the disk that cloud-init's NoCloud source looks for.
func noCloudISO(files []provider.File) (image []byte, err error) {
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, writer.Cleanup()) }()
	for _, f := range files {
		if err := writer.AddFile(bytes.NewReader(f.Content), f.Name); err != nil {
			return nil, err
		}
	}
	var out bytes.Buffer
	if err := writer.WriteTo(&out, "cidata"); err != nil {
		return nil, err
	}
	return append(out.Bytes(), make([]byte, isoPadding)...), nil
}
