package live

import (
	"context"
	"strings"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
)

// FailureLog returns the most useful log of a machine that has failed a step, and that log's name. It is the log of the step if that
// failed in the guest, or else of a first boot that failed, or else the console's. token identifies the run. The text may hold secrets.
func (s *Stack) FailureLog(ctx context.Context, m *record.Machine, step, token string) (name, text string) {
	switch state, err := s.Provider.Driver.Inspect(ctx, m); {
	case err != nil:
	case state.Progress.Failed == "" && templates.IsJobStep(step):
		return "output", s.jobLog(ctx, m, step, token)
	case !state.Progress.Provisioned:
		return s.bootLog(ctx, m, state.Progress.Failed != "")
	}
	return "", ""
}

func (s *Stack) bootLog(ctx context.Context, m *record.Machine, failed bool) (name, text string) {
	console, _ := s.Provider.Driver.Console(ctx, m)
	if failed {
		if client, err := s.Login(ctx, m); err == nil {
			defer client.Close()
			if log, err := client.BootLog(m.Guest); err == nil {
				return string(m.Guest) + " log", log
			}
		}
	}
	return "console", string(console)
}

// jobLog returns the end of what the run's last job has printed, if that job belongs to the step.
func (s *Stack) jobLog(ctx context.Context, m *record.Machine, step, token string) string {
	client, err := s.Login(ctx, m)
	if err != nil {
		return ""
	}
	defer client.Close()
	jobs, _ := client.Journal(token)
	if len(jobs) == 0 || !strings.HasPrefix(jobs[len(jobs)-1].Name, step) {
		return ""
	}
	log, _ := client.JobLogTail(jobs[len(jobs)-1].ID)
	return log
}
