//go:build lab && slow

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestSlowAnEtcdClusterFromLocalPackages(t *testing.T) {
	u := newUser(t, testdata(t, "etcd.yaml"))
	u.write("member.sh", strings.ReplaceAll(testdata(t, "member.sh"), "\n", "\r\n")) // as saved on Windows
	up := u.run("up", "--verbose").expect(0, "etcd-first packages | Setting up etcd-server", "etcd-second run[1] | The root password is ********")
	t.Log(up)
	recordHistories(u, "etcd", "outputs")

	client := func(arguments string) result {
		script := ". ./client.env; export ETCDCTL_COMMAND_TIMEOUT=2m ETCDCTL_DIAL_TIMEOUT=2m; PATH=$LAB_IMAGES/etcd; " + arguments
		return launch(t, u.command("sh", "-ec", script)).wait()
	}
	client("etcdctl put greeting hello; etcdctl member list").expect(0, "started, first", "started, second")
	client("ETCDCTL_ENDPOINTS=https://"+u.machines()["etcd-second"].Address+":2379; etcdctl get greeting").expect(0, "hello")
	client("ETCDCTL_USER=root:wrong; etcdctl get greeting").expect(2, "authentication failed")
	check.Equal(t, "the saved file's mode", check.Must(os.Stat(filepath.Join(u.dir, "client.env")))(t).Mode(), fs.FileMode(0o600))
	check.Equal(t, "drover output", u.must("output", "--raw", "first.cert"), u.read("ca.pem"))
	check.Equal(t, "the key's owner", u.ssh("second", "stat -c '%U %a' /etc/etcd/key.pem"), "etcd 600")

	password, key := u.must("output", "--raw", "generate.root"), strings.Split(u.must("output", "first.key"), "\n")[1]
	check.Equal(t, "the client has the generated password", len(password) == 32 && strings.Contains(u.read("client.env"), password), true)
	shown := up.stdout + up.stderr + u.must("plan", "--json") + u.must("output") + tool(t, "virsh", "dumpxml", "etcd-first-domain")
	for _, history := range u.histories("etcd") {
		shown += string(history)
	}
	check.Equal(t, "a secret is shown or stored", holds(shown, password) || holds(shown, key), false)

	u.run("up").expect(0, "No changes.")
	check.Equal(t, "the password after another up", u.must("output", "--raw", "generate.root"), password)
	u.must("down", "--yes")
	check.Equal(t, "a saved output is left", u.exists("client.env") || u.exists("ca.pem"), false)
}
