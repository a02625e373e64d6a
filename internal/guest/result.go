package guest

import (
	_ "embed" // for the script
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

//go:embed scripts/result.sh
var resultScript string

// cloudInitStatus is the file from which `cloud-init status` gets the result of a finished boot. Reading it directly avoids starting
// Python in the guest.
const cloudInitStatus = "/run/cloud-init/status.json"

// BootResult is the result of a first boot. It quotes no log, since logs can hold secrets.
type BootResult struct {
	// Failure says what went wrong. It is empty if the boot succeeded.
	Failure string
	// Interrupted is true if no step or module has failed, but the boot did not get to its end.
	Interrupted bool
	Warning     string
}

// BootResult reads the result of a first boot that has finished.
func (c *Client) BootResult(kind stack.Guest) (BootResult, error) {
	args := []string{templates.DonePath, templates.FailedPath}
	if kind == stack.CloudInit {
		args = append(args, cloudInitStatus)
	}
	report, err := requireSuccess(c.sudo(resultScript, args...))
	if err != nil {
		return BootResult{}, err
	}
	return parseBootResult(kind, report), nil
}

// parseBootResult parses the output of scripts/result.sh.
func parseBootResult(kind stack.Guest, report string) (result BootResult) {
	finished, rest, _ := strings.Cut(report, "\n")
	failure, rest, _ := strings.Cut(rest, "\n")
	if failure != "" {
		return BootResult{Failure: failure}
	}
	if kind == stack.CloudInit {
		modules, status, _ := strings.Cut(rest, "\n")
		result = parseCloudInitStatus(status, strings.Fields(modules))
	}
	if result.Failure == "" && finished != "finished" {
		return BootResult{Failure: "first boot ended before its last step", Interrupted: true}
	}
	return result
}

// stage is cloud-init's record of one of its four stages.
type stage struct {
	Start    *float64 `json:"start"`
	Finished *float64 `json:"finished"`
	Errors   []string `json:"errors"`
	// Recoverable holds the errors that make `cloud-init status` exit with status 2.
	Recoverable map[string][]string `json:"recoverable_errors"`
}

// moduleError matches how cloud-init records a module's exception: as a Python tuple that starts with its name.
var moduleError = regexp.MustCompile(`^\('([\w.-]+)'`)

// parseCloudInitStatus judges the current boot by its status. logged are the modules that have failed in any boot.
func parseCloudInitStatus(status string, logged []string) (result BootResult) {
	var doc struct {
		V1 struct {
			Local   stage `json:"init-local"`
			Network stage `json:"init"`
			Config  stage `json:"modules-config"`
			Final   stage `json:"modules-final"`
		} `json:"v1"`
	}
	if json.Unmarshal([]byte(status), &doc) != nil || doc.V1.Final.Finished == nil {
		return BootResult{Failure: cloudInitStatus + " does not say that cloud-init finished", Interrupted: true}
	}
	stages := []struct {
		name string
		stage
	}{{"init-local", doc.V1.Local}, {"init", doc.V1.Network}, {"modules-config", doc.V1.Config}, {"modules-final", doc.V1.Final}}
	var failed []string
	add := func(where string) {
		if !slices.Contains(failed, where) { // some versions list an error under every stage
			failed = append(failed, where)
		}
	}
	for _, module := range logged {
		add("module " + module)
	}
	for _, s := range stages {
		if s.Start != nil && s.Finished == nil { // it was killed
			add("stage " + s.name)
		}
		for _, text := range s.Errors {
			where := "stage " + s.name
			if match := moduleError.FindStringSubmatch(text); match != nil {
				where = "module " + match[1]
			}
			add(where)
		}
		if len(s.Recoverable) > 0 {
			result.Warning = "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"
		}
	}
	if len(failed) > 0 {
		// A reboot's signal makes some versions record an error for the stage.
		inModule := slices.ContainsFunc(failed, func(where string) bool { return strings.HasPrefix(where, "module ") })
		return BootResult{Failure: "cloud-init failed in " + strings.Join(failed, ", "), Interrupted: !inModule}
	}
	return result
}
