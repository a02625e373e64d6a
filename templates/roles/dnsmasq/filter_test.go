package dnsmasq_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// test/e2e checks with real queries what these lines do.
func TestDnsmasqNeedsAFirewallOnlyForAListOfSubnets(t *testing.T) {
	t.Parallel()
	const listens = "listen-address=127.0.0.1\nlisten-address=10.9.0.5\n"
	access := regexp.MustCompile(`(?m)^(local-service|listen-address=|#filter ).*\n`)
	for allow, want := range map[string]string{
		"[]":                           "local-service\n",
		"[192.0.2.0/24, 10.0.0.0/8]":   listens + "#filter 10.9.0.5 10.9.0.0/24 192.0.2.0/24 10.0.0.0/8\n",
		"[192.0.2.0/24, '0.0.0.0/0' ]": listens,
	} {
		for _, guest := range []string{"cloud-init", "ignition"} {
			services, err := templates.Services(rt.First(t, rt.LoadBox(t, "guest: "+guest+", roles: {dnsmasq: {allow: "+allow+"}}")))
			check.NoError(t, err)
			config, filtered := string(services[0].Content), strings.Contains(want, "#filter")
			check.NoError(t, rt.Validate(t, "dnsmasq", config))
			check.Equal(t, allow, strings.Join(access.FindAllString(config, -1), ""), want)
			check.Equal(t, allow+" needs nft", strings.Contains(services[0].Check, "command -v nft"), filtered)
			check.Equal(t, allow+" installs nft", strings.Contains(services[0].Check, "packages nft:"), filtered && guest == "cloud-init")
		}
	}
}

// The fingerprint of a pushed configuration is made from this JSON, and must stay as version 1 stored it.
func TestAnUnsetAllowIsNotInTheSpec(t *testing.T) {
	t.Parallel()
	stored := rt.First(t, rt.LoadBox(t, "roles: {dnsmasq: {allow: []}}")).Profile.Roles[0]
	check.Equal(t, "the role", string(stored.Config), `{"container":{"restart":"always"}}`)
}
