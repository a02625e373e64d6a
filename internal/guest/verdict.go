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

//go:embed scripts/verdict.sh
var verdictScript string

// cloudInitStatus is all that `cloud-init status` goes by once a boot has finished. Reading it spares the guest a start of Python.
const cloudInitStatus = "/run/cloud-init/status.json"

// Verdict is how a first boot went. It quotes no log, since logs can hold secrets.
type Verdict struct {
	// Failure is empty if it succeeded.
	Failure string
	Warning string
}

// Verdict judges a first boot that has finished.
func (c *Client) Verdict(kind stack.Guest) (Verdict, error) {
	args := []string{templates.DonePath, templates.FailedPath}
	if kind == stack.CloudInit {
		args = append(args, cloudInitStatus)
	}
	report, err := succeeded(c.sudo(verdictScript, args...))
	if err != nil {
		return Verdict{}, err
	}
	return judge(kind, report), nil
}

func judge(kind stack.Guest, report string) (verdict Verdict) {
	finished, rest, _ := strings.Cut(report, "\n")
	failure, status, _ := strings.Cut(rest, "\n")
	if failure != "" {
		return Verdict{Failure: failure}
	}
	if kind == stack.CloudInit {
		verdict = judgeCloudInit(status)
	}
	if verdict.Failure == "" && finished != "finished" {
		return Verdict{Failure: "first boot ended before its last step"}
	}
	return verdict
}

// stage is what cloud-init notes of one of its four stages.
type stage struct {
	Start    *float64 `json:"start"`
	Finished *float64 `json:"finished"`
	Errors   []string `json:"errors"`
	// Recoverable is what makes `cloud-init status` exit with 2.
	Recoverable map[string][]string `json:"recoverable_errors"`
}

// moduleError matches how cloud-init records a module's exception: as a Python tuple that starts with its name.
var moduleError = regexp.MustCompile(`^\('([\w.-]+)'`)

func judgeCloudInit(status string) (verdict Verdict) {
	var doc struct {
		V1 struct {
			Local   stage `json:"init-local"`
			Network stage `json:"init"`
			Config  stage `json:"modules-config"`
			Final   stage `json:"modules-final"`
		} `json:"v1"`
	}
	if json.Unmarshal([]byte(status), &doc) != nil || doc.V1.Final.Finished == nil {
		return Verdict{Failure: cloudInitStatus + " does not say that cloud-init finished"}
	}
	stages := []struct {
		name string
		stage
	}{{"init-local", doc.V1.Local}, {"init", doc.V1.Network}, {"modules-config", doc.V1.Config}, {"modules-final", doc.V1.Final}}
	var failed []string
	for _, s := range stages {
		if s.Start != nil && s.Finished == nil { // it was killed
			failed = append(failed, "stage "+s.name)
		}
		for _, text := range s.Errors {
			where := "stage " + s.name
			if match := moduleError.FindStringSubmatch(text); match != nil {
				where = "module " + match[1]
			}
			// Some versions list an error under every stage.
			if !slices.Contains(failed, where) {
				failed = append(failed, where)
			}
		}
		if len(s.Recoverable) > 0 {
			verdict.Warning = "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"
		}
	}
	if len(failed) > 0 {
		return Verdict{Failure: "cloud-init failed in " + strings.Join(failed, ", ")}
	}
	return verdict
}
