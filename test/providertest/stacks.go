package providertest

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/drover-vm/drover/stack"
)

// Pool is the storage pool that every provider under test must have.
const Pool = "default"

// Edit changes a machine's settings.
type Edit = func(*stack.Settings)

// Stack returns a stack as the loader would, with the defaults filled in.
func Stack(name string, groups ...stack.Group) *stack.Stack {
	for _, g := range groups {
		for i := range g.Machines {
			g.Machines[i].Hostname = name + "-" + g.Name
			if g.Counted {
				g.Machines[i].Hostname += fmt.Sprint("-", i)
			}
		}
	}
	return &stack.Stack{
		Name: name, Groups: groups, Libvirt: stack.Libvirt{Pool: Pool},
		Network: stack.Network{Mode: stack.NAT}, SSH: stack.SSH{Jump: "auto"},
	}
}

// One returns a group that has one machine and no count.
func One(name string, edits ...Edit) stack.Group {
	g := Many(name, 1, edits...)
	g.Counted = false
	return g
}

// Many returns a group with a count. Its machines are tiny, and their image has no operating system.
func Many(name string, count int, edits ...Edit) stack.Group {
	g := stack.Group{Name: name, Counted: true}
	for i := range count {
		s := stack.Settings{
			Image: Image("blank.img"), CPUs: 1, Memory: 32 << 20, Firmware: stack.BIOS, VNC: netip.MustParseAddr("127.0.0.1"),
			Addressing: stack.DHCP, Guest: stack.CloudInit, User: "drover",
			Wait: stack.WaitStarted, Timeout: time.Minute, OnChange: stack.Keep,
		}
		for _, edit := range edits {
			edit(&s)
		}
		if s.AddressOffset > 0 {
			s.AddressOffset += i
		}
		g.Machines = append(g.Machines, stack.Machine{Index: i, Settings: s})
	}
	return g
}

// Image names a local image. No file is read: the upload is ImageSize zero bytes.
func Image(name string) stack.Image { return stack.Image{Source: "/images/" + name, Written: name} }

// ImageSize is the size of every uploaded image.
const ImageSize = 1 << 20
