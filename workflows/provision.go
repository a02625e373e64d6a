package workflows

import (
	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/templates"
)

// compareStep is the name of the step that lists what provisioning has to do.
const compareStep = "compare the guest"

// maxReportedSteps limits how many steps of provisioning a machine reports to its parent. Each report makes the parent's history longer.
const maxReportedSteps = 40

// provision brings the guest up to date. Each file transfer, package installation, role and command is a step of its own.
func (m *machine) provision() {
	if !m.begin(compareStep) {
		return
	}
	var list []templates.Step
	in := activities.BeginStep{StaysReady: m.Task.WasReady, Step: m.input()}
	list, m.err = get(m.ctx, step{machine: m.Task.Machine, name: compareStep}, steps.BeginProvisioning, in)
	reports := m.Reports
	for i, next := range list {
		m.Reports = reports && i < maxReportedSteps
		if !next.SendsFiles() {
			m.provisioning = next
			m.wait(next.Name, steps.Provision)
		} else if m.beginWait(next.Name) {
			in := activities.FilesStep{OnlyOwners: next.Kind == templates.OwnersStep, Step: m.input()}
			m.err = do(m.ctx, step{machine: m.Task.Machine, name: next.Name}, steps.SendFiles, in)
		}
	}
	m.Reports, m.provisioning = reports, templates.Step{}
}
