//go:build lab && slow

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestSlowPackage(t *testing.T) {
	sums := exec.Command("sha256sum", "--check", "SHA256SUMS")
	sums.Dir = "../../dist"
	launch(t, sums).wait().expect(0, "drover-linux-amd64: OK", "_amd64.deb: OK")
	debs, err := filepath.Glob("../../dist/*_amd64.deb")
	check.NoError(t, err)
	root := scratch(t)
	tool(t, "dpkg-deb", "--extract", debs[0], root)

	const script = `cd "$1"; PATH=$PWD/usr/bin:$PATH
		drover version | grep "^drover v[0-9]"
		zgrep -c max-unavailable usr/share/man/man1/drover-up.1.gz
		. usr/share/bash-completion/completions/drover; complete -p drover
		sed "s|/usr/bin/|$PWD&|" usr/lib/systemd/system/drover-worker@.service >drover-worker@.service
		systemd-analyze verify --man=no "$PWD/drover-worker@ops.service" 2>&1 | sed 's/^/systemd: /' >&2`
	check.Equal(t, "complaints", launch(t, exec.Command("bash", "-ec", script, "-", root)).wait().expect(0, "__start_drover").stderr, "")
	tryAsLibvirtMember(t, filepath.Join(root, "usr/bin/drover"))
}
