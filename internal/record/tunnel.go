package record

import "net/netip"

// GatewayGroup is the group of a stack's gateways. The key of a gateway is the name of its host.
const GatewayGroup = "drover-gateway"

// Tunnel has the settings of a stack's gateways. With it, a gateway can be made again without the stack file.
type Tunnel struct {
	// Port is the UDP port on every host.
	Port int `json:"port" since:"2"`
	// Addresses says where the other hosts reach each host.
	Addresses map[string]netip.Addr `json:"addresses" since:"2"`
	// Static is true if the gateways do not ask a DHCP server for their addresses.
	Static bool `json:"static,omitempty" since:"2"`
	// Emulated is true if they must run without KVM.
	Emulated bool `json:"emulated,omitempty" since:"2"`
}

// IsGateway reports whether the machine is one of its record's Gateways.
func (m *Machine) IsGateway() bool { return m.Group == GatewayGroup && m.Host() != "" }

// Gateway returns the gateway with that hostname, or nil.
func (r *Record) Gateway(hostname string) *Machine {
	return find(r.Gateways, func(m Machine) bool { return m.Hostname == hostname })
}
