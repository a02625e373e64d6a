//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/test/check"
)

// fakeTerraform creates objects as Terraform's libvirt provider 0.8 does, and builds the same state file.
type fakeTerraform struct {
	t         *testing.T
	resources []tfResource
}

type tfResource struct {
	Module    string       `json:"module,omitempty"`
	Mode      string       `json:"mode"`
	Type      string       `json:"type"`
	Name      string       `json:"name"`
	Instances []tfInstance `json:"instances"`
}

type tfInstance struct {
	Key        json.RawMessage `json:"index_key,omitempty"`
	Attributes map[string]any  `json:"attributes"`
}

// addToState adds an instance to the state, at an address such as module.a["b"].libvirt_volume.c[0].
// An empty address means that Terraform does not manage the object.
func (tf *fakeTerraform) addToState(address string, attributes map[string]any) {
	if address == "" {
		return
	}
	module, rest, _ := strings.Cut(address, "libvirt_")
	kind, rest, _ := strings.Cut(rest, ".")
	name, key, _ := strings.Cut(strings.TrimSuffix(rest, "]"), "[")
	tf.resources = append(tf.resources, tfResource{
		Module: strings.TrimSuffix(module, "."), Mode: "managed", Type: "libvirt_" + kind, Name: name,
		Instances: []tfInstance{{Key: json.RawMessage(key), Attributes: attributes}},
	})
}

func (tf *fakeTerraform) state() string {
	text, err := json.Marshal(map[string]any{"version": 4, "resources": tf.resources})
	check.NoError(tf.t, err)
	return string(text)
}

func (tf *fakeTerraform) define(command, xml string) {
	path := filepath.Join(tf.t.TempDir(), "object.xml")
	check.NoError(tf.t, os.WriteFile(path, []byte(xml), 0o600))
	tool(tf.t, "virsh", command, path)
}

func (tf *fakeTerraform) network(address, name, body string) {
	id := uuid.NewString()
	tf.define("net-define", fmt.Sprintf("<network><name>%s</name><uuid>%s</uuid>%s</network>", name, id, body))
	tool(tf.t, "virsh", "net-start", name)
	tf.addToState(address, map[string]any{"id": id, "name": name, "addresses": nil})
}

// volume makes POOL/NAME, and returns its path. more is a base's path, a source, or a seed's user-data.
func (tf *fakeTerraform) volume(address, name, size, more string) string {
	pool, name, _ := strings.Cut(name, "/")
	attributes := map[string]any{"name": name, "pool": pool, "base_volume_id": nil}
	args, suffix := []string{"vol-create-as", pool, name, size, "--format", "qcow2"}, ""
	switch {
	case address != "" && !strings.Contains(address, "libvirt_volume"):
		args[5], suffix, attributes["user_data"] = "raw", ";"+uuid.NewString(), more
	case strings.HasPrefix(more, "/"):
		args, attributes["base_volume_id"] = append(args, "--backing-vol", more, "--backing-vol-format", "qcow2"), more
	default:
		attributes["source"] = more
	}
	tool(tf.t, "virsh", args...)
	path := strings.TrimSpace(tool(tf.t, "virsh", "vol-path", "--pool", pool, name))
	attributes["id"] = path + suffix
	tf.addToState(address, attributes)
	return path
}

type tfDomain struct {
	name, hostname string
	// disks are POOL/NAME, and nics are NETWORK/MAC.
	disks, nics    []string
	seed, ignition string
	// cds are paths. attributes are further attributes for the state.
	cds        []string
	attributes map[string]any
}

func (tf *fakeTerraform) domain(address string, d tfDomain) {
	var devices, commandLine string
	for i, disk := range d.disks {
		pool, name, _ := strings.Cut(disk, "/")
		devices += fmt.Sprintf(`<disk type="volume"><driver name="qemu" type="qcow2"/><source pool=%q volume=%q/><target dev="vd%c" bus="virtio"/></disk>`, pool, name, 'a'+i)
	}
	if d.seed != "" {
		devices += fmt.Sprintf(`<disk type="file" device="cdrom"><source file=%q/><target dev="hdd" bus="ide"/><serial>cloudinit</serial></disk>`, d.seed)
	}
	for i, cd := range d.cds {
		devices += fmt.Sprintf(`<disk type="file" device="cdrom"><source file=%q/><target dev="hd%c" bus="ide"/></disk>`, cd, 'a'+i)
	}
	nics := []map[string]any{}
	for _, nic := range d.nics {
		network, mac, _ := strings.Cut(nic, "/")
		devices += fmt.Sprintf(`<interface type="network"><mac address=%q/><source network=%q/><model type="virtio"/></interface>`, mac, network)
		nics = append(nics, map[string]any{"mac": strings.ToUpper(mac), "hostname": d.hostname, "addresses": []string{}})
	}
	if d.ignition != "" {
		check.NoError(tf.t, os.Chmod(d.ignition, 0o644))
		commandLine = `<commandline xmlns="http://libvirt.org/schemas/domain/qemu/1.0"><arg value="-fw_cfg"/>` +
			`<arg value="name=opt/com.coreos/config,file=` + d.ignition + `"/></commandline>`
	}
	id := uuid.NewString()
	tf.define("define", fmt.Sprintf(`<domain type="qemu"><name>%s</name><uuid>%s</uuid><memory unit="MiB">64</memory><os><type>hvm</type></os><devices>%s</devices>%s</domain>`,
		d.name, id, devices, commandLine))
	tool(tf.t, "virsh", "start", d.name)
	attributes := map[string]any{"id": id, "name": d.name, "vcpu": 1, "memory": 64, "network_interface": nics}
	maps.Copy(attributes, d.attributes)
	tf.addToState(address, attributes)
}

func TestImportKeepsCDsAndTheBootOrder(t *testing.T) {
	type blocks = []map[string]any
	empty, tf, u := objects(t), &fakeTerraform{t: t}, newUser(t, "")
	u.write("tools.iso", strings.Repeat("x", 2048))
	tf.network("libvirt_network.net", "net", `<ip address="10.96.0.1" prefix="24"><dhcp><range start="10.96.0.2" end="10.96.0.9"/></dhcp></ip>`)
	setup, local := tf.volume("libvirt_volume.setup", "default/setup.iso", "1M", ""), filepath.Join(u.dir, "tools.iso")
	tf.volume("libvirt_volume.root", "default/root", "1G", "")
	data := tf.volume("libvirt_volume.data", "default/data", "1G", "")
	tf.domain("libvirt_domain.installed", tfDomain{
		name: "installed", disks: []string{"default/root", "default/data"}, cds: []string{setup, local}, nics: []string{"net/52:54:00:00:02:01"},
		attributes: map[string]any{
			"disk": blocks{{"volume_id": data, "scsi": true}, {"file": setup}, {"file": local}}, "boot_device": blocks{{"dev": []string{"cdrom", "hd"}}},
			"graphics": blocks{{"type": "vnc", "listen_type": "address"}}, "filesystem": blocks{{"source": "/srv"}}, "xml": blocks{{"xslt": "<x/>"}},
		},
	})
	tf.domain("libvirt_domain.tooled", tfDomain{name: "tooled", cds: []string{local}, nics: []string{"net/52:54:00:00:02:02"}})
	u.write("terraform.tfstate", tf.state())

	u.run("import", "terraform.tfstate", "--name", "cds", "--yes", "--force").
		expect(0, "domain installed keeps its CD tools.iso", "the shared folders and XSLT changes of libvirt_domain.installed")
	for _, want := range []string{"cdrom: {existing: setup.iso}", "boot: [cdrom, disk]", "bus: scsi", "vnc: 127.0.0.1", "tools.iso", "boot: [disk]"} {
		if file := u.read("stack.yaml"); !strings.Contains(file, want) {
			t.Errorf("the stack file lacks %q:\n%s", want, file)
		}
	}
	plan := u.run("plan", "--detailed-exitcode").expect(0, "No changes.")
	check.Equal(t, "a machine is stale", strings.Contains(plan.stderr, "stale"), false)

	u.must("replace", "installed", "tooled", "--yes", "--force", "--timeout=0")
	replaced := tool(t, "virsh", "dumpxml", u.machines()["cds-installed"].Domain)
	if !strings.Contains(replaced, setup) || !strings.Contains(replaced, "<boot dev='cdrom'/>\n    <boot dev='hd'/>") {
		t.Errorf("the replacement lacks the CD or the boot order:\n%s", replaced)
	}
	u.must("down", "--yes")
	wantObjects(t, empty)
}

func TestImport(t *testing.T) {
	empty, tf := objects(t), &fakeTerraform{t: t}
	tool(t, "virsh", "pool-create-as", "seeds", "dir", "--target", "/var/lib/libvirt/seeds/images", "--build")
	t.Cleanup(func() { tool(t, "virsh", "pool-destroy", "seeds") })

	// The state has a base, a disk and a network that objects outside the state use.
	common := tf.volume("libvirt_volume.common", "default/common", "1G", "https://images.test/common.qcow2")
	tf.network("libvirt_network.lan", "lan", "")
	tf.volume("", "default/stranger", "1G", common)
	tf.volume("libvirt_volume.shared", "default/shared", "1G", "")
	tf.domain("", tfDomain{name: "stranger", disks: []string{"default/shared"}, nics: []string{"lan/52:54:00:00:01:01"}})
	tool(t, "virsh", "destroy", "stranger")
	strangers := objects(t)

	tf.network("libvirt_network.net", "old net", `<forward mode="nat"/><domain name="old.test"/>
		<dns><host ip="10.95.0.9"><hostname>api</hostname></host></dns>
		<ip address="10.95.0.1" prefix="24"><dhcp><range start="10.95.0.2" end="10.95.0.254"/>
		<host mac="52:54:00:00:00:A0" name="old-0" ip="10.95.0.250"/><host mac="52:54:00:00:00:A1" name="old-1" ip="10.95.0.251"/>
		<host mac="52:54:00:00:01:02" name="printer" ip="10.95.0.2"/></dhcp></ip>`)
	base := tf.volume("libvirt_volume.base", "default/base", "1G", "base.qcow2")
	for i := range 2 {
		tf.volume(fmt.Sprintf("libvirt_volume.root[%d]", i), fmt.Sprintf("default/root-%d", i), "2G", base)
		seed := tf.volume(fmt.Sprintf("libvirt_cloudinit_disk.seed[%d]", i), fmt.Sprintf("seeds/seed-%d", i), "1M", "users: [{name: ops, passwd: hunter2}]")
		tf.domain(fmt.Sprintf("libvirt_domain.master[%d]", i), tfDomain{
			name: fmt.Sprintf("Old_%d", i), hostname: fmt.Sprintf("old-%d", i), seed: seed,
			disks: []string{fmt.Sprintf("default/root-%d", i)}, nics: []string{fmt.Sprintf("old net/52:54:00:00:00:a%d", i)},
		})
	}
	ignition := tf.volume("libvirt_ignition.node", "default/node.ign", "1k", "")
	tf.volume(`module.nodes["a"].libvirt_volume.disk`, "default/a.qcow2", "2000000000", common)
	tf.volume(`module.nodes["a"].libvirt_volume.extra["data"]`, "default/a-data.qcow2", "1000000000", "")
	tf.domain(`module.nodes["a"].libvirt_domain.host`, tfDomain{
		name: "a", ignition: ignition, disks: []string{"default/a.qcow2", "default/a-data.qcow2"}, nics: []string{"lan/52:54:00:00:00:b0", "old net/52:54:00:00:00:b1"},
	})
	tf.domain(`module.nodes["bare"].libvirt_domain.host`, tfDomain{name: "bare", ignition: ignition})
	tf.volume("libvirt_volume.spare", "default/spare", "1G", "")

	u := newUser(t, "")
	check.NoError(t, os.Remove(filepath.Join(u.dir, "stack.yaml")))
	u.write("terraform.tfstate", tf.state())
	made := objects(t)
	// A domain's ID is new each time that it starts.
	running := tool(t, "virsh", "list")
	step := func(name string, test func(*testing.T, *user)) {
		if !t.Run(name, func(t *testing.T) { test(t, u.in(t)) }) {
			t.FailNow()
		}
	}

	step("a state that does not match changes nothing", func(t *testing.T, u *user) {
		for _, c := range []struct{ old, new, want string }{
			{strings.TrimSpace(tool(t, "virsh", "domuuid", "Old_1")), uuid.NewString(), "libvirt_domain.master[1]: the hypervisor's domain Old_1 is another one"},
			{`"name":"bare"`, `"name":"gone"`, "the hypervisor has no domain gone"},
			{`"name":"lan"}`, `"name":"wan"}`, "libvirt_network.lan: the hypervisor has no network wan"},
			{"images/spare", "images/lost", "libvirt_volume.spare: the hypervisor has no volume"},
			{`"memory":64`, `"memory":128`, "memory is 128, and domain Old_0 has 64"},
			{"00:00:B1", "00:00:B2", "domain a has no interface with the MAC"},
		} {
			u.write("other.tfstate", strings.Replace(tf.state(), c.old, c.new, 1))
			u.run("import", "other.tfstate", "--name", "old", "--yes").expect(1, "does not match the hypervisor", c.want)
		}
		check.Equal(t, "a stack file is written", u.exists("stack.yaml"), false)
		wantObjects(t, made)
	})
	step("it asks first", func(t *testing.T, u *user) {
		u.run("import", "terraform.tfstate", "--name", "old").expect(1, "add --yes", "volume stranger uses it", "domain stranger uses it")
		check.Equal(t, "the stack file", u.read("stack.yaml"), testdata(t, "imported.yaml"))
		wantObjects(t, made)
	})
	step("the plan is then empty, and nothing has restarted", func(t *testing.T, u *user) {
		u.run("import", "terraform.tfstate", "--name", "old", "--yes").expect(0, "terraform state rm", `'module.nodes["a"].libvirt_domain.host'`, "known_hosts")
		plan := u.run("plan", "--detailed-exitcode").expect(0, "No changes.")
		check.Equal(t, "a machine is stale", strings.Contains(plan.stderr, "stale"), false)
		network := tool(t, "virsh", "net-dumpxml", "old net")
		u.run("up").expect(0, "No changes.")
		check.Equal(t, "the network", tool(t, "virsh", "net-dumpxml", "old net"), network)
		check.Equal(t, "the running domains", tool(t, "virsh", "list"), running)
		check.Equal(t, "-raw", u.must("output", "-raw", "ip_masters.old-1"), "10.95.0.251")
		check.Equal(t, "-json", u.must("output", "-json", "ip_masters"), `{"old-0":"10.95.0.250","old-1":"10.95.0.251"}`+"\n")
		u.run("output", "-raw", "ip_masters").expect(1, "is a map or a list")
	})
	step("machines are imported once", func(_ *testing.T, u *user) {
		u.run("import", "terraform.tfstate", "--name", "old", "--yes").expect(0, "has these machines already")
		u.run("import", "terraform.tfstate", "--name", "again", "--yes", "-o", "again.yaml").expect(1, "domain Old_0 belongs to stack old")
	})
	step("the user's own ssh logs in", func(t *testing.T, u *user) {
		if inventory := u.read("old.inventory.ini"); !strings.Contains(inventory, "ansible_user=ops") || strings.Contains(inventory, "ssh_") {
			t.Errorf("the inventory should give a user, and leave the rest to ssh:\n%s", inventory)
		}
		check.NoError(t, os.WriteFile(filepath.Join(u.dir, "ssh"), []byte("#!/bin/sh\necho \"$@\"\nexit 7\n"), 0o755))
		u.env = append(u.env[:len(u.env):len(u.env)], "PATH="+u.dir)
		u.run("ssh", "old-0", "--", "id", "-json").expect(7, "-l ops -- 10.95.0.250 id -json")
	})
	step("machines start, come and go beside the rest", func(t *testing.T, u *user) {
		tool(t, "virsh", "destroy bare; destroy a")
		u.must("up", "--set", "groups.master.count=3", "--set", "groups.master.address_offset=null", "--set", "groups.master.wait=started")
		check.Equal(t, "a new machine's address", u.machines()["old-master-2"].Address, "10.95.0.3")
		check.Equal(t, "a stopped machine", u.machines()["bare"].Power, "running")
		network := tool(t, "virsh", "net-dumpxml", "old net")
		for _, want := range []string{"<hostname>api<", "name='printer'", "ip='10.95.0.3'"} {
			check.Equal(t, "the network has "+want, strings.Contains(network, want), true)
		}
		// These guests have no operating system that could shut down.
		u.must("replace", "old-0", "a", "--yes", "--force", "--timeout=0", "--set", "groups.master.count=1", "--set", "groups.master.wait=started")
		check.Equal(t, "a replaced machine's MAC", u.machines()["old-master-0"].MAC, "52:54:00:00:00:a0")
		left := strings.Join(objects(t), "\n")
		check.Equal(t, "what the removed machines had is left", strings.Contains(left, "seed-") || strings.Contains(left, "root-"), false)
		check.Equal(t, "a replaced machine's data is left", strings.Contains(left, "images/a-data"), true)
		check.Equal(t, "the spare volume is left", strings.Contains(left, "images/spare"), true)
	})
	step("down removes all but what the stranger needs", func(t *testing.T, u *user) {
		u.run("down").expect(1, "deletes 1 data volume")
		u.must("down", "-auto-approve")
		wantObjects(t, strangers)
	})
	tool(t, "virsh", "undefine stranger; net-destroy lan; net-undefine lan")
	for _, name := range []string{"stranger", "shared", "common"} {
		tool(t, "virsh", "vol-delete", "--pool", "default", name)
	}
	wantObjects(t, empty)
}
