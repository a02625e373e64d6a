package formats_test

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestAKeyThatVersion2HasAuthorisedIsRemoved(t *testing.T) {
	const file = "/home/drover/.ssh/authorized_keys"
	listed, byHand := string(formats.Read(t, "v2/guest/authorized_keys")), "ssh-ed25519 "+strings.Repeat("A", 68)+"\n"
	g := rt.NewGuest(t, "id")
	g.Fake("getent", "echo drover:x:1:1::/home/drover:")
	g.Fake("install", `cat "$7" >"$8"`)
	rt.Write(t, g.Root+"/var/lib/drover/authorized_keys", listed)
	rt.Write(t, g.Root+file, "ssh-ed25519 "+listed+byHand)
	m := rt.First(t, rt.Load(t, "name: s\ngroups: {web: {image: debian-12, authorized_keys: []}}"))
	g.RunStep(m, templates.Todo{}, templates.Step{Kind: templates.KeysStep, Name: templates.KeysKey})
	check.Equal(t, "the listed key is still there", strings.Contains(g.Read(file), listed), false)
	check.Equal(t, "the user's key is still there", strings.Contains(g.Read(file), byHand), true)
}
