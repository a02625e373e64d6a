package stack

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const cloudBox = "openstack: {cloud: lab}\n" + box

func TestWhichCloudAStackUses(t *testing.T) {
	workIn(t)
	for _, c := range []struct {
		top, uri string
		want     *OpenStack
	}{
		{"openstack: {}", "", &OpenStack{}},
		{"openstack: {cloud: my_lab, region: east 1}", "", &OpenStack{"my_lab", "east 1"}},
		{"openstack: {cloud: lab}", "openstack://", &OpenStack{}},
		{"openstack: {cloud: lab}", "qemu:///system", nil},
		{"libvirt: {uri: 'qemu:///system'}", "openstack://Other?region=east+1", &OpenStack{"Other", "east 1"}},
	} {
		write(t, DefaultFile, c.top+"\n"+box)
		check.Equal(t, c.top+" "+c.uri, mustLoad(t, Options{URI: c.uri}).OpenStack, c.want)
		located, err := Locate(Options{URI: c.uri, Name: "other"})
		check.Equal(t, "the error", err, nil)
		check.Equal(t, "located", located.OpenStack, c.want)
	}
}

// If Locate ignored these mistakes, `down` would connect to the local libvirt instead of the cloud.
func TestAnInvalidOpenStackKeyStopsLocate(t *testing.T) {
	workIn(t)
	for _, top := range []string{"openstak: {cloud: lab}", "openstack: {clod: lab}", "openstack:", "openstack: lab"} {
		write(t, DefaultFile, top+"\n"+box)
		if _, err := Locate(Options{}); err == nil {
			t.Errorf("%q is located", top)
		}
	}
	write(t, DefaultFile, box)
	if _, err := Locate(Options{URI: "openstack://me:hunter2@lab"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a URI with a password gave %v", err)
	}
}

func TestABootVolumeIsASizeOrAName(t *testing.T) {
	workIn(t)
	for text, want := range map[string]BootVolume{
		"20GiB": {Size: 20 << 30}, "20 gb": {Size: 20 << 30}, "root-1": {Existing: "root-1"}, "2nd": {Existing: "2nd"},
		"20e3c0de-0000-4000-8000-000000000000": {Existing: "20e3c0de-0000-4000-8000-000000000000"},
	} {
		set := []string{"defaults.openstack.boot_volume=" + text}
		if want.Existing != "" {
			set = append(set, "groups.box.image=null")
		}
		check.Equal(t, text, first(loadText(t, cloudBox, set...)).OpenStack.BootVolume, want)
	}
}

func TestMachinesWithPortsNeedNoNetwork(t *testing.T) {
	workIn(t)
	check.Equal(t, "the network", loadText(t, cloudBox+"    openstack: {port: p}").Network, Network{Existing: "/ports", Domain: "s.internal"})
	check.Equal(t, "beside an empty group", loadText(t, cloudBox+"    openstack: {port: p}\n  spare: {count: 0}").Network.Existing, "/ports")
	check.Equal(t, "with only an empty group", loadText(t, cloudBox+"    count: 0").Network, Network{Mode: NAT, Domain: "s.internal"})
}
