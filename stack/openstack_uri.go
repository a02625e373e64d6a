package stack

import "net/url"

const openStackScheme = "openstack"

// NetworkOfPorts is the value of the primary network's Existing field when every machine borrows a port and the file names no network.
// Records contain this value, so it must not change.
const NetworkOfPorts = "/ports"

// NeutronAddresses is the number of addresses at the end of the stack's own subnet that are reserved for Neutron's DHCP ports.
const NeutronAddresses = 8

// URI returns the cloud in the form that --uri accepts, such as openstack://lab?region=west.
func (o OpenStack) URI() string {
	if o.Region == "" {
		return openStackScheme + "://" + o.Cloud
	}
	return openStackScheme + "://" + o.Cloud + "?" + url.Values{"region": {o.Region}}.Encode()
}

// ParseOpenStackURI is the reverse of OpenStack.URI. It reports false for any other kind of URI.
func ParseOpenStackURI(uri string) (OpenStack, bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != openStackScheme {
		return OpenStack{}, false
	}
	return OpenStack{Cloud: u.Host, Region: u.Query().Get("region")}, true
}
