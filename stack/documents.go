package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	ignition "github.com/coreos/ignition/v2/config/v3_6"
	"go.yaml.in/yaml/v3"
)

var documentChecks = map[string]func(string) error{
	"user-data":      checkUserData,
	"network-config": checkYAMLMap,
	"ignition":       checkIgnition,
}

func inlineDocument(n *node, is string) (string, error) {
	var text strings.Builder
	if is == "user-data" {
		text.WriteString("#cloud-config\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(n.toYAML()), encoder.Close()); err != nil {
		return "", errors.New("cannot be written as YAML")
	}
	return text.String(), nil
}

func checkUserData(text string) error {
	first, _, _ := strings.Cut(text, "\n")
	starts := func(prefix string) bool { return strings.HasPrefix(first, prefix) }
	switch {
	case strings.TrimSpace(first) == "#cloud-config":
		return checkYAMLMap(text)
	case slices.ContainsFunc([]string{"#!", "#cloud-boothook", "#include", "## template: jinja"}, starts):
		return nil
	}
	return errors.New("its first line must be #cloud-config, #! and an interpreter, #cloud-boothook, #include or `## template: jinja`")
}

func checkYAMLMap(text string) error {
	root, err := parseYAML(text)
	if err != nil || root == nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return errors.New("it must be a YAML map of keys")
	}
	// The program that reads this file later will expand its aliases, so check the expanded size now.
	budget := maxValues
	if !withinLimits(root, 0, &budget) {
		return fmt.Errorf("with its aliases expanded, it exceeds the limit of %d values or %d levels", maxValues, maxDepth)
	}
	return nil
}

func withinLimits(n *yaml.Node, depth int, budget *int) bool {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	*budget -= 1 + len(n.Value)/textPerValue
	return *budget >= 0 && depth <= maxDepth &&
		!slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !withinLimits(child, depth+1, budget) })
}

// checkIgnition accepts only the stable spec versions. A guest's Ignition refuses the experimental version of any other release.
func checkIgnition(text string) error {
	var head struct {
		Ignition struct{ Version string }
	}
	var syntax *json.SyntaxError
	switch err := json.Unmarshal([]byte(text), &head); {
	case strings.HasPrefix(text, "variant:") || strings.Contains(text, "\nvariant:"):
		return errors.New("it is a Butane file: turn it into Ignition's JSON with `butane`")
	case errors.As(err, &syntax):
		return &syntaxError{1 + strings.Count(text[:syntax.Offset], "\n"), "this is not JSON"}
	case err != nil || head.Ignition.Version == "":
		return errors.New("it has no ignition.version")
	}
	_, report, err := ignition.ParseCompatibleVersion([]byte(text))
	if errors.Is(err, ignerrors.ErrUnknownVersion) || errors.Is(err, ignerrors.ErrInvalidVersion) {
		return fmt.Errorf("the Ignition spec version %q is not supported: use one from 3.0.0 to 3.6.0", truncate(head.Ignition.Version))
	}
	for _, entry := range report.Entries {
		if entry.Kind.IsFatal() {
			// Cut the message at the first quote. The rest is the invalid value, which may be a secret.
			message, _, _ := strings.Cut(entry.Message, `"`)
			return fmt.Errorf("it is not a valid Ignition config: at %s: %s", entry.Context, message)
		}
	}
	return err
}
