//go:build lab

package libvirt

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	pt "github.com/drover-vm/drover/test/providertest"
)

// poolDir holds the volumes of the lab's pool.
const poolDir = "/var/lib/libvirt/images"

// lab is the private libvirtd that test/lab/run starts.
type lab struct {
	pt.Runner
	libvirt *Provider
}

func openLab(t *testing.T) lab {
	if os.Getenv("LAB_DIR") == "" {
		t.Fatal("these tests change the hypervisor, so they run only under test/lab/run")
	}
	p, err := open(spec.Target{URI: os.Getenv("LIBVIRT_DEFAULT_URI"), Pool: pt.Pool, Jump: "none"}, session.Env{})
	if err != nil {
		t.Fatal(err)
	}
	l := lab{pt.NewRunner(t, p.parts()), p}
	t.Cleanup(func() {
		l.WantObjects()
		l.Must(p.Close())
	})
	return l
}

func (l lab) run(name string, args ...string) string {
	l.T.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		l.T.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (l lab) virsh(args ...string) string {
	l.T.Helper()
	return l.run("virsh", append([]string{"--quiet"}, args...)...)
}

// daemon starts, kills, pauses or resumes libvirtd.
func (l lab) daemon(action string) {
	l.T.Helper()
	l.run(filepath.Join(os.Getenv("LAB_SCRIPTS"), "libvirtd"), action)
}

// dump returns a machine's live definition.
func (l lab) dump(m provider.Machine) *libvirtxml.Domain {
	l.T.Helper()
	doc := &libvirtxml.Domain{}
	l.Must(doc.Unmarshal(l.virsh("dumpxml", m.UUID)))
	return doc
}

func (l lab) await(what string, done func() bool) {
	l.T.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.T.Fatal("timed out waiting for " + what)
		}
	}
}

func TestContract(t *testing.T) {
	pt.Run(t, func(t *testing.T) pt.Subject {
		l := openLab(t)
		commands := map[provider.Power]string{
			provider.Stopped: "destroy ID", provider.Paused: "suspend ID", provider.Absent: "destroy ID; undefine ID",
		}
		return pt.Subject{Store: l.Store, Driver: l.Driver, SetPower: func(uuid string, power provider.Power) {
			l.virsh(strings.ReplaceAll(commands[power], "ID", uuid))
		}}
	})
}
