package suse

import (
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Config is the stored form of stack.SUSE, which documents the fields.
type Config struct {
	RegistrationCode seal.Ref `json:"registrationCode,omitempty" cost:"first-boot"`
	HACode           seal.Ref `json:"haCode,omitempty" cost:"first-boot"`
	RMT              *RMT     `json:"rmt,omitempty" cost:"first-boot"`
	Release          string   `json:"release" cost:"first-boot"`
	CaaSP            string   `json:"caasp" cost:"first-boot"`
	Arch             string   `json:"arch" cost:"first-boot"`
	// Repositories are sorted by name.
	Repositories []Repository `json:"repositories,omitempty" cost:"first-boot"`
}

// RMT is a Repository Mirroring Tool server.
type RMT struct {
	Server   string `json:"server"`
	SHA256   string `json:"sha256,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
}

// Repository is a zypper repository.
type Repository struct {
	Name     string   `json:"name"`
	URL      seal.Ref `json:"url"`
	Key      seal.Ref `json:"key,omitempty"`
	GPGCheck bool     `json:"gpgCheck"`
}

func compile(c *role.Compiler, in *stack.SUSE) *Config {
	out := field.Copy[Config](in)
	out.RegistrationCode, out.HACode = c.Secret(in.RegistrationCode), c.Secret(in.HACode)
	if in.RMT != nil {
		out.RMT = new(field.Copy[RMT](in.RMT))
	}
	for _, name := range slices.Sorted(maps.Keys(in.Repositories)) {
		r := in.Repositories[name]
		repository := field.Copy[Repository](r)
		repository.Name, repository.URL, repository.Key = name, c.SecretContent(r.URL), c.Content(r.Key)
		out.Repositories = append(out.Repositories, repository)
	}
	return &out
}
