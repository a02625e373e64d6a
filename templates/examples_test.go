package templates_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/examples"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

const exampleSecret = "example-secret"

// installerConfig has the shape of what openshift-install writes for a node.
const installerConfig = `{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://api-int.invalid:22623/config/master"}]}}}`

// exampleMachines returns one machine of each profile of an example.
func exampleMachines(t *testing.T, name string) []templates.Machine {
	text, err := examples.Read(name)
	check.NoError(t, err)
	for _, match := range regexp.MustCompile(`\{env: (\w+)\}`).FindAllSubmatch(text, -1) {
		t.Setenv(string(match[1]), exampleSecret)
	}
	s := rt.Load(t, string(text), "bootstrap.ign", installerConfig, "master.ign", installerConfig, "worker.ign", installerConfig)
	seen := map[*spec.Profile]bool{}
	return slices.DeleteFunc(rt.Machines(t, s), func(m templates.Machine) bool {
		defer func() { seen[m.Profile] = true }()
		return seen[m.Profile]
	})
}

func definitions(t *testing.T, m templates.Machine) []string {
	if m.Self.Server != nil {
		return nil
	}
	domain, err := libvirt.DomainXML(provider.Machine{Machine: m.Self, Record: m.Record, Profile: m.Profile}, libvirt.HostInfo{
		Accelerated: true, Path: func(v record.Volume) string { return "/pool/" + v.Name },
	})
	check.NoError(t, err)
	all := []string{domain}
	for _, n := range m.Record.Networks {
		if !n.Borrowed() {
			network, err := libvirt.NetworkXML(m.Record, &n)
			check.NoError(t, err)
			all = append(all, network)
		}
	}
	return all
}

// corrupters each make a file invalid, to show that its tool can fail.
var corrupters = map[string]*strings.Replacer{
	"user-data":  strings.NewReplacer("write_files:", "write_files: 1\nx:"),
	"haproxy":    strings.NewReplacer("mode tcp", "mode nonsense"),
	"dnsmasq":    strings.NewReplacer("no-hosts", "nonsense"),
	"config.ign": strings.NewReplacer(`"/etc/hostname"`, `"etc/hostname"`),
	"xml":        strings.NewReplacer("<name>", "<nonsense/><name>"),
}

func TestTheExamplesPassTheRealTools(t *testing.T) {
	// By kind, each distinct text and a machine that has it.
	texts := map[string]map[string]string{}
	add := func(kind, text, machine string) {
		if texts[kind] == nil {
			texts[kind] = map[string]string{}
		}
		texts[kind][text] = machine
	}
	for _, name := range examples.Names() {
		for _, m := range exampleMachines(t, name) {
			for _, text := range definitions(t, m) {
				add("xml", text, m.Self.Hostname)
			}
			for kind, text := range rt.Render(t, masked(m)) {
				add(kind, text, m.Self.Hostname+", masked")
				if strings.Contains(text, exampleSecret) || strings.Contains(text, "PRIVATE") {
					t.Errorf("the masked %s of %s holds a secret:\n%s", kind, m.Self.Hostname, text)
				}
			}
			for kind, text := range rt.Render(t, m) {
				add(kind, text, m.Self.Hostname)
			}
		}
	}
	for kind, corrupter := range corrupters {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			all := slices.Sorted(maps.Keys(texts[kind]))
			// The first and the last are a domain and a network, where there are two kinds.
			corrupt := []string{corrupter.Replace(all[0]), corrupter.Replace(all[len(all)-1])}
			for i, v := range verdicts(t, kind, append(corrupt, all...)) {
				if i < 2 {
					check.Equal(t, "a corrupt file passes", v.Valid, false)
				} else if !v.Valid {
					t.Errorf("%s: %s", texts[kind][all[i-2]], v.Said)
				}
			}
		})
	}
}

func verdicts(t *testing.T, kind string, texts []string) []verdict {
	if kind == "user-data" {
		for i, text := range texts {
			// `cloud-init schema` takes no multipart message, so it gets what cloud-init makes of one.
			if !strings.HasPrefix(text, "#cloud-config") {
				texts[i] = "#cloud-config\n" + string(cloudInit[struct{ Config json.RawMessage }](t, "read", text)[0].Config)
			}
		}
		return cloudInit[verdict](t, "schema", texts...)
	}
	all := make([]verdict, len(texts))
	for i, text := range texts {
		err := rt.Validate(t, kind, text)
		if all[i].Valid = err == nil; err != nil {
			all[i].Said = err.Error()
		}
	}
	return all
}
