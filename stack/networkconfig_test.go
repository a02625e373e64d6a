package stack

import (
	"fmt"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestAMachineTakesTheAddressInItsNetworkConfig(t *testing.T) {
	workIn(t)
	const (
		owned  = "network: {cidr: 10.61.0.0/24}\n"
		static = "{version: 2, ethernets: {eth0: {addresses: [10.61.0.50/24]}}}"
		taken  = "[{10.61.0.50 }]"
		none   = "[{invalid IP }]"
	)
	for name, test := range map[string]struct{ networks, keys, config, want string }{
		"version 2":              {owned, "", static, taken},
		"the top key":            {owned, "", "{network: " + static + "}", taken},
		"IPv6 and other subnets": {owned, "", `{version: 2, ethernets: {eth0: {addresses: ["fd00::5/64", 10.9.9.9/32, {10.61.0.50/24: {label: a}}]}}}`, taken},
		"a bridge on a bond": {owned, "", "{version: 2, ethernets: {eth0: {}}, bonds: {b: {interfaces: [eth0]}}, " +
			"bridges: {br: {interfaces: [b], addresses: [10.61.0.50/24]}}}", taken},
		"version 1": {owned, "", "{version: 1, config: [{type: nameserver}, " +
			"{type: physical, name: eth0, subnets: [{type: static, address: 10.61.0.50, netmask: 255.255.255.0}]}]}", taken},
		"a MAC": {owned, "", `{version: 2, ethernets: {a: {match: {macaddress: "52:54:00:AA:00:01"}, addresses: [10.61.0.50/24]}}}`,
			"[{10.61.0.50 52:54:00:aa:00:01}]"},
		"one file for several MACs": {owned, "mac: 52:54:00:aa:00:02,", "{version: 2, ethernets: {" +
			"a: {match: {macaddress: 52:54:00:aa:00:01}, addresses: [10.61.0.49/24]}, " +
			"b: {match: {macaddress: 52:54:00:aa:00:02}, addresses: [10.61.0.50/24]}}}", taken},
		"a bridged network": {"network: {bridge: br0}\n", "", static, taken},
		"two interfaces": {owned + "networks: {back: {cidr: 10.62.0.0/24}}\n", "nics: [back],",
			"{version: 2, ethernets: {a: {addresses: [10.62.0.7/24]}, b: {addresses: [10.61.0.50/24]}}}", "[{10.61.0.50 } {10.62.0.7 }]"},
		"two bridges, by order": {"network: {bridge: br0}\nnetworks: {back: {bridge: br1}}\n", "nics: [back],",
			"{version: 2, ethernets: {ens10: {addresses: [10.62.0.7/24]}, ens3: {addresses: [10.61.0.50/24]}}}", "[{10.61.0.50 } {10.62.0.7 }]"},
		"a network with no addresses": {owned + "networks: {back: {}}\n", "nics: [back],",
			"{version: 2, ethernets: {eth0: {dhcp4: yes}, eth1: {addresses: [10.62.0.7/24]}}}", "[{invalid IP } {invalid IP }]"},
		"an interface that it lacks": {owned, "", "{version: 2, ethernets: {ens3: {dhcp4: true}, ens4: {addresses: [10.61.0.50/24]}}}", none},
		"DHCP as well":               {owned, "", "{version: 2, ethernets: {eth0: {dhcp4: true, addresses: [10.61.0.50/24]}}}", none},
		"the same address":           {owned, "address: 10.61.0.50,", static, none},
		"the same offset":            {"", "address_offset: 50,", static, none},
		"disabled":                   {owned, "", "{network: {config: disabled}}", "[]"},
	} {
		write(t, "net.yaml", test.config)
		s := loadText(t, "name: s\n"+test.networks+"groups: {box: {image: debian-12, "+test.keys+" network_config: net.yaml}}")
		check.Equal(t, name, fmt.Sprint(first(s).Configured), test.want)
		check.Equal(t, name+": warnings", s.Warnings.Error(), "")
	}
}
