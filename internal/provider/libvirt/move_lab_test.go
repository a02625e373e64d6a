//go:build lab

package libvirt

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
	pt "github.com/drover-vm/drover/test/providertest"
)

func openHost(t *testing.T, uri string) *Provider {
	p := check.Must(open(spec.Target{URI: uri, Pool: pt.Pool, Jump: "none"}, session.Env{"PATH": os.Getenv("PATH")}))(t)
	t.Cleanup(func() { check.NoError(t, p.Close()) })
	return p
}

// wantClean fails the test if a move has left a file, a pool or a socket on the hosts.
func wantClean(t *testing.T, hosts ...labhosts.Host) {
	t.Helper()
	for _, host := range hosts {
		check.Equal(t, "the objects of "+string(host), host.Objects(t), nil)
		wantNoSockets(t, host)
	}
}

func wantNoSockets(t *testing.T, host labhosts.Host) {
	t.Helper()
	check.Equal(t, "the pools and sockets of "+string(host),
		strings.Fields(host.Run(t, "sh", "-ec", "virsh -q pool-list --all --name; find /run/libvirt -name 'drover*'")), []string{"default"})
}

func TestMoveContract(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	a, b := openHost(t, hosts[0].URI()), openHost(t, hosts[1].URI())
	pt.RunMoves(t, func(*testing.T) (source, target pt.Subject) {
		return pt.Subject{Store: a, Driver: a}, pt.Subject{Store: b, Driver: b}
	})
	wantClean(t, hosts...)
}
