package templates_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestARoleThatCameAfterFirstBootIsNotPushed(t *testing.T) {
	t.Parallel()
	m := rt.First(t, rt.LoadBox(t, `roles: {vault: {`+rt.VaultKeys+`}, haproxy: {stats: {}}, dnsmasq: {}, fluent_bit: {forward: {host: logs.invalid}}}`))
	m.Self.Inputs = rt.First(t, rt.LoadBox(t, `roles: {dnsmasq: {}}`)).Self.Inputs
	services, err := templates.Services(m)
	check.NoError(t, err)
	check.Equal(t, "services", len(services), 1)
	check.Equal(t, "service", services[0].Name, "dnsmasq")
}

func TestAPrebuiltImageGetsNoDownloadAndNoPackage(t *testing.T) {
	t.Parallel()
	m := rt.First(t, rt.LoadBox(t, `roles: {
		vault: {install: false, `+rt.VaultKeys+`}, chrony: {install: false, servers: a.invalid},
		fluent_bit: {install: false, forward: {host: logs.invalid}}}`))
	image := func(programs ...string) *rt.Guest {
		g := rt.NewGuest(t, append(programs, "apt-get", "curl", "openssl", "systemctl", "useradd")...)
		rt.Write(t, g.Root+"/opt/fluent-bit/bin/fluent-bit", "")
		return g
	}
	g := image("chronyd", "vault")
	g.Boot(m)
	check.Equal(t, "outcome", g.Outcome(), "done")
	const account = "useradd --system --user-group --no-create-home --home-dir /nonexistent --shell /bin/false "
	check.Equal(t, "commands", g.Calls(), []string{
		"systemctl --quiet is-enabled chronyd", "systemctl restart chronyd",
		account + "fluentbit", "systemctl daemon-reload", account + "vault", "systemctl daemon-reload",
	})
	rt.WantLines(t, image("chronyd").Boot(m), "The image has no vault, and the role has `install: false`.")
	rt.WantLines(t, image("vault").Boot(m), "drover: chrony: finding it in the image exited with status 127")
}

func TestARoleThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	for _, stored := range []spec.Role{{Key: "later", Config: []byte(`{}`)}, {Key: "nodeExporter", Config: []byte(`{"port": "x"}`)}} {
		m := rt.First(t, rt.LoadBox(t, ""))
		m.Profile.Roles = spec.Roles{stored}
		_, err := templates.Boot(m)
		check.PermanentWithRemedy(t, err, "cannot read the role "+stored.Key)
		_, err = templates.Services(m)
		check.PermanentWithRemedy(t, err, "cannot read the role "+stored.Key)
	}
}
