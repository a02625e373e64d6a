package spec

import (
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/seal"
)

// Bake is the work that makes a profile's layer. It is not in format 1.
type Bake struct {
	Steps BakeSteps `json:"steps" cost:"first-boot" key:"bake"`
	// RunOrigins says where each entry of Steps.Run is written, such as "stack.yaml:14".
	RunOrigins []string      `json:"runOrigins,omitempty" cost:"none"`
	MaxAge     time.Duration `json:"maxAge,omitempty" cost:"none"`
	Trust      []string      `json:"trust,omitempty" cost:"none"`
}

// BakeSteps is the part of a Bake that decides what the layer holds. Its fields are as in FirstBoot.
type BakeSteps struct {
	Packages      []string   `json:"packages,omitempty"`
	LocalPackages []seal.Ref `json:"localPackages,omitempty"`
	Files         []File     `json:"files,omitempty"`
	Run           []seal.Ref `json:"run,omitempty"`
}

// FirstBoot returns the settings with which a machine does the bake's steps.
func (b *Bake) FirstBoot() FirstBoot {
	return FirstBoot{Packages: b.Steps.Packages, LocalPackages: b.Steps.LocalPackages, Files: b.Steps.Files, Run: b.Steps.Run, RunOrigins: b.RunOrigins}
}

// Streamed lists the local files and folders that a run reads for the profile's machines and for its layer.
func (p *Profile) Streamed() []seal.Ref {
	if p.Bake == nil {
		return p.FirstBoot.Streamed()
	}
	return slices.Concat(p.FirstBoot.Streamed(), p.Bake.FirstBoot().Streamed())
}
