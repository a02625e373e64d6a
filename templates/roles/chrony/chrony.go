// Package chrony is the role that keeps the guest's clock right.
package chrony

import (
	"embed"

	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{AlwaysInSeed: true})

//go:embed *.sh *.tmpl
var embedded embed.FS

var files = render.Files{FS: embedded}

// Config is the stored form of stack.Chrony, which documents the fields.
type Config struct {
	Servers       []TimeSource `json:"servers,omitempty" cost:"first-boot"`
	Pools         []TimeSource `json:"pools,omitempty" cost:"first-boot"`
	StepThreshold float64      `json:"stepThreshold" cost:"first-boot"`
	StepLimit     int          `json:"stepLimit" cost:"first-boot"`
	Preinstalled  bool         `json:"preinstalled,omitempty" cost:"first-boot"`
}

// TimeSource is an NTP server or pool.
type TimeSource struct {
	Host    string   `json:"host"`
	Options []string `json:"options,omitempty"`
}

func compile(_ *role.Compiler, in *stack.Chrony) *Config {
	out := field.Copy[Config](in)
	out.Servers, out.Pools = timeSources(in.Servers), timeSources(in.Pools)
	out.StepThreshold, out.StepLimit, out.Preinstalled = in.MakeStep.Threshold, in.MakeStep.Limit, !in.Install
	return &out
}

func timeSources(in []stack.TimeSource) []TimeSource {
	var out []TimeSource
	for _, source := range in {
		out = append(out, field.Copy[TimeSource](source))
	}
	return out
}

// Traits implements role.Config. The service is named chrony in Debian's family, and chronyd elsewhere.
func (*Config) Traits() role.Traits {
	return role.Traits{Unit: role.Unit{Name: "chrony", Alias: "chronyd"}}
}

// Setup installs, configures and starts chrony.
func (c *Config) Setup(role.Machine) (role.Setup, error) {
	const path = "/etc/drover/chrony.conf"
	content, err := files.Execute("chrony.conf", c)
	s := role.Setup{Files: []role.File{{Path: path, Mode: 0o644, Content: content}}}
	if c.Preinstalled {
		s.AfterPackages.Require("chrony", "chronyd")
	} else {
		s.Packages = []role.Package{{Program: "chronyd", Deb: "chrony", RPM: "chrony"}}
	}
	s.AfterPackages.Use(files.Script("chrony.sh"))
	s.AfterPackages.Add("chrony: starting", "start_chrony", path)
	return s, err
}
