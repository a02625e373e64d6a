// Package nodeexporter is the role that exposes a machine's metrics to Prometheus.
package nodeexporter

import (
	"embed"
	"strconv"

	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{})

//go:embed *.sh *.tmpl
var embedded embed.FS

var files = render.Files{FS: embedded}

var program = role.Program{
	Role: "node_exporter", Unit: "node-exporter", User: "node-exporter", Files: files,
	Mirror: "https://github.com/prometheus/node_exporter/releases/download", Version: "1.9.1",
	Commands: []string{"node_exporter", "curl"}, InstallTools: []string{"tar"},
}

// Config is the stored form of stack.NodeExporter, which documents the fields.
type Config struct {
	Release role.Release `json:"release,omitzero" cost:"first-boot"`
	Port    int          `json:"port" cost:"first-boot"`
}

func compile(c *role.Compiler, in *stack.NodeExporter) *Config {
	out := field.Copy[Config](in)
	out.Release = c.Release(in.Release)
	return &out
}

// Traits implements role.Config.
func (*Config) Traits() role.Traits { return role.Traits{Unit: role.Unit{Name: program.Unit}} }

// Setup installs and starts node_exporter.
func (c *Config) Setup(m role.Machine) (role.Setup, error) {
	s, err := program.Setup(m, c.Release, c)
	s.AfterPackages.Use(role.ReloadScript, files.Script("start.sh"))
	s.AfterPackages.Add("node_exporter: starting", "start_node_exporter", strconv.Itoa(c.Port))
	return s, err
}
