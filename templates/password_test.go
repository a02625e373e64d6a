package templates_test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
	"github.com/drover-vm/drover/test/sshtest"
)

const dropIns = "Include /etc/ssh/sshd_config.d/*.conf\n"

// withSSHD returns a guest whose sshd is the real program, with that configuration. It only ever prints its settings.
func withSSHD(t *testing.T, config string) *rt.Guest {
	g := rt.NewGuest(t)
	for link, tool := range map[string]string{"bin/sed": "sed", "bin/cp": "cp", "bin/unshare": "unshare", "real-sshd": "sshd"} {
		path, err := exec.LookPath(tool)
		check.NoError(t, err)
		check.NoError(t, os.Symlink(path, g.Root+"/"+link))
	}
	sshtest.NewKey(t, g.Root+"/host-key")
	rt.Write(t, g.Root+"/etc/ssh/sshd_config", g.Paths.Replace("PidFile /var/run/sshd.pid\n"+config))
	// As root, sshd would ask for this host's /run/sshd.
	g.Fake("sshd", "exec unshare --user "+g.Root+"/real-sshd -h "+g.Root+`/host-key -f /etc/ssh/sshd_config "$@"`)
	return g
}

// sshdSettings returns what the guest's sshd applies to a user.
func sshdSettings(t *testing.T, g *rt.Guest, user string) string {
	out, err := exec.Command(g.Root+"/bin/sshd", "-T", "-C", "user="+user+",host=a,addr=192.0.2.1").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestThePasswordLogsInBySSHOnlyWithSSHPassword(t *testing.T) {
	t.Parallel()
	const (
		open   = "PasswordAuthentication yes\nChallengeResponseAuthentication yes\n"
		closed = "PasswordAuthentication no\nPermitRootLogin no\n"
	)
	refused := []string{"passwordauthentication no", "kbdinteractiveauthentication no"}
	accepted := []string{"passwordauthentication yes"}
	for name, c := range map[string]struct {
		config, user, keys string
		want               []string
	}{
		"an open image":                    {dropIns + open, "drover", "", refused},
		"an open image, with Include last": {open + dropIns, "drover", "ssh_password: false", refused},
		"an open image with no Include":    {open, "drover", "", refused},
		"a closed image":                   {closed + dropIns, "drover", "ssh_password: true", accepted},
		"an open image, with ssh_password": {dropIns + open + "AuthenticationMethods any\n", "drover", "ssh_password: true", accepted},
		"a closed image with no Include":   {closed, "drover", "ssh_password: true", accepted},
		"root on a closed image":           {closed + dropIns, "root", "ssh_password: true", []string{"passwordauthentication yes", "permitrootlogin yes"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := withSSHD(t, c.config)
			others, config := sshdSettings(t, g, "other"), g.Read("/etc/ssh/sshd_config")
			console := g.Boot(rt.First(t, rt.LoadBox(t, "password: x, user: "+c.user+", "+c.keys)))
			check.Equal(t, console, g.Outcome(), "done")
			rt.WantLines(t, sshdSettings(t, g, c.user), c.want...)
			check.Equal(t, "another account's settings", sshdSettings(t, g, "other"), others)
			check.Equal(t, "sshd_config is unchanged", g.Read("/etc/ssh/sshd_config") == config, strings.Contains(c.config, dropIns))
		})
	}
}

func TestAnOldSSHDIsToldToReadItsConfigurationAgain(t *testing.T) {
	t.Parallel()
	g, running := withSSHD(t, ""), exec.Command("env", "--default-signal", "sleep", "60")
	check.NoError(t, running.Start())
	rt.Write(t, g.Root+"/var/run/sshd.pid", strconv.Itoa(running.Process.Pid))
	g.Boot(rt.First(t, rt.LoadBox(t, "password: x")))
	_ = running.Wait()
	check.Equal(t, "how the process ended", running.ProcessState.String(), "signal: hangup")
}

func TestFirstBootFailsIfSSHDWouldStillTakeThePassword(t *testing.T) {
	t.Parallel()
	g := withSSHD(t, "Match Address *\nPasswordAuthentication yes\n")
	rt.WantLines(t, g.Boot(rt.First(t, rt.LoadBox(t, "password: x"))), "PasswordAuthentication no",
		"sshd does not apply these settings to drover. Look for an earlier Match block in /etc/ssh/sshd_config.")
	check.Equal(t, "the outcome", g.Outcome(), "ssh_password exited with status 1")
}

func TestOnlyAMachineWithAPasswordGetsSettingsForSSHD(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]bool{"password: x": true, "guest: ignition, password: x": true, "": false, "guest: ignition": false} {
		files := rt.Render(t, rt.First(t, rt.LoadBox(t, keys)))
		check.Equal(t, keys, strings.Contains(files["user-data"]+files["config.ign"], "/etc/ssh/sshd_config.d/00-drover.conf"), want)
	}
}
