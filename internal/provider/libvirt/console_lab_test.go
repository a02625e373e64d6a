//go:build lab

package libvirt

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// greeters starts two machines that each print "hello" on their console, and then cuts their power.
func (l lab) greeters() (first, second provider.Machine) {
	image := l.upload("greeter", greeter("hello\n"))
	job := l.Up(pt.Stack("s", pt.Many("box", 2, func(s *stack.Settings) { s.Image = image })))
	for i := range 2 {
		l.awaitConsole(job.Machine(i), "hello\n")
		l.virsh("destroy", job.Machine(i).UUID)
	}
	return job.Machine(0), job.Machine(1)
}

func (l lab) wantNoLogs() {
	l.T.Helper()
	check.Equal(l.T, "console logs", l.run("find", logFolder, qemuLogFolder, "-name", "*console*"), "")
	check.Equal(l.T, "pools", l.virsh("pool-list", "--all", "--name"), pt.Pool)
}

// The lab has no SELinux, so this test makes the log read-only instead. `make test-stock` has the real thing.
func TestAConsoleLogThatCannotBeInThePool(t *testing.T) {
	l := openLab(t)
	first, second := l.greeters()
	for _, m := range []provider.Machine{first, second} {
		inPool := filepath.Join(poolDir, m.Console)
		l.run("mount", "--bind", "-o", "ro", inPool, inPool)
		l.Build(m)
		l.run("umount", inPool)
		check.Equal(t, "the log's path", consolePath(l.dump(m)), logFolder+"/"+m.Console)
		l.awaitConsole(m, "hello\n")
	}

	t.Run("several processes read at once", func(t *testing.T) {
		var readers sync.WaitGroup
		for range 3 {
			p := check.Must(open(spec.Target{URI: l.libvirt.uri, Pool: pt.Pool, Jump: "none"}, nil))(t)
			readers.Go(func() {
				defer p.Close()
				for range 20 {
					if log, err := p.Console(t.Context(), first.Machine); string(log) != "hello\n" || err != nil {
						t.Errorf("the log is %q, with error %v", log, err)
					}
				}
			})
		}
		readers.Wait()
	})

	l.Must(os.WriteFile(filepath.Join(logFolder, first.Console+".0"), []byte("rotated"), 0o600))
	l.virsh("pool-create-as", "drover-run-libvirt-common", "dir", "--target", logFolder) // as after a crash
	l.Must(l.Remove(t.Context(), first.Record, first.Machine))
	l.awaitConsole(second, "hello\n")
	l.Down("s")
	l.wantNoLogs()
}

func TestAConsoleLogIsWhereTheDefinitionSays(t *testing.T) {
	l := openLab(t)
	ours, theirs := l.greeters()
	files := map[string]string{ours.UUID: qemuLogFolder + "/" + ours.Console + ".log", theirs.UUID: qemuLogFolder + "/serial.log"}
	for _, m := range []provider.Machine{ours, theirs} {
		l.Must(l.libvirt.do(t.Context(), l.libvirt.quickTimeout, func(c *conn) error {
			domain, err := c.domain(m.Machine)
			l.Must(err)
			return c.redefine(m.Machine, domain, func(doc *libvirtxml.Domain) {
				doc.Devices.Serials[0].Log.File, doc.Devices.Consoles = files[m.UUID], nil
			})
		}))
		l.Build(m)
	}
	l.virsh("pool-create-as", "logs", "dir", "--target", qemuLogFolder)
	l.awaitConsole(ours, "hello\n")
	l.Down("s")
	check.Equal(t, "a log that Drover did not name stays, and so does someone's pool", strings.Contains(l.virsh("vol-list", "logs"), "serial.log"), true)
	l.virsh("pool-destroy", "logs")
	l.wantNoLogs()
}
