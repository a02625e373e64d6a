package vault_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/hcl"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func vaultBox(t *testing.T, change func(*stack.Vault)) templates.Machine {
	s := rt.LoadBox(t, `roles: {vault: {`+rt.VaultKeys+`}}`)
	change(rt.Settings(s).Roles.Vault)
	return rt.First(t, s)
}

func TestHostileTextStaysTextInVaultAndOutOfItsSeed(t *testing.T) {
	t.Parallel()
	for _, text := range append(rt.Hostile(20), "${", `${"}`) {
		files := rt.Render(t, vaultBox(t, func(v *stack.Vault) {
			v.Etcd.Prefix, v.Etcd.User, v.Etcd.Password, v.TLS.Key = text, text, stack.NewSecret("hunter2"+text), stack.NewSecret("hunter2")
		}))
		var config struct {
			Storage map[string]map[string]string
		}
		check.NoError(t, hcl.Decode(&config, files["vault.hcl"])) // Vault's own parser
		check.Equal(t, "storage", config.Storage["etcd"], map[string]string{
			"etcd_api": "v3", "ha_enabled": "true", "address": "https://etcd.invalid:2379", "path": text, "username": text, "password": "hunter2" + text,
		})
		check.Equal(t, "the user-data holds a secret", strings.Contains(files["user-data"], "hunter2"), false)
	}
}

func TestEveryChangeToVaultIsReloadedOrNeedsARestartOrIsStale(t *testing.T) {
	t.Parallel()
	other := stack.NewSecret("other")
	was := vaultBox(t, func(*stack.Vault) {})
	for name, test := range map[string]struct {
		change func(*stack.Vault)
		want   string
	}{
		"certificate":      {func(v *stack.Vault) { v.TLS.Certificate = other }, "reload"},
		"key":              {func(v *stack.Vault) { v.TLS.Key = other }, "reload"},
		"ca":               {func(v *stack.Vault) { v.TLS.CA = other }, "restart"},
		"client_auth":      {func(v *stack.Vault) { v.TLS.ClientAuth = true }, "restart"},
		"hostname":         {func(v *stack.Vault) { v.Hostname = "other" }, "restart"},
		"etcd.urls":        {func(v *stack.Vault) { v.Etcd.URLs = []string{"https://other"} }, "restart"},
		"etcd.ca":          {func(v *stack.Vault) { v.Etcd.CA = other }, "restart"},
		"etcd.certificate": {func(v *stack.Vault) { v.Etcd.Certificate = other }, "restart"},
		"version":          {func(v *stack.Vault) { v.Version = "1.0.0" }, "stale"},
		"mirror":           {func(v *stack.Vault) { v.Mirror = other }, "stale"},
		"install":          {func(v *stack.Vault) { v.Install = false }, "stale"},
		"nothing":          {func(*stack.Vault) {}, "nothing"},
	} {
		now, got := vaultBox(t, test.change), "nothing"
		switch before, after := rt.Render(t, was), rt.Render(t, now); {
		case !maps.Equal(was.Self.Inputs, now.Self.Inputs):
			got = "stale"
		case before["settings.id"] != after["settings.id"]:
			got = "restart"
		case before["vault"] != after["vault"]:
			got = "reload"
		}
		check.Equal(t, name, got, test.want)
	}
}
