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

// stackKey is for people who look at a server.
const stackKey = "drover:stack"

// portClaim names the claim on a machine's primary port. Nova accepts two requests for one port,
// fails the second server, and leaves the first one running with its port unbound.
func portClaim(m *record.Machine) string {
	if m.Server.Port != "" {
		return "@port-" + m.Server.Port
	}
	return "@port-of-" + m.Server.Seat
}

func (c *cloud) hasServer(ctx context.Context, m *record.Machine) func() (bool, error) {
	return func() (bool, error) {
		s, err := c.server(ctx, m)
		return s != nil, err
	}
}

// createServer asks Nova for the server, unless an earlier attempt has.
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
		return explain(servers.Create(unbroken(ctx), c.nova, request, servers.SchedulerHintOpts{Group: group}).Err, "create server %s", m.Domain)
	}
	err = c.place(ctx, m, func() error { return c.once(ctx, portClaim(m.Machine), c.hasServer(ctx, m.Machine), create) })
	if m.Server.OwnGroup != "" && statusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), group) {
		return errors.New("the server group went with its last member, and must be made again")
	}
	return err
}

func (c *cloud) serverOptions(ctx context.Context, m provider.Machine, nics []neutronPort) (servers.CreateOpts, error) {
	opts := servers.CreateOpts{
		Name: m.Domain, FlavorRef: m.Server.Flavor.ID, AvailabilityZone: m.Profile.Server.Zone,
		Tags: []string{mark(m.UUID)}, Metadata: map[string]string{machineKey: m.UUID, seatKey: m.Server.Seat, stackKey: m.Record.Stack},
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

// blockDevices attaches the root disk, then the others by name. Nova deletes no volume, so one survives the loss of its server.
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
	err = each(m.Profile.Hardware.Disks, func(disk spec.Disk) error { return attachOwn(m.Disks[disk.Name], -1) })
	return devices, err
}
