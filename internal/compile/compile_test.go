package compile_test

import (
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/roles"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// planted returns a stack with a marked secret in every key that can hold one, and their number.
func planted() (*stack.Stack, int) {
	count := 0
	text := func(name string) string {
		count++
		return "planted-" + name
	}
	secret := func(name string) stack.Secret { return stack.NewSecret(text(name)) }
	vars := func(name string) stack.Vars { return stack.Vars{"v": []byte(`"` + text(name) + `"`)} }
	image := func(name string) stack.Image {
		url := "https://ops:" + text(name+"password") + "@images.example/" + name + "?token=" + text(name+"token")
		return stack.Image{Source: url, Written: url}
	}
	container := func(name string) stack.Container {
		return stack.Container{Registry: &stack.Registry{User: "ops", Password: secret(name)}}
	}
	s := pt.Stack("s", pt.One("box", func(s *stack.Settings) {
		s.Image, s.CDROM, s.XML, s.Vars = image("image"), image("cdrom"), text("xml"), vars("vars")
		s.Password, s.Run = secret("password"), []stack.Command{{Text: text("run")}}
		s.CloudInit = []stack.Document{{Text: text("cloudinit")}}
		s.NetworkConfig.Text, s.Ignition.Text = text("network"), text("ignition")
		s.Env = map[string]stack.Secret{"A": secret("enva"), "B": secret("envb")}
		s.Files = map[string]stack.File{"/a": {Content: secret("filea")}, "/b": {Content: secret("fileb")}}
		s.Probes = map[string]stack.Probe{"p": {Command: text("probe")}, "q": {Port: 1, HTTP: text("request")}}
		s.Roles = stack.Roles{
			HAProxy: &stack.HAProxy{
				Listeners: map[string]stack.Listener{"l": {Check: stack.Check{HTTPS: text("check")}}},
				Stats:     &stack.Stats{Path: text("page"), Password: secret("stats")}, Extra: text("extra"), Container: container("haproxy"),
			},
			Dnsmasq: &stack.Dnsmasq{Container: container("dnsmasq")},
			SUSE: &stack.SUSE{
				RegistrationCode: secret("code"), HACode: secret("ha"),
				Repositories: map[string]stack.Repository{"r": {URL: secret("repository"), Key: text("key")}},
			},
		}
	}))
	s.Inventory.Vars = vars("inventory")
	return s, count
}

func encode(t *testing.T, s *spec.Stack) []byte {
	t.Helper()
	wire, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

func TestSecretsTravelOnlySealed(t *testing.T) {
	source, count := planted()
	key := seal.NewKey()
	compiled := compile.Stack(source, key)
	wire := encode(t, compiled)
	// The others are "planted" in base64, at each alignment.
	if found := regexp.MustCompile(`planted|cGxhbnRl|bGFudGVk|YW50ZWQt`).Find(wire); found != nil {
		t.Errorf("%s shows in %s", found, wire)
	}
	check.Equal(t, "the image's label", compiled.Profiles[0].Image.Label, "https://images.example/image")

	arrived := &spec.Stack{}
	if err := json.Unmarshal(wire, arrived); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(arrived, compiled) {
		t.Errorf("the spec changed on its way:\n%+v\n%+v", compiled, arrived)
	}
	texts, err := arrived.Sealed.Open(key)
	if err != nil {
		t.Fatal(err)
	}
	check.Equal(t, "secrets that arrived", strings.Count(strings.Join(slices.Collect(maps.Values(texts)), " "), "planted-"), count)
	password := arrived.Profiles[0].FirstBoot.Password
	check.Equal(t, "the password", string(password.Class())+" "+texts[password], "secret planted-password")
}

func TestDigest(t *testing.T) {
	key := seal.NewKey()
	digest := func(edit func(*stack.Stack, *stack.Settings)) string {
		source, _ := planted()
		edit(source, &source.Groups[0].Machines[0].Settings)
		return compile.Stack(source, key).Digest()
	}
	plain := digest(func(*stack.Stack, *stack.Settings) {})
	for range 20 { // Go iterates over maps in a different order each time.
		check.Equal(t, "a teammate's digest", digest(func(s *stack.Stack, _ *stack.Settings) {
			s.OwnKeys, s.SSH.Key, s.Inventory.Path = []string{"their key"}, "/home/b/key", "/home/b/inventory.ini"
		}), plain)
	}
	for name, edit := range map[string]func(*stack.Stack, *stack.Settings){
		"uri":      func(s *stack.Stack, _ *stack.Settings) { s.Libvirt.URI = "qemu:///other" },
		"cidr":     func(s *stack.Stack, _ *stack.Settings) { s.Network.CIDR = netip.MustParsePrefix("10.0.0.0/24") },
		"cpus":     func(_ *stack.Stack, m *stack.Settings) { m.CPUs++ },
		"mac":      func(_ *stack.Stack, m *stack.Settings) { m.MAC = "02:00:00:00:00:01" },
		"password": func(_ *stack.Stack, m *stack.Settings) { m.Password = stack.NewSecret("other") },
		"file":     func(_ *stack.Stack, m *stack.Settings) { m.Files["/a"] = stack.File{Content: stack.NewSecret("other")} },
	} {
		if digest(edit) == plain {
			t.Errorf("another %s leaves the digest as it was", name)
		}
	}
}

func TestMachinesShareProfilesAndTexts(t *testing.T) {
	large := func(s *stack.Settings) { s.Ignition.Text, s.AddressOffset = strings.Repeat("x", 300_000), 10 }
	compiled := compile.Stack(pt.Stack("s", pt.Many("a", 1000, large), pt.Many("b", 1000, large, func(s *stack.Settings) { s.CPUs = 2 })), seal.NewKey())
	check.Equal(t, "profiles", len(compiled.Profiles), 2)
	if size := len(encode(t, compiled)); size > 700_000 {
		t.Errorf("the spec has %d bytes", size)
	}
}

func TestIdentity(t *testing.T) {
	source := pt.Stack("s", pt.One("one"), pt.Many("many", 2), pt.One("named"), pt.Many("empty", 0))
	source.Groups[2].Machines[0].Name = "alpha"
	compiled := compile.Stack(source, seal.NewKey())
	var got []string
	for _, m := range compiled.Machines {
		got = append(got, m.ID().Group+"/"+m.ID().Key+"/"+m.Suffix)
	}
	check.Equal(t, "group, key and suffix", got, []string{"one/0/", "many/0/0", "many/1/1", "named/alpha/alpha"})
	check.Equal(t, "groups", compiled.Groups, []string{"one", "many", "named", "empty"})
}

func TestAListenerFallsBackOnlyWhenItsBackendsAreEmpty(t *testing.T) {
	for workers, want := range []string{"master", "worker"} {
		source := pt.Stack("s", pt.One("master"), pt.Many("worker", workers), pt.One("lb", func(s *stack.Settings) {
			s.Roles.HAProxy = &stack.HAProxy{Listeners: map[string]stack.Listener{"web": {Backends: []string{"worker"}, Fallback: []string{"master"}}}}
		}))
		profiles := compile.Stack(source, seal.NewKey()).Profiles
		check.Equal(t, "served groups", roles.Served(profiles[len(profiles)-1].Roles), []string{want})
	}
}

func TestOwnKeysAreUsedOnlyWhereTheFileGivesNone(t *testing.T) {
	compiled := compile.Stack(pt.Stack("s", pt.One("unset"),
		pt.One("empty", func(s *stack.Settings) { s.AuthorizedKeys = []string{} }),
		pt.One("bare", func(s *stack.Settings) { s.Guest = stack.NoGuest }),
	), seal.NewKey())
	for _, m := range compiled.Machines {
		check.Equal(t, m.Group, compiled.ProfileOf(m).FirstBoot.OwnKeys, m.Group == "unset")
	}
}
