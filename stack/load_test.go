package stack

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/test/check"
)

func TestDefaults(t *testing.T) {
	dir := workIn(t)
	s := loadText(t, "{name: dev, groups: {box: {image: debian-12}}}")
	check.Equal(t, "libvirt", s.Libvirt, Libvirt{URI: "qemu:///system", Pool: "default"})
	check.Equal(t, "network", s.Network, Network{Mode: NAT, Domain: "dev.internal"})
	check.Equal(t, "ssh", s.SSH, SSH{Jump: "auto"})
	check.Equal(t, "inventory", s.Inventory, Inventory{Path: filepath.Join(dir, "dev.inventory.ini"), Format: INI})
	check.Equal(t, "groups", s.Groups, []Group{{Name: "box", Machines: []Machine{{Hostname: "dev-box", Settings: Settings{
		Image: Image{Source: "debian-12", Written: "debian-12"}, CPUs: 1, Memory: 1 << 30, Firmware: BIOS,
		Addressing: DHCP, Guest: CloudInit, User: "drover",
		Wait: WaitProvisioned, Timeout: 15 * time.Minute, OnChange: Provision, OpenStack: Server{ConfigDrive: true},
	}}}}})

	t.Setenv("LIBVIRT_DEFAULT_URI", "qemu+ssh://kvm1/system")
	check.Equal(t, "the URI", loadText(t, box).Libvirt.URI, "qemu+ssh://kvm1/system")
	check.Equal(t, "the file's URI", loadText(t, box+"libvirt: {uri: 'qemu:///system'}").Libvirt.URI, "qemu:///system")
	check.Equal(t, "a path's format", loadText(t, box, "inventory.path=hosts.yml").Inventory.Format, YAML)
	check.Equal(t, "a format's path", loadText(t, box, "inventory.format=json").Inventory.Path, filepath.Join(dir, "s.inventory.json"))
}

func TestDefaultsThatDependOnTheGuest(t *testing.T) {
	workIn(t)
	write(t, "own.ign", `{"ignition": {"version": "3.0.0"}}`)
	for keys, want := range map[string]string{
		"guest: ignition":   "ignition core provisioned",
		"ignition: own.ign": "ignition core started",
		"guest: none":       "none  started",
		"wait: ssh":         "cloud-init drover ssh",
	} {
		m := first(loadText(t, box+"    "+keys))
		check.Equal(t, keys, fmt.Sprintf("%s %s %s", m.Guest, m.User, m.Wait), want)
	}
}

func TestNamesAndOffsets(t *testing.T) {
	workIn(t)
	s := loadText(t, `
name: s
network: {cidr: 10.0.0.0/24}
networks: {store: {cidr: 10.1.0.0/24}}
defaults: {image: debian-12}
groups:
  web: {count: 2, address_offset: 10, nics: [{network: store, address_offset: 50}]}
  lb:
  idle: {count: 0}
  empty: {machines: {}}
  db:
    address_offset: 20
    machines:
      zeta:
      alpha: {}
      own: {address_offset: 30}
      fixed: {address: 10.0.0.40}
inventory: {groups: {site: [db, web-0, alpha, s-lb]}}
`)
	var got []string
	for _, g := range s.Groups {
		got = append(got, fmt.Sprint(g.Name, " counted=", g.Counted))
		for _, m := range g.Machines {
			got = append(got, fmt.Sprint(m.Index, " ", m.Hostname, " +", m.AddressOffset))
		}
	}
	check.Equal(t, "machines", got, []string{
		"web counted=true", "0 s-web-0 +10", "1 s-web-1 +11", "lb counted=false", "0 s-lb +0", "idle counted=true", "empty counted=false",
		"db counted=false", "0 zeta +20", "1 alpha +21", "2 own +30", "3 fixed +0",
	})
	check.Equal(t, "offsets of extra interfaces", []int{first(s).NICs[0].AddressOffset, s.Groups[0].Machines[1].NICs[0].AddressOffset}, []int{50, 51})
	check.Equal(t, "members", s.Inventory.Groups["site"], []string{"db", "s-web-0", "alpha", "s-lb"})
}

func TestSecrets(t *testing.T) {
	workIn(t)
	t.Setenv("TOKEN", "from the environment")
	write(t, "password.txt", "\ufefffrom a file\r\n")
	write(t, "blob", "\x00\xff\r\n")
	s := loadText(t, box+`    password: {file: password.txt}
    env: {A: {env: TOKEN}, B: 007, C: ""}
    files: {/a: {content: {file: blob}}, /b: {file: ~/blob, mode: 600}}
`)
	m := first(s)
	check.Equal(t, "password", m.Password.Reveal(), "from a file")
	check.Equal(t, "env", m.Env, map[string]Secret{"A": NewSecret("from the environment"), "B": NewSecret("007"), "C": NewSecret("")})
	check.Equal(t, "bytes", []string{m.Files["/a"].Content.Reveal(), m.Files["/b"].Content.Reveal()}, []string{"\x00\xff\r\n", "\x00\xff\r\n"})
	check.Equal(t, "modes", []FileMode{m.Files["/a"].Mode, m.Files["/b"].Mode}, []FileMode{0o644, 0o600})
	check.Equal(t, "missing", len(s.Missing), 0)

	encoded, err := json.Marshal(s)
	if shown := fmt.Sprintf("%v %+v %#v %d %s", s, s, s, m.Password, encoded); err != nil || strings.Contains(shown, "from ") {
		t.Errorf("a secret shows (%v): %s", err, shown)
	}
}

func TestMissingFilesAndVariablesAreListedSeparately(t *testing.T) {
	dir := workIn(t)
	t.Setenv("EMPTY", "")
	s := loadText(t, `name: s
groups:
  box:
    count: 2
    image: base.qcow2
    password: {env: EMPTY}
    env: {image: {file: token.txt}}
    ignition: box.ign
  idle: {count: 0, image: other.qcow2, ignition: bootstrap.ign}
`)
	noFile := func(name string) string { return "there is no file " + filepath.Join(dir, name) }
	check.Equal(t, "missing", s.Missing, Problems{
		{File: "stack.yaml", Line: 5, Key: "groups.box.image", Message: noFile("base.qcow2"), Image: true},
		{File: "stack.yaml", Line: 6, Key: "groups.box.password", Message: "the environment variable EMPTY is not set"},
		{File: "stack.yaml", Line: 7, Key: "groups.box.env.image", Message: noFile("token.txt")},
		{File: "stack.yaml", Line: 8, Key: "groups.box.ignition", Message: noFile("box.ign")},
	})
}

func TestKeys(t *testing.T) {
	workIn(t)
	pair := func(seed byte) (public, private string) {
		key := ed25519.NewKeyFromSeed(append(make([]byte, ed25519.SeedSize-1), seed))
		block, err1 := ssh.MarshalPrivateKey(key, "")
		signer, err2 := ssh.NewSignerFromKey(key)
		if err := errors.Join(err1, err2); err != nil {
			t.Fatal(err)
		}
		return keyLine(signer.PublicKey()), string(pem.EncodeToMemory(block))
	}
	own, _ := pair(1)
	named, private := pair(2)
	write(t, ".ssh/id_ed25519.pub", own+" me@laptop\n")
	write(t, ".ssh/id_junk.pub", "junk")
	write(t, "deploy", private)

	s := loadText(t, box, "ssh.key=deploy")
	check.Equal(t, "own keys", s.OwnKeys, []string{own + " me@laptop", named})
	check.Equal(t, "with none listed", first(s).AuthorizedKeys, nil)
	check.Equal(t, "with a list", first(loadText(t, box, "ssh.key=deploy", "defaults.authorized_keys="+own)).AuthorizedKeys, []string{own, named})
	check.Equal(t, "with an empty list", first(loadText(t, box, "defaults.authorized_keys=[]")).AuthorizedKeys, []string{})
}

func TestVariablesKeepTheirTypes(t *testing.T) {
	workIn(t)
	for written, want := range map[string]string{
		"80": "80", `"80"`: `"80"`, "1.5": "1.5", "1.30": `"1.30"`, "0644": `"0644"`, "yes": "true", `"no"`: `"no"`, "n": `"n"`,
		"2026-01-02": `"2026-01-02"`, "[1, null, {a: null}]": `[1,null,{"a":null}]`, `"{{ other }}"`: `"{{ other }}"`,
		"1234e56": `"1234e56"`, "1.5e+3": "1.5e+3",
	} {
		check.Equal(t, written, string(first(loadText(t, box+"    vars: {v: "+written+"}")).Vars["v"]), want)
	}
}

func TestOnlyNullRemovesAKeyInTheSetFlag(t *testing.T) {
	workIn(t)
	m := first(loadText(t, box+"    env: {A: a, B: b, C: c, D: d}", "groups.box.env.A=null", "groups.box.env.B=NULL", "groups.box.env.C=~", "groups.box.env.D="))
	check.Equal(t, "env", m.Env, map[string]Secret{"B": NewSecret("NULL"), "C": NewSecret("~"), "D": NewSecret("")})
}

func TestInlineUserDataIgnoresLayout(t *testing.T) {
	workIn(t)
	want := []Document{{Text: "#cloud-config\nssh_pwauth: no\nbootcmd:\n  - \"yes\"\n"}}
	for _, written := range []string{" [{ssh_pwauth: no, bootcmd: ['yes']}]", "\n      ssh_pwauth: no # why\n      bootcmd:\n      - \"yes\""} {
		check.Equal(t, written, first(loadText(t, box+"    cloud_init:"+written)).CloudInit, want)
	}
}

func TestLocate(t *testing.T) {
	const (
		valid  = "name: s\nlibvirt: {uri: 'qemu+ssh://kvm1/system'}\ninventory: {path: hosts.ini}\ngroups: {box: {cpus: many}}\n"
		broken = "name: s\ngroups: [\n"
	)
	for name, c := range map[string]struct {
		file string
		o    Options
		want string
	}{
		"errors in other keys":   {valid, Options{}, "s qemu+ssh://kvm1/system hosts.ini"},
		"another stack's file":   {valid, Options{Name: "other"}, "other qemu+ssh://kvm1/system other.inventory.ini"},
		"no file":                {"", Options{Name: "s"}, "s qemu:///system s.inventory.ini"},
		"no name":                {"", Options{}, "no stack is named"},
		"a named file is absent": {"", Options{Name: "s", Files: []string{"gone.yaml"}}, "gone.yaml: there is no such file"},
		"a misspelt hypervisor":  {"name: s\nlibvrit: {uri: 'qemu+ssh://kvm1/system'}", Options{}, "stack.yaml:2: libvrit: unknown key"},
		"broken YAML":            {broken, Options{Name: "s"}, "stack.yaml:2: this is not YAML"},
		"broken YAML and flags":  {broken, Options{Name: "s", URI: "qemu:///system"}, "s qemu:///system s.inventory.ini"},
	} {
		t.Run(name, func(t *testing.T) {
			if workIn(t); c.file != "" {
				write(t, DefaultFile, c.file)
			}
			s, err := Locate(c.o)
			got := fmt.Sprint(err)
			if err == nil {
				got = s.Name + " " + s.Libvirt.URI + " " + filepath.Base(s.Inventory.Path)
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
