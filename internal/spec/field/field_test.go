package field_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// The types that start with "old" are those of a release. The others are the same types in a later release, which has new keys.
type (
	// newKeys are the new keys, as the stack file has them.
	newKeys struct {
		Label   string `yaml:"label"`
		Backup  bool   `yaml:"backup" default:"true"`
		Retries int    `yaml:"retries" range:"0 9" default:"3"`
	}

	oldFile struct {
		Path string `json:"path"`
	}
	newFile struct {
		Path    string `json:"path"`
		Label   string `json:"label,omitzero"`
		Backup  *bool  `json:"backup,omitzero"`
		Retries *int   `json:"retries,omitzero"`
	}

	oldProfile struct {
		Files []oldFile `cost:"first-boot" key:"files"`
	}
	newProfile struct {
		Files   []newFile `cost:"first-boot" key:"files"`
		Label   string    `cost:"first-boot" key:"label"`
		Backup  *bool     `cost:"first-boot" key:"backup"`
		Retries *int      `cost:"first-boot" key:"retries"`
	}

	oldRole struct {
		File oldFile `json:"file" cost:"first-boot,inline"`
	}
	newRole struct {
		File    oldFile `json:"file" cost:"first-boot,inline"`
		Label   string  `json:"label,omitzero" cost:"first-boot"`
		Backup  *bool   `json:"backup,omitzero" cost:"first-boot"`
		Retries *int    `json:"retries,omitzero" cost:"first-boot"`
	}
	roleWithNewPart struct {
		File newFile `json:"file" cost:"first-boot,inline"`
	}
)

func TestANewKeyChangesAFingerprintOnlyWhenItIsNotAtItsDefault(t *testing.T) {
	profile, role := field.Inputs(oldProfile{Files: []oldFile{{}}}), field.FirstBootJSON(oldRole{})
	for keys, wantStale := range map[newKeys]bool{
		{Backup: true, Retries: 3}:             false,
		{Backup: true, Retries: 3, Label: "a"}: true,
		{Backup: false, Retries: 3}:            true,
		{Backup: true, Retries: 0}:             true,
		{Backup: true, Retries: 4}:             true,
	} {
		withKeys, file := field.Copy[newProfile](keys), field.Copy[newFile](keys)
		withKeys.Files = []newFile{{}}
		for place, same := range map[string]bool{
			"a profile":            reflect.DeepEqual(field.Inputs(withKeys), profile),
			"a file":               reflect.DeepEqual(field.Inputs(newProfile{Files: []newFile{file}}), profile),
			"a role":               bytes.Equal(field.FirstBootJSON(field.Copy[newRole](keys)), role),
			"a role's inline part": bytes.Equal(field.FirstBootJSON(roleWithNewPart{file}), role),
		} {
			check.Equal(t, fmt.Sprintf("stale, with %+v in %s", keys, place), !same, wantStale)
		}
	}
}

func TestCopyLeavesAFieldOfAnotherTypeEmpty(t *testing.T) {
	got := field.Copy[spec.Probe](stack.Probe{Port: 1, Command: "must be sealed"})
	check.Equal(t, "the probe", got, spec.Probe{Port: 1})
}
