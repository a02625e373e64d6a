package terraform

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// The transcripts in starter/testdata test the complete conversion of each system.

func init() { _ = flag.Set("rapid.seed", "1") }

const minimalVars = "stack_name = \"s\"\nimage_uri = \"a.qcow2\"\ncreate_lb = true\n"

func write(t check.T, path, text string) string {
	t.Helper()
	check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func convertFrom(t check.T, sources Sources) *Converted {
	t.Helper()
	return check.Must(Convert(Conversion{Sources: sources, Output: stack.DefaultFile}))(t)
}

func convertText(t check.T, text string) *Converted {
	t.Helper()
	return convertFrom(t, Sources{Paths: []string{write(t, "a.tfvars", text)}})
}

func loaded(t check.T, text []byte) *stack.Stack {
	t.Helper()
	s, err := load(text, stack.DefaultFile)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return s
}

func TestPrecedence(t *testing.T) {
	t.Chdir(t.TempDir())
	// Each source sets one variable fewer than the source before it, so each source decides the value of exactly one variable.
	names := []string{"masters", "workers", "lb_vcpu", "master_vcpu", "worker_vcpu", "lb_memory", "master_memory", "worker_memory"}
	from := func(source int, format string) (all []string) {
		for _, name := range names[source-1:] {
			all = append(all, fmt.Sprintf(format, name, source))
		}
		return all
	}
	hcl := func(source int) string { return strings.Join(from(source, "%s = %d"), "\n") }
	json := func(source int) string { return "{" + strings.Join(from(source, "%q: %d"), ",") + "}" }
	write(t, "in/terraform.tfvars", minimalVars+hcl(2))
	write(t, "in/terraform.tfvars.json", json(3))
	write(t, "in/a.auto.tfvars.json", json(4))
	write(t, "in/b.auto.tfvars", hcl(5))
	write(t, "in/not-loaded.tfvars", "masters = 99")
	converted := convertFrom(t, Sources{
		Environ: from(1, "TF_VAR_%s=%d"), Paths: []string{write(t, "z.tfvars", hcl(6)), "in", write(t, "a.tfvars", hcl(7))}, Vars: from(8, "%s=%d"),
	})
	groups := loaded(t, converted.Text).Groups
	lb, master, worker := groups[0].Machines[0], groups[1].Machines[0], groups[2].Machines[0]
	check.Equal(t, "the winners", []int{
		len(groups[1].Machines), len(groups[2].Machines), lb.CPUs, master.CPUs, worker.CPUs, int(lb.Memory >> 20), int(master.Memory >> 20), int(worker.Memory >> 20),
	}, []int{1, 2, 3, 4, 5, 6, 7, 8})
	check.Equal(t, "the image, from the stack file's folder", lb.Image.Written, "in/a.qcow2")
}

func TestImagePathIsRelativeToTerraformsFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "infra/main.tf", "")
	own, other := write(t, "prod/terraform.tfvars", minimalVars), write(t, "prod/other.tfvars", minimalVars)
	for _, c := range []struct {
		sources Sources
		want    string
	}{
		{Sources{Paths: []string{"infra", own}}, "infra/a.qcow2"},
		{Sources{Paths: []string{own, "infra"}}, "infra/a.qcow2"},
		{Sources{Paths: []string{own}}, "prod/a.qcow2"},
		{Sources{Paths: []string{other}}, "a.qcow2"},
		{Sources{Vars: []string{"image_uri=./ubuntu-24.04"}}, "./ubuntu-24.04"},
	} {
		check.Equal(t, fmt.Sprint(c.sources), loaded(t, convertFrom(t, c.sources).Text).Groups[0].Machines[0].Image.Written, c.want)
	}
}

func TestOnlyTheKeysOfAnAuthorizedKeysFileAreCopied(t *testing.T) {
	t.Chdir(t.TempDir())
	key := "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43)
	for otherLine, warns := range map[string]bool{"": false, "hunter2": true} {
		file := strings.Join([]string{"# the team", key + " ann", "", otherLine, "  " + key + " bob", ""}, "\r\n")
		converted := convertText(t, minimalVars+fmt.Sprintf("authorized_keys = [%q]\n", file))
		check.Equal(t, "the keys", loaded(t, converted.Text).Groups[0].Machines[0].AuthorizedKeys, []string{key + " ann", key + " bob"})
		check.Equal(t, "a warning", strings.Contains(strings.Join(converted.Warnings, "\n"), "authorized_keys[0] has lines that are not public keys"), warns)
	}
}

func TestAddressOffsetsOutsideTheSubnetAreDropped(t *testing.T) {
	t.Chdir(t.TempDir())
	for cidr, want := range map[string][]int{"10.17.0.0/22": {256, 250, 768}, "10.17.0.0/24": {0, 250, 0}, "10.17.0.0/25": {0, 0, 0}} {
		var offsets []int
		for _, group := range loaded(t, convertFrom(t, Sources{Vars: []string{"stack_name=s", "lbs=1", "network_cidr=" + cidr}}).Text).Groups {
			offsets = append(offsets, group.Machines[0].AddressOffset)
		}
		check.Equal(t, cidr, offsets, want)
	}
}

func TestAFlagIsTextUnlessItsVariableIsAListOrAMap(t *testing.T) {
	t.Chdir(t.TempDir())
	converted := convertFrom(t, Sources{Vars: []string{"stack_name=s", "pool=[1]", `packages=["vim", ""]`, `repositories={a = "https://a.test/"}`}})
	s := loaded(t, converted.Text)
	master := s.Groups[1].Machines[0]
	check.Equal(t, "values", []string{s.Libvirt.Pool, strings.Join(master.Packages, " "), master.Roles.SUSE.Repositories["a"].URL.Reveal()},
		[]string{"[1]", "vim", "https://a.test/"})
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	const comment = "# für das Büro\n"
	const clean = comment + minimalVars + "pool = \"données\"\nntp_servers = [<<EOT\nntp.test\nEOT\n]\n"
	want := convertText(t, clean)
	check.Equal(t, "the pool", loaded(t, want.Text).Libvirt.Pool, "données")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for name, text := range map[string]string{
		"CRLF": windows, "a byte-order mark": "\ufeff" + windows, "UTF-16": utf16,
	} {
		check.Equal(t, name, convertText(t, text), want)
	}
}

func TestInvalidInputIsReported(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ file, text, want string }{
		{"a.tfvars", minimalVars + "password = \"hunter2\n", "a.tfvars:4: Invalid multi-line string"},
		{"a.tfvars", minimalVars + "password = hunter2\n", "a.tfvars:4: Variables not allowed"},
		{"a.tfvars", minimalVars + "masters = max(1, 2)\n", "a.tfvars:4: Function calls not allowed"},
		{"a.tfvars", minimalVars + "stack_name = \"t\"\n", "a.tfvars:4: Attribute redefined"},
		{"a.tfvars", minimalVars + "repositories {\n}\n", `a.tfvars:4: Unexpected "repositories" block`},
		{"a.tfvars", minimalVars + "pool = “default”\n", "a.tfvars:4: Invalid character: \"Curly quotes\""},
		{"a.tfvars", minimalVars + "pool = \"donn\xe9es\"\n", "a.tfvars:4: the text is not UTF-8"},
		{"a.tfvars", "# f\xfcr\n" + minimalVars, "a.tfvars:1: the text is not UTF-8"},
		{"a.tfvars", minimalVars + "masters = \"hunter2\"\n", "a.tfvars:4: masters must be a whole number"},
		{"a.tfvars", minimalVars + "masters = 1.5\n", "a.tfvars:4: masters must be a whole number"},
		{"a.tfvars", minimalVars + "masters = -1\n", "a.tfvars:4: masters must be a whole number"},
		{"a.tfvars", minimalVars + "packages = \"vim\"\n", "a.tfvars:4: packages must be a list"},
		{"a.tfvars", minimalVars + "packages = [{}]\n", "a.tfvars:4: packages[0] must be a string"},
		{"a.tfvars", "okd_hosts = { a = { vcpus = true } }\n", "a.tfvars:1: okd_hosts.a.vcpus must be a whole number"},
		{"a.tfvars", "region = \"eu\"\n", "do not match any system that Drover knows"},
		{"a.tfvars", "# nothing\n", "no variable is set in a.tfvars"},
		{"a.tfvars", "a = " + strings.Repeat("[", 100_000), "a.tfvars:1: values nest deeper than the limit of 64"},
		{"a.tfvars", strings.Repeat("#", 1<<20+1), "larger than the limit of 1 MiB"},
		{"a.tfvars", "m\x00a\x00", "UTF-16 with no byte-order mark"},
		{"a.tfvars.json", "{\n\"password\": hunter2}", "a.tfvars.json:2: Invalid JSON keyword"},
		{"A.JSON", "[]", "A.JSON:1: Incorrect JSON value type"},
		{"a.tfstate", "{}", "a .tfstate file does not hold variable values"},
	} {
		_, err := Convert(Conversion{Sources: Sources{Paths: []string{write(t, c.file, c.text)}}})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.100q:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestDroppedValuesGetAWarning(t *testing.T) {
	t.Chdir(t.TempDir())
	const host = `mac = "52:54:00:00:00:0%d", vcpus = 2, memory = 8192, disk_size = 1e9, vnc_address = "127.0.0.1", ip_address = "192.0.2.%[1]d"`
	for text, want := range map[string]string{
		`masters = 1`:    "the variables fit caasp-fixed as well as caasp",
		`image_uri = ""`: "a.tfvars:1: image_uri is required, but empty",
		`workers = null`: "stack_name is required, but empty",
		`image_uri = "https://me:hunter2@a.test/a?hunter2"`:                             "image_uri is copied without its credentials",
		`stack_name = "Équipe_1"`:                                                       "stack_name becomes equipe-1",
		minimalVars + `libvirt_uri = "qemu+ssh://me:hunter2@a/system"`:                  "libvirt_uri is copied without its password",
		minimalVars + `network_mode = "bridge"`:                                         "network_mode is not carried over",
		minimalVars + `ha_registry_code = "hunter2"`:                                    "ha_registry_code is not carried over",
		minimalVars + `authorized_keys = ["ssh-rsa <key>"]`:                             "authorized_keys[0] is not carried over",
		minimalVars + "network_name = \"lan\"\nnetwork_cidr = \"10.0.0.0/24\"":          "network_cidr is not carried over",
		minimalVars + "rmt_server_name = \"a.test\"\ncaasp_registry_code = \"hunter2\"": "caasp_registry_code is not carried over",
		`coreos_image = "a.qcow2"`:                                                      "okd_hosts is required, but empty",
		`okd_hosts = { a = {} }`:                                                        "okd_hosts.a.mac is required, but empty",
		`okd_hosts = { a = { ignition = "infra.ign" } }`:                                "okd_hosts.a.ignition names no known role",
		`utility_hosts = { a = { registry_pwd = "hunter2" } }`:                          "utility_hosts.a.registry_pwd is not carried over",
		fmt.Sprintf(`okd_hosts = { a = {network = "x", %s}, b = {network = "y", %s} }`, fmt.Sprintf(host, 1), fmt.Sprintf(host, 2)): "okd_hosts.b.network is not carried over",
		`number_domain = 1`: "number_domain is below 2",
	} {
		converted := convertText(t, text+"\n")
		loaded(t, converted.Text)
		if warnings := strings.Join(converted.Warnings, "\n"); !strings.Contains(warnings, want) || strings.Contains(warnings+string(converted.Text), "hunter2") {
			t.Errorf("%s\nwant %q, and no secret, in:\n%s\n%s", text, want, warnings, converted.Text)
		}
	}
}

func TestSpecialCharactersSurviveConversion(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range []string{"null", "no", "010", "1e3", "~", "*a", "&a", "!a", "a: b", "a #b", "[a]", "{a}", "a,b", `'"\`, "${a}", "%{a}", "- a", " a "} {
		converted := convertText(t, minimalVars+"pool = "+strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))+"\n")
		check.Equal(t, "the pool", loaded(t, converted.Text).Libvirt.Pool, text)
	}
}

// A heredoc keeps its indentation, and a certificate in one is copied as it is.
func TestMultilineTextIsCopiedUnchanged(t *testing.T) {
	for _, text := range []pemText{"a\nb\n", "\n\ta\n", "  a\n  b\n", "\ta\n\tb\n", "\na\n", "\n  a\nb", "a\r\nb\r\n", "a\n\n"} {
		keys := machineKeys{Roles: roleKeys{Vault: &vaultKeys{TLS: tlsKeys{CA: text}}}}
		written, err := (&stackFile{Groups: named[machineKeys]{{"g", keys}}}).text("")
		check.Equal(t, fmt.Sprintf("the error for %q", text), err, nil)
		var file struct {
			Groups map[string]struct{ Roles roleKeys }
		}
		check.Equal(t, string(written), yaml.Unmarshal(written, &file), nil)
		check.Equal(t, string(written), file.Groups["g"].Roles.Vault.TLS.CA, text)
	}
}

// Moving shared keys to a group or to `defaults` must not change the settings of any machine.
func TestHoistingKeepsEachMachinesSettings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.Custom(func(t *rapid.T) machineKeys {
			k := machineKeys{
				Image: rapid.SampledFrom([]imageKey{{Source: "debian-12"}, {Existing: "a"}}).Draw(t, "image"), CPUs: rapid.Int64Range(0, 2).Draw(t, "cpus"),
				Packages: rapid.SampledFrom([][]string{nil, {"a"}, {"a"}, {"b"}}).Draw(t, "packages"),
				Disks:    rapid.SampledFrom([]named[diskKeys]{{{"a", diskKeys{Size: 1}}}, {{"a", diskKeys{Size: 1}}}, {{"b", diskKeys{Size: 1}}}}).Draw(t, "disks"),
			}
			k.Roles.SUSE.RMT = rapid.SampledFrom([]string{"a.test", "a.test", "b.test", ""}).Draw(t, "rmt")
			k.Roles.SUSE.Repositories = rapid.SampledFrom([]named[secret]{nil, {{"a", secret{Text: "a:a"}}}, {{"b", secret{Text: "b:b"}}}}).Draw(t, "repositories")
			return k
		})
		settings := func(groups named[machineKeys]) (all []stack.Settings) {
			text, err := (&stackFile{Name: "s", Groups: groups}).text("")
			check.NoError(t, err)
			for _, group := range loaded(t, text).Groups {
				for _, m := range group.Machines {
					all = append(all, m.Settings)
				}
			}
			return all
		}
		var groups named[machineKeys]
		var want []stack.Settings
		for i, machines := range rapid.SliceOfN(rapid.SliceOfN(keys, 1, 3), 1, 3).Draw(t, "groups") {
			var group machineKeys
			for j, m := range machines {
				group.Machines.add(fmt.Sprintf("m%d-%d", i, j), m)
				want = append(want, settings(named[machineKeys]{{"alone", m}})...)
			}
			groups.add(fmt.Sprintf("g%d", i), group)
		}
		check.Equal(t, "the machines", settings(groups), want)
	})
}
