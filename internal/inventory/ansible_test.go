package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// ansible returns a command that runs one of Ansible's programs on the inventory, isolated from the user's own configuration.
func ansible(t *testing.T, inv Inventory, format stack.InventoryFormat, program string, args ...string) *exec.Cmd {
	t.Helper()
	content, err := inv.Render(format)
	check.NoError(t, err)
	home := sshtest.Dir(t)
	path := filepath.Join(home, "inventory."+string(format))
	check.NoError(t, os.WriteFile(path, content, 0o600))
	cmd := exec.Command(program, append([]string{"-i", path}, args...)...)
	cmd.Dir, cmd.Stderr = home, t.Output()
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1"}
	return cmd
}

type listedGroup struct{ Hosts, Children []string }

// list returns the groups and host variables that `ansible-inventory --list` prints for the inventory.
func list(t *testing.T, inv Inventory, format stack.InventoryFormat) (groups map[string]listedGroup, hosts map[string]stack.Vars) {
	t.Helper()
	out, err := ansible(t, inv, format, "ansible-inventory", "--list").Output()
	check.NoError(t, err)
	var listed struct {
		Meta struct{ Hostvars map[string]stack.Vars } `json:"_meta"`
	}
	check.NoError(t, json.Unmarshal(out, &listed))
	check.NoError(t, json.Unmarshal(out, &groups))
	delete(groups, "_meta")
	for _, g := range groups {
		slices.Sort(g.Hosts)
		slices.Sort(g.Children)
	}
	return groups, listed.Meta.Hostvars
}

func TestAnsibleReadsTheGroups(t *testing.T) {
	inv := example()
	inv.Hosts[1].User = "core"
	inv.Hosts[1].Vars["index"] = json.RawMessage(`7`)
	inv.Vars["ansible_control_path"] = json.RawMessage(`"mine"`)
	inv.Groups = append(inv.Groups, "no", "plugin")
	inv.Hosts = append(inv.Hosts, Host{Name: "007", Group: "no"}, Host{Name: "true", Group: "plugin"})
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			groups, hosts := list(t, inv, format)
			// An empty group appears only among the children of `all`. The other children are not checked, because they make no
			// difference to a play.
			if !slices.Contains(groups["all"].Children, "spare") {
				t.Errorf("all has only %v", groups["all"].Children)
			}
			delete(groups, "all")
			check.Equal(t, "the groups", groups, map[string]listedGroup{
				"site":   {Children: []string{"edge", "web"}},
				"edge":   {Children: []string{"lb"}, Hosts: []string{"s-web-0"}},
				"web":    {Hosts: []string{"s-web-0", "s-web-1"}},
				"lb":     {Hosts: []string{"s-lb"}},
				"no":     {Hosts: []string{"007"}},
				"plugin": {Hosts: []string{"true"}},
			})
			for host, want := range map[string]string{
				"s-web-0": `"192.0.2.2" 0 "drover" "mine"`, "s-web-1": `"2001:db8::3" 7 "core" "mine"`, "s-lb": ` 0  "mine"`,
			} {
				v := hosts[host]
				if got := fmt.Sprintf("%s %s %s %s", v["ansible_host"], v["index"], v["ansible_user"], v["ansible_control_path"]); got != want {
					t.Errorf("%s has %s, want %s", host, got, want)
				}
			}
		})
	}
}

// These are strings that INI, YAML or JSON could read as another type, and numbers that those formats write differently.
var (
	trickyTexts = []string{
		"", " ", "yes", "No", "y", "on", "~", "null", "None", "True", "true", "1", "-1", "1.0", "1e3", "007", "0x1F", "0o7", "1_000", "1j", "1:20",
		"1:20:30.5", "::1", "10.0.0.1", "fe80::1%a b", "2001-01-01", ".inf", ".nan", "=", "<<", "...", "---", "_", "_1", "[1]", "{}", "()", "1,2", "set()",
		"b'x'", "a b", "a=b", "#", " #", ";", "'", `"`, `\`, `\n`, "\n", "\r", "\t", "\x00", "\x1c", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "😀",
		"{{ 1 }}", "{%", "$HOME", "`id`", "%h", "*a", "&a", "!!int", "? ", "- ", ": ", "|", "\n[all:vars]\n", strings.Repeat("a-", 200) + "a",
	}
	trickyNumbers = []json.Number{"0", "-0", "-0.0", "1.0", "1e3", "1E+3", "-1.5e-7", "123456789012345678901234567890"}
)

func texts() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.SampledFrom(trickyTexts), rapid.String(), rapid.StringMatching(`[\w./@-]{1,6}`))
	return rapid.Map(rapid.SliceOfN(piece, 1, 3), func(pieces []string) string { return strings.Join(pieces, "") })
}

func values(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		texts().AsAny(), texts().AsAny(), rapid.SampledFrom([]any{nil, true, false}),
		rapid.Int64().AsAny(), rapid.Float64Range(-1e300, 1e300).AsAny(), rapid.SampledFrom(trickyNumbers).AsAny(),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(texts(), values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

// tokens returns a value's normalized JSON tokens. Two values have equal tokens if they have the same types and contents.
func tokens(t *testing.T, raw json.RawMessage) (all []any) {
	t.Helper()
	decode := func(raw []byte) *json.Decoder {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		return decoder
	}
	var value any
	check.NoError(t, decode(raw).Decode(&value))
	sorted, err := json.Marshal(value)
	check.NoError(t, err)
	for decoder := decode(sorted); ; {
		token, err := decoder.Token()
		if err != nil {
			return all
		}
		if n, ok := token.(json.Number); n == "-0" {
			token = json.Number("0")
		} else if ok && strings.ContainsAny(string(n), ".eE") {
			token, _ = n.Float64()
		}
		all = append(all, token)
	}
}

func TestValuesKeepTheirTypeAndText(t *testing.T) {
	var samples []any
	for _, s := range trickyTexts {
		samples = append(samples, s, map[string]string{s: s})
	}
	for _, n := range trickyNumbers {
		samples = append(samples, n)
	}
	for seed, generator := 0, values(3); seed < 1500; seed++ {
		samples = append(samples, generator.Example(seed))
	}
	// Each value goes both on a host's line and among the variables of all, which INI parses differently.
	inv := Inventory{Groups: []string{"g"}, Hosts: []Host{{Name: "h", Group: "g", Vars: stack.Vars{}}}, Vars: stack.Vars{}}
	for i, sample := range samples {
		raw, err := json.MarshalIndent(sample, "", "\t")
		check.NoError(t, err)
		inv.Vars["all_"+strconv.Itoa(i)], inv.Hosts[0].Vars["own_"+strconv.Itoa(i)] = raw, raw
	}
	want := maps.Clone(inv.Vars)
	maps.Copy(want, inv.Hosts[0].Vars)

	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			groups, hosts := list(t, inv, format)
			if len(groups) != 2 || len(hosts) != 1 || len(hosts["h"]) != len(want)+1 {
				t.Fatalf("%d groups, %d hosts and %d variables", len(groups), len(hosts), len(hosts["h"]))
			}
			for name, value := range want {
				if got := hosts["h"][name]; !slices.Equal(tokens(t, got), tokens(t, value)) {
					t.Errorf("%s: got %s, want %s", name, got, value)
				}
			}
		})
	}
}
