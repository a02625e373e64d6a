// Package fluentbit is the role that forwards a machine's journal to a Fluentd or Fluent Bit server.
package fluentbit

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{})

//go:embed *.sh *.tmpl
var embedded embed.FS

var files = render.Files{FS: embedded}

const (
	programPath  = "/opt/fluent-bit/bin/fluent-bit"
	configFolder = "/etc/drover/fluent-bit"
	configFile   = "fluent-bit.yaml"
	caFile       = "forward-ca.crt"
)

var program = role.Program{
	Role: "fluent_bit", Unit: "fluent-bit", User: "fluentbit", Files: files,
	// The default is the newest 4.2 in the repository, because a release has no package for a distribution that came after it.
	Mirror: "https://packages.fluentbit.io", Version: "4.2.*",
	Commands: []string{programPath}, InstallTools: []string{"curl"},
}

// document is the content of fluent-bit.yaml.
type document struct {
	Service struct {
		Flush      int         `yaml:"flush"`
		LogLevel   render.Text `yaml:"log_level"`
		HTTPServer bool        `yaml:"http_server"`
		HTTPPort   int         `yaml:"http_port,omitempty"`
	} `yaml:"service"`
	Pipeline struct {
		Inputs  []journalInput  `yaml:"inputs"`
		Outputs []forwardOutput `yaml:"outputs"`
	} `yaml:"pipeline"`
}

type journalInput struct {
	Name   render.Text `yaml:"name"`
	Tag    render.Text `yaml:"tag"`
	Filter render.Text `yaml:"systemd_filter"`
	Cursor render.Text `yaml:"db"`
	Buffer render.Text `yaml:"mem_buf_limit"`
}

type forwardOutput struct {
	Name      render.Text `yaml:"name"`
	Match     render.Text `yaml:"match"`
	Host      render.Text `yaml:"host"`
	Port      int         `yaml:"port"`
	Hostname  render.Text `yaml:"self_hostname"`
	SharedKey render.Text `yaml:"shared_key,omitempty"`
	// By default, Fluent Bit drops a record after one retry.
	RetryLimit     render.Text `yaml:"retry_limit"`
	TLS            bool        `yaml:"tls"`
	Verify         bool        `yaml:"tls.verify"`
	VerifyHostname bool        `yaml:"tls.verify_hostname"`
	CA             render.Text `yaml:"tls.ca_file,omitempty"`
}

// Traits implements role.Config. It names no unit, because Fluent Bit does not forward its own log.
func (*Config) Traits() role.Traits { return role.Traits{} }

// Setup installs Fluent Bit. It starts with the first push.
func (c *Config) Setup(m role.Machine) (role.Setup, error) {
	s, err := program.Setup(m, c.Release, struct{ Program, Config string }{programPath, configFolder + "/" + configFile})
	s.AfterPackages.Scripts = slices.Insert(s.AfterPackages.Scripts, 0, role.PackagesScript) // install.sh calls its functions.
	return s, err
}

// Service implements role.Pushed.
func (c *Config) Service(m role.Machine) (role.Service, error) {
	var config document
	config.Service.Flush, config.Service.LogLevel = 1, "info"
	config.Service.HTTPServer, config.Service.HTTPPort = c.MetricsPort != 0, c.MetricsPort
	tags := c.tags(m)
	for _, unit := range slices.Sorted(maps.Keys(tags)) {
		config.Pipeline.Inputs = append(config.Pipeline.Inputs, journalInput{
			Name: "systemd", Tag: render.Text(tags[unit]), Filter: render.Text("_SYSTEMD_UNIT=" + unit),
			Cursor: render.Text("/var/lib/fluent-bit/" + unit + ".db"), Buffer: "10MB",
		})
	}
	output := forwardOutput{
		Name: "forward", Match: "*", Host: render.Text(c.Host), Port: c.Port, Hostname: render.Text(cmp.Or(c.Hostname, m.Self.Hostname)),
		SharedKey: render.Text(m.Texts[c.SharedKey]), RetryLimit: "no_limits", TLS: true, Verify: true, VerifyHostname: true,
	}
	if c.CA != "" {
		output.CA = configFolder + "/" + caFile
	}
	config.Pipeline.Outputs = []forwardOutput{output}
	content, err := render.YAML(config)
	if err != nil {
		return role.Service{}, err
	}

	b := role.Bundle{Program: program, Folder: configFolder}
	b.Add(configFile, string(content))
	b.AddPEM(caFile, m.Texts, c.CA)
	var ports []string
	if c.MetricsPort != 0 {
		ports = append(ports, fmt.Sprintf("%d/tcp", c.MetricsPort))
	}
	service, trial := b.Service("", ports...), b.Folder+".new"
	service.Check = b.Prelude() + "trap 'rm -rf " + trial + "' EXIT\n" + shell.Join("unpack", service.Path+".new", trial, program.User) + "\n" +
		shell.Join(programPath, "--dry-run", "--config", trial+"/"+configFile) + "\n"
	return service, nil
}

var unitType = regexp.MustCompile(`\.(service|socket|scope|mount|swap)$`)

// tags maps each forwarded unit to the tag of its records. The units are those of the machine's roles, and those that the user names.
func (c *Config) tags(m role.Machine) map[string]string {
	tags := map[string]string{}
	for _, unit := range m.Units {
		tags[unit.Name+".service"] = unit.Name
	}
	for _, name := range slices.Sorted(maps.Keys(c.Units)) {
		unit := name
		if !unitType.MatchString(unit) {
			unit += ".service"
		}
		tags[unit] = c.Units[name]
	}
	for _, unit := range m.Units {
		if unit.Alias != "" {
			tags[unit.Alias+".service"] = cmp.Or(tags[unit.Alias+".service"], tags[unit.Name+".service"])
		}
	}
	return tags
}
