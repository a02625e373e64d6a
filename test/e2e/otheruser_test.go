//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// The engine's own tests show that each port needs the certificate or the token. This test shows that no other user can read them.
func TestAnotherLocalUserCanUseNeitherTheEngineNorItsUI(t *testing.T) {
	u := newUser(t, raceStack)
	// This is the worst case: Drover's folder exists already and is readable, and the umask is 0.
	check.NoError(t, os.Mkdir(u.home, 0o755))
	defer syscall.Umask(syscall.Umask(0))
	u.must("up")
	link := strings.TrimSpace(u.must("ui", "--print"))
	_, token, _ := strings.Cut(link, "token=")

	program := filepath.Join(u.dir, "drover")
	tool(t, "install", os.Getenv("DROVER_BIN"), program)
	otherUser := func(args ...string) result {
		cmd := u.command(args[0], args[1:]...)
		cmd.Env = append(cmd.Env, "HOME=/nonexistent")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return launch(t, cmd).wait()
	}
	otherUser("cat", "stack.yaml").expect(0)
	check.Equal(t, "what another user can read", otherUser("find", u.home, "-mindepth", "1", "-readable", "-prune").expect(1, "Permission denied").stdout, "")
	check.Equal(t, "the token is in a command line", strings.Contains(otherUser("ps", "axeww").expect(0, "engine serve").stdout, token), false)
	otherUser(program, "ui", "--print").expect(1, "belongs to another user")
	otherUser(program, "engine", "stop").expect(1, "permission denied")

	runs := u.engine().UI + "/api/v1/namespaces/default/workflows"
	otherUser("curl", "--fail-with-body", runs).expect(22, "401", "needs a login")
	launch(t, u.command("curl", "--fail", "--location", "--cookie", "", runs+"?token="+token)).wait().expect(0, "race@local")
}
