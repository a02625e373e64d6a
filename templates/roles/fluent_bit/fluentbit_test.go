package fluentbit_test

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestFluentBitForwardsTheUnitsThatTheMachineRuns(t *testing.T) {
	t.Parallel()
	const key = `it's: "a" #key\ $x `
	s := rt.LoadBox(t, `roles: {vault: {`+rt.VaultKeys+`}, node_exporter: {}, chrony: {pools: a.invalid},
		fluent_bit: {forward: {host: logs.invalid}, units: {ssh: same, vault.service: same, chrony: time}}}`)
	rt.Settings(s).Roles.FluentBit.Forward.SharedKey = stack.NewSecret(key)
	var config struct {
		Pipeline struct{ Inputs, Outputs []map[string]string }
	}
	check.NoError(t, yaml.Unmarshal([]byte(rt.Render(t, rt.First(t, s))["fluent-bit.yaml"]), &config))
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
