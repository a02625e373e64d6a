// Package imports checks the direction of imports against the table of packages in docs/architecture.md.
package imports

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const (
	root   = "../.."
	module = "github.com/drover-vm/drover/"
)

// productImports maps each package outside test/ to its imports, without those of its tests. Drover's own packages are named by their folder.
func productImports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	check.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if folder == "test" || entry.Name() == "testdata" || folder != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join(root, folder), 0)
		if _, empty := errors.AsType[*build.NoGoError](err); empty {
			return nil
		}
		all[folder] = pkg.Imports
		return err
	}))
	return all
}

// rows maps each pattern in the table of packages to the number of its row.
func rows(t *testing.T) map[string]int {
	page := string(check.Must(os.ReadFile(root + "/docs/architecture.md"))(t))
	_, table, _ := strings.Cut(page, "| Packages | Job |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	numbers := map[string]int{}
	for number, line := range strings.Split(table, "\n") {
		for _, pattern := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			numbers[pattern[1]] = number
		}
	}
	return numbers
}

// patternOf returns the most specific pattern that covers a package, or "".
func patternOf(pkg string, rows map[string]int) string {
	if _, listed := rows[pkg]; listed {
		return pkg
	}
	for folder := pkg; folder != "."; folder = path.Dir(folder) {
		if _, listed := rows[folder+"/..."]; listed {
			return folder + "/..."
		}
	}
	return ""
}

func TestImportsPointDownTheTable(t *testing.T) {
	rows, used := rows(t), map[string]bool{}
	for pkg, imports := range productImports(t) {
		pattern := patternOf(pkg, rows)
		if used[pattern] = true; pattern == "" {
			t.Errorf("the table does not list %s", pkg)
			continue
		}
		for _, imported := range imports {
			// The table does not list test/, so an import from there fails too.
			if own, ok := strings.CutPrefix(imported, module); ok && rows[patternOf(own, rows)] < rows[pattern] {
				t.Errorf("%s imports %s, which is not in its own row or a lower one", pkg, own)
			}
		}
	}
	for pattern := range rows {
		if !used[pattern] {
			t.Errorf("the table lists %s, which does not exist", pattern)
		}
	}
}

func under(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") })
}

func TestPlanningAndRenderingArePure(t *testing.T) {
	for pkg, imports := range productImports(t) {
		if !under(pkg, "internal/plan", "internal/compile", "templates", "internal/provider/libvirt/hostplan", "internal/provider/openstack/cloudplan") {
			continue
		}
		for _, imported := range imports {
			if under(imported, "context", "os", "net/http", "go.temporal.io", "github.com/gophercloud", "github.com/digitalocean", module+"internal/image") {
				t.Errorf("%s must be pure, but imports %s", pkg, imported)
			}
		}
	}
}

func TestSomePackagesHaveOnlyTheseUsers(t *testing.T) {
	users := map[string][]string{
		module + "internal/provider/libvirt":             {"internal/provider/registry"},
		module + "internal/provider/openstack":           {"internal/provider/registry"},
		module + "internal/provider/libvirt/hostplan":    {"internal/provider", "internal/terraform"}, // only libvirt's machines can be imported
		module + "internal/provider/openstack/cloudplan": {"internal/provider/openstack"},
		module + "internal/engine/server":                {"."},
		"go.temporal.io/server/temporal":                 {"internal/engine/server"},
		"github.com/spf13/cobra":                         {"starter/internal/cli"},
	}
	for pkg, imports := range productImports(t) {
		for _, imported := range imports {
			if allowed, limited := users[imported]; limited && !under(pkg, allowed...) {
				t.Errorf("%s imports %s, which only %v may", pkg, imported, allowed)
			}
		}
	}
}
