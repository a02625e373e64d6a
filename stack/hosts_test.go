package stack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const twoHosts = `libvirt:
  pool: shared
  hosts:
    west: {uri: qemu+ssh://west/system, pool: fast, address: 192.0.2.2}
    east: qemu+ssh://east/system
`

func TestHosts(t *testing.T) {
	workIn(t)
	t.Setenv("LIBVIRT_DEFAULT_URI", "qemu:///other")
	want := Libvirt{
		URI: "qemu+ssh://west/system", Pool: "fast", HostNames: []string{"west", "east"},
		Hosts: map[string]Host{
			"west": {URI: "qemu+ssh://west/system", Pool: "fast", Address: "192.0.2.2"}, "east": {URI: "qemu+ssh://east/system", Pool: "shared"},
		},
		Gateway: Gateway{Image: Image{Source: "debian-13", Written: "debian-13"}},
	}
	check.Equal(t, "loaded", loadText(t, twoHosts+box).Libvirt, want)

	write(t, DefaultFile, twoHosts+"  gateway: {image: nonsense}\n"+box)
	check.Equal(t, "located, although the gateway is invalid", check.Must(Locate(Options{}))(t).Libvirt, want)

	s := loadText(t, twoHosts+"  gateway: {image: ./gone.qcow2}\n"+box)
	check.Equal(t, "the image is missing", len(s.Missing) == 1 && s.Missing[0].Image, true)
}

func TestOverridingTheHosts(t *testing.T) {
	workIn(t)
	write(t, DefaultFile, twoHosts+"  gateway: {image: ./gone.qcow2}\n"+box+"    host: east\n")
	for uri, pool := range map[string]string{"qemu:///system": "shared", "qemu+ssh://west/system": "fast"} {
		s := mustLoad(t, Options{URI: uri})
		check.Equal(t, "with --uri", s.Libvirt, Libvirt{URI: uri, Pool: pool})
		check.Equal(t, "missing things", len(s.Missing), 0)
	}
	s := mustLoad(t, Options{Set: []string{"libvirt.hosts.west=null", "libvirt.hosts.north=qemu+ssh://north/system"}})
	check.Equal(t, "the merged hosts", s.Libvirt.HostNames, []string{"east", "north"})
	s = loadText(t, twoHosts+box, "libvirt.hosts=null", "libvirt.uri=qemu:///session")
	check.Equal(t, "with no hosts", s.Libvirt, Libvirt{URI: "qemu:///session", Pool: "shared"})
}

func TestInvalidListsOfHosts(t *testing.T) {
	workIn(t)
	var many strings.Builder
	for i := range MaxHosts + 1 {
		fmt.Fprintf(&many, "    h%d: qemu+ssh://h%[1]d/system\n", i)
	}
	for text, want := range map[string]string{
		"libvirt: {hosts: {}}\n":               "needs a host",
		"libvirt:\n  hosts:\n":                 "needs a host",
		"libvirt: {hosts: [kvm1, kvm2]}\n":     "a `name: {uri: URI}` line",
		"libvirt:\n  hosts:\n" + many.String(): "limit of 64 hosts",
		twoHosts + "openstack: {}\n":           "both libvirt and openstack",
	} {
		if got := loadError(t, text+box); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if _, err := Locate(Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Locate returned %v, want %q", err, want)
		}
	}
}

func TestTheMoreSpecificOfHostAndPlacementWins(t *testing.T) {
	workIn(t)
	s := loadText(t, twoHosts+`name: s
defaults: {image: none, placement: pack}
groups:
  db:
    host: east
    machines: {a: {}, b: {placement: spread}, c: {host: null}}
`)
	var got []string
	for _, m := range s.Groups[0].Machines {
		got = append(got, m.Host+"/"+string(m.Placement))
	}
	check.Equal(t, "hosts and placements", got, []string{"east/", "/spread", "/pack"})
}
