package plan

import (
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// Inputs returns the fingerprints with which a machine counts as made from that profile.
func Inputs(secret record.Secret, texts seal.Texts, profile *spec.Profile) map[string]string {
	return newPrinter(secret, texts).inputs(profile)
}
