package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	ignition "github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// parseIgnition accepts only the stable spec versions. A guest's Ignition refuses the experimental version of any other release.
func parseIgnition(text string) (config types.Config, err error) {
	var head struct {
		Ignition struct{ Version string }
	}
	var syntax *json.SyntaxError
	switch err := json.Unmarshal([]byte(text), &head); {
	case strings.TrimSpace(text) == "":
		return config, errors.New("the file is empty")
	case strings.HasPrefix(text, "variant:") || strings.Contains(text, "\nvariant:"):
		return config, errors.New("it is a Butane file: turn it into Ignition's JSON with `butane`")
	case errors.As(err, &syntax):
		return config, &syntaxError{1 + strings.Count(text[:syntax.Offset], "\n"), "this is not JSON"}
	case err != nil || head.Ignition.Version == "":
		return config, errors.New("it has no ignition.version")
	}
	config, report, err := ignition.ParseCompatibleVersion([]byte(text))
	if errors.Is(err, ignerrors.ErrUnknownVersion) || errors.Is(err, ignerrors.ErrInvalidVersion) {
		return config, fmt.Errorf("the Ignition spec version %q is not supported: use one from 3.0.0 to 3.6.0", truncate(head.Ignition.Version))
	}
	for _, entry := range report.Entries {
		if entry.Kind.IsFatal() {
			// Cut the message at the first quote. The rest is the invalid value, which may be a secret.
			message, _, _ := strings.Cut(entry.Message, `"`)
			return config, fmt.Errorf("it is not a valid Ignition config: at %s: %s", entry.Context, message)
		}
	}
	return config, err
}

// ignitionFiles are the files that Drover writes with Ignition and that a user's config may also have, each with the reason.
var ignitionFiles = map[string]string{
	"/etc/hostname":                 "Drover writes the machine's own name there; to choose the name, list the machine under `machines`",
	"/etc/ssh/ssh_host_ed25519_key": "the guest's Ed25519 host key is Drover's own, with which it verifies the first login",
	EnvPath:                         "Drover writes that file; use `env` to add variables to it",
}

// checkIgnitionOverrides warns of each setting in the user's Ignition config that Drover's own config replaces.
func (c *checker) checkIgnitionOverrides(ms machineSet) {
	n := ms.node.at("ignition")
	d := c.loaded[n].document
	if d == nil {
		return
	}
	warn := func(quoted, format string, args ...any) {
		line := lineOf(d.Text, func(s string) bool { return strings.Contains(s, strconv.Quote(quoted)) })
		c.inDocument(&c.warnings, n, d, &syntaxError{line, fmt.Sprintf(format, args...)})
	}
	for _, file := range d.ignition.Storage.Files {
		why := ignitionFiles[file.Path]
		if _, listed := ms.settings.Files[file.Path]; listed {
			why = "the stack file's `files` has the same path"
		}
		if why != "" {
			warn(file.Path, "the content of %s is not used: %s", file.Path, why)
		}
	}
	for _, user := range d.ignition.Passwd.Users {
		if user.Name == ms.settings.User && user.PasswordHash != nil && ms.node.has("password") {
			warn("passwordHash", "passwordHash is not used for %s, because the stack file sets `password`", user.Name)
		}
	}
}
