package fluentbit_test

import (
	"os/exec"
	"regexp"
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

// Ubuntu 26.04 has no package before 4.2.5, and a user's mirror may have none after 4.2.3.
func TestTheDefaultIsTheNewestPackageOfItsSeries(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ keys, available, want string }{
		{"", "4.2.5 4.2.10 4.20.0 5.0.6", "4.2.10"},
		{"", "4.1.0 4.2.3", "4.2.3"},
		{"version: 4.2.5", "4.2.5 4.2.10", "4.2.5"},
	} {
		g := rt.NewGuest(t, "curl", "apt-get", "apt-mark", "id", "systemctl", "rm", "install")
		g.Fake("mktemp", "echo /var/")
		rt.Write(t, g.Root+"/etc/os-release", "")
		console := g.Boot(rt.First(t, rt.LoadBox(t, `roles: {fluent_bit: {forward: {host: logs.invalid}, units: {ssh: ssh}, `+c.keys+`}}`)))
		check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
		request := regexp.MustCompile(`fluent-bit=[\d.*]+`).FindString(g.Read("/calls"))

		var packages string
		for version := range strings.FieldsSeq(c.available) {
			packages += "Package: fluent-bit\nArchitecture: all\nVersion: " + version + "\nFilename: " + version + ".deb\nSize: 1\n\n"
		}
		apt := exec.Command("apt-get", "--simulate", "-o", "Dir="+g.Root, "-o", "Dir::State::status=/dev/null", "-o", "Dir::Cache=/dev/null",
			"--with-source", rt.Write(t, g.Root+"/Packages", packages), "install", request)
		if out, _ := apt.CombinedOutput(); !strings.Contains(string(out), "Inst fluent-bit ("+c.want+" ") {
			t.Errorf("from %s, %q does not install %s:\n%s", c.available, request, c.want, out)
		}
	}
}
