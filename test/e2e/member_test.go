//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// tryAsLibvirtMember runs the README's first commands with that binary, as a user whose only privilege is the libvirt group.
func tryAsLibvirtMember(t *testing.T, binary string) {
	before := objects(t)
	u := &user{t: t, dir: scratch(t)}
	bin := scratch(t)
	tool(t, "install", binary, filepath.Join(bin, "drover"))
	tool(t, "chown", "nobody", u.dir)
	as := func(groups, script string) result {
		t.Helper()
		return launch(t, u.command("setpriv", "--reuid=nobody", "--regid=nogroup", groups,
			"env", "-i", "HOME="+u.dir, "PATH="+bin+":/usr/bin:/bin", "IMAGE="+os.Getenv("LAB_HTTP")+"/blank.qcow2", "sh", "-ec", script)).wait()
	}
	const outsider, member = "--clear-groups", "--groups=libvirt"
	const small = "--set groups.box.image=$IMAGE --set groups.box.memory=32MiB --set groups.box.wait=started"
	t.Cleanup(func() { as(member, "drover engine stop") })

	as(outsider, "drover init; drover up "+small).expect(1, "join the libvirt group", "drover engine stop")
	as(member, "drover engine stop; drover doctor "+small).expect(0)
	as(member, "drover up "+small).expect(0, "Stack dev is ready")
	as(member, "drover status; drover logs box; cat dev.inventory.ini").expect(0, "ready", "ansible_host=")
	as(member, "cd /; drover __complete ssh --name dev ''").expect(0, "dev-box\n")
	as(member, "drover down --yes").expect(0, "Stack dev is gone")
	wantObjects(t, before)
}

func TestAMemberOfTheLibvirtGroupNeedsNoRoot(t *testing.T) {
	tryAsLibvirtMember(t, os.Getenv("DROVER_BIN"))
}

func TestTheGoExample(t *testing.T) {
	before := objects(t)
	u := newUser(t, raceStack)
	bin := filepath.Dir(os.Getenv("DROVER_BIN"))
	example := func(path string) result {
		cmd := u.command(filepath.Join(bin, "example"))
		cmd.Env = append(cmd.Env, "PATH="+path)
		return launch(t, cmd).wait()
	}
	example("/nonexistent").expect(1, `"drover": executable file not found`)
	ran := example(bin).expect(0, "Starting the engine")
	check.Equal(t, "it lists a machine", strings.HasPrefix(ran.stdout, "from-go-"), true)
	wantObjects(t, before)
}
