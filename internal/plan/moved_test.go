package plan_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// loaded returns a stack with these groups and this `moved`, each given as YAML.
func loaded(t *testing.T, groups, moved string) *stack.Stack {
	t.Helper()
	file := filepath.Join(t.TempDir(), "stack.yaml")
	text := "name: s\ndefaults: {image: debian-12, disks: {data: 1GiB}}\ngroups: {" + groups + "}\nmoved: {" + moved + "}\n"
	check.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return check.Must(stack.Load(stack.Options{Files: []string{file}}))(t)
}

func TestThePlanSuggestsTheMovesThatKeepTheMachines(t *testing.T) {
	for _, c := range []struct{ before, after, moved, hostnames string }{
		{"web: {count: 2}", "app: {count: 2}", "web: app", "s-app-0 s-app-1"},
		{"db: {}", "pg: {}", "db: pg", "s-pg"},
		{"db: {}", "pg: {count: 1}", "db: pg", "s-pg-0"},
		{"db: {}", "db: {machines: {main: {}}}", "s-db: main", "main"},
		{"web: {count: 2}", "web: {machines: {ann: {}, bob: {}}}", "web-0: ann, web-1: bob", "ann bob"},
		{"web: {count: 1}", "web: {machines: {s-web-0: {}}}", "web-0: web-0", "s-web-0"},
		{"web: {machines: {ann: {}, bob: {}}}", "web: {count: 2}", "ann: web-0, bob: web-1", "s-web-0 s-web-1"},
		{"web: {machines: {ann: {}, bob: {}}}", "web: {machines: {ann: {}, cy: {}}}", "bob: cy", "ann cy"},
		{"a: {machines: {ann: {}, bob: {}}}", "a: {machines: {ann: {}}}, b: {machines: {bob: {}}}", "bob: bob", "ann bob"},
		{"a: {packages: [x]}, b: {packages: [y]}", "d: {packages: [y]}, c: {packages: [x]}", "a: c, b: d", "s-c s-d"},
	} {
		t.Run(c.after, func(t *testing.T) {
			runner, _ := newRunner(t)
			first := runner.Up(loaded(t, c.before, ""))
			warnings := strings.Join(runner.Plan(loaded(t, c.after, "")).Warnings, "\n")
			check.Equal(t, "the suggestion", regexp.MustCompile(`moved: \{.*\}`).FindString(warnings), "moved: {"+c.moved+"}")

			job := runner.Up(loaded(t, c.after, c.moved))
			for _, change := range job.Changes {
				check.Equal(t, change.Name+" is only renamed", change.Action == plan.Rename || change.Action == plan.Update, true)
			}
			var hostnames []string
			for _, old := range first.Record.Machines {
				for _, m := range job.Record.Machines {
					if m.UUID == old.UUID && slices.Equal(m.Volumes(), old.Volumes()) && slices.Equal(m.NICs, old.NICs) {
						hostnames = append(hostnames, m.Hostname)
					}
				}
			}
			check.Equal(t, "the machines that are kept", strings.Join(hostnames, " "), c.hostnames)
			runner.WantChanges(runner.Plan(loaded(t, c.after, c.moved)))
			runner.WantChanges(runner.Plan(loaded(t, c.after, "")))
		})
	}
}

func TestMovesTogetherWithOtherChanges(t *testing.T) {
	runner, _ := newRunner(t)
	runner.Up(loaded(t, "web: {count: 3}, db: {}", ""))
	planned := func(groups, moved string) pt.Job { return runner.Plan(loaded(t, groups, moved)) }

	runner.WantChanges(planned("app: {count: 1}, solo: {}, db: {}", "web: old, old: app, web-2: solo"),
		"rename s-app-0", "rename s-solo", "remove s-web-1", "update s-app-0", "update s-solo")
	runner.WantChanges(planned("app: {machines: {ann: {}}}, db: {}", "web: app, app-1: ann"), "rename ann", "remove s-web-0", "remove s-web-2", "update ann")
	refuses(runner, loaded(t, "app: {machines: {ann: {}}}, db: {}", "web: app"), "no machine of group web has the name or the index")
	refuses(runner, loaded(t, "web: {count: 2}, db: {}", "web-2: web-0"), "s-web-0 and s-web-2 both exist")
	refuses(runner, loaded(t, "db: {machines: {ann: {}}}", "web: ann"), "web is a group, and ann is a machine")
	refuses(runner, loaded(t, "app: {count: 2}, db: {}", "web-0: app"), "web-0 is a machine, and app is a group")
	check.Equal(t, "a machine of another kind is no twin", planned("web: {count: 3}, pg: {tpm: true}", "").Warnings, []string{})
}
