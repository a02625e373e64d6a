package activities_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"

	"go.temporal.io/sdk/temporal"
)

const farm = `
name: shop
network: {bridge: br0}
defaults: {image: disk.raw, wait: started}
groups:
  db: {disks: {data: 1GiB}}
  web: {count: 3}
`

var errCut = errors.New("no route to host")

// hostsFixture is an engine and any number of hypervisors in memory.
type hostsFixture struct {
	*harness.Harness
	t     *testing.T
	hosts *memory.Hosts
	// file is the stack file without its hosts, which are named in names. without is --without.
	file           string
	names, without []string
}

func newHostsFixture(t *testing.T) *hostsFixture {
	hosts := &memory.Hosts{}
	s := &hostsFixture{Harness: harness.New(t, hosts.Open), t: t, hosts: hosts, file: farm, names: []string{"a", "b", "c"}}
	check.NoError(t, os.WriteFile(filepath.Join(s.Dir, "disk.raw"), make([]byte, 1<<20), 0o600))
	return s
}

func (s *hostsFixture) compile(set ...string) *spec.Stack {
	var entries []string
	for _, name := range s.names {
		entries = append(entries, name+": {uri: qemu+ssh://"+name+"/system}")
	}
	compiled := s.Compile(s.file+"libvirt: {hosts: {"+strings.Join(entries, ", ")+"}}\n", set...)
	compiled.Target.Without = s.without
	return compiled
}

// agree runs a workflow, and says yes if it asks. It reports whether it was asked.
func (s *hostsFixture) agree(workflow string, stack *spec.Stack) (result *workflows.Result, asked bool, err error) {
	result, err = s.Run(workflow, stack)
	if app, _ := errors.AsType[*temporal.ApplicationError](err); workflows.IsType(err, activities.NeedsConsent) {
		var refused plan.Plan
		check.NoError(s.t, app.Details(&refused))
		result, err = s.Run(workflow, stack, refused.Consents()...)
		asked = true
	}
	return result, asked, err
}

func (s *hostsFixture) try(workflow string, set ...string) (*workflows.Result, error) {
	result, _, err := s.agree(workflow, s.compile(set...))
	return result, err
}

func (s *hostsFixture) up(set ...string) *workflows.Result {
	s.t.Helper()
	return check.Must(s.try(workflows.UpName, set...))(s.t)
}

// command runs a workflow as a command with no stack file does, through one host.
func (s *hostsFixture) command(workflow, through string, options plan.Options) (result *workflows.Result, asked bool, err error) {
	s.Options, s.Options.OnlyStart = options, options.To+options.From != ""
	defer func() { s.Options = plan.Options{} }()
	located := *s.compile()
	return s.agree(workflow, &spec.Stack{
		Version: spec.Version, Name: located.Name, Sealed: located.Sealed,
		Target: spec.Target{URI: "qemu+ssh://" + through + "/system", Pool: memory.Pool, Without: s.without},
	})
}

func (s *hostsFixture) move(machine, to string) error {
	_, _, err := s.command(workflows.MoveName, s.names[0], plan.Options{Machines: []string{machine}, To: to})
	return err
}

func (s *hostsFixture) cut(names ...string) {
	for _, name := range names {
		s.hosts.Host(name).SetGate(func() error { return errCut })
	}
}

func (s *hostsFixture) mend(names ...string) {
	for _, name := range names {
		s.hosts.Host(name).SetGate(nil)
	}
}

func (s *hostsFixture) open() *provider.Provider {
	p := check.Must(cluster.Open(s.t.Context(), s.hosts.Open, s.compile().Target, nil, "shop"))(s.t)
	s.t.Cleanup(func() { p.Close() })
	return p
}

func (s *hostsFixture) record() *record.Record {
	s.t.Helper()
	rec, _, err := s.open().Store.Load(s.t.Context(), "shop")
	check.NoError(s.t, err)
	return rec
}

func (s *hostsFixture) state(machine string) provider.State {
	s.t.Helper()
	p := s.open()
	rec, _, err := p.Store.Load(s.t.Context(), "shop")
	check.NoError(s.t, err)
	return check.Must(p.Driver.Inspect(s.t.Context(), rec.Machine("shop-"+machine)))(s.t)
}

// objects lists the names of one kind of a host's objects, without the stack's name.
func (s *hostsFixture) objects(host, kind string) (names []string) {
	for _, object := range s.hosts.Host(host).Objects() {
		if name, ok := strings.CutPrefix(object, kind+" "); ok {
			names = append(names, strings.TrimPrefix(name, "shop-"))
		}
	}
	return names
}

// wantMachines checks which machines each of the hosts a, b and c has, as in "db web-2". It also checks that they have no other disks.
func (s *hostsFixture) wantMachines(want ...string) {
	s.t.Helper()
	var domains, disks []string
	for _, host := range []string{"a", "b", "c"} {
		domains = append(domains, strings.ReplaceAll(strings.Join(s.objects(host, "domain"), " "), "-domain", ""))
		roots := slices.DeleteFunc(s.objects(host, "volume"), func(name string) bool { return !strings.Contains(name, "-volume") })
		disks = append(disks, strings.ReplaceAll(strings.Join(roots, " "), "-volume", ""))
	}
	check.Equal(s.t, "the domains", domains, want)
	check.Equal(s.t, "the root disks", disks, want)
}

func (s *hostsFixture) wantEmpty(hosts ...string) {
	s.t.Helper()
	for _, host := range hosts {
		check.Equal(s.t, "host "+host, s.hosts.Host(host).Objects(), nil)
	}
}

func (s *hostsFixture) wantFailure(err error, parts ...string) {
	s.t.Helper()
	if err == nil {
		s.t.Fatalf("it succeeded, want a failure with %q", parts)
	}
	var text string
	for _, failure := range workflows.Failures(err) {
		text += failure.String() + " " + failure.Remedy
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("the failure lacks %q: %s", part, text)
		}
	}
}
