// Package oscloud holds the conventions for OpenStack that the stack file, the planner and the provider share.
package oscloud

import (
	"net/netip"
	"net/url"

	"github.com/drover-vm/drover/internal/ipv4"
)

const scheme = "openstack"

// Location is a cloud and its region. It converts to and from stack.OpenStack.
type Location struct{ Cloud, Region string }

// URI returns the location as --uri takes it.
func (l Location) URI() string {
	if l.Region == "" {
		return scheme + "://" + l.Cloud
	}
	return scheme + "://" + l.Cloud + "?" + url.Values{"region": {l.Region}}.Encode()
}

// Parse reads what URI returns. It reports false for the URI of anything else.
func Parse(uri string) (Location, bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != scheme {
		return Location{}, false
	}
	return Location{Cloud: u.Host, Region: u.Query().Get("region")}, true
}

// NetworkOfPorts is the primary network's Existing when each machine borrows a port, and the file names no network.
// Records hold it, so it cannot change.
const NetworkOfPorts = "/ports"

// NeutronAddresses is how many addresses at the end of the stack's own subnet are left to Neutron, for its DHCP ports.
const NeutronAddresses = 8

// NeutronPool returns the first and the last of those addresses.
func NeutronPool(subnet netip.Prefix) (first, last netip.Addr) {
	last = ipv4.Add(subnet.Addr(), ipv4.Size(subnet)-2)
	return ipv4.Add(subnet.Addr(), ipv4.Size(subnet)-1-NeutronAddresses), last
}
