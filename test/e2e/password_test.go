//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/test/check"
)

// password is the guests' password in the tests' stack files.
const password = "correct-horse"

// logsInByPassword reports whether a guest's sshd accepts the password, by the password or the keyboard-interactive method.
func logsInByPassword(t *testing.T, address, user string) bool {
	t.Helper()
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{password}, len(questions)), nil
	}
	client, err := ssh.Dial("tcp", address+":22", &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.Password(password), ssh.KeyboardInteractive(answer)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), Timeout: time.Minute,
	})
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return false
	}
	check.NoError(t, err)
	client.Close()
	return true
}

// hasPassword reports whether /etc/shadow holds this password for Drover's user, so that it works on the console.
func (u *user) hasPassword(machine string) bool {
	u.t.Helper()
	return u.ssh(machine, `sudo getent shadow "$USER" | perl -F: -e 'print crypt("`+password+`", $F[1]) eq $F[1]'`) == "1"
}
