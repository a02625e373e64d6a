//go:build lab

package e2e

import (
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// The test runs the guest's script in a network namespace. A route lookup then shows who may send to the metadata service.
func TestOnlyRootReachesTheMetadataServiceOfASeededMachine(t *testing.T) {
	const script = `
		ip link add guest type veth peer name container
		ip link set guest up && ip link set container up && ip link set lo up
		ip address add 10.1.0.2/24 dev guest && ip route add default via 10.1.0.1 table "$1"
		ip rule add priority 100 lookup "$1"
		ip address add 172.17.0.1/24 dev container && echo 1 >/proc/sys/net/ipv4/ip_forward
		try() { if ip route get "$@" >/dev/null 2>&1; then printf 'open '; else printf 'closed '; fi; }
		all() { try "$1" uid 0; try "$1" uid 1000; try "$1" from 172.17.0.5 iif container; echo; }
		all 169.254.169.254
		sh "$0" && sh "$0"
		all 169.254.169.254
		all 192.0.2.1
		ip rule | grep -c 169.254`
	for _, table := range []string{"main", "77"} {
		check.Equal(t, "root, a user and a container, with the route in table "+table,
			tool(t, "unshare", "--net", "sh", "-ec", script, "../../templates/firstboot/metadata.sh", table),
			"open open open \nopen closed closed \nopen open open \n3\n")
	}
}
