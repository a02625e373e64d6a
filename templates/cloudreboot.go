package templates

import "github.com/drover-vm/drover/templates/role"

const resumeScriptPath = "/var/lib/cloud/scripts/per-boot/drover-resume"

// GoingDownScript defines the shell function going_down, which tells whether the guest has begun to shut down or to reboot.
func GoingDownScript() string { return guestFiles.Script("firstboot/goingdown.sh") }

// finishFiles returns the files that run the last phase of first boot under cloud-init.
// The user's cloud-init scripts may reboot the guest. That phase then waits for the next boot.
func (m Machine) finishFiles(finish phase) []role.File {
	var files []role.File
	if len(m.Profile.FirstBoot.CloudInit) > 0 {
		finish = phase{libraries: []string{GoingDownScript()}, lines: []string{"! going_down >/dev/null || exit 0"}}.then(finish)
		files = []role.File{{Path: resumeScriptPath, Mode: 0o700, Content: "#!/bin/sh\n" + guestFiles.Script("firstboot/resume.sh")}}
	}
	return append(files, role.File{Path: finishScriptPath, Mode: 0o700, Content: finish.script()})
}
