package terraform

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/drover-vm/drover/internal/fault"
)

const (
	envPrefix = "TF_VAR_"
	// maxVariablesFile is the size limit in MiB.
	maxVariablesFile = 1
	maxDepth         = 64
)

// Sources say where variables come from. Each field overrides the fields above it.
type Sources struct {
	// Environ has the format of os.Environ. Only its TF_VAR_ variables are read.
	Environ []string
	// Paths are folders and files. The folders are read first.
	Paths []string
	// Vars are the --var flags, each as NAME=VALUE.
	Vars []string
}

// variable is the last value that was given for a name.
type variable struct {
	value cty.Value
	// from says where the value was set: a file and a line, a flag, or an environment variable.
	from string
	// raw is true for a string from a flag or the environment. Such a string is parsed as HCL if the variable is a list or a map.
	raw bool
}

// variables are the values from all the sources together.
type variables struct {
	byName map[string]variable
	// dir is the folder that Terraform would run in. Relative paths start there.
	dir string
}

func readVariables(sources Sources) (*variables, error) {
	vars := &variables{byName: map[string]variable{}}
	for _, entry := range sources.Environ {
		if key, text, _ := strings.Cut(entry, "="); strings.HasPrefix(key, envPrefix) {
			vars.byName[key[len(envPrefix):]] = variable{value: cty.StringVal(text), from: "$" + key, raw: true}
		}
	}
	var automatic, named []string
	var folder, tfvarsDir string
	for _, path := range sources.Paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			if named = append(named, path); loadOrder(filepath.Base(path)) > 0 {
				tfvarsDir = filepath.Dir(path)
			}
			continue
		}
		folder = path
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return loadOrder(e.Name()) == 0 })
		slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return loadOrder(a.Name()) - loadOrder(b.Name()) })
		for _, entry := range entries {
			automatic = append(automatic, filepath.Join(path, entry.Name()))
		}
	}
	vars.dir = cmp.Or(folder, tfvarsDir, ".")
	var problems []error
	for _, path := range append(automatic, named...) {
		problems = append(problems, vars.readFile(path))
	}
	for _, flag := range sources.Vars {
		name, text, ok := strings.Cut(flag, "=")
		if !ok || !hclsyntax.ValidIdentifier(name) {
			problems = append(problems, fault.Permanent("--var takes NAME=VALUE, with no space around the equals sign"))
		}
		vars.byName[name] = variable{value: cty.StringVal(text), from: "--var", raw: true}
	}
	return vars, errors.Join(problems...)
}

// loadOrder gives the order of the files that Terraform loads automatically. It returns 0 for any other file.
func loadOrder(name string) int {
	switch name = strings.TrimSuffix(name, ".json"); {
	case name == "terraform.tfvars":
		return 1
	case strings.HasSuffix(name, ".auto.tfvars"):
		return 2
	}
	return 0
}

func (v *variables) readFile(path string) error {
	text, err := readText(path, maxVariablesFile)
	if err != nil {
		return err
	}
	if extension := filepath.Ext(path); extension == ".tf" || extension == ".tfstate" {
		return fault.Permanent("%s: a %s file does not hold variable values", path, extension).
			Try("`drover convert` reads .tfvars files, and `drover import` reads a state")
	}
	if err := checkDepth(text, path); err != nil {
		return err
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if strings.EqualFold(filepath.Ext(path), ".json") {
		file, diagnostics = hcljson.Parse(text, path)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return firstError(path, diagnostics[:1])
	}
	attributes, diagnostics := file.Body.JustAttributes()
	for name, attribute := range attributes {
		value, more := attribute.Expr.Value(nil)
		diagnostics = append(diagnostics, more...)
		v.byName[name] = variable{value: value, from: fmt.Sprintf("%s:%d", path, attribute.Range.Start.Line)}
	}
	return firstError(path, diagnostics)
}

// parseRaw parses a list or a map that was given in a flag or an environment variable.
func parseRaw(text, name string) (cty.Value, error) {
	if err := checkDepth([]byte(text), name); err != nil {
		return cty.NilVal, err
	}
	expression, diagnostics := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return cty.NilVal, diagnostics
	}
	value, diagnostics := expression.Value(nil)
	return value, firstError(name, diagnostics)
}

// checkDepth rejects deeply nested input, which could overflow the stack of the recursive parsers. It works for JSON too, because
// JSON uses the same brackets as HCL.
func checkDepth(text []byte, path string) error {
	tokens, _ := hclsyntax.LexConfig(text, path, hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > maxDepth {
				return fault.Permanent("%s:%d: values nest deeper than the limit of %d levels", path, token.Range.Start.Line, maxDepth)
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		}
	}
	return nil
}

// firstError returns the first error in a file. Later errors are usually caused by the first one.
func firstError(path string, diagnostics hcl.Diagnostics) error {
	if !diagnostics.HasErrors() {
		return nil
	}
	line := func(d *hcl.Diagnostic) int {
		if d.Subject == nil {
			return 1
		}
		return d.Subject.Start.Line
	}
	first := slices.MinFunc(diagnostics, func(a, b *hcl.Diagnostic) int { return line(a) - line(b) })
	cause := first.Summary
	if cause != "Invalid JSON keyword" { // that error's detail shows the word, which may be an unquoted secret
		cause += ": " + strings.Join(strings.Fields(first.Detail), " ")
	}
	return fault.Permanent("%s:%d: %s", path, line(first), cause)
}
