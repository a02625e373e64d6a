package templates

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_0"
	"github.com/coreos/ignition/v2/config/v3_0/types"
	"github.com/coreos/ignition/v2/config/v3_1"
	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_3"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/vcontext/report"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
)

// ignitionSpecs merge in the user's version of the spec, since the guest may know no later one.
var ignitionSpecs = map[string]func(configs ...[]byte) ([]byte, error){
	"3.0.0": merger(v3_0.ParseCompatibleVersion, v3_0.Merge),
	"3.1.0": merger(v3_1.ParseCompatibleVersion, v3_1.Merge),
	"3.2.0": merger(v3_2.ParseCompatibleVersion, v3_2.Merge),
	"3.3.0": merger(v3_3.ParseCompatibleVersion, v3_3.Merge),
	"3.4.0": merger(v3_4.ParseCompatibleVersion, v3_4.Merge),
	"3.5.0": merger(v3_5.ParseCompatibleVersion, v3_5.Merge),
	"3.6.0": merger(v3_6.ParseCompatibleVersion, v3_6.Merge),
}

// merger returns a function that lays each configuration over those before it, and validates the result.
func merger[C any](parse func([]byte) (C, report.Report, error), merge func(parent, child C) C) func(...[]byte) ([]byte, error) {
	return func(configs ...[]byte) ([]byte, error) {
		var sum C
		for _, source := range configs {
			config, problems, err := parse(source)
			if err != nil {
				return nil, ignitionError(problems, err)
			}
			sum = merge(sum, config)
		}
		merged, err := json.Marshal(sum)
		if err != nil {
			return nil, err
		}
		if _, problems, err := parse(merged); err != nil {
			return nil, ignitionError(problems, err)
		}
		return merged, nil
	}
}

func ignitionError(problems report.Report, err error) error {
	var lines []string
	for _, entry := range problems.Entries {
		if entry.Kind.IsFatal() {
			lines = append(lines, fmt.Sprintf("%s: %s", entry.Context, entry.Message))
		}
	}
	if len(lines) > 0 {
		err = errors.New(strings.Join(lines, "; "))
	}
	return fault.Permanent("ignition: %w", err)
}

// mergeIgnition lays Drover's configuration over the user's, which may be empty.
func mergeIgnition(theirs string, own types.Config) ([]byte, error) {
	if theirs == "" {
		return mergeAs(own.Ignition.Version, own)
	}
	merged, err := mergeOver(theirs, own)
	if err != nil && strings.Contains(theirs, seal.Mask) {
		// A mask may have broken a data URL or a hash. The file is then shown as it is.
		if _, again := mergeOver(strings.ReplaceAll(theirs, seal.Mask, "AAAAAAAA"), own); again == nil {
			return nest(theirs, own)
		}
	}
	return merged, err
}

func mergeOver(theirs string, own types.Config) ([]byte, error) {
	var head struct{ Ignition types.Ignition }
	if err := json.Unmarshal([]byte(theirs), &head); err != nil {
		return nil, fault.Permanent("ignition: %w", err).Try("give Ignition's JSON: `butane` makes it from YAML")
	}
	merged, err := mergeAs(head.Ignition.Version, own, []byte(theirs))
	if err == nil && head.Ignition.Config.Replace.Source != nil {
		return nest(theirs, own) // merged here, the replacement would take the place of Drover's part too
	}
	return merged, err
}

// nest leaves the merge to the guest's Ignition.
func nest(theirs string, own types.Config) ([]byte, error) {
	own.Ignition.Config.Merge = []types.ConfigReference{{Source: new(dataURL(theirs))}}
	return mergeAs(own.Ignition.Version, own)
}

func mergeAs(version string, own types.Config, beneath ...[]byte) ([]byte, error) {
	merge, ok := ignitionSpecs[version]
	if !ok {
		return nil, fault.Permanent("ignition: spec version %q is not supported", version).Try("use one from 3.0.0 to 3.6.0")
	}
	source, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	return merge(append(beneath, source)...)
}
