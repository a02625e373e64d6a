package openstack

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// SaveLayer implements provider.Images.
func (*Provider) SaveLayer(context.Context, *record.Machine, record.Volume) error {
	return fault.Permanent("`bake` does not work on OpenStack yet")
}
