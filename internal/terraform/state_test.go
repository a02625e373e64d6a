package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// test/e2e imports states on real libvirt.

func stateOf(kind, instance string) string {
	return fmt.Sprintf(`{"version": 4, "resources": [{"mode": "managed", "type": %q, "name": "a", "instances": [%s]}]}`, kind, instance)
}

func TestUnsupportedStatesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const other = " was not written by the libvirt provider 0.6 to 0.8: "
	for text, want := range map[string]string{
		"":                                              "s is empty",
		`{"version": 3, "modules": []}`:                 "s is a state of version 3, and Drover reads only version 4",
		`{"version": 5, "resources": {}}`:               "s is a state of version 5",
		`{"format_version": "1.0"}`:                     "s has no version",
		`{"encrypted_data": "aHVudGVyMg=="}`:            "s is encrypted",
		"{\n\"password\": hunter2}":                     "s:2: this is not JSON",
		"{\"version\": 4,\n\"resources\": [":            "s:2: this is not JSON, or the file is truncated",
		"{\"version\": 4,\n\"resources\": \"hunter2\"}": "s:2: unexpected string in the state",
		strings.Repeat("[", 100_000):                    "this is not JSON",
		stateOf("aws_instance", "{}"):                   "s has no libvirt_domain",
		stateOf(domainType, `{"index_key": "x", "attributes": {"id": 1, "name": "a", "devices": {}}}`): `libvirt_domain.a["x"]` + other + "it has no attribute network_interface",
		stateOf(volumeType, `{"attributes": {"id": "a", "name": "a", "capacity": 1}}`):                 other + "it has no attribute base_volume_id",
		stateOf(networkType, `{"attributes": {"id": "a", "name": "a", "ips": []}}`):                    other + "it has no attribute addresses",
		stateOf(domainType, `{"attributes_flat": {"id": "a"}}`):                                        other + "it has no attribute",
		stateOf(domainType, `{"schema_version": 1}`):                                                   other + "its schema has version 1",
		stateOf(domainType, `{"attributes": {"id": "a", "name": "a", "network_interface": {}}}`):       other + "its attribute network_interface has another type",
	} {
		_, err := ReadState(write(t, "s", text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.100s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAStateOfTheProvider06SavedOnWindows(t *testing.T) {
	t.Chdir(t.TempDir())
	text := stateOf(domainType, `{"attributes": {"id": "a", "name": "é", "cpu": {"mode": "host-passthrough"}, "disk": null, "network_interface": []}}`)
	state, err := ReadState(write(t, "s", "\ufeff"+text+"\r\n"))
	check.NoError(t, err)
	check.Equal(t, "name", state.domains[0].Name, "é")
}

func TestModulesAndKeys(t *testing.T) {
	i := &instance{module: `module.site[0].module.node["a.b\"[1]"]`, kind: domainType, resource: "vm", key: "2"}
	module, block := i.block()
	check.Equal(t, "module and block", []string{module, block}, []string{"node", "module.site.module.node.libvirt_domain.vm"})
	check.Equal(t, "keys", i.indexes(), []string{"0", `"a.b\"[1]"`, "2"})
}

func TestNamesBecomeValidUniqueLabels(t *testing.T) {
	taken := groupNames()
	for _, c := range [][2]string{{"a--b", "a--b"}, {"Nœud_É", "n-ud-e"}, {"all", "all-2"}, {"12", "vm-12"}, {"日本", "vm"}, {"中国", "vm-2"}, {"abcdefg-h", "abcdefg"}, {"abcdefg-i", "abcdef-2"}} {
		check.Equal(t, c[0], taken.claim(c[0], 8), c[1])
	}
}

func TestTheLoginInUserData(t *testing.T) {
	for text, want := range map[string]string{
		"#cloud-config\nusers: [default, {name: ops}]": "ops", "user: ops": "ops", "user: {name: ops}": "ops", "users: [ops]": "ops",
		"#!/bin/sh\necho": "", "users: [{name: -oProxyCommand=a}]": "", "users: [default]": "",
	} {
		check.Equal(t, text, userOf(text), want)
	}
}
