package compile_test

import (
	"os"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestHostsAndPlacement(t *testing.T) {
	t.Chdir(t.TempDir())
	check.NoError(t, os.WriteFile(stack.DefaultFile, []byte(`name: s
libvirt:
  hosts: {west: qemu+ssh://west/system, east: {uri: qemu+ssh://east/system, pool: fast, address: 192.0.2.2}}
  gateway: {port: 4789}
defaults: {image: none}
groups: {a: {placement: spread}, b: {placement: pack}, c: {host: east}}
`), 0o600))
	compiled := func(uri string) (s *spec.Stack, placed []string) {
		s = compile.Stack(check.Must(stack.Load(stack.Options{URI: uri}))(t), seal.Key{})
		for _, m := range s.Machines {
			placed = append(placed, m.Host+"/"+string(m.Placement))
		}
		return s, placed
	}
	s, placed := compiled("")
	check.Equal(t, "the target", s.Target, spec.Target{URI: "qemu+ssh://west/system", Pool: "default", Jump: "auto", Hosts: []spec.Host{
		{Name: "west", URI: "qemu+ssh://west/system", Pool: "default"}, {Name: "east", URI: "qemu+ssh://east/system", Pool: "fast", Address: "192.0.2.2"},
	}})
	check.Equal(t, "the placements", placed, []string{"/", "/pack", "east/pinned"})
	check.Equal(t, "the gateway's image", s.Gateway.Image.Label, "debian-13")
	check.Equal(t, "the gateway's port", s.Gateway.Port, 4789)
	check.Equal(t, "profiles", len(s.Profiles), 1)

	digest := s.Digest()
	s.Target.Without = []string{"east"}
	check.Equal(t, "the digest with --without", s.Digest(), digest)

	single, placed := compiled("qemu:///system")
	check.Equal(t, "the placements with --uri", placed, []string{"/", "/", "/"})
	check.Equal(t, "the gateway with --uri", single.Gateway, nil)
	check.Equal(t, "the profiles with --uri", single.Profiles, s.Profiles)
}
