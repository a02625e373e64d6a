package templates_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/hcl"
	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

func vaultBox(t *testing.T, change func(*stack.Vault)) templates.Machine {
	s := loadBox(t, `roles: {vault: {`+vaultKeys+`}}`)
	change(settings(s).Roles.Vault)
	return first(t, s)
}

func TestHostileTextStaysTextInVaultAndOutOfItsSeed(t *testing.T) {
	t.Parallel()
	for _, text := range append(hostile(20), "${", `${"}`) {
		files := render(t, vaultBox(t, func(v *stack.Vault) {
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
		switch before, after := render(t, was), render(t, now); {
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

func TestARoleThatCameAfterFirstBootIsNotPushed(t *testing.T) {
	t.Parallel()
	m := first(t, loadBox(t, `roles: {vault: {`+vaultKeys+`}, haproxy: {stats: {}}, dnsmasq: {}, fluent_bit: {forward: {host: logs.invalid}}}`))
	m.Self.Inputs = first(t, loadBox(t, `roles: {dnsmasq: {}}`)).Self.Inputs
	services, err := templates.Services(m)
	check.NoError(t, err)
	check.Equal(t, "services", len(services), 1)
	check.Equal(t, "service", services[0].Name, "dnsmasq")
}

func TestFluentBitForwardsTheUnitsThatTheMachineRuns(t *testing.T) {
	t.Parallel()
	const key = `it's: "a" #key\ $x `
	s := loadBox(t, `roles: {vault: {`+vaultKeys+`}, node_exporter: {}, chrony: {pools: a.invalid},
		fluent_bit: {forward: {host: logs.invalid}, units: {ssh: same, vault.service: same, chrony: time}}}`)
	settings(s).Roles.FluentBit.Forward.SharedKey = stack.NewSecret(key)
	var config struct {
		Pipeline struct{ Inputs, Outputs []map[string]string }
	}
	check.NoError(t, yaml.Unmarshal([]byte(render(t, first(t, s))["fluent-bit.yaml"]), &config))
	tags, cursors := map[string]string{}, map[string]bool{}
	for _, input := range config.Pipeline.Inputs {
		tags[strings.TrimPrefix(input["systemd_filter"], "_SYSTEMD_UNIT=")], cursors[input["db"]] = input["tag"], true
	}
	check.Equal(t, "tags", tags, map[string]string{
		"vault.service": "same", "ssh.service": "same", "node-exporter.service": "node-exporter", "chrony.service": "time", "chronyd.service": "time",
	})
	check.Equal(t, "cursors", len(cursors), len(tags))
	check.Equal(t, "outputs", config.Pipeline.Outputs, []map[string]string{{
		"name": "forward", "match": "*", "host": "logs.invalid", "port": "24224", "self_hostname": "s-box", "shared_key": key,
		"retry_limit": "no_limits", "tls": "true", "tls.verify": "true", "tls.verify_hostname": "true",
	}})
}
