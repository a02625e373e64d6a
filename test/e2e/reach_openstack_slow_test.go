//go:build lab && slow

package e2e

import (
	"strings"

	"github.com/drover-vm/drover/test/check"
)

// wantReachOnOpenStack needs the booted machine real-box.
func wantReachOnOpenStack(u tenant) {
	u.write("ssh.conf", u.must("ssh-config"))
	u.write(awkward, "text")
	u.must("cp", awkward, "box:/tmp/")
	check.Equal(u.t, "exec", u.must("exec", "all", "--", "cat", "/tmp/"+awkward), "real-box | text\n")
	check.Equal(u.t, "scp", u.shell(`scp -F ssh.conf 'real-box:/tmp/it*' copy; cat copy`), "text")
	forward, url := forwardTo(u.user, "box", "22")
	banner := u.shell("socat -t 60 - TCP:" + strings.TrimPrefix(url, "http://"))
	check.Equal(u.t, "the forwarded port is sshd", strings.HasPrefix(banner, "SSH-2.0-"), true)
	forward.kill()
	u.run("console", "box").expect(1, "`openstack console url show real-box`")
}
