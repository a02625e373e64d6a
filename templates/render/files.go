// Package render reads embedded scripts, fills in templates, and quotes the user's text for each format that a guest is given.
package render

import (
	"embed"
	"errors"
	"fmt"
	"path"
	"strings"
	"text/template"

	"github.com/drover-vm/drover/internal/fault"
)

// Files are the scripts and templates that a package embeds.
type Files struct {
	FS embed.FS
	// Funcs are further functions for the templates. Every template has word (Word), unit (UnitWords) and fields (strings.Fields).
	Funcs template.FuncMap
}

// Text returns an embedded file. It panics if there is none of that name.
func (f Files) Text(name string) string {
	content, err := f.FS.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// Script returns an embedded shell script without its first line, which only tells the linter which shell to assume.
func (f Files) Script(name string) string {
	_, body, _ := strings.Cut(f.Text(name), "\n")
	return body
}

// Execute fills in the template in the file name+".tmpl".
func (f Files) Execute(name string, data any) (string, error) {
	common := template.FuncMap{"word": Word, "unit": UnitWords, "fields": strings.Fields}
	parsed := template.Must(template.New(name).Funcs(common).Funcs(f.Funcs).Parse(f.Text(name + ".tmpl")))
	var out strings.Builder
	if err := parsed.Execute(&out, data); err != nil {
		// If a function refused one of the user's values, the template's line and column would not help the user.
		if refusal, ok := errors.AsType[*fault.Error](err); ok {
			err = refusal
		}
		return "", fmt.Errorf("%s: %w", path.Base(name), err)
	}
	return out.String(), nil
}
