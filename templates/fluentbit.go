package templates

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
)

const (
	fluentBitPath   = "/opt/fluent-bit/bin/fluent-bit"
	fluentBitFolder = "/etc/drover/fluent-bit"
	fluentBitFile   = "fluent-bit.yaml"
	fluentBitCA     = "forward-ca.crt"
)

var fluentBitProgram = program{
	role: "fluent_bit", unit: "fluent-bit", user: "fluentbit", mirror: "https://packages.fluentbit.io", version: "4.2.3",
	runs: []string{fluentBitPath}, tools: []string{"curl"},
}

type fluentBitConfig struct {
	Service struct {
		Flush      int  `yaml:"flush"`
		LogLevel   text `yaml:"log_level"`
		HTTPServer bool `yaml:"http_server"`
		HTTPPort   int  `yaml:"http_port,omitempty"`
	} `yaml:"service"`
	Pipeline struct {
		Inputs  []journalInput  `yaml:"inputs"`
		Outputs []forwardOutput `yaml:"outputs"`
	} `yaml:"pipeline"`
}

type journalInput struct {
	Name   text `yaml:"name"`
	Tag    text `yaml:"tag"`
	Filter text `yaml:"systemd_filter"`
	Cursor text `yaml:"db"`
	Buffer text `yaml:"mem_buf_limit"`
}

type forwardOutput struct {
	Name      text `yaml:"name"`
	Match     text `yaml:"match"`
	Host      text `yaml:"host"`
	Port      int  `yaml:"port"`
	Hostname  text `yaml:"self_hostname"`
	SharedKey text `yaml:"shared_key,omitempty"`
	// By default a record is dropped after one retry.
	RetryLimit     text `yaml:"retry_limit"`
	TLS            bool `yaml:"tls"`
	Verify         bool `yaml:"tls.verify"`
	VerifyHostname bool `yaml:"tls.verify_hostname"`
	CA             text `yaml:"tls.ca_file,omitempty"`
}

// prepareFluentBit adds to a first boot all that it needs but its configuration.
func (m Machine) prepareFluentBit(b *firstBoot, roles *phase, role *spec.FluentBit) error {
	roles.use("firstboot/packages.sh")
	return install(m, b, roles, fluentBitProgram, role.Release, struct{ Program, Config string }{fluentBitPath, fluentBitFolder + "/" + fluentBitFile})
}

func (m Machine) fluentBit(role *spec.FluentBit) (Service, error) {
	var config fluentBitConfig
	config.Service.Flush, config.Service.LogLevel = 1, "info"
	config.Service.HTTPServer, config.Service.HTTPPort = role.MetricsPort != 0, role.MetricsPort
	tags := m.forwarded(role)
	for _, unit := range slices.Sorted(maps.Keys(tags)) {
		config.Pipeline.Inputs = append(config.Pipeline.Inputs, journalInput{
			Name: "systemd", Tag: text(tags[unit]), Filter: text("_SYSTEMD_UNIT=" + unit),
			Cursor: text("/var/lib/fluent-bit/" + unit + ".db"), Buffer: "10MB",
		})
	}
	output := forwardOutput{
		Name: "forward", Match: "*", Host: text(role.Host), Port: role.Port, Hostname: text(cmp.Or(role.Hostname, m.Self.Hostname)),
		SharedKey: text(m.Texts[role.SharedKey]), RetryLimit: "no_limits", TLS: true, Verify: true, VerifyHostname: true,
	}
	if role.CA != "" {
		output.CA = fluentBitFolder + "/" + fluentBitCA
	}
	config.Pipeline.Outputs = []forwardOutput{output}
	content, err := marshalYAML(config)
	if err != nil {
		return Service{}, err
	}

	b := bundle{program: fluentBitProgram, folder: fluentBitFolder}
	b.add(fluentBitFile, string(content))
	b.addPEM(fluentBitCA, m.Texts, role.CA)
	var ports []string
	if role.MetricsPort != 0 {
		ports = append(ports, fmt.Sprintf("%d/tcp", role.MetricsPort))
	}
	service, trial := b.service("", ports...), b.folder+".new"
	service.Check = b.prelude() + "trap 'rm -rf " + trial + "' EXIT\n" + shell.Join("unpack", b.path()+".new", trial, b.user) + "\n" +
		shell.Join(fluentBitPath, "--dry-run", "--config", trial+"/"+fluentBitFile) + "\n"
	return service, nil
}

var unitType = regexp.MustCompile(`\.(service|socket|scope|mount|swap)$`)

// forwarded returns the tag of each unit: those of the machine's roles, and those that the user names.
func (m Machine) forwarded(role *spec.FluentBit) map[string]string {
	roles, tags := m.roles(), map[string]string{}
	for name, runs := range map[string]bool{
		"haproxy": roles.HAProxy != nil, "dnsmasq": roles.Dnsmasq != nil, "chrony": roles.Chrony != nil,
		vaultProgram.unit: roles.Vault != nil, nodeExporterProgram.unit: roles.NodeExporter != nil,
	} {
		if runs {
			tags[name+".service"] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(role.Units)) {
		unit := name
		if !unitType.MatchString(unit) {
			unit += ".service"
		}
		tags[unit] = role.Units[name]
	}
	if roles.Chrony != nil {
		// Its unit has this name outside Debian's family.
		tags["chronyd.service"] = cmp.Or(tags["chronyd.service"], tags["chrony.service"])
	}
	return tags
}
