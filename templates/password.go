package templates

import (
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/templates/role"
)

// passwordHash returns the password as /etc/shadow holds it, with a new salt each time, or "" if there is none.
// It uses bcrypt, which SUSE and every guest with libxcrypt or musl support.
func (m Machine) passwordHash() (string, error) {
	password := m.Texts[m.Profile.FirstBoot.Password]
	if password == "" || password == seal.Mask {
		return password, nil
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fault.Permanent("password: %w", err).Try("choose a shorter password")
	}
	return string(hash), nil
}

// sshdFile sorts first in its folder, because sshd takes the first Match block that has a setting.
const sshdFile = "/etc/ssh/sshd_config.d/00-drover.conf"

// setSSHPassword tells sshd whether the user's password may log in. A Match block overrides the image's settings and
// cloud-init's ssh_pwauth, and leaves other accounts alone.
//
// ssh_pwauth is not enough, for three reasons. It leaves keyboard-interactive logins on, and they accept the same password.
// An earlier file in sshd_config.d overrides it. And cloud-init applies it only after sshd has started.
func (m Machine) setSSHPassword(b *firstBoot) {
	boot := m.Profile.FirstBoot
	settings := []string{"PasswordAuthentication no", "KbdInteractiveAuthentication no"}
	if boot.SSHPassword {
		// AuthenticationMethods stays as it is: sshd refuses every login if one line says "any" and another does not.
		settings = []string{"PasswordAuthentication yes"}
		if m.Self.User == "root" {
			settings = append(settings, "PermitRootLogin yes")
		}
	}
	content := fmt.Sprintf("# Written by Drover, for ssh_password: %t.\nMatch User %s\n  %s\n", boot.SSHPassword, m.Self.User, strings.Join(settings, "\n  "))
	b.files = append(b.files, role.File{Path: sshdFile, Mode: 0o600, Content: content})
	b.setup.use(guestFiles.Script("firstboot/sshd.sh"))
	b.setup.step("ssh_password", "apply_sshd_file", sshdFile, m.Self.User)
}
