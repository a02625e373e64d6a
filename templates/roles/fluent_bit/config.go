package fluentbit

import (
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Config is the stored form of stack.FluentBit, which documents the fields.
type Config struct {
	Release   role.Release      `json:"release,omitzero" cost:"first-boot,inline"`
	Host      string            `json:"host" cost:"live"`
	Port      int               `json:"port" cost:"live"`
	Hostname  string            `json:"hostname,omitempty" cost:"live"`
	SharedKey seal.Ref          `json:"sharedKey,omitempty" cost:"live"`
	CA        seal.Ref          `json:"ca,omitempty" cost:"live"`
	Units     map[string]string `json:"units,omitempty" cost:"live"`
	// MetricsPort is 0 for no metrics.
	MetricsPort int `json:"metricsPort,omitempty" cost:"live"`
}

func compile(c *role.Compiler, in *stack.FluentBit) *Config {
	out := field.Copy[Config](in)
	out.Release = c.Release(in.Release)
	out.Host, out.Port, out.Hostname = in.Forward.Host, in.Forward.Port, in.Forward.Hostname
	out.SharedKey, out.CA = c.Secret(in.Forward.SharedKey), c.PEM(in.Forward.CA)
	if in.Metrics != nil {
		out.MetricsPort = in.Metrics.Port
	}
	return &out
}
