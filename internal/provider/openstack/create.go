package openstack

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// stackKey is the metadata key that holds the stack's name. It tells people which stack a server belongs to, and lets Drover
// list the servers of a stack whose record is lost.
const stackKey = "drover:stack"

// portClaim returns the name of the claim on a machine's primary port. The claim is needed because Nova accepts two requests
// for servers with the same port. It then fails the second server, and leaves the first one running with its port unbound.
func portClaim(m *record.Machine) string {
	if m.Server.Port != "" {
		return "@port-" + m.Server.Port
	}
	return "@port-of-" + m.Server.SlotID
}

func (c *cloud) hasServer(ctx context.Context, m *record.Machine) func() (bool, error) {
	return func() (bool, error) {
		s, err := c.server(ctx, m)
		return s != nil, err
	}
}

// createServer asks Nova to create the server, unless an earlier attempt has already done so.
func (c *cloud) createServer(ctx context.Context, m provider.Machine, nics []neutronPort) error {
	opts, err := c.serverOptions(ctx, m, nics)
	if err != nil {
		return err
	}
	group, err := c.ensureGroup(ctx, m.Server)
	if err != nil {
		return err
	}
	create := func() error {
		request := keypairs.CreateOptsExt{CreateOptsBuilder: opts, KeyName: m.Server.Keypair}
		return explain(servers.Create(uninterruptible(ctx), c.nova, request, servers.SchedulerHintOpts{Group: group}).Err, "create server %s", m.Domain)
	}
	err = c.place(ctx, m, func() error { return c.createOnce(ctx, portClaim(m.Machine), c.hasServer(ctx, m.Machine), create) })
	if m.Server.OwnServerGroup != "" && statusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), group) {
		return errors.New("the server group was removed with its last member, and must be created again")
	}
	return err
}

func (c *cloud) serverOptions(ctx context.Context, m provider.Machine, nics []neutronPort) (servers.CreateOpts, error) {
	opts := servers.CreateOpts{
		Name: m.Domain, FlavorRef: m.Server.Flavor.ID, AvailabilityZone: m.Profile.Server.Zone,
		Tags: []string{mark(m.UUID)}, Metadata: map[string]string{machineKey: m.UUID, slotKey: m.Server.SlotID, stackKey: m.Record.Stack},
	}
	if m.Profile.Server.ConfigDrive {
		opts.ConfigDrive = new(true)
	}
	var networks []servers.Network
	for _, port := range nics {
		networks = append(networks, servers.Network{Port: port.ID})
	}
	opts.Networks = networks

	seed, err := m.Render()
	if err != nil {
		return opts, &fault.Error{Cause: err, Remedy: fault.Remedy(err)}
	}
	userData, err := userData(seed)
	if err != nil {
		return opts, err
	}
	if userData != "" {
		opts.UserData = []byte(userData) // gophercloud passes base64 through
	}
	if m.Root+m.Server.BootVolume == "" {
		if opts.ImageRef, err = c.imageOf(ctx, m); err != nil {
			return opts, err
		}
	}
	opts.BlockDevice, err = c.blockDevices(ctx, m, opts.ImageRef)
	return opts, err
}

// blockDevices lists the server's disks: the root disk, then the extra disks in order of name. Nova is not asked to delete any
// volume with the server, so the volumes survive if the server is lost.
func (c *cloud) blockDevices(ctx context.Context, m provider.Machine, image string) ([]servers.BlockDevice, error) {
	var devices []servers.BlockDevice
	attach := func(id string, bootIndex int) error {
		devices = append(devices, servers.BlockDevice{SourceType: servers.SourceVolume, DestinationType: servers.DestinationVolume, UUID: id, BootIndex: bootIndex})
		_, err := c.awaitVolume(ctx, m, id)
		return err
	}
	attachOwn := func(name string, bootIndex int) error {
		v, err := c.volumeNamed(ctx, m.Machine, name)
		if err != nil {
			return err
		}
		return attach(v.ID, bootIndex)
	}
	var err error
	switch {
	case m.Root != "":
		err = attachOwn(m.Root, 0)
	case m.Server.BootVolume != "":
		err = attach(m.Server.BootVolume, 0)
	case len(m.Disks) > 0:
		devices = []servers.BlockDevice{{SourceType: servers.SourceImage, DestinationType: servers.DestinationLocal, UUID: image, DeleteOnTermination: true}}
	}
	if err != nil {
		return nil, err
	}
	err = forEach(m.Profile.Hardware.Disks, func(disk spec.Disk) error { return attachOwn(m.Disks[disk.Name], -1) })
	return devices, err
}
