package guest

import "testing"

func TestJudge(t *testing.T) {
	const clean = `{"v1": {"errors": []}}`
	for name, test := range map[string]struct {
		report string
		want   Verdict
	}{
		"cloud-init went well": {"finished\n\n0\n" + clean, Verdict{}},
		"Ignition went well":   {"finished\n\n", Verdict{}},
		"recoverable errors": {
			"finished\n\n2\n" + clean,
			Verdict{Warning: "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"},
		},
		"a step's own failure says most": {
			"unfinished\nrun[1] exited with status 7\n1\n" + `{"v1": {"errors": ["('scripts-user', RuntimeError('1 failed'))"]}}`,
			Verdict{Failure: "run[1] exited with status 7"},
		},
		"modules are named, and not quoted": {
			"finished\n\n1\n" + `{"v1": {"errors": ["('bootcmd', ProcessExecutionError('secret'))", "('write_files', OSError())"]}}`,
			Verdict{Failure: "cloud-init failed in module bootcmd, module write_files"},
		},
		"an old cloud-init exits with 0 after a failure": {
			"finished\n\n0\n" + `{"v1": {"errors": ["('bootcmd', Error())"]}}`, Verdict{Failure: "cloud-init failed in module bootcmd"},
		},
		"a failure outside any module": {"finished\n\n1\nnot JSON", Verdict{Failure: "`cloud-init status` exited with 1"}},
		"a boot that was cut short":    {"unfinished\n\n2\n" + clean, Verdict{Failure: "first boot ended before its last step"}},
		"no report":                    {"", Verdict{Failure: "first boot ended before its last step"}},
	} {
		if got := judge(test.report); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
