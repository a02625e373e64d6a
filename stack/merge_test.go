package stack

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/test/check"
)

func TestDefaultsGroupAndMachineMerge(t *testing.T) {
	workIn(t)
	t.Setenv("TOKEN", "token")
	write(t, "password.txt", "password")
	s := loadText(t, `
name: s
x-big: &big {cpus: 8, memory: 8GiB}
defaults:
  image: {source: debian-12, sha256: `+strings.Repeat("a", 64)+`}
  user: admin
  password: {env: TOKEN}
  boot: [network, disk]
  packages: [curl]
  run: [one]
  cloud_init: [{a: 1}]
  env: {A: a, B: b}
  disks: {data: {size: 1GiB, bus: scsi}}
  roles: {chrony: {servers: [ntp.test]}}
groups:
  db:
    <<: *big
    cpus: 4
    image: debian-13
    password: {file: password.txt}
    boot: disk
    packages: vim
    run: null
    cloud_init: [{b: 2}]
    env: {B: null, C: c}
    disks: {data: 2GiB}
    roles: {chrony: null}
    machines:
      one: {user: null, packages: [-curl], run: [three]}
`)
	m := first(s)
	check.Equal(t, "an anchor", []int64{int64(m.CPUs), int64(m.Memory)}, []int64{4, 8 << 30})
	check.Equal(t, "an image", m.Image, Image{Source: "debian-13", Written: "debian-13"})
	check.Equal(t, "a secret", m.Password.Reveal(), "password")
	check.Equal(t, "a list that replaces", m.Boot, []BootDevice{BootDisk})
	check.Equal(t, "a list that appends", m.Packages, []string{"curl", "vim", "-curl"})
	check.Equal(t, "a list after a null", textsOf(m.Run), []string{"three"})
	check.Equal(t, "user-data", m.CloudInit, []Document{{Text: "#cloud-config\na: 1\n"}, {Text: "#cloud-config\nb: 2\n"}})
	check.Equal(t, "a map", m.Env, map[string]Secret{"A": NewSecret("a"), "C": NewSecret("c")})
	check.Equal(t, "a short form", m.Disks["data"], Disk{Size: 2 << 30, Bus: SCSI})
	check.Equal(t, "a removed role", m.Roles, Roles{})
	check.Equal(t, "a removed value", m.User, "drover")
}

func TestFilesMergeInOrderAndKeepTheirFolders(t *testing.T) {
	dir := workIn(t)
	write(t, "base/stack.yaml", `
name: base
defaults: {image: ./base.qcow2, packages: [curl]}
groups:
  web:
    count: 2
    packages: # none yet
  old: {}
`)
	write(t, "site/more.yaml", "name: site\ngroups: {db: {image: ./db.qcow2}, old: null, web: {count: 3, packages: [vim]}}")
	s := mustLoad(t, Options{Files: []string{"base/stack.yaml", "site/more.yaml"}, Set: []string{"groups.db.cdrom=a.iso"}})
	check.Equal(t, "groups", []string{s.Groups[0].Name, s.Groups[1].Name, fmt.Sprint(len(s.Groups))}, []string{"web", "db", "2"})
	check.Equal(t, "the last machine", s.Groups[0].Machines[2].Hostname, "site-web-2")
	check.Equal(t, "packages", first(s).Packages, []string{"curl", "vim"})
	db := s.Groups[1].Machines[0]
	check.Equal(t, "paths", []string{first(s).Image.Source, db.Image.Source, db.CDROM.Source, s.Inventory.Path}, []string{
		filepath.Join(dir, "base/base.qcow2"), filepath.Join(dir, "site/db.qcow2"), filepath.Join(dir, "a.iso"), filepath.Join(dir, "base/site.inventory.ini"),
	})
}

func TestFlags(t *testing.T) {
	workIn(t)
	write(t, DefaultFile, box+"    cpus: 2\n    user: admin\n    packages: [curl]\n    run: [one]\n")
	s := mustLoad(t, Options{Name: "flag", URI: "qemu+ssh://kvm2/system", Set: []string{
		"name=set", "libvirt.uri=qemu+ssh://kvm1/system", "defaults.cpus=8", "groups.box.memory=1GiB", "groups.box.memory=2 GiB",
		"groups.box.user=null", "groups.box.packages=[vim, git]", "groups.box.run=null", "groups.box.run=echo a: b # c=d",
		"groups.box.env.EMPTY=", `groups.box.env.WORD="null"`, `groups.box.files."/etc/a.conf".content=a`,
	}})
	m := first(s)
	check.Equal(t, "--name and --uri win", []string{s.Name, s.Libvirt.URI}, []string{"flag", "qemu+ssh://kvm2/system"})
	check.Equal(t, "a group wins over the defaults", m.CPUs, 2)
	check.Equal(t, "the last wins", m.Memory, 2<<30)
	check.Equal(t, "null", m.User, "drover")
	check.Equal(t, "a list", m.Packages, []string{"curl", "vim", "git"})
	check.Equal(t, "plain text", textsOf(m.Run), []string{"echo a: b # c=d"})
	check.Equal(t, "quoted and empty text", m.Env, map[string]Secret{"EMPTY": NewSecret(""), "WORD": NewSecret("null")})
	check.Equal(t, "a quoted key", m.Files["/etc/a.conf"].Content.Reveal(), "a")
}

// model holds the expected keys of a machine. It has one key for each way of merging.
type model struct {
	CPUs     int
	Packages []string
	Boot     []BootDevice
	Env      map[string]Secret
}

// step generates random keys, and returns them as YAML. It also applies them to m, by the manual's rules for merging.
func (m *model) step(r *rapid.T) string {
	var keys []string
	give := func(key string, remove func(), set func() string) {
		switch rapid.SampledFrom([]string{"leave", "set", "set", "remove"}).Draw(r, key) {
		case "set":
			keys = append(keys, key+": "+set())
		case "remove":
			keys = append(keys, key+": null")
			remove()
		}
	}
	word := rapid.StringMatching(`p[a-z]{1,3}`)
	give("cpus", func() { m.CPUs = 1 }, func() string {
		m.CPUs = rapid.IntRange(2, 9).Draw(r, "number")
		return fmt.Sprint(m.CPUs)
	})
	give("packages", func() { m.Packages = nil }, func() string {
		more := rapid.SliceOfN(word, 1, 2).Draw(r, "names")
		m.Packages = slices.Concat(m.Packages, more)
		return "[" + strings.Join(more, ", ") + "]"
	})
	give("boot", func() { m.Boot = nil }, func() string {
		m.Boot = rapid.Permutation([]BootDevice{BootDisk, BootNetwork}).Draw(r, "order")[:rapid.IntRange(1, 2).Draw(r, "length")]
		text, _ := json.Marshal(m.Boot)
		return string(text)
	})
	give("env", func() { m.Env = nil }, func() string {
		name, value := rapid.SampledFrom([]string{"A", "B", "C"}).Draw(r, "name"), "null"
		env := map[string]Secret{}
		maps.Copy(env, m.Env)
		if delete(env, name); rapid.Bool().Draw(r, "has a value") {
			value = word.Draw(r, "value")
			env[name] = NewSecret(value)
		}
		m.Env = env
		return "{" + name + ": " + value + "}"
	})
	return strings.Join(keys, ", ")
}

// A machine gets the defaults of every file, then its group's keys from every file, then its own keys from every file.
// Those keys must not affect other groups or machines.
func TestMergingIsSequential(t *testing.T) {
	workIn(t)
	rapid.Check(t, func(r *rapid.T) {
		files := make([][3]string, rapid.IntRange(1, 4).Draw(r, "files"))
		state, want := model{CPUs: 1}, map[string]model{}
		for level, hostname := range []string{"s-other", "sibling", "own"} {
			for i := range files {
				files[i][level] = state.step(r)
			}
			want[hostname] = state
		}
		o := Options{Name: "s", Set: []string{"defaults.image=debian-12"}}
		for i, keys := range files {
			o.Files = append(o.Files, fmt.Sprintf("%d.yaml", i))
			write(t, o.Files[i], fmt.Sprintf("defaults: {%s}\ngroups:\n  g: {machines: {own: {%s}, sibling: {}}, %s}\n  other: {}", keys[0], keys[2], keys[1]))
		}
		s, err := Load(o)
		if err != nil {
			r.Fatal(err)
		}
		got := map[string]model{}
		for _, m := range slices.Concat(s.Groups[0].Machines, s.Groups[1].Machines) {
			got[m.Hostname] = model{m.CPUs, m.Packages, m.Boot, m.Env}
		}
		if !reflect.DeepEqual(got, want) {
			r.Fatalf("from %q\n got %v\nwant %v", files, got, want)
		}
	})
}

// For any value at any key, Load returns either a stack or problems.
func TestAnyValueAtAnyKey(t *testing.T) {
	workIn(t)
	write(t, DefaultFile, box)
	values := rapid.SampledFrom([]string{
		"null", "", "1", "box", "true", "1GiB", "10.0.0.0/24", "10.0.0.9", "[]", "{}", "[null]", "[box, [1]]", "[{}]", "{a: }", "{a: {b: [1]}}",
		"{[a]: 1, port: 1, cpus: 1}", "{<<: 1}", "{env: A}", "{file: .}", `"\0"`, "[!tag x]", "{existing: a}",
	})
	rapid.Check(t, func(r *rapid.T) {
		var o Options
		for range rapid.IntRange(1, 30).Draw(r, "flags") {
			path := []string{"groups", "box"}
			typ := groupType
			if rapid.IntRange(0, 3).Draw(r, "top") == 0 {
				path, typ = nil, fileType
			}
			for deeper := true; deeper; deeper = rapid.IntRange(0, 4).Draw(r, "deeper") > 0 {
				if typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
					typ = typ.Elem()
				}
				if typ.Kind() == reflect.Map {
					path, typ = append(path, "box"), typ.Elem()
				} else if typ.Kind() == reflect.Struct && !isScalar(typ) && typ != secretType && typ != documentType {
					f := rapid.SampledFrom(fieldsOf(typ)).Draw(r, "key")
					path, typ = append(path, f.key), f.typ
				}
			}
			o.Set = append(o.Set, strings.Join(path, ".")+"="+values.Draw(r, "value"))
			s, err := Load(o)
			if problems, _ := err.(Problems); (s == nil) == (len(problems) == 0) { //nolint:errorlint // it is never wrapped
				r.Fatalf("%q gives %v, %v", o.Set, s, err)
			}
		}
	})
}
