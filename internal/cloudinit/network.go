package cloudinit

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Interface is what a network-config says about one Ethernet interface.
// It includes the addresses of any bridge or bond above the interface, because the guest answers on those there.
type Interface struct {
	// Name is the name that the guest must give the interface. It is empty if the file selects the interface in another way.
	Name string
	// MAC is set if the file selects the interface by it. It is in lower case.
	MAC string
	// Addresses are its static IPv4 addresses.
	Addresses []Address
	DHCP      bool
	Line      int
}

// Address is a static address, and the line that it is on.
type Address struct {
	netip.Prefix
	Line int
}

// Network is a network-config.
type Network struct {
	// Interfaces are in the order in which a guest would number them.
	Interfaces []Interface
	// Disabled is true if the file leaves the network as the image has it.
	Disabled bool
	Warnings []*Finding
}

// device is an entry of either version: an interface, or a bridge or bond with its members.
type device struct {
	Interface
	id       string
	physical bool
	members  []*yaml.Node
}

type networkReader struct {
	devices  []device
	warnings []*Finding
	failure  *Finding
}

// ReadNetwork reads a resolved network-config of version 1 or 2, with or without the top key `network`.
func ReadNetwork(config *yaml.Node) (Network, error) {
	if !IsNull(config) && config.Kind != yaml.MappingNode {
		return Network{}, found(config.Line, "it must be a YAML map of keys")
	}
	if inner := Get(config, "network"); inner != nil {
		config = inner
	}
	var r networkReader
	switch version := Get(config, "version"); {
	case IsNull(config) || config.Kind == yaml.MappingNode && len(config.Content) == 0 || textOf(Get(config, "config")) == "disabled":
		return Network{Disabled: true}, nil
	case textOf(version) == "1" && version.Style == 0:
		r.readV1(config)
	case textOf(version) == "2" && version.Style == 0:
		r.readV2(config)
	default:
		return Network{}, found(cmp.Or(version, config).Line, "cloud-init needs `version: 1` or `version: 2` here, with no quotes")
	}
	if r.failure != nil {
		return Network{}, r.failure
	}
	physical := slices.DeleteFunc(slices.Clone(r.devices), func(d device) bool { return !d.physical })
	slices.SortStableFunc(physical, func(a, b device) int { return slices.Compare(numbersIn(a.id), numbersIn(b.id)) })
	out := Network{Warnings: r.warnings}
	for _, d := range physical {
		for _, above := range r.above(d.id) {
			for _, top := range append([]device{above}, r.above(above.id)...) { // A bridge may be above a bond.
				d.Addresses, d.DHCP = append(d.Addresses, top.Addresses...), d.DHCP || top.DHCP
			}
		}
		out.Interfaces = append(out.Interfaces, d.Interface)
	}
	return out, nil
}

// above returns the bridges and bonds that have a device as their member.
func (r *networkReader) above(id string) (found []device) {
	for _, d := range r.devices {
		if slices.ContainsFunc(d.members, func(member *yaml.Node) bool { return member.Value == id }) {
			found = append(found, d)
		}
	}
	return found
}

var digits = regexp.MustCompile(`[0-9]+`)

// numbersIn returns the numbers in a name, by which ens9 sorts before ens10.
func numbersIn(name string) (numbers []int) {
	for _, text := range digits.FindAllString(name, -1) {
		number, _ := strconv.Atoi(text) // A number that is too large becomes the largest int.
		numbers = append(numbers, number)
	}
	return numbers
}

func (r *networkReader) readV1(config *yaml.Node) {
	list := Get(config, "config")
	if list == nil || list.Kind != yaml.SequenceNode {
		r.failure = found(cmp.Or(list, config).Line, "version 1 needs a list under `config`")
		return
	}
	for _, entry := range list.Content {
		d := device{id: textOf(Get(entry, "name")), physical: textOf(Get(entry, "type")) == "physical"}
		d.members = slices.Concat(Items(Get(entry, "bridge_interfaces")), Items(Get(entry, "bond_interfaces")))
		if d.Line, d.MAC = entry.Line, r.mac(Get(entry, "mac_address")); d.MAC == "" {
			d.Name = d.id
		}
		for _, subnet := range Items(Get(entry, "subnets")) {
			switch textOf(Get(subnet, "type")) {
			case "dhcp", "dhcp4":
				d.DHCP = true
			case "static":
				address := cmp.Or(Get(subnet, "address"), Get(subnet, "ip_address"), subnet)
				r.addAddress(&d, address, textOf(cmp.Or(Get(subnet, "prefix"), Get(subnet, "netmask"))))
			}
		}
		r.devices = append(r.devices, d)
	}
}

func (r *networkReader) readV2(config *yaml.Node) {
	for _, section := range []string{"ethernets", "bonds", "bridges"} {
		for _, pair := range pairsOf(Get(config, section)) {
			entry := pair[1]
			d := device{id: pair[0].Value, physical: section == "ethernets", members: Items(Get(entry, "interfaces"))}
			d.Line, d.MAC, d.DHCP = pair[0].Line, r.mac(Get(entry, "match", "macaddress")), isTrue(Get(entry, "dhcp4"))
			if Get(entry, "match") == nil {
				d.Name = d.id
			}
			for _, address := range Items(Get(entry, "addresses")) {
				if withOptions := pairsOf(address); len(withOptions) > 0 {
					address = withOptions[0][0]
				}
				r.addAddress(&d, address, "")
			}
			r.devices = append(r.devices, d)
		}
	}
}

// base60 matches a MAC that YAML 1.1 reads as a number.
var base60 = regexp.MustCompile(`^[1-9][0-9](:[0-5][0-9]){5}$`)

func (r *networkReader) mac(n *yaml.Node) string {
	if IsNull(n) {
		return ""
	}
	if n.Style == 0 && base60.MatchString(n.Value) {
		r.warnings = append(r.warnings, found(n.Line, "cloud-init reads this MAC as a number, because it has only digits: quote it"))
	}
	return strings.ToLower(n.Value)
}

// addAddress adds an address if it is IPv4. If the address has no prefix length, mask gives it, as a number or as a netmask.
func (r *networkReader) addAddress(d *device, n *yaml.Node, mask string) {
	text, own, _ := strings.Cut(n.Value, "/")
	mask = cmp.Or(own, mask, "24")
	bits, err := strconv.Atoi(mask)
	if netmask := net.ParseIP(mask).To4(); netmask != nil {
		bits, _ = net.IPMask(netmask).Size()
	} else if err != nil {
		bits = -1
	}
	address, _ := netip.ParseAddr(text) // An invalid address makes an invalid prefix.
	switch prefix := netip.PrefixFrom(address, bits); {
	case address.Is6():
	case prefix.IsValid():
		d.Addresses = append(d.Addresses, Address{prefix, n.Line})
	case r.failure == nil:
		r.failure = found(n.Line, "this is not an address with a prefix length, such as 10.17.0.5/24")
	}
}
