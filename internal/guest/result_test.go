package guest

import (
	"testing"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestParseBootResult(t *testing.T) {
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
		want   BootResult
	}{
		"all went well":       {"finished\n\n\n" + status(clean, clean), BootResult{}},
		"an older cloud-init": {"finished\n\n\n" + status(`"finished": 2, "errors": []`, `"finished": 4, "errors": []`), BootResult{}},
		"recoverable errors": {
			"finished\n\n\n" + status(degraded, clean),
			BootResult{Warning: "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"},
		},
		"a step's failure comes before cloud-init's errors": {
			"unfinished\nrun[1] exited with status 7\n\n" + status(clean, broken), BootResult{Failure: "run[1] exited with status 7"},
		},
		"modules are named once, and not quoted": {
			"finished\n\n\n" + status(broken, broken), BootResult{Failure: "cloud-init failed in module bootcmd, module write_files"},
		},
		"a module that failed before a reboot": {
			"finished\n\nwrite_files write_files \n" + status(clean, clean), BootResult{Failure: "cloud-init failed in module write_files"},
		},
		"a failure outside any module": {
			"finished\n\n\n" + status(`"finished": 2, "errors": ["secret"]`, degraded), BootResult{Failure: "cloud-init failed in stage init", Interrupted: true},
		},
		"a stage that was killed":    {"finished\n\n\n" + status(`"finished": null`, clean), BootResult{Failure: "cloud-init failed in stage init", Interrupted: true}},
		"a status that is not JSON":  {"finished\n\n\nnot JSON", BootResult{Failure: "/run/cloud-init/status.json does not say that cloud-init finished", Interrupted: true}},
		"a status of another format": {"finished\n\n\n" + `{"v2": {}}`, BootResult{Failure: "/run/cloud-init/status.json does not say that cloud-init finished", Interrupted: true}},
		"an interrupted boot":        {"unfinished\n\n\n" + status(degraded, clean), BootResult{Failure: "first boot ended before its last step", Interrupted: true}},
	} {
		check.Equal(t, name, parseBootResult(stack.CloudInit, test.report), test.want)
	}
	for report, want := range map[string]BootResult{"finished\n\n": {}, "": {Failure: "first boot ended before its last step", Interrupted: true}} {
		check.Equal(t, "Ignition's report "+report, parseBootResult(stack.Ignition, report), want)
	}
}
