package provider

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Driver creates, changes and removes a stack's objects. It may also implement optional interfaces, such as Snapshots,
// PowerSwitch and Mover. Callers find those with a type assertion.
type Driver interface {
	Surveyor
	Networks
	Images
	Machines
	Devices
	Inspector
}

// Surveyor reads everything that a plan needs to know.
type Surveyor interface {
	Survey(ctx context.Context, query Query) (*Survey, error)
}

// Networks manages a stack's own networks.
type Networks interface {
	// EnsureNetwork creates or starts the network, with an address reservation for each machine of the record.
	EnsureNetwork(ctx context.Context, rec *record.Record, network *record.Network) error
	RemoveNetwork(ctx context.Context, network *record.Network) error
}

// Images manages the base images and ISOs that stacks upload, and the layers that they bake.
type Images interface {
	// CheckSpace returns a permanent error if the provider knows that an upload of size bytes cannot fit.
	CheckSpace(ctx context.Context, pool string, size int64) error
	// Upload writes size bytes of content to a volume. It replaces what an earlier attempt left.
	// In a storage pool, the holes that Blocks finds take no space.
	Upload(ctx context.Context, volume record.Volume, content io.Reader, size int64) error
	// SaveLayer makes an image from the root disk of a machine that is off. With the capability Overlays, the disk's own volume
	// is that image already, and has its name.
	SaveLayer(ctx context.Context, m *record.Machine, layer record.Volume) error
	// DescribeImages describes those of the images that exist and can be used now.
	DescribeImages(ctx context.Context, bases ...record.Base) (map[record.Volume]Image, error)
	RemoveImage(ctx context.Context, base record.Base) error
}

// ErrNoPowerButton says that the hypervisor cannot ask a guest to stop without cutting its power soon after.
// The caller must log in to the guest and shut it down from there.
var ErrNoPowerButton = errors.New("the hypervisor cannot ask the guest to stop")

// Machines creates, changes and removes machines.
type Machines interface {
	// EnsureVolumes creates the machine's disks. It grows them only while the machine is stopped.
	EnsureVolumes(ctx context.Context, m Machine) error
	// EnsureSeed stores the files that the guest reads at first boot. A machine that is already defined keeps its seed.
	EnsureSeed(ctx context.Context, m Machine, files []File) error
	// EnsureDomain defines the machine and starts it. A stopped machine first gets the profile's size and any missing
	// disks and interfaces, and is no longer marked as Ready.
	EnsureDomain(ctx context.Context, m Machine) error
	// Mark stores how far the machine has got.
	Mark(ctx context.Context, m *record.Machine, progress record.Progress) error
	// Shutdown asks the guest to stop, and returns without waiting. It never cuts the power, and may return ErrNoPowerButton.
	Shutdown(ctx context.Context, m *record.Machine) error
	// PowerOff cuts the machine's power.
	PowerOff(ctx context.Context, m *record.Machine) error
	// Remove deletes the machine and its volumes, in whatever state they are. An extra disk that m does not list is kept,
	// for the machine that replaces this one.
	Remove(ctx context.Context, rec *record.Record, m *record.Machine) error
}

// Inspector reads the state of one machine.
type Inspector interface {
	Inspect(ctx context.Context, m *record.Machine) (State, error)
	// FindAddress returns the primary address that the guest has been seen with, or the zero address.
	FindAddress(ctx context.Context, m *record.Machine) (netip.Addr, error)
	// Console returns the log of the serial console.
	Console(ctx context.Context, m *record.Machine) ([]byte, error)
}

// Machine is all that a driver needs to create a machine.
type Machine struct {
	*record.Machine
	Record  *record.Record
	Profile *spec.Profile
	// XML is the user's fragment for the domain.
	XML string
	// Render returns the seed. It is for a provider that can accept the seed only in the request that creates the machine.
	Render func() ([]File, error)
}

// SmallestDisk is the root disk's size when neither the stack file nor the image asks for more.
const SmallestDisk = 10 << 30

// DefaultRootSize is the size of a root disk on an image of that size, if the stack file gives none.
func DefaultRootSize(image int64) int64 { return max(image, SmallestDisk) }

// RootSize is the size of a new root disk.
func (m Machine) RootSize() int64 {
	if m.Profile.Size.Disk > 0 {
		return m.Profile.Size.Disk
	}
	if base := m.Record.Base(m.Image); base != nil {
		return DefaultRootSize(base.Size)
	}
	return SmallestDisk
}

// File is one file of a seed, such as user-data.
type File struct {
	Name    string
	Content []byte
}
