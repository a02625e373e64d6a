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

// ignitionSpecs has a merge function for each spec version. The user's version is used, because the guest may not support a later one.
var ignitionSpecs = map[string]func(configs ...[]byte) ([]byte, error){
	"3.0.0": merger(v3_0.ParseCompatibleVersion, v3_0.Merge),
	"3.1.0": merger(v3_1.ParseCompatibleVersion, v3_1.Merge),
	"3.2.0": merger(v3_2.ParseCompatibleVersion, v3_2.Merge),
	"3.3.0": merger(v3_3.ParseCompatibleVersion, v3_3.Merge),
	"3.4.0": merger(v3_4.ParseCompatibleVersion, v3_4.Merge),
	"3.5.0": merger(v3_5.ParseCompatibleVersion, v3_5.Merge),
	"3.6.0": merger(v3_6.ParseCompatibleVersion, v3_6.Merge),
}

// merger returns a function that merges configurations, with later ones winning, and validates the result.
func merger[C any](parse func([]byte) (C, report.Report, error), merge func(parent, child C) C) func(...[]byte) ([]byte, error) {
	return func(configs ...[]byte) ([]byte, error) {
		var result C
		for _, source := range configs {
			config, problems, err := parse(source)
			if err != nil {
				return nil, ignitionError(problems, err)
			}
			result = merge(result, config)
		}
		merged, err := json.Marshal(result)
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

// mergeIgnition merges Drover's configuration into the user's, which may be empty. Drover's values win.
func mergeIgnition(userConfig string, own types.Config) ([]byte, error) {
	if userConfig == "" {
		return mergeAs(own.Ignition.Version, own)
	}
	merged, err := mergeOver(userConfig, own)
	if err != nil && strings.Contains(userConfig, seal.Mask) {
		// Masking a secret may have broken a data URL or a hash. The user's file is then shown without merging.
		if _, again := mergeOver(strings.ReplaceAll(userConfig, seal.Mask, "AAAAAAAA"), own); again == nil {
			return nest(userConfig, own)
		}
	}
	return merged, err
}

func mergeOver(userConfig string, own types.Config) ([]byte, error) {
	var head struct{ Ignition types.Ignition }
	if err := json.Unmarshal([]byte(userConfig), &head); err != nil {
		return nil, fault.Permanent("ignition: %w", err).Try("give an Ignition config in JSON: `butane` converts a Butane YAML file to it")
	}
	merged, err := mergeAs(head.Ignition.Version, own, []byte(userConfig))
	if err == nil && head.Ignition.Config.Replace.Source != nil {
		return nest(userConfig, own) // If it were merged here, `replace` would discard Drover's part too.
	}
	return merged, err
}

// nest embeds the user's configuration in Drover's, so that Ignition merges them in the guest.
func nest(userConfig string, own types.Config) ([]byte, error) {
	own.Ignition.Config.Merge = []types.ConfigReference{{Source: new(dataURL(userConfig))}}
	return mergeAs(own.Ignition.Version, own)
}

func mergeAs(version string, own types.Config, earlier ...[]byte) ([]byte, error) {
	merge, ok := ignitionSpecs[version]
	if !ok {
		return nil, fault.Permanent("ignition: spec version %q is not supported", version).Try("use one from 3.0.0 to 3.6.0")
	}
	source, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	return merge(append(earlier, source)...)
}
