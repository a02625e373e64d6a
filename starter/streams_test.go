package starter_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

var (
	processStreams = regexp.MustCompile(`^(os\.Std(in|out|err)|(fmt|log)\.Print(f|ln)?|cobra\.CheckErr)$`)
	printing       = regexp.MustCompile(`^(fmt\.Fprint(f|ln)?|(cobra|term|display)\.[A-Z]\w*)$`)
)

func TestOnlyMainUsesTheProcessStreams(t *testing.T) {
	forbid(t, "*.go", processStreams)
	forbid(t, "internal/*/*.go", processStreams)
}

func TestTheLibraryDoesNotPrint(t *testing.T) {
	forbid(t, "internal/ops/*.go", printing)
	forbid(t, "internal/progress/*.go", printing)
}

// forbid fails the test for each use of a forbidden name in the files that match a pattern. It exempts main.go and tests.
func forbid(t *testing.T, pattern string, forbidden *regexp.Regexp) {
	t.Helper()
	paths := check.Must(filepath.Glob(pattern))(t)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	files := token.NewFileSet()
	for _, path := range paths {
		if path == "main.go" || strings.HasSuffix(path, "_test.go") {
			continue
		}
		for node := range ast.Preorder(check.Must(parser.ParseFile(files, path, nil, 0))(t)) {
			if name, ok := node.(*ast.SelectorExpr); ok && forbidden.MatchString(types.ExprString(name)) {
				t.Errorf("%s uses %s", files.Position(name.Pos()), types.ExprString(name))
			}
		}
	}
}
