package guest

import (
	"testing"

	"github.com/drover-vm/drover/stack"
)

func TestJudge(t *testing.T) {
	status := func(network, final string) string {
		return `{"v1": {"datasource": "DataSourceNoCloud", "stage": null, "init-local": {"errors": [], "start": null, "finished": null},
			"init": {"start": 1.5, ` + network + `}, "modules-final": {"start": 3, ` + final + `}}}`
	}
	const (
		clean    = `"finished": 4.5, "errors": [], "recoverable_errors": {}`
		degraded = `"finished": 4.5, "errors": [], "recoverable_errors": {"DEPRECATED": ["a key"]}`
		broken   = `"finished": 4.5, "errors": ["('bootcmd', ProcessExecutionError('secret'))", "('write_files', OSError())"]`
	)
	for name, test := range map[string]struct {
		report string
		want   Verdict
	}{
		"all went well":       {"finished\n\n" + status(clean, clean), Verdict{}},
		"an older cloud-init": {"finished\n\n" + status(`"finished": 2, "errors": []`, `"finished": 4, "errors": []`), Verdict{}},
		"recoverable errors": {
			"finished\n\n" + status(degraded, clean),
			Verdict{Warning: "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"},
		},
		"a step's own failure says most": {
			"unfinished\nrun[1] exited with status 7\n" + status(clean, broken), Verdict{Failure: "run[1] exited with status 7"},
		},
		"modules are named once, and not quoted": {
			"finished\n\n" + status(broken, broken), Verdict{Failure: "cloud-init failed in module bootcmd, module write_files"},
		},
		"a failure outside any module": {
			"finished\n\n" + status(`"finished": 2, "errors": ["secret"]`, degraded), Verdict{Failure: "cloud-init failed in stage init"},
		},
		"a stage that was killed":    {"finished\n\n" + status(`"finished": null`, clean), Verdict{Failure: "cloud-init failed in stage init"}},
		"a status that is no JSON":   {"finished\n\nnot JSON", Verdict{Failure: "/run/cloud-init/status.json does not say that cloud-init finished"}},
		"a status of another format": {"finished\n\n" + `{"v2": {}}`, Verdict{Failure: "/run/cloud-init/status.json does not say that cloud-init finished"}},
		"a boot that was cut short":  {"unfinished\n\n" + status(degraded, clean), Verdict{Failure: "first boot ended before its last step"}},
	} {
		if got := judge(stack.CloudInit, test.report); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
	for report, want := range map[string]Verdict{"finished\n\n": {}, "": {Failure: "first boot ended before its last step"}} {
		if got := judge(stack.Ignition, report); got != want {
			t.Errorf("Ignition's %q: got %+v, want %+v", report, got, want)
		}
	}
}
