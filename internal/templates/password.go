package templates

import (
	"golang.org/x/crypto/bcrypt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
)

// passwordHash returns the password as /etc/shadow holds it, with a new salt each time, or "" if there is none.
// Every guest with libxcrypt or musl reads bcrypt, as SUSE always has.
func (m Machine) passwordHash() (string, error) {
	password := m.Texts[m.Profile.FirstBoot.Password]
	if password == "" || password == seal.Mask {
		return password, nil
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fault.Permanent("password: %w", err).Try("choose a shorter one")
	}
	return string(hash), nil
}
