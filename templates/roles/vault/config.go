package vault

import (
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Config is the stored form of stack.Vault, which documents the fields.
type Config struct {
	Release    role.Release `json:"release,omitzero" cost:"first-boot,inline"`
	Hostname   string       `json:"hostname,omitempty" cost:"live"`
	TLS        Certificates `json:"tls" cost:"live"`
	ClientAuth bool         `json:"clientAuth,omitempty" cost:"live"`
	Etcd       Etcd         `json:"etcd" cost:"live"`
}

// Certificates are the PEM texts for one side of a TLS connection.
type Certificates struct {
	Certificate seal.Ref `json:"certificate,omitempty"`
	Key         seal.Ref `json:"key,omitempty"`
	CA          seal.Ref `json:"ca,omitempty"`
}

// Etcd is Vault's storage.
type Etcd struct {
	URLs     []string     `json:"urls"`
	Prefix   string       `json:"prefix"`
	TLS      Certificates `json:"tls,omitzero"`
	User     string       `json:"user,omitempty"`
	Password seal.Ref     `json:"password,omitempty"`
}

func compile(c *role.Compiler, in *stack.Vault) *Config {
	out := field.Copy[Config](in)
	out.Release, out.ClientAuth = c.Release(in.Release), in.TLS.ClientAuth
	out.TLS = Certificates{Certificate: c.PEM(in.TLS.Certificate), Key: c.PEM(in.TLS.Key), CA: c.PEM(in.TLS.CA)}

	out.Etcd = field.Copy[Etcd](in.Etcd)
	out.Etcd.TLS = Certificates{Certificate: c.PEM(in.Etcd.Certificate), Key: c.PEM(in.Etcd.Key), CA: c.PEM(in.Etcd.CA)}
	out.Etcd.Password, out.Etcd.URLs = c.Secret(in.Etcd.Password), nil
	for _, url := range in.Etcd.URLs {
		out.Etcd.URLs = append(out.Etcd.URLs, strings.TrimSuffix(url, "/"))
	}
	return &out
}
